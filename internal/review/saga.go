package review

import (
	"context"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/rewind"
	"toolgate/ledger"
)

// Rewind makes a saga that undoes calls which have run. If any of them is refused, nothing is changed.
func (d *Decisions) Rewind(ctx context.Context, r approvals.Reviewer, ids []call.ID, comment string) (*compensate.Whole, error) {
	if err := checkComment(comment); err != nil {
		return nil, err
	}
	return rewind.Start(ctx, d.db, approvals.Vote{Reviewer: r, Comment: comment}, ids)
}

// AbortSaga fails a saga, so that its steps are undone.
func (d *Decisions) AbortSaga(ctx context.Context, r approvals.Reviewer, id string) (*compensate.Whole, error) {
	return d.decideSaga(ctx, r, id, func(tx *change.Tx, saga *compensate.Saga) error {
		return saga.Abort(call.ByReviewer, tx.Setup.Config.Sagas, tx.Now)
	})
}

// CompleteSaga lets a saga's steps stand.
func (d *Decisions) CompleteSaga(ctx context.Context, r approvals.Reviewer, id string) (*compensate.Whole, error) {
	return d.decideSaga(ctx, r, id, func(tx *change.Tx, saga *compensate.Saga) error {
		return saga.Complete(call.ByReviewer, tx.Now)
	})
}

// RetrySaga tries a stuck saga's undos again. Those that were missing or could
// not be built are built anew, under today's policy.
func (d *Decisions) RetrySaga(ctx context.Context, r approvals.Reviewer, id string, leave compensate.Leave) (*compensate.Whole, error) {
	return d.decideSaga(ctx, r, id, func(tx *change.Tx, saga *compensate.Saga) error {
		retried, err := saga.Retry(leave, tx.Now)
		for _, step := range retried {
			if rec := tx.Call(step.Call); rec != nil {
				if !step.Planned() && tx.CallIsLeftToOthers(rec) {
					return change.ErrLeftToOthers
				}
				tx.PlanUndo(rec, tx.Answer(rec.ID), nil)
			}
			if step.Overwrite {
				recordChoice(tx, saga, step.Call, ledger.UndoOverwrite, r)
			}
		}
		return err
	})
}

// ResolveSaga takes a reviewer's word that what could not be undone has been dealt
// with, and their choice for each undo that is waiting behind it.
func (d *Decisions) ResolveSaga(ctx context.Context, r approvals.Reviewer, id, comment string, waiting map[call.ID]compensate.Choice) (*compensate.Whole, error) {
	if err := checkComment(comment); err != nil {
		return nil, err
	}
	return d.decideSaga(ctx, r, id, func(tx *change.Tx, saga *compensate.Saga) error {
		tx.Record(change.SagaEntry(saga, ledger.Entry{Event: ledger.SagaResolved, Reviewer: r.Name}))
		for _, step := range saga.Waiting() {
			if waiting[step] == compensate.Skip {
				recordChoice(tx, saga, step, ledger.UndoSkipped, r)
			}
		}
		return saga.Resolve(approvals.Vote{Reviewer: r, Comment: comment, At: tx.Now}, waiting)
	})
}

func recordChoice(tx *change.Tx, saga *compensate.Saga, step call.ID, event ledger.Event, r approvals.Reviewer) {
	tx.Record(change.UndoEntry(saga, compensate.Task{Call: step}, ledger.Entry{Event: event, Reviewer: r.Name}))
}

// decideSaga runs a decision on a saga that the reviewer may act on. If decide
// refuses, nothing is committed.
func (d *Decisions) decideSaga(ctx context.Context, r approvals.Reviewer, id string, decide func(*change.Tx, *compensate.Saga) error) (whole *compensate.Whole, err error) {
	err = d.db.Update(ctx, func(tx *change.Tx) error {
		saga := tx.Saga(id)
		if err := saga.MayDecide(r); err != nil {
			return err
		}
		was := saga.State
		if err := decide(tx, saga); err != nil {
			return err
		}
		tx.SaveSaga(saga, was, r.Name)
		whole = saga.Whole()
		return nil
	})
	return whole, err
}
