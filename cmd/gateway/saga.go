package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

func init() {
	register(func() *cobra.Command {
		return group("saga", "Run a program inside a saga, or read and decide sagas", append(sagaAdminCommands(), sagaRunCommand())...)
	})
}

// The variables by which an agent finds its gateway.
const (
	agentURLVar   = "GATEWAY_URL"
	agentTokenVar = "GATEWAY_TOKEN"
	sagaVar       = "GATEWAY_SAGA"
)

type sagaFlags struct {
	url, id string
	headers []string
	wait    time.Duration
}

func sagaRunCommand() *cobra.Command {
	var flags sagaFlags
	cmd := &cobra.Command{
		Use: "run [flags] -- COMMAND [ARG...]", Short: "Run a program, and undo its writes if it fails", Args: cobra.MinimumNArgs(1),
		Long: `Run a program inside a saga. If it exits with 0 the saga completes. Otherwise
the saga is aborted, and what was undone is printed to standard error.

The program gets:
  GATEWAY_URL    a base URL under which every write is a step: $GATEWAY_URL/shop/charges
  GATEWAY_SAGA   the saga's id, for a client that sends the Saga-Id header instead

Only the program's own caller can end its saga. Put the agent's token in GATEWAY_TOKEN.
A gateway with no agents tells callers apart by all the credentials that they send, so
give with --header exactly those that the program sends; they replace GATEWAY_TOKEN.

Exit codes: 0 completed, 1 failed and nothing is left, 2 the program was not started,
3 something may be left, or the gateway did not answer.`,
		Example: `  GATEWAY_TOKEN=… gateway saga run -- python place_order.py`,
		RunE:    func(cmd *cobra.Command, args []string) error { return runSaga(cmd, flags, args) },
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&flags.url, "url", "", "the agents' `URL` (default $"+agentURLVar+", or from the config)")
	cmd.Flags().StringVar(&flags.id, "id", "", "the saga's `id`; an open saga is resumed (default a new one)")
	cmd.Flags().StringArrayVarP(&flags.headers, "header", "H", nil, "a credential that the program sends, as `'Name: value'`, or @FILE with one a line")
	cmd.Flags().DurationVar(&flags.wait, "wait", 5*time.Minute, "how long to wait for the undoing")
	return cmd
}

func runSaga(cmd *cobra.Command, flags sagaFlags, args []string) error {
	agent, err := flags.agent(cmd)
	if err != nil {
		return exitError{code: exitUsage, cause: err}
	}
	saga := sagaRun{agent: agent, id: cmp.Or(flags.id, "run-"+string(call.NewID())), wait: flags.wait, out: cmd.ErrOrStderr()}
	if err := call.CheckSagaID(saga.id); err != nil {
		return exitError{code: exitUsage, cause: err}
	}
	if err := saga.checkOpen(cmd.Context()); err != nil {
		return err
	}
	failure := runProgram(args, agentURLVar+"="+agent.SagaURL(saga.id), sagaVar+"="+saga.id)
	if failure == nil {
		return saga.complete(cmd.Context())
	}
	if _, ran := errors.AsType[*exec.ExitError](failure); !ran {
		return exitError{code: exitUsage, cause: failure}
	}
	return saga.abort(cmd.Context(), failure)
}

// checkOpen finds a wrong address, token or id before the program has done anything.
func (r sagaRun) checkOpen(ctx context.Context) error {
	saga, err := r.agent.Saga(ctx, r.id)
	switch {
	case client.Refused(err, refusal.NotFound):
		return nil
	case client.Refused(err, refusal.Unauthenticated):
		return usageError("the gateway does not know this agent; set %s to its token", agentTokenVar)
	case err == nil && saga.State != compensate.Open:
		return usageError("saga %s is already %s; choose another --id", r.id, saga.State)
	default:
		return err
	}
}

func (f sagaFlags) agent(cmd *cobra.Command) (client.Agent, error) {
	if f.wait <= 0 {
		return client.Agent{}, errors.New("--wait must be longer than 0s")
	}
	load := func() (*config.Config, error) { return clientConfig(cmd) }
	base, err := gatewayURL(cmp.Or(f.url, os.Getenv(agentURLVar)), load, func(cfg *config.Config) (string, bool) {
		return cfg.Listen, cfg.TLS != nil
	})
	if err != nil {
		return client.Agent{}, err
	}
	header, err := credentialHeaders(f.headers)
	if err != nil {
		return client.Agent{}, err
	}
	if token := strings.TrimSpace(os.Getenv(agentTokenVar)); token != "" && len(header) == 0 {
		header.Set(wire.TokenHeader, token)
	}
	agent := client.NewAgent(base, header)
	if agent.InSaga() {
		return agent, fmt.Errorf("%s is already inside a saga, and sagas do not nest", base)
	}
	return agent, nil
}

// credentialHeaders reads headers as curl does. Its errors quote no values.
func credentialHeaders(given []string) (http.Header, error) {
	header := http.Header{}
	for _, text := range given {
		if path, isFile := strings.CutPrefix(text, "@"); isFile {
			content, err := readText(path)
			if err != nil {
				return nil, err
			}
			text = string(content)
		}
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line == "" {
				continue
			}
			name, value, found := strings.Cut(line, ":")
			if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, errors.New("--header takes 'Name: value', or @FILE with one such line for each header")
			}
			header.Add(name, strings.TrimSpace(value))
		}
	}
	return header, nil
}
