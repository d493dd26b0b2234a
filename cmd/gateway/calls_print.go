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
		state := string(c.State)
		if label := wire.UndoLabel(c.Undo); label != "" {
			state += ", " + label
		} else if c.Dispute != "" {
			state += ", disputed"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", c.ID, state, c.Risk, display.Visible(c.Agent), humanize.Time(c.CreatedAt), display.Visible(c.Summary))
	}
	if found.Next != "" {
		fmt.Fprintln(table, "There may be more; raise --limit.")
	}
	return table.Flush()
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
	if hold := c.Hold; hold != nil {
		needs := fmt.Sprintf("%d of %s", hold.Quorum, cmp.Or(strings.Join(hold.Roles, " or "), "any role"))
		if hold.By == config.ByOwner {
			needs = "the agent's owner"
		}
		row("Needs", needs+", by "+c.ExpiresAt.Format(time.RFC3339))
		row("Also needs", hold.Also.String())
		for _, v := range hold.Approvals {
			vote("Approved", v)
		}
		if hold.Rejection != nil {
			vote("Rejected", *hold.Rejection)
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
