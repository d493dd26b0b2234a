package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/wire"
)

// This file is the commands that settle unknown calls, one or many.

// maxResponse bounds what resolve reads; the gateway has a limit of its own.
const maxResponse = 64 << 20

func callsResolveCommand(flags *adminFlags) *cobra.Command {
	var d wire.Statement
	var response string
	var yes *bool
	cmd := settleCommand(flags, "resolve", "Say how unknown calls ended", &d, settlement{
		all: func(admin client.Admin, ctx context.Context, ids []call.ID) (wire.List[wire.CallReport], error) {
			return admin.ResolveAll(ctx, ids, d)
		},
		confirm: func(cmd *cobra.Command, found wire.List[wire.AdminCall]) bool {
			if *yes || !canAsk() {
				return true
			}
			return printCalls(cmd, found) == nil && agrees(cmd, fmt.Sprintf("Resolve %s as %s?", count(len(found.Items), "call"), d.Outcome))
		},
	})
	cmd.Example = "  gateway calls resolve ID --outcome succeeded --response '{\"id\": \"ch_1\"}'\n  gateway calls resolve --upstream shop --since 1h --outcome not_sent"
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		text, err := readArgument(cmd, response, maxResponse)
		if err == nil {
			d.Response, err = wire.ReadResponse(text)
		}
		if err != nil {
			return badInput(err)
		}
		return nil
	}
	yes = yesFlag(cmd)
	commentFlag(cmd, &d.Comment)
	cmd.Flags().StringVar((*string)(&d.Outcome), "outcome", "", "succeeded, failed or not_sent")
	cmd.Flags().StringVar(&response, "response", "", "for one call, the `JSON` that retries get and an undo reads, or @FILE")
	cobra.CheckErr(cmd.MarkFlagRequired("outcome"))
	return cmd
}

func callsReconcileCommand(flags *adminFlags) *cobra.Command {
	return settleCommand(flags, "reconcile", "Run unknown calls' probes now", &wire.NoFields{}, settlement{all: client.Admin.ReconcileAll})
}

// settlement is how a command acts on many calls.
type settlement struct {
	all func(client.Admin, context.Context, []call.ID) (wire.List[wire.CallReport], error)
	// confirm, if it is set, is asked about the calls that filters have chosen.
	confirm func(*cobra.Command, wire.List[wire.AdminCall]) bool
}

// settleCommand is decisionCommand for one ID, and otherwise reports on each call.
func settleCommand(flags *adminFlags, action, short string, d wire.Decision, how settlement) *cobra.Command {
	cmd := decisionCommand(flags, action, short, d)
	cmd.Use, cmd.Args = action+" ID... | FILTERS", cobra.ArbitraryArgs
	cmd.Long = short + `.

Name the calls, or choose among the unknown ones with filters; "--state unknown"
chooses them all. Of several, each is decided by itself, and the command exits
with 1 if any is refused.`
	addSelection(cmd)
	decideOne := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, err := readSelection(cmd, args)
		if err != nil {
			return err
		}
		if len(chosen.ids) == 1 {
			return decideOne(cmd, []string{string(chosen.ids[0])})
		}
		admin, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		asJSON := cmd.Flag("json").Value.String() == "true"
		if chosen.filters != nil {
			found, err := findUnknown(cmd.Context(), admin, chosen)
			if err != nil {
				return err
			}
			if how.confirm != nil && !how.confirm(forPeople(cmd, asJSON), found) {
				return exitError{code: exitFindings, cause: errors.New("nothing was done")}
			}
			for _, c := range found.Items {
				chosen.ids = append(chosen.ids, c.ID)
			}
		}
		reports, err := how.all(admin, cmd.Context(), chosen.ids)
		if err != nil {
			return adminError(err)
		}
		return printReports(cmd, reports, asJSON)
	}
	return cmd
}

func findUnknown(ctx context.Context, admin client.Admin, chosen selection) (found wire.List[wire.AdminCall], err error) {
	if state := call.State(chosen.filters.Get("state")); state != "" && state != call.Unknown {
		return found, usageError("nothing was done: only calls whose state is unknown can be settled")
	}
	switch found, err = chosen.inState(ctx, admin, call.Unknown, maxSelected+1); {
	case err != nil:
	case len(found.Items) == 0:
		err = errors.New("nothing was done: no unknown call matches those filters")
	case len(found.Items) > maxSelected:
		err = usageError("nothing was done: more than %s unknown calls match; choose fewer, with --since and --until", humanize.Comma(maxSelected))
	}
	return found, err
}

func printReports(cmd *cobra.Command, reports wire.List[wire.CallReport], asJSON bool) error {
	var settled, unsettled, refused int
	for _, report := range reports.Items {
		text := "is " + string(report.State) + "."
		switch {
		case report.Error != nil:
			refused, text = refused+1, "was refused: "+report.Error.Message
		case report.State == call.Unknown:
			unsettled, text = unsettled+1, "is still unknown."
		default:
			settled++
		}
		if !asJSON {
			printLine(cmd, "%s %s", report.ID, text)
		}
	}
	if !asJSON {
		printLine(cmd, "Settled: %d. Still unknown: %d. Refused: %d.", settled, unsettled, refused)
	} else if err := printJSON(cmd, reports); err != nil {
		return err
	}
	if refused > 0 {
		return errFindings
	}
	return nil
}
