package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"toolgate/internal/display"
	"toolgate/internal/login"
	"toolgate/internal/wire"
)

func init() {
	register(loginCommand)
	register(logoutCommand)
}

type loginFlags struct {
	callback  string
	noBrowser bool
	timeout   time.Duration
}

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "login [UPSTREAM]", Short: "Log in to an MCP server, in a browser", Args: cobra.MaximumNArgs(1),
		Long: `Log in to an upstream that has "auth: {login: {}}". All of its agents then act
as you there. With no name, list such upstreams and their logins.

It asks the running gateway, as a reviewer. If none is running, it writes to the
config's store.

Over SSH, open the printed address in your own browser. That ends at a page that
does not load: paste that page's address here.`,
		Example: "  gateway login notes",
	}
	var flags loginFlags
	cmd.Flags().StringVar(&flags.callback, "callback", "http://127.0.0.1:0/callback", "the `URL` to which the browser comes back; port 0 is any free one")
	cmd.Flags().BoolVar(&flags.noBrowser, "no-browser", false, "print the address, and open no browser")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", login.Patience, "how long to wait for the browser, at most the default")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withLogins(cmd, func(ctx context.Context, logins loginKeeper, args []string) error {
		if len(args) == 0 {
			return listLogins(ctx, cmd, logins, *asJSON)
		}
		made, err := flags.logIn(ctx, forPeople(cmd, *asJSON), logins, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, made)
		}
		printLine(cmd, "Logged in to %s: %s.", made.Upstream, describeLogin(made))
		return nil
	})
	return cmd
}

func (f loginFlags) logIn(ctx context.Context, cmd *cobra.Command, logins loginKeeper, name string) (made wire.Login, err error) {
	if f.timeout <= 0 || f.timeout > login.Patience {
		return made, usageError("--timeout must be above 0, and at most %s", display.Duration(login.Patience))
	}
	callback, err := listenForCallback(f.callback)
	if err != nil {
		return made, err
	}
	defer callback.close()
	address, err := logins.BeginLogin(ctx, name, callback.url.String())
	if err != nil {
		return made, err
	}
	printLine(cmd, "To log in to %s, open this address:", name)
	printf(cmd, "\n  %s\n\n", display.Visible(address))
	printf(cmd, "If your browser is on another machine, it ends at a page that does not load. Paste that page's address here.\n")
	if !f.noBrowser && plainAddress.MatchString(address) {
		openBrowser(address)
	}

	waiting, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	err = callback.await(waiting, cmd, address, func(query string) (err error) {
		made, err = logins.FinishLogin(ctx, name, query)
		return err
	})
	if errors.Is(err, errNoCallback) {
		err = fmt.Errorf("%w within %s, and nothing has changed. If it showed an error about redirect_uri, give the client's registered one as --callback. "+
			"Otherwise run this again, and paste the address at which the browser ends", err, display.Duration(f.timeout))
	}
	return made, err
}

func describeLogin(l wire.Login) string {
	switch {
	case l.Need != "":
		return "needs a login, because " + l.Cause
	case l.RefreshFailing:
		return "has no token, because refreshes fail; the gateway keeps trying, and logs the cause"
	case l.Renews:
		return "the gateway keeps its token fresh"
	case l.ExpiresAt.IsZero():
		return "its token has no set end"
	default:
		return "the server gave no refresh token, so this ends at " + l.ExpiresAt.UTC().Format("2 Jan 15:04 MST")
	}
}

func listLogins(ctx context.Context, cmd *cobra.Command, logins loginKeeper, asJSON bool) error {
	found, err := logins.Logins(ctx)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(cmd, found)
	case len(found.Items) == 0:
		printLine(cmd, `No upstream has "auth: {login: {}}".`)
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "UPSTREAM\tLOGGED IN\tBY\tSTATE")
	for _, l := range found.Items {
		when := "-"
		if !l.LoggedInAt.IsZero() {
			when = humanize.Time(l.LoggedInAt)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", display.Visible(l.Upstream), when, display.Visible(cmp.Or(l.Reviewer, "-")), display.Visible(describeLogin(l)))
	}
	return table.Flush()
}

func logoutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logout UPSTREAM", Short: "Delete the tokens that login has got", Args: cobra.ExactArgs(1),
		Long: "Delete an upstream's tokens, and ask its authorization server to revoke them.\nNothing is sent to it until someone logs in again.",
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = withLogins(cmd, func(ctx context.Context, logins loginKeeper, args []string) error {
		switch done, err := logins.LogOut(ctx, args[0]); {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd, done)
		case !done.WasLoggedIn:
			printLine(cmd, "Nobody was logged in to %s.", args[0])
		case done.Revoked:
			printLine(cmd, "Logged out of %s. Its tokens are deleted and revoked.", args[0])
		default:
			printLine(cmd, "Logged out of %s. Its tokens are deleted here, but not known to be revoked: remove the gateway's access in your account there.", args[0])
		}
		return nil
	})
	return cmd
}

// withLogins gives a command the flags by which it finds the gateway's logins, and returns its RunE.
func withLogins(cmd *cobra.Command, run func(context.Context, loginKeeper, []string) error) func(*cobra.Command, []string) error {
	address := &adminFlags{}
	address.add(cmd)
	dataDirFlag(cmd)
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && strings.TrimSpace(args[0]) == "" {
			return usageError("the upstream's name is empty")
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		logins, done, err := findLogins(ctx, cmd, address)
		if err != nil {
			return err
		}
		defer done()
		return adminError(run(ctx, logins, args))
	}
}
