package console

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/figures"
	"toolgate/internal/records"
	"toolgate/internal/store"
)

// ListedCall is a call in a list.
type ListedCall struct {
	*call.Call
	// Undo is set once the call has run and its saga has then failed, or a rewind has taken it.
	Undo compensate.UndoState
}

// Calls lists the calls that a reviewer may see.
func (q *Queries) Calls(ctx context.Context, r approvals.Reviewer, filter CallFilter, paging Paging) (Page[ListedCall], error) {
	found, err := q.findCalls(ctx, r, filter, paging, likelyCalls)
	if err != nil {
		return Page[ListedCall]{}, err
	}
	listed, err := q.Listed(ctx, found.Items)
	return Page[ListedCall]{Items: listed, Next: found.Next}, err
}

// Listed adds to calls what a list says of them.
func (q *Queries) Listed(ctx context.Context, calls []*call.Call) (listed []*ListedCall, _ error) {
	undos, err := q.UndosOf(ctx, calls)
	for _, rec := range calls {
		listed = append(listed, &ListedCall{Call: rec, Undo: undos[rec.ID]})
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

// reach is where findCalls looks.
type reach bool

const (
	// likelyCalls passes over the calls that package figures knows not to match.
	likelyCalls reach = false
	// everyCall is slower, and also finds a call that was stored long after it got its ID, in the seconds before that package does.
	everyCall reach = true
)

func (q *Queries) findCalls(ctx context.Context, r approvals.Reviewer, filter CallFilter, paging Paging, how reach) (Page[call.Call], error) {
	filter, err := q.narrowToGrant(ctx, r, filter)
	if err != nil {
		return Page[call.Call]{}, err
	}
	selection := filter.selection(q.db.Config(), r)
	matches, words, bodies := filter.matcher(selection), newSearch(filter.Search), &bodyReader{q: q, withAnswers: true}
	w := walk[call.Call]{list: records.CallsIn(filter.State), ranges: oneRange(selection.IDs)}
	w.sift = func(found []*call.Call) ([]*call.Call, int, error) {
		matching := slices.DeleteFunc(slices.Clone(found), func(rec *call.Call) bool { return !matches(rec) })
		if !filter.SearchBodies {
			return matching, len(found), nil
		}
		kept, sifted, err := words.sift(ctx, bodies, matching)
		if sifted < len(matching) {
			return kept, slices.Index(found, matching[sifted]), err
		}
		return kept, len(found), err
	}
	if filter.Saga != "" {
		return q.steps(ctx, r, filter.Saga, paging, w.sift)
	}
	if how == likelyCalls && w.list == records.CallsIn("") {
		w.ranges = q.likelyRanges(ctx, selection)
	}
	return w.page(ctx, q.db.Records, paging)
}

// likelyRanges is the ranges of a walk through all calls that passes over those which package figures knows not to be selected.
func (q *Queries) likelyRanges(ctx context.Context, selection figures.Selection) func(string) iter.Seq2[store.Range, error] {
	return func(below string) iter.Seq2[store.Range, error] {
		selection.IDs.To = cmp.Or(below, selection.IDs.To)
		return selection.Ranges(ctx, q.db.Records)
	}
}

// steps pages through a saga's calls. Its cursor is the ID of the last that it has dealt with.
func (q *Queries) steps(ctx context.Context, r approvals.Reviewer, saga string, paging Paging, sift func([]*call.Call) ([]*call.Call, int, error)) (found Page[call.Call], _ error) {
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
	if err != nil {
		return found, err
	}
	kept, sifted, err := sift(steps)
	if found.Items = kept; len(kept) > paging.Limit {
		found.Items, found.Next = kept[:paging.Limit], string(kept[paging.Limit-1].ID)
	} else if sifted < len(steps) && err == nil {
		found.Next = ids[after+sifted]
	}
	return found, err
}

// Sagas lists the sagas that a reviewer may see, without their steps. An empty state selects all.
func (q *Queries) Sagas(ctx context.Context, r approvals.Reviewer, state compensate.State, paging Paging) (Page[compensate.Saga], error) {
	if err := oneOf("state", state, compensate.States); err != nil {
		return Page[compensate.Saga]{}, err
	}
	sift := func(found []*compensate.Saga) ([]*compensate.Saga, int, error) {
		return slices.DeleteFunc(slices.Clone(found), func(s *compensate.Saga) bool { return s == nil || !s.SeenBy(r) || !is(state, s.State) }), len(found), nil
	}
	return walk[compensate.Saga]{records.SagasIn(state), oneRange(store.Range{}), sift}.page(ctx, q.db.Records, paging)
}
