package guard

import (
	"context"
	"fmt"
	"time"

	"toolgate/compensate"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/dispatch"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/schedule"
	"toolgate/ledger"
)

// sagaTimer is the job of a saga that has come due: an open one times out, and a
// failed one sends its next undo. Package compensate decides which.
type sagaTimer struct {
	db   *change.DB
	life *schedule.Lifetime
}

func (j sagaTimer) run(ctx context.Context, id string) error {
	_, err := dispatch.Run(ctx, j.life, j.db.Update, func(tx *change.Tx) (claimed *undoAttempt, err error) {
		saga := tx.Saga(id)
		if saga == nil || !saga.IsDue(tx.Now) {
			return nil, nil
		}
		if _, action := saga.InFlight(); action != nil {
			return nil, nil // the end of that undo makes the saga due again
		}
		was := saga.State
		if task, ok := saga.Advance(tx.Setup.Config.Sagas, tx.Now); ok {
			claimed, err = j.claimUndo(tx, saga, task)
		}
		tx.SaveSaga(saga, was, "")
		return claimed, err
	})
	return err
}

func (j sagaTimer) claimUndo(tx *change.Tx, saga *compensate.Saga, task compensate.Task) (*undoAttempt, error) {
	undos := records.Undos.Get(tx.Tx, string(task.Call))
	if undos == nil {
		return nil, fmt.Errorf("the undo of the call %s is missing from the store", task.Call)
	}
	a := &undoAttempt{db: j.db, setup: tx.Setup, saga: saga, task: task, undo: (*undos)[task.Action], claim: newClaim()}
	req := &a.undo.Request
	req.Header = request.WithHeader(req.Header, request.KeyHeader, task.Key())
	if up := tx.Setup.Config.Upstreams[req.Upstream]; up != nil && up.PreserveHost {
		if body := tx.Body(task.Call); body != nil {
			a.host = body.Host
		}
	}
	a.deadline = tx.Setup.Deadline(req.Upstream, tx.Now)
	saga.Begin(task, a.claim, a.deadline)
	tx.Record(change.UndoEntry(saga, task, ledger.Entry{Event: ledger.UndoSending, Upstream: req.Upstream, Method: req.Method}))
	return a, nil
}

// undoAttempt is one claimed try at sending a compensating request.
type undoAttempt struct {
	db    *change.DB
	setup *active.Setup
	// saga is as the claim committed it.
	saga     *compensate.Saga
	task     compensate.Task
	undo     compensate.Undo
	host     string
	claim    call.Claim
	deadline time.Time
}

func (a *undoAttempt) result(outcome call.State, cause call.Cause) change.Report {
	return change.NewReport(a.claim, outcome, cause)
}

func (a *undoAttempt) Unsent() change.Report { return a.result(call.NotSent, call.OwnerLost) }

func (a *undoAttempt) Send(ctx context.Context) change.Report {
	answer, err := a.setup.FetchWrite(ctx, &a.undo.Request, a.host, a.deadline)
	if err != nil {
		return a.result(outcomeOfError(err))
	}
	result := a.result(a.undo.Outcome(a.setup.Rules, a.saga.Caller, a.saga.Step(a.task.Call).Tool, answer), "")
	result.Status, result.AnswerDigest = answer.Status, a.db.Digests.Answer(answer)
	return result
}

func (a *undoAttempt) Record(result change.Report) error {
	// No context ends this commit: the undo may have run.
	return a.db.Update(context.Background(), func(tx *change.Tx) error {
		if saga := tx.Saga(a.saga.ID); saga != nil {
			tx.ApplyUndoResult(saga, a.task, result)
		}
		return nil
	})
}
