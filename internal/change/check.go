package change

import (
	"cmp"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// This file loads and stores what compensate.Check compares.

// awaitReadAfterWrite keeps the saga of a call that has just moved from sending any
// undo until EndReadAfterWrite, or that time.
func (tx *Tx) awaitReadAfterWrite(rec *call.Call, until time.Time) {
	if saga := tx.Saga(rec.Saga); saga != nil {
		saga.Step(rec.ID).ReadBy = until
	}
}

// EndReadAfterWrite stores the read after a call's write, and lets the call's saga
// go on. The read is nil if it failed.
func (tx *Tx) EndReadAfterWrite(rec *call.Call, read *compensate.Readings) {
	// The earliest read that shows the write is the one least likely to show others' work too.
	if earlier := tx.readings(rec.ID); read != nil && (earlier == nil || earlier.Tentative) {
		records.Readings.Put(tx.Tx, string(rec.ID), read)
		tx.countSpace(rec.Caller.Name(), read.After.Size())
	}
	rec = cmp.Or(tx.Call(rec.ID), rec) // a person may have put it in a rewind meanwhile
	if saga := tx.Saga(rec.UndoSaga()); saga != nil && saga.Step(rec.ID) != nil {
		saga.EndRead(rec.ID, tx.Now)
		tx.SaveSaga(saga, saga.State, "")
	}
}

// PrepareCheck returns the check that a task needs, or nil if it may just be sent.
// Undos are all those of its step.
func (tx *Tx) PrepareCheck(saga *compensate.Saga, task compensate.Task, undos []compensate.Undo) *compensate.Check {
	step := saga.Step(task.Call)
	if step.Target == 0 {
		// An undo that was stored in format 1 does not say what it restores.
		if tool := tx.Setup.Config.Tools[step.Tool]; tool != nil && step.Actions[task.Action].FromFormat1() {
			step.Unchecked = tx.Setup.Rules.Tool(tool.Upstream, step.Tool).UndoIsChecked()
		}
		return nil
	}
	return saga.NewCheck(task, undos, tx.readings(task.Call))
}

// ApplyCheck judges the answer to a check's read, which is nil if there was none,
// and reports whether the undo may be sent. The caller saves the saga.
func (tx *Tx) ApplyCheck(saga *compensate.Saga, check *compensate.Check, answer *request.Answer) bool {
	check.Own = tx.history(check.Task.Call)
	if later := saga.LaterOnTarget(check.Task.Call); later != "" {
		check.Later = new(tx.history(later))
	}
	verdict := saga.Judge(check, tx.asReading(answer), tx.Setup.Config.Sagas, tx.Now)
	switch verdict {
	case compensate.TargetUnread:
		tx.Record(UndoEntry(saga, check.Task, ledger.Entry{Event: ledger.UndoNotSent, Note: "target_unread"}))
		return false
	case compensate.TargetChanged:
		tx.Record(UndoEntry(saga, check.Task, ledger.Entry{Event: ledger.UndoChanged}))
	case compensate.Clear:
	}
	records.Readings.Put(tx.Tx, string(check.Task.Call), check.Own.Readings)
	return verdict == compensate.Clear
}

// noteUndoAnswer keeps the answer to a checked undo, for the check of the step before it.
func (tx *Tx) noteUndoAnswer(id call.ID, answer *request.Answer) {
	if readings := tx.readings(id); readings != nil {
		readings.Undone = tx.asReading(answer)
		records.Readings.Put(tx.Tx, string(id), readings)
	}
}

func (tx *Tx) readings(id call.ID) *compensate.Readings {
	return records.Readings.Get(tx.Tx, string(id))
}

func (tx *Tx) history(id call.ID) compensate.History {
	return compensate.History{Before: cmp.Or(tx.Head(id), &records.Body{}).Before, Readings: cmp.Or(tx.readings(id), &compensate.Readings{})}
}

// asReading keeps an answer as a snapshot is kept. It accepts nil.
func (tx *Tx) asReading(answer *request.Answer) *request.Answer {
	return records.Storable(answer, int64(tx.Setup.Config.Limits.Body))
}
