package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"os/user"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"toolgate/internal/client"
	"toolgate/internal/display"
	"toolgate/internal/hook"
	"toolgate/internal/hostsettings"
	"toolgate/internal/refusal"
)

func init() { register(hookCommand) }

const (
	// exitBlocked is the only exit code at which a host does not run the tool. Go also exits with it after a panic.
	exitBlocked = 2

	// defaultHookWait and hookPatience, twice, stay under the shortest of the hosts' own default timeouts, a minute.
	defaultHookWait = 45 * time.Second
	// hookPatience is how long the host has to send its event, and the gateway to answer once any hold's wait is over.
	hookPatience = 5 * time.Second
	// reportPatience is how long an event that asks nothing may keep the agent waiting.
	reportPatience = 3 * time.Second

	maxHookEvent = 64 << 20
)

func hookCommand() *cobra.Command {
	cmd := group("hook", "Guard the shell and file tools of Claude Code, Codex or Gemini CLI", hookInstallCommand(), hookUninstallCommand())
	for _, host := range hook.Hosts {
		cmd.AddCommand(hostHookCommand(host))
	}
	// A host would take the usual help, with exit code 0, as leave to run its tool.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return usageError("%s", cmd.UsageString()) }
	return cmd
}

// hookFlags say where a hook finds its gateway.
type hookFlags struct {
	url, token, tokenFile string
	wait                  time.Duration
}

func (f *hookFlags) add(cmd *cobra.Command, defaultURL string) {
	cmd.Flags().StringVar(&f.url, "url", "", "the agents' `URL` (default $"+agentURLVar+", or "+defaultURL+")")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "the `file` that has the agent's token, in place of $"+agentTokenVar)
	cmd.Flags().DurationVar(&f.wait, "wait", defaultHookWait, "the longest that a held tool waits for its approval, if the config's wait is no shorter")
}

func (f hookFlags) client(host hook.Host) (c client.Hook, err error) {
	c = client.Hook{Host: host, Wait: f.wait, URL: cmp.Or(f.url, os.Getenv(agentURLVar), "http://"+codingListen)}
	if err := checkGatewayURL(c.URL); err != nil {
		return c, err
	}
	if f.wait < 0 || f.wait > 24*time.Hour {
		return c, errors.New("--wait must be from 0s to 24h")
	}
	token := cmp.Or(f.token, os.Getenv(agentTokenVar))
	if f.tokenFile != "" {
		text, err := readText(f.tokenFile)
		if err != nil {
			return c, fmt.Errorf("cannot read the agent's token: %w", err)
		}
		token = string(text)
	}
	c.Token = strings.TrimSpace(token)
	c.Home, err = homeFolder()
	return c, err
}

// homeFolder works in an empty environment too.
func homeFolder() (string, error) {
	if home, err := os.UserHomeDir(); err == nil {
		return home, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("cannot find the home folder; set HOME: %w", err)
	}
	return account.HomeDir, nil
}

func hostHookCommand(host hook.Host) *cobra.Command {
	var flags hookFlags
	title := hostsettings.For(host).Title
	cmd := &cobra.Command{
		Use: string(host), Short: "Pass one event of " + title + " to the gateway", Args: cobra.NoArgs,
		Long: `Pass one event of ` + title + `, on standard input, to the gateway.
"gateway hook install" has the host run this.

Before a tool it exits 0 if the gateway allows the tool. In every other case it
exits 2, with the reason on standard error. For other events it exits 0.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := passEvent(cmd, host, flags); err != nil {
				return exitError{code: exitBlocked, cause: errors.New(reasonForModel(err))}
			}
			return nil
		},
	}
	flags.add(cmd, "http://"+codingListen)
	cmd.Flags().StringVar(&flags.token, "token", "", "the agent's `token`, which other users can then see; prefer --token-file")
	cmd.MarkFlagsMutuallyExclusive("token", "token-file")
	return cmd
}

// passEvent returns an error unless the host may go on. It prints nothing, since a
// host takes output as a decision that overrides its own permissions, or as words for its model.
func passEvent(cmd *cobra.Command, host hook.Host, flags hookFlags) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	event, err := readEvent(ctx, cmd.InOrStdin())
	if err != nil {
		return err
	}
	name := gjson.GetBytes(event, "hook_event_name").Str
	moment, known := host.Moments()[name]
	// An unknown event that names a tool could be one that precedes it. The gateway refuses that.
	if !known && name != "" && !gjson.GetBytes(event, "tool_name").Exists() {
		return nil
	}
	gateway, err := flags.client(host)
	if known && moment != hook.BeforeTool {
		if err == nil {
			_, _ = sendEvent(ctx, gateway, event, reportPatience) // a call whose outcome is lost stays "allowed"
		}
		return nil
	}
	if err != nil {
		return err
	}
	if len(event) > maxHookEvent {
		return refusal.New(refusal.InvalidRequest, "The tool's input is over %d MiB. Do this in smaller parts.", maxHookEvent>>20)
	}
	allowed, err := sendEvent(ctx, gateway, event, flags.wait+hookPatience)
	if err == nil && !allowed {
		return fmt.Errorf("%s did not allow the tool, and gave no reason", gateway.URL)
	}
	return err
}

var errGaveUp = errors.New("gave up")

func withPatience(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %s", errGaveUp, display.Duration(limit)))
}

func sendEvent(ctx context.Context, gateway client.Hook, event []byte, limit time.Duration) (allowed bool, err error) {
	ctx, cancel := withPatience(ctx, limit)
	defer cancel()
	return gateway.Send(ctx, event)
}

// readEvent reads up to one byte more than maxHookEvent, and gives up on input that stays open.
func readEvent(ctx context.Context, input io.Reader) ([]byte, error) {
	ctx, cancel := withPatience(ctx, hookPatience)
	defer cancel()
	var event []byte
	done := make(chan error, 1)
	go func() {
		var err error
		event, err = io.ReadAll(io.LimitReader(input, maxHookEvent+1))
		done <- err
	}()
	select {
	case err := <-done:
		return event, err
	case <-ctx.Done():
		return nil, fmt.Errorf("no whole event on standard input: %w", context.Cause(ctx))
	}
}

// reasonForModel always starts with plain words, since Gemini CLI obeys a reason that is JSON.
func reasonForModel(err error) string {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return "Toolgate: " + refused.Detail
	}
	return fmt.Sprintf("Toolgate could not judge this call: %s. Stop and tell the user, who must start the gateway or mend its hook.", display.Visible(err.Error()))
}
