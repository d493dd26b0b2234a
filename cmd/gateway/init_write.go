package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"toolgate/config"
	"toolgate/internal/disk"
	"toolgate/internal/draft"
	"toolgate/internal/server"
)

func adding(cmd *cobra.Command) bool { return cmd.Flag("add").Value.String() == "true" }

func errExists(path string) error {
	return usageError("%s exists; name another file with -c, or replace it with --force", path)
}

// withConfig is a command line for the same config as this one.
func withConfig(cmd *cobra.Command, command string) string {
	if cmd.Flag("config").Changed {
		return command + " -c " + shellWord(configPath(cmd))
	}
	return command
}

// shellWord is a path as it has to be typed.
func shellWord(path string) string {
	quoted, _ := syntax.Quote(path, syntax.LangBash) // only a NUL cannot be quoted, and no path has one
	return quoted
}

// draftTarget returns the config that a draft will join, which is an empty one without --add. It fails
// if the draft could not be saved, so that no server is started in vain.
func draftTarget(cmd *cobra.Command, force bool) (*config.Config, error) {
	switch path := configPath(cmd); {
	case adding(cmd) && !exists(path):
		return nil, usageError("there is no %s to add to; name the config with -c, or leave out --add to write a new one", path)
	case adding(cmd):
		settings, err := loadSettings(cmd, config.Options{AllowUnset: true})
		if err != nil {
			return nil, usageError("%w\nNothing can be added to %s until it passes \"gateway check\"", err, path)
		}
		return settings.Config, nil
	case !exists(filepath.Dir(path)):
		return nil, usageError("there is no folder %s for the config; create it", filepath.Dir(path))
	case exists(path) && !force:
		return nil, usageError("%w. To add to it, give --add", errExists(path))
	}
	defaults, _ := config.ForUpstream("http://localhost")
	return &config.Config{Path: configPath(cmd), Listen: defaults.Listen}, nil
}

// writeDraft saves a draft as the config, or with --add into it, once that is known to pass check.
func writeDraft(cmd *cobra.Command, text []byte, force bool) error {
	if _, err := draftTarget(cmd, force); err != nil {
		return err
	}
	if adding(cmd) {
		return addToConfig(cmd, configPath(cmd), text)
	}
	return createConfig(cmd, configPath(cmd), text, force)
}

func checkDraft(path string, text []byte) (*config.Config, error) {
	settings, err := server.Compile(config.Parse(path, text, config.Options{AllowUnset: true}))
	if err != nil {
		return nil, fmt.Errorf("the draft would not be a valid config, so it was not written:\n%w", err)
	}
	return settings.Config, nil
}

func createConfig(report *cobra.Command, path string, text []byte, force bool) error {
	cfg, err := checkDraft(path, text)
	if err != nil {
		return err
	}
	if path == "-" {
		_, err := report.OutOrStdout().Write(text)
		return err
	}
	existing := os.O_EXCL
	if force {
		existing = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|existing, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return errExists(path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	printLine(report, `Wrote %s (tools: %d). Read and edit it, then run "gateway check" and "gateway serve".`, path, len(cfg.Tools))
	return nil
}

func addToConfig(report *cobra.Command, path string, text []byte) error {
	unwritable := func(err error) error {
		return fmt.Errorf("%s is unchanged, as it cannot be replaced (%w); you need to own it, and the right to write it and its folder", path, err)
	}
	// Of two commands at once, the later would drop what the earlier has added.
	lock := path + ".lock"
	if err := os.Mkdir(lock, 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another command is adding to %s; try again or, if none is running, remove %s", path, lock)
	} else if err != nil {
		return unwritable(err)
	}
	defer os.Remove(lock)

	// It is read only now, as it may have been edited while servers were starting.
	existing, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	added, err := draft.Add(path, existing, text)
	if err != nil {
		return badInput(err)
	}
	if _, err := checkDraft(path, added.Text); err != nil {
		return err
	}
	if err := disk.Replace(path, added.Text); err != nil {
		return unwritable(err)
	}
	for _, name := range added.Upstreams {
		printLine(report, "Added %s to %s, with %s.", name, path, count(added.Tools[name], "tool"))
	}
	for name, tools := range added.Tools {
		if !slices.Contains(added.Upstreams, name) {
			printLine(report, "Added %s of %s to %s.", count(tools, "tool"), name, path)
		}
	}
	for _, note := range added.Notes {
		printLine(report, "%s", note)
	}
	return nil
}
