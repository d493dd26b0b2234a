package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"toolgate/config"
	"toolgate/internal/draft"
	"toolgate/internal/upstream"
)

// mcpFlags describe the MCP server that init drafts from.
type mcpFlags struct {
	on           bool
	headers, env []string
}

func (f *mcpFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.on, "mcp", false, "draft from the MCP server whose URL or command follows")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "with --mcp: a header to inject, as `'Authorization: Bearer ${TOKEN}'`")
	flags.StringArrayVar(&f.env, "env", nil, "with --mcp: the `name` of a variable that the server needs")
}

func (f *mcpFlags) server(args []string, name string) (*draft.Server, error) {
	server := &draft.Server{Name: name, Env: map[string]string{}, Headers: map[string]string{}}
	for _, name := range f.env {
		server.Env[name] = "${" + name + "}"
	}
	header, err := credentialHeaders(f.headers)
	for name := range header {
		server.Headers[name] = header.Get(name)
	}
	switch {
	case err != nil, len(args) != 1:
	case strings.Contains(args[0], "://") && !strings.Contains(args[0], " "):
		server.URL, args = args[0], nil
	case !exists(args[0]): // a whole command line, in quotes
		args, err = shell.Fields(args[0], nil)
	}
	for _, word := range args {
		server.Command = append(server.Command, draft.Literal(word))
	}
	return server, err
}

func (f *mcpFlags) draft(cmd *cobra.Command, args []string, name string, force bool) error {
	server, err := f.server(args, name)
	if err != nil {
		return badInput(err)
	}
	target, err := draftTarget(cmd, force)
	if err != nil {
		return err
	}
	base, err := agentsURL(target, "")
	if err != nil {
		return err
	}
	err = server.List(cmd.Context(), configPath(cmd), showPrinted(cmd))
	if problems, bad := errors.AsType[config.Problems](err); bad {
		return usageError("%w", problems)
	} else if err != nil {
		return err
	}
	text, err := draft.ServersYAML(server)
	if err != nil {
		return err
	}
	if err := writeDraft(cmd, text, force); err != nil || configPath(cmd) == "-" {
		return err
	}
	program, err := entryProgram()
	if err != nil {
		return err
	}
	if server.Login != nil {
		printLine(cmd, "%s", loginAdvice(cmd, server))
	}
	warnOfEntries(cmd, target, program)
	type launch struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}
	printf(cmd, "\nPaste this into your MCP client's settings, in place of the server:\n\n")
	return printJSON(cmd, map[string]map[string]launch{
		"mcpServers": {server.Name: {Command: program, Args: []string{"connect", base + "/" + server.Name}}},
	})
}

func showPrinted(cmd *cobra.Command) func(string) {
	return func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), "server:", line) }
}

// draftToolsOf completes the draft of a server that could not be listed before its login.
func draftToolsOf(cmd *cobra.Command, name string) error {
	settings, err := loadSettings(cmd, config.Options{})
	if err != nil {
		return err
	}
	cfg := settings.Config
	up := cfg.Upstreams[name]
	switch {
	case up == nil || up.Protocol != config.MCP:
		return usageError("%s has no MCP upstream named %q; add the server with --mcp", cfg.Path, name)
	case slices.ContainsFunc(slices.Collect(maps.Values(cfg.Tools)), func(tool *config.Tool) bool { return tool.Upstream == name }):
		return usageError("%s already has tools of %q; remove them to draft them again", cfg.Path, name)
	case up.Unmatched.Write > config.High:
		return usageError("unmatched.write of %q is %s, and drafted tools would be less strict; write its tools by hand", name, up.Unmatched.Write)
	}
	var client *upstream.Client
	switch {
	case up.Auth != nil && up.Auth.Login != nil:
		client, err = loggedInClient(cmd.Context(), cfg, up)
	case len(up.Command) == 0:
		client, err = upstream.New(up)
	}
	if err != nil {
		return err
	} else if client != nil {
		defer client.Close()
	}
	text, err := draft.ToolsOf(cmd.Context(), up, client, showPrinted(cmd))
	if err != nil {
		return err
	}
	return writeDraft(cmd, text, false)
}

// agentsURL is the address of an upstream's own listener or, if listen is empty, of the main one.
func agentsURL(cfg *config.Config, listen string) (string, error) {
	listen = cmp.Or(listen, cfg.Listen)
	address, err := gatewayURL("", func() (*config.Config, error) { return cfg, nil }, func(*config.Config) (string, bool) { return listen, cfg.TLS != nil })
	if err != nil {
		return "", usageError("%s listens on %q, which is no address for a client's entry; give it a port, or set the variable", cfg.Path, listen)
	}
	return address, nil
}

func loginAdvice(cmd *cobra.Command, server *draft.Server) string {
	advice := fmt.Sprintf(`It needs a login: run "%s".`, withConfig(cmd, "gateway login "+server.Name))
	if len(server.Tools) == 0 {
		advice += fmt.Sprintf(` Even its reads are held until you then run "%s".`, withConfig(cmd, "gateway init --add --tools-of "+server.Name))
	}
	return advice
}

// entryProgram is the command for a client's entry. Unlike a hook, an entry may name what "go run" has built.
func entryProgram() (string, error) {
	if path, err := programPath(); err == nil {
		return path, nil
	}
	return os.Executable()
}

// warnOfEntries tells of what would keep a client's new entries from working.
func warnOfEntries(report *cobra.Command, cfg *config.Config, program string) {
	if len(cfg.Agents) > 0 {
		printLine(report, `The config has agents, so give each new entry the same agent's token: "env": {"%s": "…"}`, agentTokenVar)
	}
	if strings.Contains(program, "go-build") {
		printLine(report, `The entries name a program that "go run" will delete. Install the gateway, and put its path there.`)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
