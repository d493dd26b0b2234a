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
	// checks runs the undos whose target must be read before they can be claimed.
	checks *schedule.Pool
}

func (j sagaTimer) run(ctx context.Context, id string) error {
	read, err := j.advance(ctx, id, nil)
	if read == nil || err != nil {
		return err
	}
	j.checks.Offer(read.request.Upstream, id, func(ctx context.Context, id string) error {
		// An error leaves no answer, which the check takes for a failed read.
		read.answer, _ = j.db.Setup().FetchRead(ctx, read.request, read.host)
		_, err := j.advance(ctx, id, read)
		return err
	})
	return nil
}

// targetRead is the read with which one try of an undo is checked.
type targetRead struct {
	request *request.Request
	host    string
	// task and sagaUpdatedAt name the try. If the saga has moved on, the read is too old.
	task          compensate.Task
	sagaUpdatedAt time.Time
	answer        *request.Answer
}

// advance takes a saga one step on, in one transaction. If that is an undo which
// must be checked, and read is not the read for it, it changes nothing and returns
// the read to make: a transaction must not wait on the network.
func (j sagaTimer) advance(ctx context.Context, id string, read *targetRead) (needed *targetRead, err error) {
	_, err = dispatch.Run(ctx, j.life, j.db.Update, func(tx *change.Tx) (claimed *undoAttempt, err error) {
		needed = nil
		saga := tx.Saga(id)
		if saga == nil || !saga.IsDue(tx.Now) {
			return nil, nil
		}
		if saga.InFlight() != nil {
			return nil, nil // the end of that undo makes the saga due again
		}
		was := saga.State
		if task, ok := saga.Advance(tx.Setup.Config.Sagas, tx.Now); ok {
			if claimed, needed, err = j.checkAndClaim(tx, saga, task, read); needed != nil {
				return nil, nil
			}
		}
		tx.SaveSaga(saga, was, "")
		return claimed, err
	})
	return needed, err
}

// checkAndClaim claims an undo, unless it needs a read first or that read holds it back.
func (j sagaTimer) checkAndClaim(tx *change.Tx, saga *compensate.Saga, task compensate.Task, read *targetRead) (claimed *undoAttempt, needed *targetRead, err error) {
	undos := records.Undos.Get(tx.Tx, string(task.Call))
	if undos == nil {
		return nil, nil, fmt.Errorf("the undo of the call %s is missing from the store", task.Call)
	}
	if check := tx.PrepareCheck(saga, task, *undos); check != nil {
		if read == nil || read.task != task || !read.sagaUpdatedAt.Equal(saga.UpdatedAt) {
			return nil, &targetRead{request: check.Read, host: hostFor(tx, task.Call, check.Read), task: task, sagaUpdatedAt: saga.UpdatedAt}, nil
		}
		if !tx.ApplyCheck(saga, check, read.answer) {
			return nil, nil, nil
		}
	}
	return j.claimUndo(tx, saga, task, (*undos)[task.Action]), nil, nil
}

func (j sagaTimer) claimUndo(tx *change.Tx, saga *compensate.Saga, task compensate.Task, undo compensate.Undo) *undoAttempt {
	a := &undoAttempt{db: j.db, setup: tx.Setup, saga: saga.ID, caller: saga.Caller, tool: saga.Step(task.Call).Tool, task: task, undo: undo, claim: newClaim()}
	req := &a.undo.Request
	req.Header = request.WithHeader(req.Header, request.KeyHeader, saga.Key(task))
	a.host, a.deadline = hostFor(tx, task.Call, req), tx.Setup.Deadline(req.Upstream, tx.Now)
	saga.Begin(task, a.claim, a.deadline)
	entry := ledger.Entry{Event: ledger.UndoSending, Upstream: req.Upstream, Method: req.Method}
	if saga.Step(task.Call).Unchecked {
		entry.Note = "unchecked"
	}
	tx.Record(change.UndoEntry(saga, task, entry))
	return a
}

// hostFor is the host that a call's agent addressed, if the request's upstream wants it.
func hostFor(tx *change.Tx, id call.ID, req *request.Request) string {
	if up := tx.Setup.Config.Upstreams[req.Upstream]; up != nil && up.PreserveHost {
		if body := tx.Body(id); body != nil {
			return body.Host
		}
	}
	return ""
}

// undoAttempt is one claimed try at sending a compensating request.
type undoAttempt struct {
	db     *change.DB
	setup  *active.Setup
	saga   string
	caller request.Caller
	// tool is that of the step.
	tool     string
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
	answer, err := a.setup.FetchWrite(ctx, &a.undo.Request, a.host, a.deadline, func(head *request.Answer) bool {
		return a.undo.RedirectMayFollowWork(a.setup.Rules, a.caller, head)
	})
	if err != nil {
		return a.result(outcomeOfError(err))
	}
	result := a.result(a.undo.Outcome(a.setup.Rules, a.caller, a.tool, answer), "")
	result.Status, result.Answer, result.AnswerDigest = answer.Status, answer, a.db.Digests.Answer(answer)
	return result
}

func (a *undoAttempt) Record(result change.Report) error {
	// No context ends this commit: the undo may have run.
	return a.db.Update(context.Background(), func(tx *change.Tx) error {
		if saga := tx.Saga(a.saga); saga != nil {
			tx.ApplyUndoResult(saga, a.task, result)
		}
		return nil
	})
}

func (j lostSends) endUndo(ctx context.Context, id string) error {
	return j.db.Update(ctx, func(tx *change.Tx) error {
		if saga := tx.Saga(id); saga != nil {
			if flight := saga.InFlight(); flight != nil && (j.soleProcess || tx.Now.After(flight.Deadline)) {
				tx.ApplyUndoResult(saga, flight.Task, lostReport(flight.Claim))
			}
		}
		return nil
	})
}
