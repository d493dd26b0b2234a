package web

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
	"toolgate/ledger"
)

// listView is a page of a list, with its filter.
type listView[T any, State ~string] struct {
	Items  []*T
	Query  url.Values
	States []State
	Older  string
}

// historyView is what templates/history.html shows.
type historyView struct {
	listView[console.ListedCall, call.State]
	// Refused says that the filter could not be read, so nothing was looked for.
	Refused bool
	// Undo previews a rewind of the writes that the filter selects. It is empty where none is offered.
	Undo string
}

// filterField is one of History's exact filters.
type filterField struct{ Name, Label, Example string }

// Filters are those under "More filters".
func (historyView) Filters() []filterField {
	return []filterField{
		{"agent", "Agent", ""}, {"tenant", "Tenant", ""}, {"upstream", "Upstream", ""}, {"tool", "Tool", ""}, {"reason", "Reason code", ""},
		{"user", "User", ""}, {"session", "Session", ""}, {"saga", "Saga or rewind", ""},
		{"since", "Since", "20m, 3d or a date"}, {"until", "Until", "2026-03-01T09:30:00Z"},
	}
}

// Narrowed reports whether any of those is in use.
func (v historyView) Narrowed() bool {
	return slices.ContainsFunc(v.Filters(), func(f filterField) bool { return v.Query.Get(f.Name) != "" })
}

func (c *Console) historyPage(r request) (page, error) {
	p := page{Template: "history", Title: "History", Section: "/calls"}
	found, err := c.listCalls(r)
	v := historyView{listView: listView[console.ListedCall, call.State]{Items: found.Items, Query: r.query, States: call.States, Older: r.olderLink(found.Next)}}
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Code == refusal.InvalidRequest {
		// The form is shown again with what was typed.
		p.refuse(wire.NewProblem(refused, nil))
		v.Refused, err = true, nil
	}
	if state := call.State(r.query.Get("state")); len(v.Items) > 0 && v.Narrowed() && r.reviewer.MayAct() == nil && (state == "" || state == call.Succeeded) {
		v.Undo = linkTo(undoPath, r.query, "cursor", "", "limit", "")
	}
	p.Data = v
	return p, err
}

func (c *Console) sagasPage(r request) (page, error) {
	found, err := c.listSagas(r)
	v := listView[compensate.Saga, compensate.State]{Items: found.Items, Query: r.query, States: compensate.States, Older: r.olderLink(found.Next)}
	return page{Template: "sagas", Title: "Sagas", Section: "/sagas", Data: v}, err
}

// ledgerView is what templates/ledger.html shows.
type ledgerView struct {
	ledger.Page
	Query         url.Values
	Older, Export string
	// Whole says that the reviewer sees every tenant.
	Whole bool
}

// ledgerPage verifies the ledger too, when it is posted to.
func (c *Console) ledgerPage(r request) (page, error) {
	p := page{Template: "ledger", Title: "Ledger", Section: "/ledger"}
	if r.Method == http.MethodPost {
		report, err := c.Queries.Verify(r.Context(), r.reviewer)
		if err != nil {
			return p, err
		}
		p.Notices = []notice{{Text: report.Message, Bad: !report.Valid || len(report.Accepted) > 0}}
	}
	found, err := c.Queries.Entries(r.Context(), r.reviewer, ledger.Query{Filter: r.ledgerFilter(), NewestFirst: true, Cursor: r.query.Get("cursor")})
	p.Data = ledgerView{
		Page: found, Query: r.query, Older: r.olderLink(found.Next), Export: exportLink(r.ledgerFilter()),
		Whole: r.reviewer.MaySeeAll() == nil,
	}
	return p, err
}

// exportLink leads to an export of all that a filter selects.
func exportLink(filter ledger.Filter) string {
	query := url.Values{"call": {filter.Call}, "saga": {filter.Saga}, "agent": {filter.Agent}, "event": {string(filter.Event)}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return apiRoot + "/ledger?" + query.Encode()
}
