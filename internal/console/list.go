package console

import (
	"context"
	"encoding/base64"
	"slices"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// maxExamined bounds the records that one page reads to find its items.
const maxExamined = 5000

// A cursor is the last index value that a page examined. It is sealed, since that
// may be the id of another tenant's call or saga.
var cursors = base64.RawURLEncoding

var errCursor = refusal.New(refusal.InvalidRequest, "The cursor is not one that this list gave out. Start again from the first page.")

// Paging selects part of a list, newest first.
type Paging struct {
	// Cursor is the Next of the page before; empty for the first.
	Cursor string
	Limit  int
}

// Page is part of a list. It may be short, or empty, and still have a Next.
type Page[T any] struct {
	Items []*T
	// Next is empty on the last page.
	Next string
}

// page walks a list from its newest record, between the From and To of within, and
// keeps those that keep accepts.
func page[T any](ctx context.Context, db *txn.DB, list records.List[T], within store.Range, paging Paging, keep func(*T) bool) (Page[T], error) {
	last := within.To
	if paging.Cursor != "" {
		sealed, err := cursors.DecodeString(paging.Cursor)
		if err == nil {
			last, err = db.UnsealCursor(list.Index, sealed)
		}
		if err != nil {
			return Page[T]{}, errCursor
		}
	}
	var result Page[T]
	for examined := 0; examined < maxExamined; {
		limit := max(paging.Limit+1, min(examined, 500))
		values, err := db.Scan(ctx, store.Range{Index: list.Index, From: within.From, To: last, Reverse: true, Limit: limit})
		if err != nil {
			return Page[T]{}, err
		}
		found, err := list.Read(ctx, db, values)
		if err != nil {
			return Page[T]{}, err
		}
		for i, record := range found {
			if record != nil && keep(record) {
				if len(result.Items) == paging.Limit {
					result.Next = cursors.EncodeToString(db.SealCursor(list.Index, last))
					return result, nil
				}
				result.Items = append(result.Items, record)
			}
			last = values[i]
		}
		if examined += len(values); len(values) < limit {
			return result, nil
		}
	}
	result.Next = cursors.EncodeToString(db.SealCursor(list.Index, last))
	return result, nil
}

// ListedCall is a call in a list.
type ListedCall struct {
	*call.Call
	// Undo is set once the call has run and its saga has then failed, or a rewind has taken it.
	Undo compensate.UndoState
}

// Calls lists the calls that a reviewer may see.
func (q *Queries) Calls(ctx context.Context, r approvals.Reviewer, filter CallFilter, paging Paging) (Page[ListedCall], error) {
	found, err := q.findCalls(ctx, r, filter, paging)
	if err != nil {
		return Page[ListedCall]{}, err
	}
	undos, err := q.UndosOf(ctx, found.Items)
	listed := Page[ListedCall]{Next: found.Next}
	for _, rec := range found.Items {
		listed.Items = append(listed.Items, &ListedCall{Call: rec, Undo: undos[rec.ID]})
	}
	return listed, err
}

// UndosOf says what has become of each call that ran, and whose saga then failed or that a rewind has taken.
func (q *Queries) UndosOf(ctx context.Context, calls []*call.Call) (map[call.ID]compensate.UndoState, error) {
	sagas, err := records.ReadUndoSagas(ctx, q.db.Records, calls)
	if err != nil {
		return nil, err
	}
	undos := map[call.ID]compensate.UndoState{}
	for _, rec := range calls {
		undos[rec.ID] = sagas[rec.UndoSaga()].UndoOf(rec.ID)
	}
	return undos, nil
}

func (q *Queries) findCalls(ctx context.Context, r approvals.Reviewer, filter CallFilter, paging Paging) (Page[call.Call], error) {
	if err := filter.check(); err != nil {
		return Page[call.Call]{}, err
	}
	matches := filter.matcher()
	keep := func(rec *call.Call) bool { return rec != nil && r.Sees(rec.Caller.Tenant) && matches(rec) }
	if filter.Saga == "" {
		return page(ctx, q.db.Records, records.CallsIn(filter.State), filter.idRange(q.db.Config()), paging, keep)
	}
	return q.steps(ctx, r, filter.Saga, paging, keep)
}

// steps pages through a saga's calls. Its cursor is the last one's ID.
func (q *Queries) steps(ctx context.Context, r approvals.Reviewer, saga string, paging Paging, keep func(*call.Call) bool) (found Page[call.Call], _ error) {
	s, err := records.ReadWholeSaga(ctx, q.db.Records, q.db.Digests, saga)
	if s == nil || !s.SeenBy(r) {
		return found, err
	}
	var ids []string
	for _, step := range slices.Backward(s.Steps) {
		ids = append(ids, string(step.Call))
	}
	after := slices.Index(ids, paging.Cursor)
	if after < 0 && paging.Cursor != "" {
		return found, errCursor
	}
	steps, err := records.Calls.Read(ctx, q.db.Records, ids[after+1:]...)
	if found.Items = slices.DeleteFunc(steps, func(rec *call.Call) bool { return !keep(rec) }); len(found.Items) > paging.Limit {
		found.Items = found.Items[:paging.Limit]
		found.Next = string(found.Items[paging.Limit-1].ID)
	}
	return found, err
}

// Sagas lists the sagas that a reviewer may see, without their steps. An empty state selects all.
func (q *Queries) Sagas(ctx context.Context, r approvals.Reviewer, state compensate.State, paging Paging) (Page[compensate.Saga], error) {
	if state != "" && !slices.Contains(compensate.States, state) {
		return Page[compensate.Saga]{}, refusal.New(refusal.InvalidRequest, "A saga has no such state. Its states are %v.", compensate.States)
	}
	return page(ctx, q.db.Records, records.SagasIn(state), store.Range{}, paging, func(s *compensate.Saga) bool {
		return s.SeenBy(r) && (state == "" || s.State == state)
	})
}
