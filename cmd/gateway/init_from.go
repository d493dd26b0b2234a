package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"toolgate/internal/display"
	"toolgate/internal/draft"
)

// maxClientFile allows for the history that ~/.claude.json also holds.
const maxClientFile = 64 << 20

// draftFromClient drafts every server in a client's file. Standard output gets only the file as it should become.
func draftFromClient(cmd *cobra.Command, path string, force bool) error {
	report := forPeople(cmd, true)
	file, err := readClientFile(path)
	if err != nil {
		return usageError("%s", display.Visible(fmt.Sprintf("--from %s: %v", path, err)))
	}
	target, err := draftTarget(cmd, force)
	if err != nil {
		return err
	}
	if force && file.UsesGateway(target) && exists(target.Path) {
		return usageError("%s points at the gateway already, so replacing %s could lose those servers; use --add in place of --force", path, target.Path)
	}
	base, err := agentsURL(target, "")
	if err != nil {
		return err
	}
	program, err := entryProgram()
	if err != nil {
		return err
	}

	file.Prepare(target, inputAsker(report))
	printLine(report, "Listing the tools of the servers in %s…", path)
	// Servers have process groups of their own, so an interrupt would not reach them.
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	servers := file.Draft(ctx, target, func(e *draft.Entry, limit time.Duration) {
		printLine(report, "Still waiting for %s, for up to %s.", e.Name, display.Duration(limit))
	})
	if ctx.Err() != nil {
		return errors.New("interrupted; nothing was written")
	}
	if len(servers) > 0 {
		if err := saveServers(cmd, report, servers, force); err != nil {
			return err
		}
	}
	printEntries(cmd, report, file.Entries)
	rewritten := file.Rewritten(program, func(name string) string {
		if up := target.Upstreams[name]; up != nil {
			own, _ := agentsURL(target, up.Listen)
			return cmp.Or(own, base) + strings.TrimSuffix(up.Prefix, "/")
		}
		return base + "/" + name
	})
	if slices.ContainsFunc(file.Entries, (*draft.Entry).Replaced) {
		warnOfEntries(report, target, program)
		printLine(report, "%s is unchanged. Keep a copy of it, put the printed JSON in its place, and restart the client.", path)
	}
	if _, err := cmd.OutOrStdout().Write(rewritten); err != nil {
		return err
	}
	if !slices.ContainsFunc(file.Entries, func(e *draft.Entry) bool { return e.Status == draft.Failed }) {
		return nil
	}
	again := "gateway init --from " + shellWord(path)
	if exists(target.Path) {
		again += " --add"
	}
	printLine(report, `The client still calls the servers that are NOT GUARDED directly. Once they are mended, run "%s".`, withConfig(cmd, again))
	return errFindings
}

func readClientFile(path string) (*draft.ClientFile, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	text, err := io.ReadAll(io.LimitReader(asText(in), maxClientFile+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxClientFile {
		return nil, fmt.Errorf("it is larger than %d MiB; copy its servers to a file of their own", maxClientFile>>20)
	}
	return draft.ParseClientFile(path, text)
}

// inputAsker is nil if there is no terminal.
func inputAsker(report *cobra.Command) func(draft.Input) (string, error) {
	if !canAsk() {
		return nil
	}
	return func(input draft.Input) (string, error) {
		printf(report, "%s (not shown): ", display.Visible(cmp.Or(input.Description, input.ID)))
		typed, err := term.ReadPassword(int(os.Stdin.Fd()))
		printf(report, "\n")
		return strings.TrimSpace(string(typed)), err
	}
}

// saveServers writes the secrets first, since a running gateway loads the config as soon as it changes.
func saveServers(cmd, report *cobra.Command, servers []*draft.Server, force bool) error {
	text, err := draft.ServersYAML(servers...)
	if err != nil {
		return err
	}
	hasSecrets, err := draft.WriteSecrets(configPath(cmd), servers)
	if err != nil {
		return err
	}
	if adding(cmd) {
		err = addToConfig(report, configPath(cmd), text)
	} else {
		err = createConfig(report, configPath(cmd), text, force)
	}
	if err != nil {
		return err
	}
	if hasSecrets {
		printLine(report, "Its secrets are beside it in %s, which only you can read and git ignores.", draft.SecretsFolder(configPath(cmd)))
	}
	return nil
}

func printEntries(cmd, report *cobra.Command, entries []*draft.Entry) {
	printf(report, "\n")
	for _, e := range entries {
		name, notes := e.Name, e.Notes
		if e.Project != "" {
			name += " in " + e.Project
		}
		switch {
		case e.Status == draft.Failed:
			printLine(report, "NOT GUARDED  %s: %s", name, e.Cause)
		case e.Status == draft.Skipped:
			printLine(report, "left alone   %s: %s", name, e.Cause)
		case e.Status == draft.Present:
			printLine(report, "in config    %s: it is the upstream %s already", name, e.Upstream)
		case e.Server.Login != nil:
			printLine(report, "drafted      %s: the upstream %s", name, e.Upstream)
			notes = append(notes, loginAdvice(cmd, e.Server))
		default:
			printLine(report, "drafted      %s: the upstream %s, with %s", name, e.Upstream, count(len(e.Server.Tools), "tool"))
		}
		for _, note := range notes {
			printLine(report, "               %s", note)
		}
	}
	printf(report, "\n")
}
