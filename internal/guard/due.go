package guard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/call"
	"toolgate/internal/txn"
)

const (
	dueBatch = 256
	// dueWorkers share group commits, which is what lets a lane keep up.
	dueWorkers = 32
	// timerPatience is how long one timer may keep the others waiting.
	timerPatience = 100 * time.Millisecond
)

// routines holds the due work of tables other than those of calls and sagas, by prefix.
var routines = map[byte]func(g *Guard, ctx context.Context, id string) error{}

// runLane does a lane's work as it comes due. Every routine reads its record
// afresh and commits conditionally, so any replica may run any of them, and
// running after a crash is no different from running on time.
func (g *Guard) runLane(lane txn.Lane) {
	woken, stop := g.db.WatchDue()
	defer stop()
	if lane == txn.Sweeps {
		woken = nil
	}
	run := func(item txn.Item) error { return g.runItem(g.life, lane, item, false) }
	if lane == txn.Timers {
		run = g.overtaking(run)
	}
	for g.enter() {
		next, err := g.workLane(g.life, lane, false, run)
		g.work.Done()
		pause := txn.Horizon
		if err != nil {
			g.logDue(err)
		} else if !next.IsZero() && lane != txn.Sweeps {
			pause = min(pause, time.Until(next))
		}
		select {
		case <-g.Draining():
		case <-woken:
		case <-time.After(pause):
		}
	}
}

// overtaking leaves a slow item to finish in the background. An approved call
// may have to read its upstream first, and no undo or expiry must wait for that.
func (g *Guard) overtaking(run func(txn.Item) error) func(txn.Item) error {
	var running sync.Map
	return func(item txn.Item) error {
		if _, already := running.LoadOrStore(item, nil); already {
			return nil
		}
		result, overtaken := make(chan error), make(chan struct{})
		g.work.Go(func() {
			err := run(item)
			running.Delete(item)
			select {
			case result <- err:
			case <-overtaken:
				g.logDue(err)
			}
		})
		select {
		case err := <-result:
			return err
		case <-time.After(timerPatience):
			close(overtaken)
			return nil
		}
	}
}

// workLane runs what is due, or everything if it is orphaned, and returns the
// next due time. An item that fails does not keep the others waiting.
func (g *Guard) workLane(ctx context.Context, lane txn.Lane, orphaned bool, run func(txn.Item) error) (next time.Time, err error) {
	var workers errgroup.Group
	workers.SetLimit(dueWorkers)
	var failed atomic.Int32
	// Most passes find nothing due, so the first look is a small one.
	for after, limit := (txn.Item{}), 4; next.IsZero() && g.serving.Err() == nil && failed.Load() < dueBatch; limit = dueBatch {
		var items []txn.Item
		if items, err = g.db.Due(ctx, lane, after, limit); err != nil {
			break
		}
		for _, item := range items {
			if after = item; !orphaned && time.Now().Before(item.At) {
				next = item.At
				break
			}
			workers.Go(func() error {
				err := run(item)
				if err != nil {
					failed.Add(1)
				}
				return err
			})
		}
		if len(items) < limit {
			break
		}
	}
	return next, errors.Join(err, workers.Wait())
}

func (g *Guard) runItem(ctx context.Context, lane txn.Lane, item txn.Item, orphaned bool) error {
	switch routine := routines[item.Prefix]; {
	case routine != nil:
		return routine(g, ctx, item.ID)
	case lane == txn.Sweeps:
		return g.update(ctx, func(c *change) error { return c.sweep(item) })
	case item.Prefix == sagaPrefix:
		return g.runSaga(ctx, item.ID, orphaned)
	case lane == txn.Sends:
		return g.runFlight(ctx, call.ID(item.ID), orphaned)
	}
	rec, err := calls.ReadOne(ctx, g.db, item.ID)
	switch {
	case rec == nil:
		return err
	case rec.State == call.Unknown:
		return g.runProbe(ctx, rec.ID)
	default:
		return g.runHold(ctx, rec.ID)
	}
}

// runFlight is the routine of a send whose owner has not been heard from.
func (g *Guard) runFlight(ctx context.Context, id call.ID, orphaned bool) error {
	return g.update(ctx, func(c *change) error {
		if rec := c.call(id); rec != nil && rec.State == call.Sending && (orphaned || c.Now.After(rec.Send.Deadline)) {
			c.land(rec, rec.Send.Claim, ending{state: call.Unknown, cause: call.OwnerLost}, nil)
		}
		return nil
	})
}

// recoverFlights ends every send that is in flight. It is for a store that no
// other process can be using, where their owners must be dead.
func (g *Guard) recoverFlights(ctx context.Context) error {
	_, err := g.workLane(ctx, txn.Sends, true, func(item txn.Item) error { return g.runItem(ctx, txn.Sends, item, true) })
	return err
}

func (g *Guard) logDue(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		g.log.Warn().Err(err).Msg("background work failed, and will be tried again")
	}
}
