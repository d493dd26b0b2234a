package figures

import (
	"context"
	"math"
	"slices"

	"toolgate/internal/records"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// maxUnsummed bounds the calls that one Count reads for want of a stretch.
const maxUnsummed = 12_000

// Count gives each selected call to the function that counter returns for its kind. It reports
// false if it has left some out, as it must until the stretches have caught up with the calls.
func (sel Selection) Count(ctx context.Context, db *txn.DB, counter func(records.CallKind) func(Point)) (whole bool, _ error) {
	w, err := sel.readWaiting(ctx, db)
	if err != nil {
		return false, err
	}
	// unread has the calls that no stretch has, or that have moved on since theirs was made.
	var unread []string
	add := func(rows []records.StretchRow, stored bool) {
		for _, row := range rows {
			var count func(Point)
			taken := sel.Takes(row.Kind)
			for i, point := range points(row) {
				if stored && w.movedOn(row, i) {
					unread = append(unread, row.Open[i])
				} else if taken && sel.Has(point.At()) {
					if count == nil {
						count = counter(row.Kind)
					}
					count(point)
				}
			}
		}
	}
	room := maxUnsummed
	for p, err := range pieces(ctx, db, sel.IDs, math.MaxInt) {
		if err != nil {
			return false, err
		}
		if p.stretch != nil {
			add(p.stretch.Rows, true)
			continue
		}
		ids, err := db.Scan(ctx, store.Range{Index: allCalls.Index, From: p.from, To: p.to, Reverse: true, Limit: max(room, 1)})
		if err != nil {
			return false, err
		}
		unread, room = append(unread, ids...), room-len(ids)
	}
	for batch := range slices.Chunk(unread, readBatch) {
		calls, err := allCalls.Read(ctx, db, batch)
		if err != nil {
			return false, err
		}
		add(summarize(calls), false)
	}
	return room > 0, nil
}
