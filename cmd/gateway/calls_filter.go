package main

import (
	"context"
	"maps"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/wire"
)

// callFilters are the flags that select calls. Their text goes to the gateway as it is,
// so that the command line, the admin API and History cannot read it differently.
var callFilters = []struct{ flag, parameter, usage string }{
	{"state", "state", "only calls in this `state`, such as held or unknown"},
	{"verdict", "verdict", "only calls whose `verdict` was passed, held or denied, whatever became of them"},
	{"decision", "decision", "only held calls on which people's `decision` was approved, rejected, granted or none"},
	{"agent", "agent", "only the calls of the agent with this `name`"},
	{"tenant", "tenant", "only the calls of the tenant with this `name`"},
	{"upstream", "upstream", "only calls to the upstream with this `name`"},
	{"tool", "tool", "only calls to the tool with this `name`"},
	{"reason", "reason", "only calls with a reason of this `code`"},
	{"user", "user", "only calls whose Gateway-User was this `text`"},
	{"session", "session", "only calls whose Gateway-Session was this `text`"},
	{"grant", "grant", "only calls that the grant with this `id` let pass or released"},
	{"day", "day", "only calls sent, or else made, on this `date` in UTC, such as 2026-03-01"},
	{"since", "since", "only calls sent, or else made, from this `time` on: 20m, 2026-03-01 or 2026-03-01T09:30:00Z"},
	{"until", "until", "only calls sent, or else made, before this `time`"},
	{"saga", "saga", "only the steps of the saga with this `id`"},
	{"search", "q", "only calls whose summary, names or reasons have these `words`"},
}

func addCallFilters(cmd *cobra.Command) {
	for _, filter := range callFilters {
		cmd.Flags().String(filter.flag, "", filter.usage)
	}
}

// callQuery has the filters that were given.
func callQuery(cmd *cobra.Command) url.Values {
	query := url.Values{}
	for _, filter := range callFilters {
		if flag := cmd.Flag(filter.flag); flag.Changed {
			query.Set(filter.parameter, flag.Value.String())
		}
	}
	return query
}

// addSelection is addCallFilters for a command that acts on what they choose.
func addSelection(cmd *cobra.Command) {
	addCallFilters(cmd)
	for _, filter := range callFilters {
		refuseRepeats(cmd, filter.flag)
	}
}

// maxSelected is the most calls that the gateway takes in one request.
const maxSelected = 10_000

// selection is the calls that a command is to act on. It has ids or filters.
type selection struct {
	ids     []call.ID
	filters url.Values
}

// readSelection refuses whatever could choose more calls than was meant.
func readSelection(cmd *cobra.Command, args []string) (chosen selection, _ error) {
	for _, filter := range callFilters {
		if err := refuseEmpty(cmd, filter.flag); err != nil {
			return chosen, err
		}
	}
	switch filters := callQuery(cmd); {
	case len(args) > 0 && len(filters) > 0:
		return chosen, usageError("nothing was done: give the calls' ids or filters, but not both")
	case len(filters) > 0:
		chosen.filters = filters
	case len(args) == 0:
		return chosen, usageError("nothing was done: give the calls' ids, or filters such as --agent NAME --since 20m")
	}
	for _, arg := range args {
		chosen.ids = append(chosen.ids, call.ID(strings.TrimSpace(arg)))
	}
	return chosen, nil
}

// inState lists the calls that the filters match, with that state in place of any of theirs.
func (s selection) inState(ctx context.Context, admin client.Admin, state call.State, limit int) (wire.List[wire.AdminCall], error) {
	query := maps.Clone(s.filters)
	query.Set("state", string(state))
	return listUpTo(ctx, limit, query, admin.Calls)
}
