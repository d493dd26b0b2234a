package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/wire"
)

// undoRun is one run of "gateway calls undo".
type undoRun struct {
	cmd                 *cobra.Command
	admin               client.Admin
	comment             string
	wait                time.Duration
	dryRun, yes, asJSON *bool
}

func callsUndoCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo ID... | FILTERS", Short: "Undo writes that have run, newest first",
		Long: `Undo writes that have run, newest first, as a saga called a rewind.

It prints each request that it will send, and each call that cannot be undone.
If a call that you name is refused, nothing is undone. Calls that filters choose
are left out instead. It then follows the rewind, and exits with 1 if any call
that was chosen still stands, or may.`,
		Example: "  gateway calls undo ID\n  gateway calls undo --agent support-bot --since 20m --dry-run",
	}
	u := undoRun{cmd: cmd, yes: yesFlag(cmd), asJSON: jsonFlag(cmd)}
	u.dryRun = cmd.Flags().Bool("dry-run", false, "print what would be done, and change nothing")
	cmd.Flags().DurationVar(&u.wait, "wait", 10*time.Minute, "how long to wait for the undoing")
	commentFlag(cmd, &u.comment)
	addSelection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, err := readSelection(cmd, args)
		if err != nil {
			return err
		}
		if u.admin, err = flags.connect(cmd); err != nil {
			return err
		}
		return adminError(u.run(chosen))
	}
	return cmd
}

func (u undoRun) run(chosen selection) error {
	plan, err := u.plan(chosen)
	if err != nil {
		return err
	}
	people := forPeople(u.cmd, *u.asJSON)
	plan.print(people)
	if *u.dryRun && *u.asJSON {
		if err := printJSON(u.cmd, wire.RewindPreview{List: wire.List[wire.PlannedUndo]{Items: plan.all}, Manifest: plan.manifest}); err != nil {
			return err
		}
	}
	switch {
	case len(plan.all) == 0:
		return errors.New("nothing was undone: no write that succeeded matches those filters")
	case len(plan.taken) == 0:
		return errors.New("nothing was undone: every call was refused")
	case len(plan.refused) > 0 && chosen.filters == nil:
		return fmt.Errorf("nothing was undone: %d of the calls named cannot be; name only the others", len(plan.refused))
	case *u.dryRun:
		printLine(people, "This was a dry run. Nothing was changed.")
		return nil
	case !*u.yes && canAsk() && !agrees(u.cmd, "Start this rewind?"):
		return exitError{code: exitFindings, cause: errors.New("nothing was undone")}
	}
	return u.carryOut(plan, people)
}

// undoPlan is a preview, sorted out.
type undoPlan struct {
	// Each of all is in taken or in refused.
	all, taken, refused []wire.PlannedUndo
	manifest            string
}

func (u undoRun) plan(chosen selection) (plan undoPlan, err error) {
	if chosen.filters != nil {
		if chosen.ids, err = u.admin.RewindCandidates(u.cmd.Context(), chosen.filters); err != nil {
			return plan, err
		}
	}
	if len(chosen.ids) == 0 {
		return plan, nil
	}
	preview, err := u.admin.PreviewRewind(u.cmd.Context(), chosen.ids)
	plan.all, plan.manifest = preview.Items, preview.Manifest
	for _, p := range plan.all {
		if p.Error == nil {
			plan.taken = append(plan.taken, p)
		} else {
			plan.refused = append(plan.refused, p)
		}
	}
	return plan, err
}

func (plan undoPlan) print(cmd *cobra.Command) {
	var undone, requests, left int
	for _, p := range plan.all {
		printLine(cmd, "%s  %s", p.ID, p.Summary)
		switch {
		case p.Error != nil:
			printLine(cmd, "  REFUSED. %s", p.Reason)
		case p.Undo == compensate.NoUndo:
			printLine(cmd, "  It needs no undo.")
		case p.Undo != compensate.Ready:
			printLine(cmd, "  CANNOT BE UNDONE, and will be left to a person. %s", p.Reason)
			left++
		default:
			printPlannedRequests(cmd, p)
			undone, requests = undone+1, requests+len(p.Requests)
		}
	}
	if len(plan.all) > 0 {
		printLine(cmd, "")
		printLine(cmd, "To undo: %s, by %s. To leave to a person: %d. Left out: %d.", count(undone, "call"), count(requests, "request"), left, len(plan.refused))
	}
}

func printPlannedRequests(cmd *cobra.Command, p wire.PlannedUndo) {
	for _, r := range p.Requests {
		printLine(cmd, "  to %s: %s", r.Upstream, r.Line)
		for _, line := range slices.Concat(r.Query, r.Body) {
			printLine(cmd, "    %s", line)
		}
		if r.Withheld {
			printLine(cmd, "    The rest is not shown, since the gateway cannot tell what to mask in it.")
		}
	}
	if p.Checked {
		printLine(cmd, "  It is held back if someone has since changed what it restores.")
	}
	if p.Unchecked {
		printLine(cmd, "  UNCHECKED: the gateway cannot tell whether it overwrites someone's change.")
	}
	if p.Waits {
		printLine(cmd, "  It will wait for a person, behind a newer call that cannot be undone.")
	}
}

func (u undoRun) carryOut(plan undoPlan, people *cobra.Command) error {
	ids := make([]call.ID, len(plan.taken))
	for i, p := range plan.taken {
		ids[i] = p.ID
	}
	rewind, err := u.admin.Rewind(u.cmd.Context(), ids, plan.manifest, u.comment)
	if changedNothing(err) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w\nThe rewind may have started: see \"gateway saga list\". Running this again undoes no call twice", err)
	}
	printLine(people, "Started %s. It goes on if you stop this command.", rewind.ID)
	if rewind, err = followSaga(u.cmd, u.admin, rewind, u.wait); err != nil {
		return err
	}
	if *u.asJSON {
		if err := printJSON(u.cmd, rewind); err != nil {
			return err
		}
	}
	printWhatIsLeft(people, rewind)
	// A call that was refused because it had been undone before is not left.
	outside := len(slices.DeleteFunc(slices.Clone(plan.refused), func(p wire.PlannedUndo) bool { return p.Undo.LeavesNothing() }))
	if outside > 0 {
		printLine(people, "Left out, and not known to be undone: %s, listed above.", count(outside, "call"))
	}
	if outside > 0 || rewind.State != compensate.Compensated {
		return errFindings
	}
	return nil
}

// printWhatIsLeft is printSaga without the steps that have ended well, of which there may be thousands.
func printWhatIsLeft(cmd *cobra.Command, rewind wire.AdminSaga) {
	left := slices.DeleteFunc(slices.Clone(rewind.Steps), func(step wire.Step) bool { return step.Undo.LeavesNothing() })
	printLine(cmd, "%s is %s. %s Left: %d of %d.", rewind.ID, rewind.State, rewind.Standing(), len(left), len(rewind.Steps))
	printSteps(cmd, left, rewind.Changes)
	switch rewind.State {
	case compensate.Compensating:
		printLine(cmd, "The gateway goes on with it. To look again: gateway saga show %s", rewind.ID)
	case compensate.NeedsAttention:
		printLine(cmd, "To try again: gateway saga retry %s", rewind.ID)
		printLine(cmd, "Once you have dealt with what is left: gateway saga resolve %s", rewind.ID)
	default:
	}
}
