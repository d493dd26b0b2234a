package web

import (
	"maps"
	"slices"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/pause"
)

const historyPath = "/calls"

// listView is a page of a list that is walked from its newest item.
type listView[T any] struct {
	Items   []T
	Filters filters
	Pager   pager
	// Refused says that the filter could not be read, so nothing was looked for.
	Refused bool
}

// callRow is a call in a list, which the template "callRow" draws.
type callRow struct {
	*console.ListedCall
	Values []console.Value
}

func (c *Console) callRows(r request, listed []*console.ListedCall) ([]callRow, error) {
	calls := make([]*call.Call, len(listed))
	for i, one := range listed {
		calls[i] = one.Call
	}
	values, err := c.Queries.Telling(r.Context(), calls)
	rows := make([]callRow, len(listed))
	for i, one := range listed {
		rows[i] = callRow{one, values[one.ID]}
	}
	return rows, err
}

// historyView is what templates/history.html shows.
type historyView struct {
	listView[callRow]
	// Undo previews a rewind of the writes that the filter selects. It is empty where none is offered.
	// Its search reads no bodies, so it may take fewer calls than are listed.
	Undo string
}

func (c *Console) historyPage(r request) (page, error) {
	names, v := pause.NamesFor(c.config(), r.reviewer), &historyView{}
	v.Filters = newFilters(historyPath, r.query, slices.Concat([]filter{
		{Name: "q", Label: "Search", Kind: searchFilter, Example: "Summary, value or id"},
		{Name: "agent", Label: "Agent", Options: names.Agents},
		{Name: "tool", Label: "Tool", Options: names.Tools},
		{Name: "state", Label: "State", Kind: choiceFilter, Options: console.NamesOf(call.States)},
	}, periodFilters, []filter{
		{Name: "reason", Label: "Rule’s code", Rare: true},
		{Name: "verdict", Label: "Verdict", Kind: choiceFilter, Options: console.NamesOf(call.Verdicts), Rare: true},
		{Name: "decision", Label: "Decision", Kind: choiceFilter, Options: console.NamesOf(call.Decisions), Rare: true},
		{Name: "tenant", Label: "Tenant", Options: names.Tenants, Rare: true},
		{Name: "upstream", Label: "Upstream", Options: names.Upstreams, Rare: true},
		{Name: "user", Label: "User", Rare: true},
		{Name: "session", Label: "Session", Rare: true},
		{Name: "grant", Label: "Grant", Kind: keptFilter},
		{Name: "saga", Label: "Saga or rewind", Rare: true},
	})...)
	p := page{Template: "history", Title: "History", Section: historyPath, Data: v}
	const searchBodies = true
	found, err := c.listCalls(r, searchBodies)
	if v.Refused, err = p.keepForm(err); err != nil {
		return p, err
	}
	v.Pager = r.cursorPager(v.Filters, found.Next)
	narrowed := slices.ContainsFunc(slices.Collect(maps.Keys(v.Filters.Query)), func(name string) bool { return name != "q" && name != "state" })
	ran := slices.ContainsFunc(found.Items, func(listed *console.ListedCall) bool { return listed.State == call.Succeeded })
	if narrowed && ran && r.reviewer.MayAct() == nil {
		v.Undo = linkTo(undoPath, v.Filters.Query)
	}
	v.Items, err = c.callRows(r, found.Items)
	return p, err
}

func (c *Console) sagasPage(r request) (page, error) {
	v := &listView[*compensate.Saga]{Filters: newFilters("/sagas", r.query, filter{Name: "state", Label: "State", Kind: choiceFilter, Options: console.NamesOf(compensate.States)})}
	p := page{Template: "sagas", Title: "Sagas", Section: "/sagas", Data: v}
	found, err := c.listSagas(r)
	v.Refused, err = p.keepForm(err)
	v.Items, v.Pager = found.Items, r.cursorPager(v.Filters, found.Next)
	return p, err
}
