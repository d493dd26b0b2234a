package main

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/wire"
)

// approveRun is one run of "gateway calls approve".
type approveRun struct {
	cmd                 *cobra.Command
	admin               client.Admin
	id                  call.ID
	approval            wire.Approval
	dryRun, yes, asJSON *bool
}

func callsApproveCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve ID", Short: "Approve a held call", Args: cobra.ExactArgs(1),
		Long: `Approve a held call. On a terminal, and with no --fingerprint, it shows the call and asks first.

Any of the --grant flags also gives a grant, under which later calls that are no wider
need no approval. It first prints what that will cover, and on a terminal it asks.
If the grant is refused, the call is not approved either.`,
		Example: `  gateway calls approve ID -m "matches the invoice"
  gateway calls approve ID --grant-for 1h --grant-calls 20 --grant-vary body.content`,
	}
	a := approveRun{cmd: cmd, yes: yesFlag(cmd), asJSON: jsonFlag(cmd)}
	commentFlag(cmd, &a.approval.Comment)
	cmd.Flags().StringVar(&a.approval.Fingerprint, "fingerprint", "", "approve only if the call has this `fingerprint`")
	a.dryRun = cmd.Flags().Bool("dry-run", false, "print what the grant would cover, and change nothing")
	readGrant := grantFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		asked, err := readGrant()
		if err != nil {
			return err
		}
		if asked == nil && *a.dryRun {
			return usageError("nothing was done: --dry-run shows what a grant would cover, so it needs one of the --grant flags")
		}
		if a.admin, err = flags.connect(cmd); err != nil {
			return err
		}
		if a.id = call.ID(args[0]); asked == nil {
			return adminError(a.approveAlone())
		}
		return adminError(a.approveWithGrant(asked))
	}
	return cmd
}

// grantFlags returns a function that reads them. Its offer is nil if none asks for a grant.
func grantFlags(cmd *cobra.Command) func() (*wire.GrantOffer, error) {
	var offer wire.GrantOffer
	flags := cmd.Flags()
	wanted := flags.Bool("grant", false, "also give a grant; its time and calls default to the most that the config allows")
	lasting := flags.String("grant-for", "", "give a grant that lasts this `time`, such as 30m")
	calls := flags.Int("grant-calls", 0, "give a grant that covers this `many` calls")
	flags.BoolVar(&offer.Session, "grant-session", false, "give a grant that covers only this call's session")
	flags.StringArrayVar(&offer.Vary, "grant-vary", nil, "give a grant under which this `field` may differ; repeat it for others")
	refuseRepeats(cmd, "grant-for", "grant-calls")
	return func() (*wire.GrantOffer, error) {
		if flags.Changed("grant-for") {
			offer.For = lasting
		}
		if flags.Changed("grant-calls") {
			offer.Calls = calls
		}
		switch hasTerms := len(offer.Query().Encode()) > 0; {
		case hasTerms && flags.Changed("grant") && !*wanted:
			return nil, usageError("nothing was done: --grant=false contradicts the other --grant flags")
		case hasTerms || *wanted:
			return &offer, refuseEmpty(cmd, "grant-for")
		}
		return nil, nil
	}
}

func (a *approveRun) mustAsk() bool { return !*a.yes && !*a.dryRun && canAsk() }

// fetchFingerprint shows the call to whoever will be asked. It does nothing if they have named the fingerprint.
func (a *approveRun) fetchFingerprint(people *cobra.Command) error {
	if a.approval.Fingerprint != "" {
		return nil
	}
	c, err := a.admin.Call(a.cmd.Context(), a.id)
	if err != nil {
		return err
	}
	// With nobody to ask, the fingerprint just fetched is safe to approve, since the request behind an id never changes.
	if a.approval.Fingerprint = c.Fingerprint; a.mustAsk() {
		printCall(people, c)
	}
	return nil
}

func (a *approveRun) declined() error {
	return exitError{code: exitFindings, cause: fmt.Errorf("%s was not approved", a.id)}
}

func (a *approveRun) approveAlone() error {
	ask := a.approval.Fingerprint == "" && a.mustAsk()
	if err := a.fetchFingerprint(a.cmd); err != nil {
		return err
	}
	if ask && !agrees(a.cmd, "Approve this call?") {
		return a.declined()
	}
	c, err := a.admin.Decide(a.cmd.Context(), a.id, "approve", &a.approval)
	if err != nil {
		return err
	}
	return printDecided(a.cmd, c, *a.asJSON)
}

func (a *approveRun) approveWithGrant(asked *wire.GrantOffer) error {
	preview, err := a.admin.PreviewGrant(a.cmd.Context(), a.id, asked)
	if err != nil {
		return fmt.Errorf("nothing was approved: %w", err)
	}
	people := forPeople(a.cmd, *a.asJSON)
	if err := a.fetchFingerprint(people); err != nil {
		return err
	}
	if a.mustAsk() {
		printLine(people, "")
	}
	printGrantPreview(people, preview)
	switch {
	case *a.dryRun && *a.asJSON:
		return printJSON(a.cmd, preview)
	case *a.dryRun:
		printLine(people, "This was a dry run. Nothing was changed.")
		return nil
	case a.mustAsk() && !agrees(a.cmd, "Approve this call, with this grant?"):
		return a.declined()
	}
	a.approval.Grant = preview.Offer // what was shown, even if the config's bounds have grown since
	c, err := a.admin.Decide(a.cmd.Context(), a.id, "approve", &a.approval)
	if changedNothing(err) {
		return fmt.Errorf("nothing was approved: %w", err)
	} else if err != nil {
		return fmt.Errorf("%w\nThe call may have been approved, and the grant given: see \"gateway calls show %s\"", err, a.id)
	}
	if err := printDecided(a.cmd, c, *a.asJSON); err != nil {
		return err
	}
	a.printWhatWasGiven(people, c)
	return nil
}

func printGrantPreview(cmd *cobra.Command, p wire.GrantPreview) {
	printLine(cmd, "The grant: %s", p.Covers)
	if fixed := slices.DeleteFunc(slices.Clone(p.CanVary), func(field string) bool { return slices.Contains(p.Offer.Vary, field) }); len(fixed) > 0 {
		printLine(cmd, "With --grant-vary, these could differ too: %s", strings.Join(fixed, ", "))
	}
	switch {
	case !p.WouldGive:
		printLine(cmd, "Your approval does not give it. That takes a whole quorum who offer one, and their narrowest terms apply.")
		return
	case p.ReleasesMore:
		printLine(cmd, "Right now it would release at least %s. Too many wait to count them all.", count(p.Releases, "other waiting call"))
	default:
		printLine(cmd, "Right now it would release %s.", count(p.Releases, "other waiting call"))
	}
	printLine(cmd, "Covered calls that arrive before or after you give it may run too, up to its number of calls in all.")
}

// printWhatWasGiven asks the gateway, since calls and other reviewers' votes may have come after the preview.
func (a *approveRun) printWhatWasGiven(people *cobra.Command, c wire.AdminCall) {
	id := c.Hold.Granted
	switch {
	case id == "" && c.State == call.Held:
		printLine(people, "No grant has been given yet. Your offer is kept with your approval.")
		return
	case id == "":
		printLine(people, "No grant was given, because not all of the quorum offered one.")
		return
	}
	released, err := listUpTo(a.cmd.Context(), *a.approval.Grant.Calls, url.Values{"grant": {id}, "verdict": {"held"}}, a.admin.Calls)
	if err != nil { // the approval stands, so the command has not failed
		printLine(people, "Gave the grant %s. The calls that it released could not be counted: %v", id, err)
	} else {
		printLine(people, "Gave the grant %s. It has released %s.", id, count(len(released.Items), "waiting call"))
	}
	printLine(people, "To revoke it: gateway grants revoke %s", id)
}
