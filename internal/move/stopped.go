package move

import (
	"context"
	"errors"
	"time"

	"toolgate/internal/records"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// Silence is the Move.Silence for real gateways: time for each to renew its place on their list twice.
const Silence = 2*records.RenewEvery + time.Second

// watchEvery is how often a shared source is looked at during its silence.
const watchEvery = 100 * time.Millisecond

var errRunning = errors.New("a gateway is still running on the source; stop every replica, then run this again. Nothing was changed")

// fleetKey is that of the one record in records.Fleet.
var fleetKey = store.Key([]byte{records.Fleet.Prefix})

// activity is what a running gateway keeps changing.
type activity struct {
	fleet   store.Version
	logSize int64
}

// awaitStop makes sure that no gateway is at work on the source, and returns what
// must still hold when the source is closed.
//
// It watches for changes, and does not go by the times on the list of replicas, which
// come from other clocks. A frozen gateway looks stopped: Fenced is what stops that one.
func (r *run) awaitStop(ctx context.Context) ([]store.Expectation, error) {
	if r.source.Exclusive() {
		return nil, nil
	}
	before, err := r.activity(ctx)
	if err != nil {
		return nil, err
	}
	// A gateway that is draining has left the list to run out, but has outcomes still to record.
	sendsEnd, err := lastSendDeadline(ctx, txn.New(r.From.Store, r.keys))
	if err != nil {
		return nil, r.source.failedRead(err)
	}
	for began := time.Now(); ; {
		switch {
		case time.Since(began) < r.Silence:
			r.Progress("Making sure that no gateway is running on the source")
		case time.Now().Before(sendsEnd):
			r.Progress("Waiting until " + sendsEnd.UTC().Format(time.RFC3339) + ", when the writes that were in flight have timed out")
		default:
			return []store.Expectation{{Key: fleetKey, Version: before.fleet}}, nil
		}
		select {
		case <-ctx.Done():
			return nil, explain(ctx.Err(), "Nothing was changed.")
		case <-time.After(watchEvery):
		}
		if now, err := r.activity(ctx); err != nil {
			return nil, err
		} else if now != before {
			return nil, errRunning
		}
	}
}

func (r *run) activity(ctx context.Context) (activity, error) {
	fleet, err := get(ctx, r.source, fleetKey)
	if err != nil {
		return activity{}, r.source.failedRead(err)
	}
	size, err := r.source.LogSize(ctx)
	if err != nil {
		return activity{}, r.source.failedRead(err)
	}
	return activity{fleet: fleet.Version, logSize: size}, nil
}

// lastSendDeadline returns the zero time if nothing is in flight.
func lastSendDeadline(ctx context.Context, db *txn.DB) (time.Time, error) {
	var last txn.Item
	for {
		items, err := db.Due(ctx, txn.Sends, last, pageSize)
		if err != nil || len(items) == 0 {
			return last.At, err
		}
		last = items[len(items)-1]
	}
}
