package main

import (
	"net/url"

	"github.com/spf13/cobra"
)

// callFilters are the flags that select calls. Their text goes to the gateway as it is,
// so that the command line, the admin API and History cannot read it differently.
var callFilters = []struct{ flag, parameter, usage string }{
	{"agent", "agent", "only the calls of the agent with this `name`"},
	{"tenant", "tenant", "only the calls of the tenant with this `name`"},
	{"upstream", "upstream", "only calls to the upstream with this `name`"},
	{"tool", "tool", "only calls to the tool with this `name`"},
	{"reason", "reason", "only calls with a reason of this `code`"},
	{"user", "user", "only calls whose Gateway-User was this `text`"},
	{"session", "session", "only calls whose Gateway-Session was this `text`"},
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
