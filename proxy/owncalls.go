package proxy

import (
	"strings"

	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// listCalls answers with a page of the caller's calls. It has no results, and so collects none.
func (r ownRequest) listCalls() (list wire.List[wire.OwnCall], _ error) {
	paging, err := console.ParsePaging(r.query)
	if err != nil {
		return list, err
	}
	session, state := strings.TrimSpace(r.query.Get("session")), call.State(r.query.Get("state"))
	if session == "" && r.query.Has("session") {
		return list, refusal.New(refusal.InvalidRequest, "The session is empty. Name one, or leave the parameter out to list the calls of every session.")
	}
	// A page can read thousands of records, so it counts against the caller's share of time.
	if err := r.in.Lease.TakeTurn(r.ctx); err != nil {
		return list, err
	}
	defer r.in.Lease.EndTurn()
	found, err := r.queries.OwnCalls(r.ctx, r.in.Caller, session, state, paging)
	if err != nil {
		return list, err
	}
	undos, err := r.queries.UndosOf(r.ctx, found.Items)
	for _, rec := range found.Items {
		list.Items = append(list.Items, wire.NewOwnCall(rec, undos[rec.ID]))
	}
	list.Next = found.Next
	return list, err
}
