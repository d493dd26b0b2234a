package change

import (
	"toolgate/compensate"
	"toolgate/ledger"
)

// StartRewind stores a new rewind, and marks the calls of its steps as its own.
func (tx *Tx) StartRewind(saga *compensate.Saga) {
	reviewer := saga.Rewind.By.Reviewer.Name
	saga.Policy, tx.starts = tx.policy(), true
	for _, step := range saga.Whole().Steps {
		rec := tx.Call(step.Call)
		rec.Rewind = saga.ID
		if rec.Send.Address == 0 { // it is from store format 1, and its ledger entry has shown where it went
			rec.Send.Address = tx.Setup.Address(rec.Upstream)
		}
		tx.Save(rec)
		if readBy := rec.EndedAt.Add(compensate.MaxReadAfterWrite); step.Target != 0 && tx.Now.Before(readBy) && tx.readings(rec.ID) == nil {
			step.ReadBy = readBy // the call has only just run
		}
		tx.Record(UndoEntry(saga, compensate.Task{Call: rec.ID}, ledger.Entry{Event: ledger.UndoRequested, Reviewer: reviewer}))
	}
	tx.SaveSaga(saga, compensate.Open, reviewer)
}
