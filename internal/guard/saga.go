package guard

import (
	"context"
	"slices"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/notify"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
)

var errNoSaga = refusal.New(refusal.NotFound, "There is no such saga.")

func (c *change) sagaState(rec *call.Call) compensate.State {
	if rec.Saga != "" {
		if s := sagas.Get(c.Tx, rec.Saga); s != nil {
			return s.State
		}
	}
	return ""
}

// openSaga returns a saga, opening it if it is new.
func (c *change) openSaga(id string, caller request.Caller) *compensate.Saga {
	s := sagas.Get(c.Tx, id)
	if s == nil {
		s = compensate.New(id, caller, c.Now)
		sagas.Put(c.Tx, id, s)
		c.record(sagaEntry(s, ledger.Entry{Event: ledger.SagaOpened}))
	}
	return s
}

// recordStep records a step's change of state, and tells its saga.
func (c *change) recordStep(rec *call.Call, entry ledger.Entry) {
	s := c.openSaga(rec.Saga, rec.Caller)
	c.record(entry)
	tool := c.policy.Rules.Tool(rec.Upstream, rec.Tool)
	_ = c.alterSaga(s, "", func() error {
		s.Record(rec, c.policy.Config.Tools[rec.Tool], tool != nil && tool.Handling.Repeatable, c.policy.Config.Sagas, c.Now)
		return nil
	})
}

// alterSaga is the one way in which a saga changes. It stores what fn does to
// s, and if that changes its state, records it and cancels the steps that wait.
func (c *change) alterSaga(s *compensate.Saga, reviewer string, fn func() error) error {
	from := s.State
	if err := fn(); err != nil {
		return err
	}
	sagas.Put(c.Tx, s.ID, s)
	if s.State == from {
		return nil
	}
	if from == compensate.NeedsAttention || s.State == compensate.NeedsAttention {
		c.Wake(inboxTopic)
	}
	if s.State == compensate.NeedsAttention {
		c.notify(notify.OfSaga(s))
	}
	s.SweepAt = c.Now.Add(c.policy.Config.Retention.Calls)
	c.record(sagaEntry(s, ledger.Entry{Event: ledger.Event("saga." + s.State), Reviewer: reviewer, Note: string(s.Cause)}))
	for _, step := range slices.Clone(s.Steps) {
		if !step.State.Pending() {
			continue
		}
		if rec := c.call(step.Call); rec != nil && rec.State.Pending() {
			c.move(rec, call.Cancelled, call.SagaEnded, ledger.Entry{})
		}
	}
	return nil
}

// steer runs a reviewer's decision on a saga, and returns the saga.
func (g *Guard) steer(ctx context.Context, r approvals.Reviewer, id string, fn func(*change, *compensate.Saga) error) (s *compensate.Saga, err error) {
	err = g.update(ctx, func(c *change) error {
		if s = sagas.Get(c.Tx, id); s == nil || !r.Sees(s.Caller.Tenant) {
			return errNoSaga
		}
		if err := r.MayAct(); err != nil {
			return err
		}
		return c.alterSaga(s, r.Name, func() error { return fn(c, s) })
	})
	return s, err
}

// AbortSaga fails a saga, so that its steps are undone.
func (g *Guard) AbortSaga(ctx context.Context, r approvals.Reviewer, id string) (*compensate.Saga, error) {
	return g.steer(ctx, r, id, func(c *change, s *compensate.Saga) error {
		return s.Abort(call.ByReviewer, c.policy.Config.Sagas, c.Now)
	})
}

// CompleteSaga lets a saga's steps stand.
func (g *Guard) CompleteSaga(ctx context.Context, r approvals.Reviewer, id string) (*compensate.Saga, error) {
	return g.steer(ctx, r, id, func(c *change, s *compensate.Saga) error { return s.Complete(call.ByReviewer, c.Now) })
}

// RetrySaga tries a stuck saga's undos again. Those that were missing or could
// not be built are built anew, under today's policy. One that may already have
// run is sent again only with resendUnknown.
func (g *Guard) RetrySaga(ctx context.Context, r approvals.Reviewer, id string, resendUnknown bool) (*compensate.Saga, error) {
	return g.steer(ctx, r, id, func(c *change, s *compensate.Saga) error {
		if err := s.Retry(resendUnknown, c.Now); err != nil {
			return err
		}
		for _, step := range s.Steps {
			if undo := step.Undo(); undo != compensate.Missing && undo != compensate.Unrenderable {
				continue
			}
			if rec := c.call(step.Call); rec != nil {
				c.planUndo(rec, answers.Get(c.Tx, string(rec.ID)), nil)
			}
		}
		return nil
	})
}

// ResolveSaga takes a reviewer's word that what could not be undone has been dealt with.
func (g *Guard) ResolveSaga(ctx context.Context, r approvals.Reviewer, id, comment string) (*compensate.Saga, error) {
	if err := checkComment(comment); err != nil {
		return nil, err
	}
	return g.steer(ctx, r, id, func(c *change, s *compensate.Saga) error {
		c.record(sagaEntry(s, ledger.Entry{Event: ledger.SagaResolved, Reviewer: r.Name}))
		return s.Resolve(approvals.Vote{Reviewer: r, Comment: comment, At: c.Now})
	})
}
