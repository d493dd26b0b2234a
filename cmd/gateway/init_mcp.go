package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"toolgate/config"
	"toolgate/internal/draft"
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
	err = server.List(cmd.Context(), configPath(cmd), func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), "server:", line) })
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
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if server.Login != nil {
		printLine(cmd, "%s", loginAdvice(cmd, server.Name))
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

// agentsURL is the address of an upstream's own listener or, if listen is empty, of the main one.
func agentsURL(cfg *config.Config, listen string) (string, error) {
	listen = cmp.Or(listen, cfg.Listen)
	address, err := gatewayURL("", func() (*config.Config, error) { return cfg, nil }, func(*config.Config) (string, bool) { return listen, cfg.TLS != nil })
	if err != nil {
		return "", usageError("%s listens on %q, which is no address for a client's entry; give it a port, or set the variable", cfg.Path, listen)
	}
	return address, nil
}

func loginAdvice(cmd *cobra.Command, upstream string) string {
	return fmt.Sprintf(`It needs a login: run "%s". Its tools could not be listed, so all of its calls are held.`, withConfig(cmd, "gateway login "+upstream))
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
