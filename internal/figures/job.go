package figures

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

const (
	// stretchSize is how many calls a new stretch takes. The newest keptBack are always left out.
	stretchSize, keptBack = 2000, 1000
	// A call is committed a little after it has got its ID, so none younger than this is summed up.
	// One that comes later still is found by its stretch's next check.
	settleTime = store.Patience
	// The time between a stretch's checks doubles, up to a limit that is lower while any of its calls can change.
	firstCheck, openCheck, lastCheck = 10 * time.Second, 10 * time.Minute, 24 * time.Hour
)

var allCalls = records.CallsIn("")

// Register adds the work that makes stretches, and the job that keeps them true.
func Register(s *schedule.Scheduler, db *txn.DB) {
	s.Repeat(extender(db))
	s.Add(schedule.Job{Name: "check a stretch of calls", Lane: txn.Sweeps, Table: records.Stretches.Prefix, Run: func(ctx context.Context, id string) error {
		return check(ctx, db, id)
	}})
}

// extender returns work that calls extend, and remembers whether there was more to do.
func extender(db *txn.DB) func(context.Context) (bool, error) {
	behind := false
	return func(ctx context.Context) (_ bool, err error) {
		behind, err = extend(ctx, db, behind)
		return behind, err
	}
}

// extend adds a stretch after the last, and reports whether there were enough calls for one.
func extend(ctx context.Context, db *txn.DB, behind bool) (more bool, _ error) {
	s := &records.Stretch{}
	for last, err := range stretches(ctx, db, store.Range{}, 1) {
		if err != nil {
			return false, err
		}
		s.From = last.To
	}
	after := store.Range{Index: allCalls.Index, From: s.From, Limit: stretchSize + keptBack}
	// Most passes find too few calls, which a count tells cheaply. But a count has no limit, so it is not for working off a backlog.
	if !behind {
		if count, err := db.Count(ctx, after); err != nil || count < after.Limit {
			return false, err
		}
	}
	ids, err := db.Scan(ctx, after)
	if len(ids) < after.Limit || time.Since(call.ID(ids[stretchSize]).Time()) < settleTime {
		return false, err
	}
	s.To = ids[stretchSize]
	if err := fill(ctx, db, s, ids[:stretchSize]); err != nil {
		return false, err
	}
	err = db.Update(ctx, func(tx *txn.Tx) error {
		if records.Stretches.Get(tx, s.From) == nil { // or else another replica was first
			s.CheckAt = nextCheck(s, tx.Now)
			records.Stretches.Put(tx, s.From, s)
		}
		return nil
	})
	if errors.Is(err, store.ErrFull) {
		return false, nil // it can wait
	}
	return true, err
}

func fill(ctx context.Context, db *txn.DB, s *records.Stretch, ids []string) error {
	var calls []*call.Call
	for batch := range slices.Chunk(ids, readBatch) {
		found, err := allCalls.Read(ctx, db, batch)
		if err != nil {
			return err
		}
		calls = append(calls, found...)
	}
	s.Size, s.Rows = len(ids), summarize(calls)
	return nil
}

// check sums a stretch up again if calls have come, gone or changed, and deletes it once they have all gone.
func check(ctx context.Context, db *txn.DB, id string) error {
	s, err := records.Stretches.ReadOne(ctx, db, id)
	if s == nil {
		return err
	}
	span := store.Range{Index: allCalls.Index, From: s.From, To: s.To, Limit: math.MaxInt32}
	size, err := db.Count(ctx, span)
	if err != nil {
		return err
	}
	outdated := size != s.Size
	if !outdated {
		if outdated, err = anyMovedOn(ctx, db, s); err != nil {
			return err
		}
	}
	// One that was made while the clock was ahead would take in every new call.
	useless := size == 0 || call.ID(s.To).Time().After(time.Now())
	if outdated && !useless {
		ids, err := db.Scan(ctx, span)
		if err == nil {
			err = fill(ctx, db, s, ids)
		}
		if err != nil {
			return err
		}
	}
	return db.Update(ctx, func(tx *txn.Tx) error {
		tx.UseReserve() // it adds next to nothing, and would stay due if it were refused
		switch stored := records.Stretches.Get(tx, id); {
		case stored == nil || stored.To != s.To:
		case useless:
			records.Stretches.Delete(tx, id)
		default:
			s.CheckAt = nextCheck(s, tx.Now)
			records.Stretches.Put(tx, id, s)
		}
		return nil
	})
}

// anyMovedOn reports whether one of a stretch's open calls has another state by now, or can have no other.
func anyMovedOn(ctx context.Context, db *txn.DB, s *records.Stretch) (bool, error) {
	for _, row := range s.Rows {
		found, err := records.Calls.Read(ctx, db, row.Open...)
		if err != nil || slices.ContainsFunc(found, func(rec *call.Call) bool { return rec == nil || rec.State != row.Kind.State || !mayChange(rec) }) {
			return true, err
		}
	}
	return false, nil
}

func nextCheck(s *records.Stretch, now time.Time) time.Time {
	longest := lastCheck
	if slices.ContainsFunc(s.Rows, func(row records.StretchRow) bool { return len(row.Open) > 0 }) {
		longest = openCheck
	}
	return now.Add(min(max(now.Sub(call.ID(s.To).Time()), firstCheck), longest))
}
