package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"toolgate/internal/draft"
)

func init() { register(initCommand) }

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "init", Short: "Write a starter config, or draft one from an OpenAPI description, an MCP server or a client's file",
		Long: `Write a starter config, or draft one from an OpenAPI description, an MCP server or a client's file.
It goes to the file that -c names, or with "-c -" to standard output. With --add it joins the config that is there.`,
		Example: `  gateway init --openapi https://api.example.com/openapi.json
  gateway init --openapi stripe.json --path /v1/refunds --path /v1/payouts
  gateway init --mcp https://mcp.example.com/mcp -H 'Authorization: Bearer ${TOKEN}'
  gateway init --mcp -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  gateway init --from ~/.cursor/mcp.json > guarded.json
  gateway init --add --openapi crm.json --name crm`,
	}
	flags := cmd.Flags()
	spec := flags.String("openapi", "", "the `file or URL` of an OpenAPI 3 or Swagger 2 description")
	var choice draft.Choice
	flags.StringSliceVar(&choice.Tags, "tag", nil, "with --openapi: draft only the operations with these `tags`; other writes stay held")
	flags.StringSliceVar(&choice.Paths, "path", nil, "with --openapi: draft only the operations at or below these `paths`; other writes stay held")
	from := flags.String("from", "", "draft every server in this MCP client's `file`, and print the JSON to use in its place")
	name := flags.String("name", "", "with --openapi or --mcp: the upstream's `name`")
	toolsOf := flags.String("tools-of", "", "with --add: draft the tools of this MCP `upstream`, which the config has without any")
	add := flags.Bool("add", false, "add the draft to the config, and keep all that it has")
	force := flags.Bool("force", false, "replace the config if it exists")
	var mcp mcpFlags
	mcp.add(cmd)
	refuseRepeats(cmd, "from", "tools-of")
	cmd.MarkFlagsMutuallyExclusive("mcp", "openapi", "from", "tools-of")
	cmd.MarkFlagsMutuallyExclusive("add", "force")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		oneUpstream := mcp.on || flags.Changed("openapi")
		switch {
		case *add && !oneUpstream && !flags.Changed("from") && !flags.Changed("tools-of"):
			return errors.New("--add needs something to add: --openapi, --mcp, --from or --tools-of")
		case flags.Changed("tools-of") && !*add:
			return errors.New("--tools-of goes with --add")
		case flags.Changed("from") && len(args) > 0:
			return errors.New("--from takes one file; put a path that has spaces in quotes, and give a further file with --add")
		case mcp.on != (len(args) > 0) || !mcp.on && len(mcp.headers)+len(mcp.env) > 0:
			return errors.New("a server's URL or command, --header and --env go with --mcp, which needs the first")
		case len(choice.Tags)+len(choice.Paths) > 0 && !flags.Changed("openapi"):
			return errors.New("--tag and --path go with --openapi")
		case flags.Changed("name") && !oneUpstream:
			return errors.New("--name goes with --openapi or --mcp")
		case flags.Changed("name") && *name != draft.FitName(*name):
			return fmt.Errorf("--name takes lower-case letters, digits, - and _, as in %q", draft.FitName(*name))
		case configPath(cmd) == "-" && (*add || flags.Changed("from")):
			return errors.New(`--add and --from need a config file, and not "-c -"`)
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text := []byte(draft.Starter)
		switch {
		case mcp.on:
			return mcp.draft(cmd, args, *name, *force)
		case flags.Changed("from"):
			return draftFromClient(cmd, *from, *force)
		case flags.Changed("tools-of"):
			return draftToolsOf(cmd, *toolsOf)
		case flags.Changed("openapi"):
			d, err := draft.FromOpenAPI(cmd.Context(), *spec, *name, choice)
			if err != nil {
				return badInput(fmt.Errorf("--openapi: %w", err))
			}
			if text, err = d.YAML(); err != nil {
				return err
			}
		}
		return writeDraft(cmd, text, *force)
	}
	addCoding(cmd, force)
	return cmd
}
