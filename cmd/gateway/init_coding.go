package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/draft"
	"toolgate/internal/hook"
	"toolgate/internal/hostsettings"
	"toolgate/internal/server"
)

// A laptop's gateway keeps off port 8080, which the projects on that laptop will want.
const (
	codingListen      = "127.0.0.1:8470"
	codingAdminListen = "127.0.0.1:8471"
)

// The files beside a coding config take its name, with these endings.
const (
	tokenExtension = ".token"
	dataExtension  = ".data"
)

// addCoding gives init its --coding flag, which goes with no other of init's but --force.
func addCoding(cmd *cobra.Command, force *bool) {
	coding := cmd.Flags().Bool("coding", false, "write a config for the hooks of Claude Code, Codex and Gemini CLI, by default in your config folder")
	for _, other := range []string{"mcp", "openapi", "from", "add", "name"} {
		cmd.MarkFlagsMutuallyExclusive("coding", other)
	}
	otherwise := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *coding {
			return initCoding(cmd, *force)
		}
		return otherwise(cmd, args)
	}
}

// userFolder is the gateway's own folder in the user's config folder.
func userFolder() (string, error) {
	folder, err := os.UserConfigDir()
	if err != nil {
		return "", usageError("cannot find your config folder: %v", err)
	}
	return filepath.Join(folder, "toolgate"), nil
}

// codingConfigPath is the absolute path of the file that -c names, or else of the user's own config.
func codingConfigPath(cmd *cobra.Command) (string, error) {
	if cmd.Flag("config").Changed && configPath(cmd) != "-" {
		return filepath.Abs(configPath(cmd))
	}
	folder, err := userFolder()
	return filepath.Join(folder, "gateway.yaml"), err
}

func besideConfig(path, extension string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + extension
}

func initCoding(cmd *cobra.Command, force bool) error {
	path, err := codingConfigPath(cmd)
	if err != nil {
		return err
	}
	coding, err := codingDraft(path)
	if err != nil {
		return err
	}
	text, err := coding.YAML()
	if err != nil {
		return err
	}
	if _, err := server.Compile(config.Parse(path, text, config.Options{AllowUnset: true})); err != nil {
		return fmt.Errorf("the draft would not be a valid config, so it was not written:\n%w", err)
	}
	if configPath(cmd) == "-" {
		_, err := cmd.OutOrStdout().Write(text)
		return err
	}
	if exists(path) && !force {
		return errExists(path)
	}
	// Installed hooks go on working when the config is replaced.
	if token := besideConfig(path, tokenExtension); !exists(token) {
		if err := hostsettings.WritePrivate(token, []byte(rand.Text()+"\n")); err != nil {
			return err
		}
	}
	if err := hostsettings.WritePrivate(path, text); err != nil {
		return err
	}
	named := hostsettings.ShellWords("-c", path)
	install := "gateway hook install claude"
	if cmd.Flag("config").Changed {
		install += " " + named
	}
	printLine(cmd, "Wrote %s. Next:", path)
	printLine(cmd, "  gateway serve %s", named)
	printLine(cmd, "  %s   # or codex, or gemini", install)
	return nil
}

// codingDraft finds the files with which an agent could switch off the guard of the config at a path.
func codingDraft(path string) (draft.Coding, error) {
	home, err := homeFolder()
	if err != nil {
		return draft.Coding{}, err
	}
	folder, err := userFolder()
	if err != nil {
		return draft.Coding{}, err
	}
	program, err := programPath()
	if err != nil {
		return draft.Coding{}, err
	}
	token, data := besideConfig(path, tokenExtension), besideConfig(path, dataExtension)
	if path == token || path == data {
		return draft.Coding{}, usageError("%s is the name of the config's token or data; end the config's in .yaml", path)
	}
	guard := []string{folder, program}
	if filepath.Dir(path) != folder {
		guard = append(guard, path, token, data)
	}
	for _, host := range hook.Hosts {
		guard = append(guard, hostsettings.For(host).UnusualFiles(home)...)
	}
	// Rules cannot see links, so they get both names.
	for _, name := range guard {
		if target, err := filepath.EvalSymlinks(name); err == nil && !slices.Contains(guard, target) {
			guard = append(guard, target)
		}
	}
	return draft.Coding{
		Listen: codingListen, AdminListen: codingAdminListen,
		TokenFile: filepath.Base(token), Data: filepath.Base(data),
		Program: filepath.Base(program), Guard: guard,
	}, nil
}
