package guard

import (
	"context"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// Backlog is what waits in the store, over all tenants and replicas.
type Backlog struct {
	// Calls has the states held, approved and unknown.
	Calls map[call.State]Waiting
	// Sagas has the states that are not final.
	Sagas   map[compensate.State]int
	Notices int
	// Overdue is how long the most overdue timer has waited to be run.
	Overdue time.Duration
}

// Waiting describes the calls in one state.
type Waiting struct {
	Count int
	// Oldest is the time since the oldest of them arrived.
	Oldest time.Duration
}

// Backlog counts what waits. Its cost does not grow with finished calls.
func (g *Guard) Backlog(ctx context.Context) (b Backlog, err error) {
	b = Backlog{Calls: map[call.State]Waiting{}, Sagas: map[compensate.State]int{}}
	for _, state := range []call.State{call.Held, call.Approved, call.Unknown} {
		if b.Calls[state], err = g.waiting(ctx, state); err != nil {
			return Backlog{}, err
		}
	}
	for _, state := range []compensate.State{compensate.Open, compensate.Compensating, compensate.NeedsAttention} {
		if b.Sagas[state], err = g.db.Count(ctx, store.Range{Index: sagaList(state)}); err != nil {
			return Backlog{}, err
		}
	}
	if b.Notices, err = g.db.Count(ctx, store.Range{Index: noticeQueue}); err != nil {
		return Backlog{}, err
	}
	next, err := g.db.Due(ctx, txn.Timers, txn.Item{}, 1)
	if len(next) > 0 {
		b.Overdue = max(time.Since(next[0].At), 0)
	}
	return b, err
}

func (g *Guard) waiting(ctx context.Context, state call.State) (w Waiting, err error) {
	list := store.Range{Index: callList(state), Limit: 1}
	if w.Count, err = g.db.Count(ctx, list); w.Count == 0 {
		return w, err
	}
	first, err := g.db.Scan(ctx, list)
	if len(first) == 0 {
		return w, err
	}
	rec, err := calls.ReadOne(ctx, g.db, first[0])
	if rec != nil {
		w.Oldest = max(time.Since(rec.CreatedAt), 0)
	}
	return w, err
}

// Deliveries counts what has become of this process's notifications.
type Deliveries struct {
	// Failed counts attempts; Delivered and Dropped count notices.
	Delivered, Failed, Dropped uint64
}

// Deliveries returns the counts since the guard started.
func (g *Guard) Deliveries() Deliveries {
	return Deliveries{Delivered: g.courier.delivered.Load(), Failed: g.courier.failed.Load(), Dropped: g.courier.dropped.Load()}
}
