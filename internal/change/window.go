package change

import (
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/records"
)

// A default dedupe window closes when its caller's next write to the same upstream
// succeeds, since the agent may then want the first write done again. So that one
// write can close any number of windows, a call does not record that its window is
// open. It notes the mark of its caller's records.OpenWindows, and the write deletes that.

// updateWindows is for a call that has just succeeded. WasUnknown says that its
// agent may have been told that it had no trustworthy answer.
func (tx *Tx) updateWindows(rec *call.Call, wasUnknown bool) {
	id := tx.Digests.WindowsID(rec.Caller, rec.Upstream)
	if records.Windows.ExpectAbsent(tx.Tx, id) != nil && rec.Effect != config.Read {
		records.Windows.Delete(tx.Tx, id)
	}
	if rec.Hold != nil || wasUnknown {
		tx.openDefaultWindow(rec)
	}
}

// openDefaultWindow does nothing for a write whose tool sets its own `dedupe`.
func (tx *Tx) openDefaultWindow(rec *call.Call) {
	tool := tx.Setup.Rules.Tool(rec.Upstream, rec.Tool)
	if tool != nil && tool.Handling.Idempotency.Dedupe != nil && rec.Effect != config.Read {
		return
	}
	id := tx.Digests.WindowsID(rec.Caller, rec.Upstream)
	open := records.Windows.Get(tx.Tx, id)
	if open == nil {
		open = &records.OpenWindows{Mark: rec.ID}
	}
	rec.Dedupe, rec.WindowMark = call.DefaultDedupe, open.Mark
	// A result that is collected at the last moment starts its window then.
	if latestEnd := rec.JoinsUntil().Add(rec.Dedupe); latestEnd.After(open.SweepAt) {
		open.SweepAt = latestEnd
	}
	records.Windows.Put(tx.Tx, id, open)
}

// WindowClosed reports whether a later write has closed a call's window early.
// A result that no request has received yet is never closed off.
func (tx *Tx) WindowClosed(rec *call.Call) bool {
	if rec.State != call.Succeeded || rec.WindowMark == "" || rec.Uncollected {
		return false
	}
	open := records.Windows.Get(tx.Tx, tx.Digests.WindowsID(rec.Caller, rec.Upstream))
	return open == nil || open.Mark != rec.WindowMark
}

// Collect notes that a finished call's agent has now been told how it ended.
func (tx *Tx) Collect(rec *call.Call) {
	if rec.Uncollected && (rec.State == call.Succeeded || rec.State == call.Failed) {
		rec.Uncollected, rec.CollectedAt = false, tx.Now
		tx.Save(rec)
	}
}

// KeepForRetry lets the next identical request find a finished call's result,
// under any key or none. It is for an agent that was told that the outcome is unknown.
func (tx *Tx) KeepForRetry(rec *call.Call) {
	if rec.State != call.Succeeded && rec.State != call.Failed {
		return
	}
	rec.Uncollected = true
	tx.Save(rec)
	tx.bindFingerprintIfFree(rec)
	if rec.State == call.Succeeded {
		tx.openDefaultWindow(rec)
	}
}
