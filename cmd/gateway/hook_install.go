package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"toolgate/config"
	"toolgate/internal/client"
	"toolgate/internal/display"
	"toolgate/internal/hook"
	"toolgate/internal/hostsettings"
	"toolgate/internal/refusal"
)

// settingsCommand is a command that edits the settings of the host that its argument names.
func settingsCommand(cmd *cobra.Command, edit func(hostsettings.File) error) *cobra.Command {
	for _, host := range hook.Hosts {
		cmd.ValidArgs = append(cmd.ValidArgs, string(host))
	}
	cmd.Use += " " + strings.Join(cmd.ValidArgs, "|")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || cobra.OnlyValidArgs(cmd, args) != nil {
			return fmt.Errorf("name one host: %s", strings.Join(cmd.ValidArgs, ", "))
		}
		return nil
	}
	path := cmd.Flags().String("settings", "", "the host's settings `file`, in place of the user's own")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file := hostsettings.File{Host: hostsettings.For(hook.Host(args[0]))}
		home, err := homeFolder()
		if err != nil {
			return err
		}
		if file.Path, err = filepath.Abs(cmp.Or(*path, file.Host.UserFiles(home)[0])); err != nil {
			return err
		}
		if file.Notes, err = userFolder(); err != nil {
			return err
		}
		return edit(file)
	}
	return cmd
}

func hookInstallCommand() *cobra.Command {
	var flags hookFlags
	cmd := &cobra.Command{
		Use: "install", Short: "Have a coding agent ask the gateway before each tool",
		Long: `Add the gateway's hook to a host's settings, and show the change. Nothing else in the file changes.

It is for the gateway of "gateway init --coding", unless -c names another config
or --url another gateway. That one's token is read from --token-file or
$` + agentTokenVar + `, or asked for.

It exits 1 if it finds something that keeps the host from running the hook.`,
		Example: "  gateway hook install claude\n  gateway hook install codex --url https://toolgate.example.com",
	}
	flags.add(cmd, "from the config")
	return settingsCommand(cmd, func(file hostsettings.File) error { return installHook(cmd, file, flags) })
}

func hookUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "uninstall", Short: `Take out what "gateway hook install" added to a host's settings`}
	return settingsCommand(cmd, func(file hostsettings.File) error {
		change, err := file.Uninstall()
		if err != nil {
			return exitError{code: exitUsage, cause: err}
		}
		if change.Made() {
			printChange(cmd, file.Path, change)
			printLine(cmd, "Removed the hook from %s. Restart %s.", file.Path, file.Host.Title)
		} else {
			printLine(cmd, "%s has no installed hook.", file.Path)
		}
		return nil
	})
}

func installHook(cmd *cobra.Command, file hostsettings.File, flags hookFlags) error {
	if runtime.GOOS == "windows" {
		return usageError("the installed hook needs a POSIX shell; run the host and this command under WSL")
	}
	program, err := programPath()
	if err != nil {
		return err
	}
	if flags, err = flags.forInstall(cmd); err != nil {
		return exitError{code: exitUsage, cause: err}
	}
	gateway, err := flags.client(file.Host.Name)
	if err != nil {
		return badInput(err)
	}
	unreachable, err := tryGateway(cmd, gateway)
	if err != nil {
		return err
	}

	// The command names all that it needs, so that no variable can send it elsewhere.
	args := []string{program, "hook", string(file.Host.Name), "--url", gateway.URL}
	if flags.wait != defaultHookWait {
		args = append(args, "--wait", flags.wait.String())
	}
	change, err := file.Install(hostsettings.Hook{Args: args, TokenFile: flags.tokenFile, Token: gateway.Token})
	if err != nil {
		return exitError{code: exitUsage, cause: err}
	}
	if change.Made() {
		printChange(cmd, file.Path, change)
		printLine(cmd, "Installed the hook in %s.", file.Path)
	} else {
		printLine(cmd, "%s already has the hook.", file.Path)
	}
	printLine(cmd, "%s", file.Host.NextStep)
	if unreachable != nil {
		printLine(cmd, "Every tool is blocked until the gateway answers (%v).", unreachable)
	}
	obstacles := file.Host.Obstacles(file.Path, gateway.Home, ".")
	for _, obstacle := range obstacles {
		printLine(cmd, "warning: %s", obstacle)
	}
	if len(obstacles) > 0 {
		return errFindings
	}
	return nil
}

// forInstall fills in the URL and the token from the config or, for a gateway that
// is given by its URL, from the user. The config's token never goes to such a gateway.
func (f hookFlags) forInstall(cmd *cobra.Command) (_ hookFlags, err error) {
	if f.tokenFile != "" {
		if f.tokenFile, err = filepath.Abs(f.tokenFile); err != nil {
			return f, err
		}
	}
	tokenGiven := f.tokenFile != "" || os.Getenv(agentTokenVar) != ""
	if !cmd.Flag("config").Changed {
		f.url = cmp.Or(f.url, os.Getenv(agentURLVar))
	}
	if f.url != "" {
		if !tokenGiven && canAsk() {
			fmt.Fprint(cmd.ErrOrStderr(), "This agent's token, if the gateway has agents: ")
			typed, err := term.ReadPassword(int(os.Stdin.Fd()))
			fmt.Fprintln(cmd.ErrOrStderr())
			f.token = string(typed)
			return f, err
		}
		return f, nil
	}

	path, err := codingConfigPath(cmd)
	if err != nil {
		return f, err
	}
	if !exists(path) {
		return f, fmt.Errorf(`there is no config at %s. Run "gateway init --coding" first, name a config with -c, or give a team's gateway as --url`, path)
	}
	cfg, problems := config.Load(path, config.Options{AllowUnset: true})
	if len(problems) > 0 {
		return f, problems
	}
	f.url, err = gatewayURL("", func() (*config.Config, error) { return cfg, nil }, func(cfg *config.Config) (string, bool) { return cfg.Listen, cfg.TLS != nil })
	if err != nil || tokenGiven || len(cfg.Agents) == 0 {
		return f, err
	}
	if f.tokenFile = besideConfig(path, tokenExtension); !exists(f.tokenFile) {
		return f, fmt.Errorf("%s has agents, so the hook needs one's token: give --token-file, or set %s", path, agentTokenVar)
	}
	return f, nil
}

// tryGateway reports the end of a tool that never began, which changes nothing. A wrong
// answer is an error. Where there is none, the gateway may only be yet to start.
func tryGateway(cmd *cobra.Command, gateway client.Hook) (unreachable, err error) {
	name := "PostToolUse"
	if gateway.Host == hook.Gemini {
		name = "AfterTool"
	}
	event := fmt.Sprintf(`{"hook_event_name":%q,"session_id":"install-check","cwd":"/","tool_name":"none","tool_input":{},"tool_use_id":"none"}`, name)
	_, err = sendEvent(cmd.Context(), gateway, []byte(event), reportPatience)
	failure, _ := errors.AsType[*net.OpError](err)
	if err == nil || errors.Is(err, errGaveUp) || failure != nil && failure.Op == "dial" {
		return err, nil
	}
	cause, remedy := err.Error(), "Check that this is the agents' URL, of a gateway with an upstream of protocol: hook."
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		cause = fmt.Sprintf("the gateway at %s refuses the hook: %s", gateway.URL, strings.TrimPrefix(refused.Detail, "NOT EXECUTED. "))
	}
	if client.Refused(err, refusal.Unauthenticated) {
		remedy = "Give this agent's token with --token-file, or in " + agentTokenVar + "."
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		remedy = "Use a name that the gateway's certificate has, and add its issuer to those that this machine trusts."
	}
	return nil, usageError("Nothing was installed: %s\n%s", display.Visible(cause), remedy)
}

// programPath returns the path by which this program was run. That may be a link
// which outlasts an upgrade, as the path of the file itself would not.
func programPath() (string, error) {
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		return "", err
	}
	if strings.Contains(path, string(filepath.Separator)+"go-build") {
		return "", usageError(`a hook needs a program that stays in one place, which "go run" does not leave; use "go install ./cmd/gateway"`)
	}
	return filepath.Abs(path)
}

func printChange(cmd *cobra.Command, path string, change hostsettings.Change) {
	_, unified, _ := strings.Cut(string(diff.Diff(path, change.Before, path, change.After)), "\n")
	printf(cmd, "%s\n", display.VisibleLines(strings.NewReplacer("\r\n", "\n", "\uFEFF", "").Replace(unified)))
}
