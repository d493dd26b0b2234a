package change

import (
	"cmp"
	"net/http"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/notify"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/ledger"
	"toolgate/rules"
)

// Saga returns a saga, or nil if there is none or the id is empty. It loads its steps
// as it needs them, so only its Whole can be asked about them once the transaction has ended.
func (tx *Tx) Saga(id string) *compensate.Saga {
	if id == "" {
		return nil
	}
	return records.GetSaga(tx.Tx, tx.Digests, id)
}

// CallIsNeeded reports whether a call is unfinished, or belongs to a saga that is.
func (tx *Tx) CallIsNeeded(rec *call.Call) bool {
	if !rec.State.Final() {
		return true
	}
	// Its saga may have been deleted, and the id taken by a new one.
	saga := tx.Saga(rec.UndoSaga())
	return saga != nil && saga.IsNeeded() && saga.Step(rec.ID) != nil
}

// DeleteSaga deletes all that is stored of a saga, but not its calls.
func (tx *Tx) DeleteSaga(saga *compensate.Saga) { records.DeleteSaga(tx.Tx, saga) }

// SagaState returns the state of a call's saga, or "" if it has none.
func (tx *Tx) SagaState(rec *call.Call) compensate.State {
	if saga := tx.Saga(rec.Saga); saga != nil {
		return saga.State
	}
	return ""
}

// SagaEnded reports whether a call is a step of a saga that is no longer open, as a rewind never is.
func (tx *Tx) SagaEnded(rec *call.Call) bool {
	return rec.Rewind != "" || rec.Saga != "" && tx.SagaState(rec) != compensate.Open
}

// OpenSaga returns a saga, opening it if it is new. The saga goes to the newest policy that has a part in it.
func (tx *Tx) OpenSaga(id string, caller request.Caller) *compensate.Saga {
	saga := tx.Saga(id)
	if saga == nil {
		saga = compensate.New(id, caller, tx.Now)
		saga.Policy, tx.starts = tx.policy(), true
		records.Sagas.Put(tx.Tx, id, saga)
		tx.Record(SagaEntry(saga, ledger.Entry{Event: ledger.SagaOpened}))
	} else if !tx.LeftToOthers(saga.Policy, nil) {
		saga.Policy = tx.policy()
	}
	return saga
}

// SaveSaga stores a saga that package compensate has changed. Was is the state
// that it had before, and reviewer names the person who changed it, if one did.
// If the state is new, that is recorded and the steps that are still held are cancelled.
func (tx *Tx) SaveSaga(saga *compensate.Saga, was compensate.State, reviewer string) {
	if saga.State != was {
		tx.enterState(saga, reviewer)
	}
	records.PutSaga(tx.Tx, tx.Digests, saga)
}

func (tx *Tx) enterState(saga *compensate.Saga, reviewer string) {
	tx.movesOn = true
	saga.SweepAt = tx.Now.Add(tx.Setup.Config.Retention.Calls)
	if saga.State == compensate.NeedsAttention {
		notify.Enqueue(tx.Tx, tx.Setup.Config, notify.OfSaga(saga))
	}
	tx.Record(SagaEntry(saga, ledger.Entry{Event: ledger.Event("saga." + saga.State), Reviewer: reviewer, Note: string(saga.Cause)}))

	// Only an open saga has held steps, and this one has now ended. Cancelling
	// them cannot change its state again, so the change stops here.
	for _, step := range saga.Pending() {
		if rec := tx.Call(step.Call); rec != nil && rec.State.Pending() {
			tx.moveCall(rec, call.Cancelled, call.SagaEnded, ledger.Entry{})
			tx.updateStep(saga, rec)
		}
	}
}

// updateStep tells a saga the new state of one of its calls.
func (tx *Tx) updateStep(saga *compensate.Saga, rec *call.Call) {
	cfg := tx.Setup.Config
	// An unknown step may be sent again, and so may a hold that a pause kept from running before it expired.
	mayBeRetried := rec.State == call.Unknown && tx.Setup.Repeatable(rec, tx.Now) || rec.State == call.Expired && tx.PauseOn(rec) != nil
	saga.Record(rec, cfg.Tools[rec.Tool], mayBeRetried, cfg.Sagas, tx.Now)
}

// Matched is a request that has been parsed and matched to its tool. The scope
// has the request's fields and its caller.
type Matched struct {
	Tool  *rules.Tool
	Scope request.Scope
}

// PlanUndo renders and stores the undo of a step that succeeded with this
// answer, which may be nil. SentAs is how the call was read when it was sent; if
// that is nil, its request is read again under today's policy. The caller saves the saga.
func (tx *Tx) PlanUndo(rec *call.Call, answer *request.Answer, sentAs *Matched) {
	saga := tx.Saga(rec.UndoSaga())
	if saga == nil || saga.Step(rec.ID).Planned() {
		return
	}
	step := saga.Step(rec.ID)
	if sentAs == nil {
		tool, scope, err := tx.Setup.ReadStored(rec, tx.Body(rec.ID))
		if err != nil {
			step.CannotPlan(err)
			return
		}
		sentAs = &Matched{Tool: tool, Scope: scope}
	}
	if undos := step.Plan(tx.Setup.Config, sentAs.Tool, sentAs.Scope, answer); len(undos) > 0 {
		tx.catchUpCredentials(rec, undos, sentAs.Scope.Input.Request.Header)
		tx.StoreUndos(rec, undos)
	}
}

// StoreUndos stores the requests that undo a call, which the transaction must have read.
func (tx *Tx) StoreUndos(rec *call.Call, undos []compensate.Undo) {
	records.Undos.Overwrite(tx.Tx, string(rec.ID), &undos)
	for _, undo := range undos {
		tx.countSpace(rec.Caller.Name(), undo.Request.Size())
	}
}

// ApplyUndoResult is ApplyResult for an attempt at one of a saga's undos.
func (tx *Tx) ApplyUndoResult(saga *compensate.Saga, task compensate.Task, report Report) {
	tx.UseReserve()
	was := saga.State
	if saga.Finish(task, report.Result, report.Answer, tx.Setup.Config.Sagas, tx.Now) {
		tx.Record(UndoEntry(saga, task, ledger.Entry{
			Event: ledger.Event("undo." + report.Outcome), Status: report.Status, Answer: report.AnswerDigest, Note: string(report.Cause),
		}))
		tx.keepUndoAnswer(saga, task, report.Answer)
		if report.Outcome == call.Succeeded && saga.Step(task.Call).Target != 0 {
			tx.noteUndoAnswer(task.Call, report.Answer)
		}
	}
	tx.SaveSaga(saga, was, "")
}

// maxUndoAnswer bounds an answer to an undo that is kept for people. It is small, since it may go into the store's reserve.
const maxUndoAnswer = 16 << 10

// keepUndoAnswer replaces the answer to the task's last attempt. It is nil if this one got none.
func (tx *Tx) keepUndoAnswer(saga *compensate.Saga, task compensate.Task, answer *request.Answer) {
	answers := *cmp.Or(records.UndoAnswers.Get(tx.Tx, string(task.Call)), &map[int]*request.Answer{})
	if answer = records.Storable(answer, maxUndoAnswer); answer != nil {
		answer.Header, answer.Trailer = http.Header{"Content-Encoding": answer.Header["Content-Encoding"]}, nil
		tx.countSpace(saga.CallerOf(task.Call).Name(), answer.Size())
	}
	answers[task.Action] = answer
	records.UndoAnswers.Put(tx.Tx, string(task.Call), &answers)
}
