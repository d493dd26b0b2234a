package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/draft"
	"toolgate/internal/server"
)

func init() { register(initCommand) }

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "init", Short: "Write a starter config, or draft one from an OpenAPI description or an MCP server",
		Long: "Write a starter config, or draft one from an OpenAPI description or an MCP server.\nIt goes to the file that -c names, or with \"-c -\" to standard output.",
		Example: `  gateway init --openapi https://api.example.com/openapi.json
  gateway init --openapi stripe.json --path /v1/refunds --path /v1/payouts
  gateway init --mcp https://mcp.example.com/mcp -H 'Authorization: Bearer ${TOKEN}'
  gateway init --mcp -- npx -y @modelcontextprotocol/server-filesystem ~/notes`,
	}
	spec := cmd.Flags().String("openapi", "", "the `file or URL` of an OpenAPI 3 or Swagger 2 description")
	var choice draft.Choice
	cmd.Flags().StringSliceVar(&choice.Tags, "tag", nil, "with --openapi: draft only the operations with these `tags`; other writes stay held")
	cmd.Flags().StringSliceVar(&choice.Paths, "path", nil, "with --openapi: draft only the operations at or below these `paths`; other writes stay held")
	force := cmd.Flags().Bool("force", false, "replace the config if it exists")
	var mcp mcpFlags
	mcp.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("mcp", "openapi")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if mcp.on != (len(args) > 0) || !mcp.on && len(mcp.headers)+len(mcp.env) > 0 {
			return errors.New("a server's URL or command, --header and --env go with --mcp, which needs the first")
		}
		if len(choice.Tags)+len(choice.Paths) > 0 && !cmd.Flags().Changed("openapi") {
			return errors.New("--tag and --path go with --openapi")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if mcp.on {
			return mcp.draft(cmd, args, *force)
		}
		text := []byte(draft.Starter)
		if cmd.Flags().Changed("openapi") {
			d, err := draft.FromOpenAPI(cmd.Context(), *spec, choice)
			if err != nil {
				return badInput(fmt.Errorf("--openapi: %w", err))
			}
			if text, err = d.YAML(); err != nil {
				return err
			}
		}
		return writeDraft(cmd, text, *force)
	}
	return cmd
}

func errExists(path string) error {
	return usageError("%s exists; name another file with -c, or replace it with --force", path)
}

// writeDraft saves a config once it is known to pass check.
func writeDraft(cmd *cobra.Command, text []byte, force bool) error {
	path := configPath(cmd)
	settings, err := server.Compile(config.Parse(path, text, config.Options{AllowUnset: true}))
	if err != nil {
		return fmt.Errorf("the draft would not be a valid config, so it was not written:\n%w", err)
	}
	if path == "-" {
		_, err := cmd.OutOrStdout().Write(text)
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
	printLine(cmd, `Wrote %s (tools: %d). Read and edit it, then run "gateway check" and "gateway serve".`, path, len(settings.Config.Tools))
	return nil
}
