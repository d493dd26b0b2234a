package main

import (
	"context"
	"errors"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

func init() { register(callsCommand) }

func callsCommand() *cobra.Command {
	flags := &adminFlags{}
	cmd := group("calls", "Read and decide calls on a running gateway",
		callsListCommand(flags), callsShowCommand(flags), callsApproveCommand(flags), callsAmendCommand(flags), callsResolveCommand(flags),
		callsRejectCommand(flags), decisionCommand(flags, "run", "Send an approved call without waiting for its agent", &wire.NoFields{}),
		callsReconcileCommand(flags), callsUndoCommand(flags))
	flags.add(cmd)
	return cmd
}

func callsListCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List calls, newest first", Args: cobra.NoArgs}
	addCallFilters(cmd)
	limit := cmd.Flags().Int("limit", 50, "at most this `many`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		admin, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		found, err := listUpTo(cmd.Context(), *limit, callQuery(cmd), admin.Calls)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, found)
		}
		return printCalls(cmd, found)
	}
	return cmd
}

func callsShowCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Print a call, with its request and answer", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		admin, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		c, err := admin.Call(cmd.Context(), call.ID(args[0]))
		if err != nil {
			return adminError(err)
		}
		if *asJSON {
			return printJSON(cmd, c)
		}
		printCall(cmd, c)
		return nil
	}
	return cmd
}

// decisionCommand posts d, which its flags fill in.
func decisionCommand(flags *adminFlags, action, short string, d wire.Decision) *cobra.Command {
	cmd := &cobra.Command{Use: action + " ID", Short: short, Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		admin, err := flags.connect(cmd)
		if err != nil {
			return adminError(err)
		}
		c, err := admin.Decide(cmd.Context(), call.ID(args[0]), action, d)
		if err != nil {
			return adminError(err)
		}
		return printDecided(cmd, c, *asJSON)
	}
	return cmd
}

// changedNothing reports whether the gateway has refused a decision outright. One that its store failed on may stand.
func changedNothing(err error) bool {
	refused, ok := errors.AsType[*refusal.Error](err)
	return ok && refused.Code != refusal.StoreUnavailable
}

// printDecided prints a call as a decision has left it.
func printDecided(cmd *cobra.Command, c wire.AdminCall, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, c)
	}
	printLine(cmd, "%s is %s. %s", c.ID, c.State, c.StatusText())
	return nil
}

func commentFlag(cmd *cobra.Command, comment *string) {
	cmd.Flags().StringVarP(comment, "comment", "m", "", "`text` to keep with the decision")
}

func callsRejectCommand(flags *adminFlags) *cobra.Command {
	var d wire.Rejection
	cmd := decisionCommand(flags, "reject", "Reject a held call, or revoke an approval that is not spent", &d)
	commentFlag(cmd, &d.Comment)
	return cmd
}

// adminError gives the user's own mistakes their exit code.
func adminError(err error) error {
	if client.Refused(err, refusal.InvalidRequest) || client.Refused(err, refusal.Unauthenticated) {
		return exitError{code: exitUsage, cause: err}
	}
	return err
}

// listUpTo follows one of the admin API's lists from page to page, until it has limit items.
func listUpTo[T any](ctx context.Context, limit int, query url.Values, readPage func(context.Context, url.Values) (wire.List[T], error)) (found wire.List[T], _ error) {
	for {
		query.Set("cursor", found.Next)
		query.Set("limit", strconv.Itoa(min(limit-len(found.Items), 1000)))
		page, err := readPage(ctx, query)
		if err != nil {
			return found, adminError(err)
		}
		found.Items, found.Next = append(found.Items, page.Items...), page.Next
		if found.Next == "" || len(found.Items) >= limit {
			return found, nil
		}
	}
}
