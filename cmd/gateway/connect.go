package main

import (
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/mcp"
	"toolgate/internal/upstream"
	"toolgate/internal/wire"
)

func init() { register(connectCommand) }

func connectCommand() *cobra.Command {
	return &cobra.Command{
		Use: "connect URL", Short: "Bridge an MCP client that speaks only stdio to a gateway", Args: cobra.ExactArgs(1),
		Long: `Bridge an MCP client that speaks only stdio to one of a gateway's MCP upstreams.
The agent's token, if the gateway has agents, is read from ` + agentTokenVar + `.`,
		Example: "  gateway connect http://127.0.0.1:8080/files",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkGatewayURL(args[0]); err != nil {
				return exitError{code: exitUsage, cause: err}
			}
			address, _ := url.Parse(args[0]) // it has been checked
			endpoint, err := upstream.New(&config.Upstream{Name: "gateway", URL: config.URL{Text: args[0], Parsed: address}})
			if err != nil {
				return err
			}
			defer endpoint.Close()
			header := http.Header{}
			if token := strings.TrimSpace(os.Getenv(agentTokenVar)); token != "" {
				header.Set(wire.TokenHeader, token)
			}
			return mcp.Bridge(cmd.Context(), endpoint, header, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}
