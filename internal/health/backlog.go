package health

import (
	"context"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/records"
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
func (m *Monitor) Backlog(ctx context.Context) (b Backlog, err error) {
	b = Backlog{Calls: map[call.State]Waiting{}, Sagas: map[compensate.State]int{}}
	for _, state := range []call.State{call.Held, call.Approved, call.Unknown} {
		if b.Calls[state], err = m.waiting(ctx, state); err != nil {
			return Backlog{}, err
		}
	}
	for _, state := range []compensate.State{compensate.Open, compensate.Compensating, compensate.NeedsAttention} {
		if b.Sagas[state], err = m.db.Records.Count(ctx, store.Range{Index: records.SagasIn(state).Index}); err != nil {
			return Backlog{}, err
		}
	}
	if b.Notices, err = m.db.Records.Count(ctx, store.Range{Index: records.NoticeQueues}); err != nil {
		return Backlog{}, err
	}
	next, err := m.db.Records.Due(ctx, txn.Timers, txn.Item{}, 1)
	if len(next) > 0 {
		b.Overdue = max(time.Since(next[0].At), 0)
	}
	return b, err
}

func (m *Monitor) waiting(ctx context.Context, state call.State) (w Waiting, err error) {
	list := store.Range{Index: records.CallsIn(state).Index, Limit: 1}
	if w.Count, err = m.db.Records.Count(ctx, list); w.Count == 0 {
		return w, err
	}
	first, err := m.db.Records.Scan(ctx, list)
	if len(first) == 0 {
		return w, err
	}
	rec, err := records.Calls.ReadOne(ctx, m.db.Records, first[0])
	if rec != nil {
		w.Oldest = max(time.Since(rec.CreatedAt), 0)
	}
	return w, err
}
