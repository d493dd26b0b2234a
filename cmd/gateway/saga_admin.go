package main

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/display"
	"toolgate/internal/wire"
)

// This file is the saga commands that a reviewer uses.

const (
	// sagaPoll is how often a decision's command looks whether the undoing has ended.
	sagaPoll        = 200 * time.Millisecond
	sagaPollPerStep = 200 * time.Microsecond
	// sagaProgress is how often it says how far that has got.
	sagaProgress = 5 * time.Second
)

func sagaAdminCommands() []*cobra.Command {
	flags := &adminFlags{}
	commands := []*cobra.Command{
		sagaListCommand(flags), sagaShowCommand(flags), sagaRetryCommand(flags), sagaResolveCommand(flags),
		sagaDecisionCommand(flags, "abort", "Undo a saga that is open or has timed out", &wire.NoFields{}),
		sagaDecisionCommand(flags, "complete", "Let the steps of a saga that is open or has timed out stand", &wire.NoFields{}),
	}
	for _, cmd := range commands {
		flags.add(cmd) // "saga run" is an agent, with a --url of its own
	}
	return commands
}

func sagaListCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List sagas, newest first", Args: cobra.NoArgs}
	state := cmd.Flags().String("state", "", "only sagas in this `state`, such as needs_attention")
	limit := cmd.Flags().Int("limit", 50, "at most this `many`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		admin, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		found, err := listUpTo(cmd.Context(), *limit, url.Values{"state": {*state}}, admin.Sagas)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, found)
		}
		return printSagas(cmd, found)
	}
	return cmd
}

func sagaShowCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Print a saga's steps, and what became of their undos", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		admin, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		saga, err := admin.Saga(cmd.Context(), args[0])
		if err != nil {
			return adminError(err)
		}
		return printSaga(cmd, saga, *asJSON)
	}
	return cmd
}

// sagaDecisionCommand posts d, waits for the undoing that follows, and prints the saga.
func sagaDecisionCommand(flags *adminFlags, action, short string, d wire.Decision) *cobra.Command {
	cmd := &cobra.Command{
		Use: action + " ID", Short: short, Args: cobra.ExactArgs(1),
		Long: short + ".\n\nIt waits for the undoing, prints the saga, and exits with 1 if that has not ended.",
	}
	wait := cmd.Flags().Duration("wait", time.Minute, "how long to wait for the undoing")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		admin, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		saga, err := admin.DecideSaga(cmd.Context(), args[0], action, d)
		if err != nil {
			return adminError(err)
		}
		if saga, err = followSaga(cmd, admin, saga, *wait); err != nil {
			return err
		}
		if err := printSaga(cmd, saga, *asJSON); err != nil || saga.State.Final() {
			return err
		}
		return errFindings
	}
	return cmd
}

// followSaga returns a saga once it is no longer being undone, or the wait is over.
func followSaga(cmd *cobra.Command, admin client.Admin, saga wire.AdminSaga, wait time.Duration) (wire.AdminSaga, error) {
	// Each look reads every step, so a long saga is looked at less often.
	pause := sagaPoll + time.Duration(len(saga.Steps))*sagaPollPerStep
	began := time.Now()
	for id, told := saga.ID, began; saga.State == compensate.Compensating && time.Since(began) < wait; {
		if time.Since(told) > sagaProgress {
			done := slices.DeleteFunc(slices.Clone(saga.Steps), func(step wire.Step) bool { return !step.Undo.LeavesNothing() })
			fmt.Fprintf(cmd.ErrOrStderr(), "Done so far: %d of %d.\n", len(done), len(saga.Steps))
			told = time.Now()
		}
		time.Sleep(pause)
		var err error
		if saga, err = admin.Saga(cmd.Context(), id); err != nil {
			return saga, fmt.Errorf("the decision was taken, but what came of it could not be read: %w", err)
		}
	}
	return saga, nil
}

func sagaRetryCommand(flags *adminFlags) *cobra.Command {
	var d wire.SagaRetry
	cmd := sagaDecisionCommand(flags, "retry", "Try a stuck saga's undos again", &d)
	cmd.Flags().BoolVar(&d.Overwrite, "overwrite", false, "send them even where that overwrites a later change")
	cmd.Flags().BoolVar(&d.ResendUnknown, "resend-unknown", false, "also send those that may have run, once you have checked that they did not")
	return cmd
}

func sagaResolveCommand(flags *adminFlags) *cobra.Command {
	d := wire.SagaResolution{Waiting: map[call.ID]compensate.Choice{}}
	cmd := sagaDecisionCommand(flags, "resolve", "Say that a saga's stuck steps have been dealt with by hand", &d)
	cmd.Flags().StringVarP(&d.Comment, "comment", "m", "", "`text` to keep with the decision")
	send := cmd.Flags().StringSlice("send", nil, "send the waiting undo of this `call`")
	skip := cmd.Flags().StringSlice("skip", nil, "do not send the waiting undo of this `call`, which you have dealt with too")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		for _, id := range *send {
			d.Waiting[call.ID(id)] = compensate.Send
		}
		for _, id := range *skip {
			if slices.Contains(*send, id) {
				return usageError("%s is under both --send and --skip", id)
			}
			d.Waiting[call.ID(id)] = compensate.Skip
		}
		return nil
	}
	return cmd
}

func printSagas(cmd *cobra.Command, found wire.List[wire.AdminSaga]) error {
	if len(found.Items) == 0 {
		printLine(cmd, "No sagas.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tAGENT\tSTEPS\tUPDATED")
	for _, s := range found.Items {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", display.Visible(s.ID), s.State, display.Visible(agentsOf(s)), len(s.Steps), humanize.Time(s.UpdatedAt))
	}
	if found.Next != "" {
		fmt.Fprintln(table, "There may be more; raise --limit.")
	}
	return table.Flush()
}

func printSaga(cmd *cobra.Command, saga wire.AdminSaga, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, saga)
	}
	printLine(cmd, "Saga %s of %s is %s. %s", saga.ID, agentsOf(saga), saga.State, saga.Standing())
	if by := saga.Rewind; by != nil {
		printLine(cmd, "It is a rewind, made by %s at %s %s", by.Reviewer, by.At.Format(time.RFC3339), by.Comment)
	}
	printSteps(cmd, saga.Steps, saga.Changes)
	for _, act := range saga.History {
		if act.Action == compensate.DealtWith {
			printLine(cmd, "Marked as dealt with by %s at %s %s", act.Reviewer, act.At.Format(time.RFC3339), act.Comment)
		} else {
			printLine(cmd, "%s %s at %s", act.Reviewer, act.Detail, act.At.Format(time.RFC3339))
		}
	}
	for _, id := range saga.Waiting {
		printLine(cmd, "The undo of %s is still waiting: resolve needs --send or --skip for it.", id)
	}
	return nil
}

func agentsOf(saga wire.AdminSaga) string {
	if saga.Rewind != nil {
		return strings.Join(saga.Rewind.Agents, ", ")
	}
	return saga.Agent
}

// printSteps prints the newest first, each with the changes that held its undo back.
func printSteps(cmd *cobra.Command, steps []wire.Step, changes []wire.Change) {
	changesOf := map[call.ID][]wire.Change{}
	for _, change := range changes {
		changesOf[change.Call] = append(changesOf[change.Call], change)
	}
	for _, step := range slices.Backward(steps) {
		printLine(cmd, "  %s  %s: %s", step.Call, cmp.Or(step.Tool, "(no tool)"), step.Headline())
		for _, r := range step.Requests {
			printLine(cmd, "    %s: %s", r.Request, r.Describe())
		}
		for _, change := range changesOf[step.Call] {
			printLine(cmd, "    %s", change.Field)
			printLine(cmd, "      before the step  %s", change.Before)
			printLine(cmd, "      after the step   %s", change.After)
			printLine(cmd, "      when checked     %s", change.Now)
		}
	}
}
