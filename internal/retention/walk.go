package retention

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

const (
	// walkBatch is how many calls are listed at a time, and walkWorkers how many are
	// swept at once. Their commits share syncs of the disk.
	walkBatch, walkWorkers = 256, 32
	// longestRun bounds the time given to one stage before the others have their turn.
	longestRun = 2 * time.Second
	// settleTime is how late a call may be committed after it has got its ID. The walk
	// never counts itself past younger calls, in case one is still to appear among them.
	settleTime = 10 * time.Second
)

// walk goes through the list of calls once for each stage, keeping as far behind the
// present as that stage's period. So a change of the periods applies to every stored call.
type walk struct {
	db   *change.DB
	jobs *schedule.Scheduler
	log  zerolog.Logger
}

// run takes the walk on, and reports whether it has more to do at once.
func (w walk) run(ctx context.Context) (more bool, err error) {
	if newer, err := w.db.Superseded(ctx); newer || err != nil {
		return false, err
	}
	stored, err := records.Walk.ReadOne(ctx, w.db.Records, "")
	if err != nil {
		return false, err
	}
	was := *cmp.Or(stored, &records.WalkProgress{})
	progress, now := was, periods(w.db.Config().Retention)
	// The last stage goes first, since it leaves the others nothing to do.
	for s := callStage; s >= keyStage && err == nil; s-- {
		var cutShort bool
		progress.Passed[s], cutShort, err = w.advance(ctx, s, was.Passed[s], now[s])
		more = more || cutShort
	}
	if err == nil && !more && was.Periods != now {
		// Due times that were set under other periods may be too late.
		if err = w.jobs.RunAll(ctx, txn.Sweeps); err == nil {
			progress.Periods = now
		}
	}
	if progress != was {
		err = errors.Join(err, update(ctx, w.db, func(tx *change.Tx) { records.Walk.Overwrite(tx.Tx, "", &progress) }))
	}
	return more, err
}

// advance sweeps the calls after passed that are older than period, and returns how far it got.
func (w walk) advance(ctx context.Context, s stage, passed call.ID, period time.Duration) (_ call.ID, cutShort bool, err error) {
	began := time.Now()
	if passed > call.IDsFrom(began) {
		passed = "" // the clock was ahead
	}
	// The margin lets most calls reach their time, which counts from their end, before they are looked at.
	margin, settled := min(period/1000, time.Minute), call.IDsFrom(began.Add(-settleTime))
	span := store.Range{Index: records.CallsIn("").Index, From: string(passed) + "\x00", To: string(call.IDsFrom(began.Add(-period - margin))), Limit: walkBatch}
	for {
		ids, err := w.db.Records.Scan(ctx, span)
		if err == nil {
			err = w.sweepAll(ctx, s, ids)
		}
		if err != nil || len(ids) == 0 {
			return passed, false, err
		}
		last := call.ID(ids[len(ids)-1])
		passed, span.From = max(passed, min(last, settled)), string(last)+"\x00"
		if len(ids) < walkBatch {
			return passed, false, nil
		}
		if last < settled && time.Since(began) > longestRun {
			return passed, true, nil
		}
	}
}

// sweepAll fails only if the store does. A call that cannot be read must not stop the walk for good.
func (w walk) sweepAll(ctx context.Context, s stage, ids []string) error {
	var workers errgroup.Group
	workers.SetLimit(walkWorkers)
	for _, id := range ids {
		workers.Go(func() error {
			err := update(ctx, w.db, func(tx *change.Tx) { sweepCall(tx, call.ID(id), s) })
			if err != nil && !errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
				w.log.Error().Err(err).Str("call", id).Msg("retention has passed over a call that it cannot read")
				return nil
			}
			return err
		})
	}
	return workers.Wait()
}
