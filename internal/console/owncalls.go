package console

import (
	"context"
	"iter"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/store"
)

// OwnCalls lists a caller's own calls. An empty session or state selects all.
func (q *Queries) OwnCalls(ctx context.Context, caller request.Caller, session string, state call.State, paging Paging) (Page[call.Call], error) {
	if err := oneOf("state", state, call.States); err != nil {
		return Page[call.Call]{}, err
	}
	w := walk[call.Call]{list: records.CallsIn(state), ranges: oneRange(store.Range{})}
	switch {
	case session != "":
		w = walkOfSession(q.db.Digests.SessionKey(caller, session))
	case w.list == records.CallsIn(""):
		w.ranges = q.likelyRanges(ctx, CallFilter{Agent: caller.Name(), State: state}.selection(q.db.Config(), approvals.Operator()))
	}
	w.sift = func(found []*call.Call) ([]*call.Call, int, error) {
		return slices.DeleteFunc(slices.Clone(found), func(rec *call.Call) bool {
			return rec == nil || rec.Caller.ID() != caller.ID() || !is(state, rec.State)
		}), len(found), nil
	}
	return w.page(ctx, q.db.Records, paging)
}

// walkOfSession refuses the cursors of other sessions, which would lead it through their calls.
func walkOfSession(key string) walk[call.Call] {
	list, part := records.CallsInSession(key, "")
	return walk[call.Call]{list: list, ranges: func(below string) iter.Seq2[store.Range, error] {
		if below != "" && !strings.HasPrefix(below, key) {
			return func(yield func(store.Range, error) bool) { yield(store.Range{}, errCursor) }
		}
		return oneRange(part)(below)
	}}
}
