package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/internal/wire"
)

func printCalls(cmd *cobra.Command, found wire.List[wire.AdminCall]) error {
	if len(found.Items) == 0 {
		printLine(cmd, "No calls.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tRISK\tAGENT\tMADE\tSUMMARY")
	for _, c := range found.Items {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", c.ID, stateLabel(c), c.Risk, display.Visible(c.Agent), humanize.Time(c.CreatedAt), display.Visible(c.Summary))
	}
	if found.Next != "" {
		fmt.Fprintln(table, "There may be more; raise --limit.")
	}
	return table.Flush()
}

// stateLabel is a call's state, with whatever makes that misleading by itself.
func stateLabel(c wire.AdminCall) string {
	state := string(c.State)
	if label := wire.UndoLabel(c.Undo); label != "" {
		state += ", " + label
	} else if c.Dispute != "" {
		state += ", disputed"
	}
	switch {
	case c.Amended != nil:
		state += ", amended"
	case c.Hold != nil && c.Hold.Proposed:
		state += ", counter-offer not taken up"
	case c.Amends != "":
		state += ", counter-offer"
	case c.Grant != nil:
		state += ", under a grant"
	}
	return state
}

// needsText says whose approval a hold takes.
func needsText(hold *wire.Hold) string {
	switch {
	case hold.By == config.ByOwner:
		return "the agent's owner"
	case hold.Quorum == 0:
		return "no approval"
	}
	return fmt.Sprintf("%d of %s", hold.Quorum, cmp.Or(strings.Join(hold.Roles, " or "), "any role"))
}

// offerText describes an offer that the gateway has completed.
func offerText(offer *wire.GrantOffer) string {
	text := fmt.Sprintf("a grant for %s and %s", *offer.For, count(*offer.Calls, "call"))
	if offer.Session {
		text += ", in this session"
	}
	if len(offer.Vary) > 0 {
		text += ", varying " + strings.Join(offer.Vary, ", ")
	}
	return text
}

func markSourceText(s wire.MarkSource) string {
	text := fmt.Sprintf("%s, on %s at %s", cmp.Or(s.Summary, s.Tool, "a call"), s.Upstream, s.At.Format(time.RFC3339))
	if s.Call != "" {
		text += " (" + string(s.Call) + ")"
	}
	if s.Shared {
		text += ", for all of the agent's sessions"
	}
	return text
}

func printCall(cmd *cobra.Command, c wire.CallDetail) {
	row := func(label, text string) {
		if text != "" {
			printLine(cmd, "%-13s%s", label, text)
		}
	}
	vote := func(label string, v wire.Vote) {
		row(label, fmt.Sprintf("by %s at %s %s", cmp.Or(v.Reviewer, "a probe"), v.At.Format(time.RFC3339), v.Comment))
	}
	row("Call", string(c.ID))
	row("Summary", c.Summary)
	row("State", string(c.State)+". "+c.StatusText())
	row("Agent", c.Agent)
	row("Tenant", c.Tenant)
	row("Tool", cmp.Or(c.Tool, "none matches")+", on "+c.Upstream)
	row("Saga", c.Saga)
	row("Rewind", c.Rewind)
	row("In place of", string(c.Amends))
	label := "Agent claims"
	for _, claim := range [][2]string{{"user", c.User}, {"intent", c.Intent}, {"session", c.Session}} {
		if claim[1] != "" {
			row(label, claim[0]+": "+claim[1])
			label = ""
		}
	}
	row("Risk", c.Risk.String())
	for _, finding := range c.Findings {
		row("Reason", finding.Code+" "+finding.Message)
		for _, e := range finding.Evidence {
			row("", "  "+e.Field+" = "+e.Value)
		}
	}
	for _, m := range c.Marks {
		row("Saw mark", string(m.Name)+", left by")
		for _, source := range m.LeftBy {
			row("", "  "+markSourceText(source))
		}
		if m.More {
			row("", "  and others")
		}
	}
	if hold := c.Hold; hold != nil {
		row("Needs", needsText(hold)+", by "+c.ExpiresAt.Format(time.RFC3339))
		row("Also needs", hold.Also.String())
		for _, v := range hold.Approvals {
			if v.ByGrant {
				row("Released", fmt.Sprintf("at %s by a grant from %s, who did not see this call", v.At.Format(time.RFC3339), v.Reviewer))
				continue
			}
			if vote("Approved", v); v.Offer != nil {
				row("", "  offering "+offerText(v.Offer))
			}
		}
		row("Grant given", hold.Granted)
		if hold.Rejection != nil {
			vote("Rejected", *hold.Rejection)
		}
	}
	if c.Grant != nil {
		row("Under grant", c.Grant.ID+", from "+strings.Join(c.Grant.Givers, " and "))
	}
	if c.Amended != nil {
		row("Amended to", string(c.Amended.ID))
		for _, line := range changeLines(c.Amended.Changes) {
			row("", "  "+line)
		}
	}
	if c.Resolution != nil {
		vote("Resolved", c.Resolution.Vote)
	}
	row("Fingerprint", c.Fingerprint)
	row("Request", c.Withheld)
	for i, m := range []*wire.Message{c.Request, c.Before, c.Result} {
		if m != nil {
			printLine(cmd, "")
			row([]string{"Request", "Before", "Result"}[i], m.Line)
			for _, line := range slices.Concat(m.Query, m.Headers, []string{m.Format}, m.Body) {
				row("", line)
			}
			row("Not kept", m.NotKept)
			if m.Cut {
				row("Not shown", "You are not seeing all of this. It is too long to print.")
				row("Whole head", adminPath(m.WholeHead))
				row("Whole body", adminPath(m.WholeBody))
			}
		}
	}
}

// adminPath says where a path of the admin API is. It is empty for an empty path.
func adminPath(path string) string {
	if path == "" {
		return ""
	}
	return "GET " + path + " on the admin listener"
}
