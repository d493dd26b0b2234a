package guard

import (
	"context"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// watch reads a record until it no longer keeps its reader waiting, or the wait is over.
func watch[T any](ctx context.Context, g *Guard, table *txn.Table[T], id string, wait time.Duration, waiting func(*T) bool) (*T, error) {
	woken, stop := g.db.Watch(table.Topic(id))
	defer stop()
	until := time.Now().Add(wait)
	for {
		record, err := table.ReadOne(ctx, g.db, id)
		left := time.Until(until)
		if record == nil || left <= 0 || !waiting(record) {
			return record, err
		}
		select {
		case <-woken:
		case <-time.After(min(left, pollEvery)):
		case <-g.Draining():
			return record, nil
		case <-ctx.Done():
			return record, nil
		}
	}
}

// OwnCall returns one of a caller's calls, and its decoded answer if it has
// one. It waits while the call is held, about to run, or being sent.
func (g *Guard) OwnCall(ctx context.Context, caller request.Caller, id call.ID, wait time.Duration) (*call.Call, *request.Answer, error) {
	own := func(rec *call.Call) bool { return rec != nil && rec.Caller.ID() == caller.ID() }
	rec, err := watch(ctx, g, &calls, string(id), wait, func(rec *call.Call) bool {
		return own(rec) && (rec.State == call.Held || rec.State == call.Sending || rec.State == call.Approved && !rec.Hold.RunAt.IsZero())
	})
	switch {
	case err != nil:
		return nil, nil, err
	case !own(rec):
		return nil, nil, errNoCall
	case rec.State != call.Succeeded && rec.State != call.Failed:
		return rec, nil, nil
	}
	answer, err := g.answer(ctx, id)
	return rec, answer, err
}

func (g *Guard) answer(ctx context.Context, id call.ID) (*request.Answer, error) {
	answer, err := answers.ReadOne(ctx, g.db, string(id))
	if answer == nil {
		return nil, err
	}
	if plain, err := answer.Decoded(int64(g.Policy().Config.Limits.Body)); err == nil {
		return plain, nil
	}
	return answer, nil
}

// Cancel withdraws one of a caller's holds. Cancelling it again changes nothing.
func (g *Guard) Cancel(ctx context.Context, caller request.Caller, id call.ID) (rec *call.Call, err error) {
	err = g.update(ctx, func(c *change) error {
		if rec = c.call(id); rec == nil || rec.Caller.ID() != caller.ID() {
			rec = nil
			return errNoCall
		}
		if rec.State.Pending() {
			c.move(rec, call.Cancelled, call.ByAgent, ledger.Entry{})
		}
		if rec.State != call.Cancelled {
			return refusal.New(refusal.Conflict, "This call is %s, so it cannot be cancelled.", rec.State)
		}
		return nil
	})
	return rec, err
}

// OwnSaga returns one of a caller's sagas. It waits while the saga is compensating.
func (g *Guard) OwnSaga(ctx context.Context, caller request.Caller, id string, wait time.Duration) (*compensate.Saga, error) {
	own := func(s *compensate.Saga) bool { return s != nil && s.Caller.ID() == caller.ID() }
	s, err := watch(ctx, g, &sagas, id, wait, func(s *compensate.Saga) bool { return own(s) && s.State == compensate.Compensating })
	if err == nil && !own(s) {
		return nil, errNoSaga
	}
	return s, err
}

// CompleteOwnSaga lets the steps of a caller's saga stand.
func (g *Guard) CompleteOwnSaga(ctx context.Context, caller request.Caller, id string) (s *compensate.Saga, err error) {
	err = g.update(ctx, func(c *change) error {
		if s = sagas.Get(c.Tx, id); s == nil || s.Caller.ID() != caller.ID() {
			return errNoSaga
		}
		return c.alterSaga(s, "", func() error { return s.Complete(call.ByAgent, c.Now) })
	})
	return s, err
}

// AbortOwnSaga fails a caller's saga. An id not yet seen is closed, so that a
// step that was overtaken by its abort cannot open it.
func (g *Guard) AbortOwnSaga(ctx context.Context, caller request.Caller, id string) (s *compensate.Saga, err error) {
	if err := call.CheckSagaID(id); err != nil {
		return nil, err
	}
	err = g.update(ctx, func(c *change) error {
		if s = c.openSaga(id, caller); s.Caller.ID() != caller.ID() {
			return errNoSaga
		}
		return c.alterSaga(s, "", func() error { return s.Abort(call.ByAgent, c.policy.Config.Sagas, c.Now) })
	})
	return s, err
}
