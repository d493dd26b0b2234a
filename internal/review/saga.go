package review

import (
	"cmp"
	"context"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/rewind"
	"toolgate/ledger"
)

// maxFilters bounds the query that a rewind keeps.
const maxFilters = 4 << 10

// Rewind makes a saga that undoes calls which have run. If any of them is refused, nothing is changed.
func (d *Decisions) Rewind(ctx context.Context, r approvals.Reviewer, order rewind.Order) (*compensate.Whole, error) {
	if err := checkComment(order.Comment); err != nil {
		return nil, err
	}
	if len(order.LeftOut.Filters) > maxFilters {
		return nil, refusal.New(refusal.InvalidRequest, "Nothing was undone. The filters come to more than %d bytes.", maxFilters)
	}
	return rewind.Start(ctx, d.db, r, order)
}

// AbortSaga fails a saga, so that its steps are undone. Seen is as for checkSeen.
func (d *Decisions) AbortSaga(ctx context.Context, r approvals.Reviewer, id string, seen time.Time) (*compensate.Whole, error) {
	return d.decideSaga(ctx, r, id, func(tx *change.Tx, saga *compensate.Saga) error {
		if !saga.Failed() {
			if err := checkSeen(saga, seen); err != nil {
				return err
			}
			saga.Note(newAct(tx, compensate.Aborted, r))
		}
		return saga.Abort(call.ByReviewer, tx.Setup.Config.Sagas, tx.Now)
	})
}

// CompleteSaga lets a saga's steps stand. Seen is as for checkSeen.
func (d *Decisions) CompleteSaga(ctx context.Context, r approvals.Reviewer, id string, seen time.Time) (*compensate.Whole, error) {
	completed, err := d.decideSaga(ctx, r, id, func(tx *change.Tx, saga *compensate.Saga) error {
		if saga.State != compensate.Completed {
			if err := checkSeen(saga, seen); err != nil {
				return err
			}
			saga.Note(newAct(tx, compensate.Finished, r))
		}
		return saga.Complete(call.ByReviewer, tx.Now)
	})
	if err != nil {
		return nil, err
	}
	// It may have been complete before, and some of it rewound since, which a transaction does not see.
	whole, err := records.ReadWholeSaga(ctx, d.db.Records, d.db.Digests, id)
	return cmp.Or(whole, completed), err
}

// RetrySaga tries a stuck saga's undos again. Those that were missing or could
// not be built are built anew, under today's policy. Seen is as for checkSeen.
func (d *Decisions) RetrySaga(ctx context.Context, r approvals.Reviewer, id string, seen time.Time, leave compensate.Leave) (*compensate.Whole, error) {
	return d.decideSaga(ctx, r, id, func(tx *change.Tx, saga *compensate.Saga) error {
		if err := checkSeen(saga, seen); err != nil {
			return err
		}
		retried, err := saga.Retry(leave, tx.Now)
		act := newAct(tx, compensate.Retried, r)
		act.Leave = leave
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
			if !step.Undo().Stuck() {
				act.Steps++
			}
		}
		saga.Note(act)
		return err
	})
}

// ResolveSaga takes a reviewer's word that what could not be undone has been dealt
// with, and their choice for each undo that is waiting behind it. Seen is as for checkSeen.
func (d *Decisions) ResolveSaga(ctx context.Context, r approvals.Reviewer, id string, seen time.Time, comment string, waiting map[call.ID]compensate.Choice) (*compensate.Whole, error) {
	if err := checkComment(comment); err != nil {
		return nil, err
	}
	return d.decideSaga(ctx, r, id, func(tx *change.Tx, saga *compensate.Saga) error {
		if err := checkSeen(saga, seen); err != nil {
			return err
		}
		tx.Record(change.SagaEntry(saga, ledger.Entry{Event: ledger.SagaResolved, Reviewer: r.Name}))
		for _, step := range saga.Waiting() {
			if waiting[step] == compensate.Skip {
				recordChoice(tx, saga, step, ledger.UndoSkipped, r)
			}
		}
		return saga.Resolve(approvals.Vote{Reviewer: r, Comment: comment, At: tx.Now}, waiting)
	})
}

// checkSeen keeps a reviewer's word on what they were shown from covering what has happened since.
// Seen is the saga's UpdatedAt at that time, or zero if they do not say.
func checkSeen(saga *compensate.Saga, seen time.Time) error {
	if !seen.IsZero() && !seen.Equal(saga.UpdatedAt) {
		return refusal.New(refusal.Conflict, "This has changed since your page was drawn, so this request did nothing. Look again.")
	}
	return nil
}

// newAct is for a saga's history. If the act is then refused, nothing is committed.
func newAct(tx *change.Tx, kind compensate.ActKind, r approvals.Reviewer) compensate.Act {
	return compensate.Act{Kind: kind, Vote: approvals.Vote{Reviewer: r, At: tx.Now}}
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
