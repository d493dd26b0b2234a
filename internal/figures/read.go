package figures

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// readBatch is how many calls are read at a time, and stretchBatch how many stretches.
const readBatch, stretchBatch = 500, 50

// stretches yields up to limit of the stretches that overlap a range of IDs, newest first. It ends after an error.
func stretches(ctx context.Context, db *txn.DB, ids store.Range, limit int) iter.Seq2[*records.Stretch, error] {
	return func(yield func(*records.Stretch, error) bool) {
		list := store.Range{Index: records.StretchList.Index, Reverse: true}
		if ids.To != "" {
			list.To = records.StretchValue(ids.To)
		}
		for ; limit > 0; limit -= list.Limit {
			list.Limit = min(limit, stretchBatch)
			values, err := db.Scan(ctx, list)
			var found []*records.Stretch
			if err == nil {
				found, err = records.StretchList.Read(ctx, db, values)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, s := range found {
				if s != nil && (s.To <= ids.From || !yield(s, nil)) {
					return
				}
			}
			if len(values) < list.Limit {
				return
			}
			list.To = values[len(values)-1]
		}
	}
}

// piece is part of the list of calls. Its stretch, which may reach beyond it, is nil if none covers it.
type piece struct {
	from, to string
	stretch  *records.Stretch
}

// pieces cuts a range of IDs at the ends of up to limit stretches, newest first. It ends after an error.
func pieces(ctx context.Context, db *txn.DB, ids store.Range, limit int) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		top := ids.To // empty for no end
		for s, err := range stretches(ctx, db, ids, limit) {
			if err != nil {
				yield(piece{}, err)
				return
			}
			if top == "" || s.To < top {
				if !yield(piece{from: s.To, to: top}, nil) {
					return
				}
				top = s.To
			}
			if !yield(piece{from: max(s.From, ids.From), to: top, stretch: s}, nil) || s.From <= ids.From {
				return
			}
			top = s.From
		}
		yield(piece{from: ids.From, to: top}, nil)
	}
}

// Period is the times from Since up to but not including Until. A zero time is no bound.
type Period struct{ Since, Until time.Time }

// Has reports whether a time is in the period.
func (p Period) Has(at time.Time) bool {
	return !at.Before(p.Since) && (p.Until.IsZero() || at.Before(p.Until))
}

// AnyState is the State of a kind that stands for calls which may have moved on, to any state and any decision.
const AnyState call.State = ""

// Selection is the calls of some kinds whose call.Call.Time is in a period.
type Selection struct {
	Period
	// IDs bounds the IDs that such calls can have.
	IDs store.Range
	// Takes may be asked about a kind whose State is AnyState.
	Takes func(records.CallKind) bool
}

const (
	// maxStretches bounds those that one look at the list reads: ten million calls.
	maxStretches = 5000
	// maxSingled is the most calls of one stretch that are looked for one by one.
	maxSingled = 100
)

// waiting has the state of each call that waits for a person or its agent, by its ID. Such calls
// have lists of their own, so it is cheap to tell that they are still as their stretches have them.
type waiting map[string]call.State

func (sel Selection) readWaiting(ctx context.Context, db *txn.DB) (waiting, error) {
	w := waiting{}
	for _, state := range []call.State{call.Held, call.Approved, call.Unknown} {
		ids, err := db.Scan(ctx, store.Range{Index: records.CallsIn(state).Index, From: sel.IDs.From, To: sel.IDs.To, Limit: math.MaxInt32})
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			w[id] = state
		}
	}
	return w, nil
}

// movedOn reports whether the call at a place in a row may no longer be of the row's kind, or have its time.
func (w waiting) movedOn(row records.StretchRow, i int) bool {
	return len(row.Open) > 0 && w[row.Open[i]] != row.Kind.State
}

// Ranges yields the parts of the list of calls that may have selected ones, newest first. It ends after an error.
func (sel Selection) Ranges(ctx context.Context, db *txn.DB) iter.Seq2[store.Range, error] {
	return func(yield func(store.Range, error) bool) {
		var w waiting // most pages are full before they reach a stretch
		for p, err := range pieces(ctx, db, sel.IDs, maxStretches) {
			if err == nil && w == nil && p.stretch != nil {
				w, err = sel.readWaiting(ctx, db)
			}
			if err != nil {
				yield(store.Range{}, err)
				return
			}
			for _, part := range sel.narrow(p, w) {
				if !yield(part, nil) {
					return
				}
			}
		}
	}
}

// narrow returns all of a piece or, if it has few calls that may be selected, the milliseconds in which those were made.
func (sel Selection) narrow(p piece, w waiting) (parts []store.Range) {
	whole := []store.Range{{From: p.from, To: p.to}}
	if p.stretch == nil {
		return whole
	}
	var moments []int64
	for _, row := range p.stretch.Rows {
		changed := row.Kind
		if changed.State = AnyState; !sel.Takes(changed) {
			continue
		}
		taken := row.Kind.Settled || sel.Takes(row.Kind)
		for i, point := range points(row) {
			if w.movedOn(row, i) || taken && sel.Has(point.At()) {
				moments = append(moments, point.made)
			}
			if len(moments) > maxSingled {
				return whole
			}
		}
	}
	slices.Sort(moments)
	for _, ms := range slices.Backward(slices.Compact(moments)) {
		from, to := call.IDsFrom(time.UnixMilli(ms)), call.IDsFrom(time.UnixMilli(ms+1))
		if part := (store.Range{From: max(string(from), p.from), To: min(string(to), p.to)}); part.From < part.To {
			parts = append(parts, part)
		}
	}
	return parts
}
