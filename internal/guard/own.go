package guard

import (
	"context"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/ledger"
)

// This file is what an agent may ask about its own calls and sagas.

// OwnCall replies with one of a caller's calls, and with its decoded answer if
// it has one. It waits while the call is held, about to run, or being sent. The
// reply has a refusal too if the call ran in a saga that has since failed, or has been rewound.
func (g *Guard) OwnCall(ctx context.Context, in *Incoming, id call.ID, wait time.Duration) (Reply, error) {
	own := func(rec *call.Call) bool { return rec != nil && rec.Caller.ID() == in.Caller.ID() }
	rec, err := readWhile(ctx, g, &records.Calls, string(id), wait, func(rec *call.Call) bool {
		aboutToRun := rec.State == call.Approved && !rec.Hold.RunAt.IsZero()
		return own(rec) && (rec.State == call.Held || aboutToRun || rec.State == call.Sending)
	})
	if err != nil {
		return Reply{}, err
	}
	if !own(rec) {
		return Reply{}, refusal.NoSuchCall
	}
	reply := Reply{Call: rec}
	if rec.State == call.Succeeded || rec.State == call.Failed {
		if err := share.TakeToLoad(ctx, rec.AnswerSize); err != nil {
			return Reply{}, err
		}
		err = g.db.Update(ctx, func(tx *change.Tx) error {
			if reply.Call = tx.Call(id); reply.Call == nil {
				return refusal.NoSuchCall
			}
			reply = collectResult(tx, reply.Call)
			return nil
		})
	}
	if err != nil {
		return Reply{}, err
	}
	if reply = g.finishReply(&liveRequest{Incoming: in, ctx: ctx, setup: g.db.Setup()}, reply); reply.Refusal == errUnmarked {
		return Reply{}, errUnmarked
	}
	return reply, nil
}

// collectResult is a poll's view of a finished call. It counts as delivering the result.
func collectResult(tx *change.Tx, rec *call.Call) Reply {
	first := rec.Uncollected
	tx.Collect(rec)
	saga := tx.Saga(rec.UndoSaga())
	reply := Reply{Call: rec, First: first, Undo: saga.UndoOf(rec.ID), Refusal: saga.ReplayRefusal(rec.ID)}
	if answer := tx.Answer(rec.ID); answer != nil && rec.State.Final() {
		reply.Answer = answer.DecodedIfPossible(int64(tx.Setup.Config.Limits.Body))
	}
	return reply
}

// CancelOwnCall withdraws one of a caller's holds. Cancelling it again changes nothing.
func (g *Guard) CancelOwnCall(ctx context.Context, caller request.Caller, id call.ID) (rec *call.Call, err error) {
	err = g.db.Update(ctx, func(tx *change.Tx) error {
		if rec = tx.Call(id); rec == nil || rec.Caller.ID() != caller.ID() {
			return refusal.NoSuchCall
		}
		if rec.State.Pending() {
			tx.Move(rec, call.Cancelled, call.ByAgent, ledger.Entry{})
		}
		if rec.State != call.Cancelled {
			return refusal.New(refusal.Conflict, "This call is %s, so it cannot be cancelled.", rec.State)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rec, nil
}

// OwnSaga returns one of a caller's sagas. It waits while the saga is compensating.
func (g *Guard) OwnSaga(ctx context.Context, caller request.Caller, id string, wait time.Duration) (*compensate.Whole, error) {
	saga, err := readWhile(ctx, g, &records.Sagas, id, wait, func(saga *compensate.Saga) bool {
		return saga.BelongsTo(caller) && saga.State == compensate.Compensating
	})
	var whole *compensate.Whole
	if saga.BelongsTo(caller) {
		whole, err = records.ReadWholeSaga(ctx, g.db.Records, g.db.Digests, id)
	}
	if err == nil && (whole == nil || !whole.BelongsTo(caller)) {
		return nil, refusal.NoSuchSaga
	}
	return whole, err
}

// CallsOf returns the calls of a saga's steps, in their order, with nil for any that is no longer kept.
func (g *Guard) CallsOf(ctx context.Context, saga *compensate.Whole) ([]*call.Call, error) {
	ids := make([]string, len(saga.Steps))
	for i, step := range saga.Steps {
		ids[i] = string(step.Call)
	}
	return records.Calls.Read(ctx, g.db.Records, ids...)
}

// CompleteOwnSaga lets the steps of a caller's saga stand.
func (g *Guard) CompleteOwnSaga(ctx context.Context, caller request.Caller, id string) (*compensate.Whole, error) {
	err := g.db.Update(ctx, func(tx *change.Tx) error {
		saga := tx.Saga(id)
		if !saga.BelongsTo(caller) {
			return refusal.NoSuchSaga
		}
		if p := pauseOnSaga(tx, saga); p != nil {
			return p.Refusal()
		}
		was := saga.State
		if err := saga.Complete(call.ByAgent, tx.Now); err != nil {
			return err
		}
		tx.SaveSaga(saga, was, "")
		return nil
	})
	if err != nil {
		return nil, err
	}
	return g.OwnSaga(ctx, caller, id, 0) // it may have been complete before, and some of it rewound since
}

// AbortOwnSaga fails a caller's saga. An id that is new is stored as a failed
// saga, so that a first step which arrives after its own abort cannot open it.
func (g *Guard) AbortOwnSaga(ctx context.Context, caller request.Caller, id string) error {
	if err := call.CheckSagaID(id); err != nil {
		return err
	}
	return g.db.Update(ctx, func(tx *change.Tx) error {
		if tx.Saga(id) == nil && !tx.TakeSpace(ctx, caller.Name(), callOverhead) {
			return errNoSpace
		}
		saga := tx.OpenSaga(id, caller)
		if !saga.BelongsTo(caller) {
			return refusal.NoSuchSaga
		}
		if p := pauseOnSaga(tx, saga); p != nil {
			return p.Refusal()
		}
		was := saga.State
		if err := saga.Abort(call.ByAgent, tx.Setup.Config.Sagas, tx.Now); err != nil {
			return err
		}
		tx.SaveSaga(saga, was, "")
		return nil
	})
}
