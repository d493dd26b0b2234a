package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/internal/request"
	"toolgate/internal/trial"
	"toolgate/rules"
)

func init() { register(explainCommand) }

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain METHOD PATH",
		Short: "Show what the policy would make of one request",
		Example: `  gateway explain POST /shop/charges -d '{"amount": 500}'
  gateway explain --mcp create_refund -d @arguments.json --agent support-bot
  gateway explain --hook shell -d '{"command": "git push"}'`,
	}
	var req trial.Request
	asJSON := jsonFlag(cmd)
	flags := cmd.Flags()
	data := flags.StringP("data", "d", "", "the `body`, or a tool's arguments; @FILE reads a file, and @- standard input")
	before := flags.String("before", "", "the `JSON` that the tool's before request would get, or @FILE")
	headers := flags.StringArrayP("header", "H", nil, "a `header`, as in \"Stripe-Account: acct_1\"; may be repeated")
	marks := flags.StringSlice("mark", nil, "a `mark` that the caller's session has; may be repeated")
	flags.StringVar(&req.Agent, "agent", "", "the caller's `name`, if there are several agents")
	flags.StringVar(&req.MCP, "mcp", "", "an MCP `tool` to call, in place of METHOD and PATH")
	hookTool := flags.String("hook", "", "a coding agent's own `tool` to call in this folder, such as shell, in place of METHOD and PATH")
	flags.StringVar(&req.Upstream, "upstream", "", "skip routing to the upstream of this `name`; PATH is then the part after its prefix")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if named := req.MCP != "" || *hookTool != ""; !named && len(args) != 2 || named && len(args) != 0 || req.MCP != "" && *hookTool != "" {
			return usageError("give a method and a path, as in POST /shop/charges, or else --mcp or --hook and a tool's name")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		policy, err := loadPolicy(cmd)
		if err != nil {
			return err
		}
		if len(args) == 2 {
			req.Method, req.Target = args[0], args[1]
		}
		if *hookTool != "" {
			if req.Hook, err = hookHere(*hookTool); err != nil {
				return err
			}
		}
		for _, line := range *headers {
			if err := req.AddHeader(line); err != nil {
				return badInput(err)
			}
		}
		for _, name := range *marks {
			req.Marks = append(req.Marks, config.Mark(strings.TrimSpace(name)))
		}
		limit := int64(policy.Config.Limits.Body)
		if req.Body, err = readArgument(cmd, *data, limit); err != nil {
			return badInput(err)
		}
		if req.Before, err = readArgument(cmd, *before, limit); err != nil {
			return badInput(err)
		}
		result, err := policy.Judge(req)
		if err != nil {
			return badInput(err)
		}
		if *asJSON {
			return printJSON(cmd, result)
		}
		printResult(cmd, "", result)
		return nil
	}
	return cmd
}

// hookHere is a call of a host's tool in a session that this user began in the current folder.
func hookHere(tool string) (*request.Hook, error) {
	folder, folderErr := os.Getwd()
	home, homeErr := os.UserHomeDir()
	here := rules.ExampleHook(tool)
	here.Workspace, here.Folder, here.Home = filepath.ToSlash(folder), filepath.ToSlash(folder), filepath.ToSlash(home)
	return here, errors.Join(folderErr, homeErr)
}

// loadPolicy loads the config for a command that sends nothing, and so needs no secrets.
func loadPolicy(cmd *cobra.Command) (trial.DryRun, error) {
	settings, err := loadSettings(cmd, config.Options{AllowUnset: true})
	return trial.DryRun{Config: settings.Config, Rules: settings.Rules}, err
}

// badInput is a usage error whose text may quote a file or an argument.
func badInput(err error) error { return usageError("%s", display.Visible(err.Error())) }

// printLine prints one line, in which nothing can steer the terminal.
func printLine(cmd *cobra.Command, format string, args ...any) {
	printf(cmd, "%s\n", display.Visible(strings.TrimRight(fmt.Sprintf(format, args...), " ")))
}

// readArgument reads text, or @FILE, as curl does. One byte over the limit is
// enough for a body to be refused.
func readArgument(cmd *cobra.Command, text string, limit int64) ([]byte, error) {
	path, isFile := strings.CutPrefix(text, "@")
	source := cmd.InOrStdin()
	switch {
	case text == "":
		return nil, nil
	case !isFile:
		return []byte(text), nil
	case path != "-":
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return io.ReadAll(io.LimitReader(source, limit+1))
}

func printResult(cmd *cobra.Command, indent string, r trial.Result) {
	row := func(label, format string, args ...any) {
		printLine(cmd, "%s%-9s%s", indent, label, fmt.Sprintf(format, args...))
	}
	if r.Refusal == nil {
		row("Tool", "%s, on upstream %s (%s)", cmp.Or(r.Tool, "none matches"), r.Upstream, r.Effect)
		row("Agent", "%s", r.Agent)
		row("Summary", "%s", r.Summary)
	}
	for _, rule := range r.Rules {
		switch {
		case rule.Matches && rule.Risk == 0:
			row("Rule", "line %d, %s: matches, and only leaves marks", rule.Line, rule.Code)
		case rule.Matches:
			row("Rule", "line %d, %s: matches (%s)", rule.Line, rule.Code, rule.Risk)
		case rule.Kind == config.KindIf:
			row("Rule", "line %d, %s: does not match", rule.Line, rule.Code)
		default:
			row("Rule", "line %d, %s: finds nothing", rule.Line, rule.Kind)
		}
		for _, read := range rule.Read {
			row("", "  %s = %s", read.Field, read.Value)
		}
	}
	for _, charge := range r.Charges {
		state := "fits, if nothing else is spent"
		if !charge.Readable {
			state = charge.Problem
		} else if !charge.Fits {
			state = "is exceeded by this call alone"
		}
		row("Budget", "%s (%s in %s): %s", charge.Budget, charge.Limit, charge.Window, state)
	}
	row("Verdict", "%s", describeRuling(r.Ruling))
	for _, reason := range r.Reasons {
		if reason.Message != "" {
			row("", "  %s: %s", reason.Code, reason.Message)
		}
	}
	for _, mark := range r.Leaves {
		row("Marks", "the session as %s", mark)
	}
	if r.Mask != nil {
		row("Masks", "%s", strings.Join(r.Mask, ", "))
	}
	if r.Hold != nil {
		row("Hold", "waits %s, expires after %s, runs %s", r.Hold.Wait, r.Hold.Expires, r.Hold.Run)
		if r.Hold.Grants != nil {
			row("Grants", "%s", r.Hold.Grants)
		}
	}
}

func describeRuling(o trial.Ruling) string {
	if o.Refusal != nil {
		return fmt.Sprintf("%s (%s): %s", o.Verdict, o.Refusal.Code, o.Refusal.Message)
	}
	text := fmt.Sprintf("%s (%s)", o.Verdict, strings.Join(append([]string{o.Risk.String()}, o.Codes()...), ", "))
	if o.Shadowed != "" {
		text += fmt.Sprintf(" in shadow mode, else %s", o.Shadowed)
	}
	if o.Hold != nil {
		if o.Hold.By == config.ByOwner {
			text += " for the agent's owner to confirm"
		} else {
			text += fmt.Sprintf(" for a quorum of %d", o.Hold.Quorum)
		}
		if len(o.Hold.Roles) > 0 {
			text += " with the role " + strings.Join(o.Hold.Roles, " or ")
		}
		if len(o.Hold.Also) > 0 {
			text += ", and " + o.Hold.Also.String()
		}
	}
	return text
}
