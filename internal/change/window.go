package change

import (
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/records"
)

// A default dedupe window closes when its caller's next write to the same upstream
// succeeds, since the agent may then want the first write done again. So that one
// write can close any number of windows, a call does not record that its window is
// open. It notes the mark of its caller's records.OpenWindows, and the write deletes that.

// minWindowsKept stops a short retention from closing windows, as deleting their record does.
const minWindowsKept = 24 * time.Hour

// updateWindows follows a call's change of state.
func (tx *Tx) updateWindows(rec *call.Call, wasUnknown bool) {
	switch {
	case rec.IsHook(): // its host runs it anew each time
	case rec.State == call.Unknown && !wasUnknown:
		tx.openDefaultWindow(rec)
	case rec.State == call.Succeeded && rec.Send.Repeat:
		// Any of its tries may be the one that ran, so it comes after every other call,
		// and keeps its own window only if none of those has closed that.
		ownIsOpen := !tx.laterWriteSucceeded(rec)
		if tx.closeEarlierWindows(rec, false); ownIsOpen {
			tx.openDefaultWindow(rec)
		}
	case rec.State == call.Succeeded:
		tx.closeEarlierWindows(rec, wasUnknown)
		// An unknown call has its window already, unless it was stored in format 1.
		if wasUnknown && rec.WindowMark == "" || !wasUnknown && rec.NeededApproval() {
			tx.openDefaultWindow(rec)
		}
	}
}

// closeEarlierWindows is for a call that has just succeeded. WasUnknown says that
// it ran some time ago, so that calls sent since then keep their windows.
func (tx *Tx) closeEarlierWindows(rec *call.Call, wasUnknown bool) {
	id := tx.Digests.WindowsID(rec.Caller, rec.Upstream)
	read := records.Windows.ExpectAbsent
	if rec.NeededApproval() {
		read = records.Windows.Get // it is about to open a window, which takes the record's turn
	}
	switch open := read(tx.Tx, id); {
	case open == nil, rec.Effect == config.Read:
	case !wasUnknown:
		records.Windows.Delete(tx.Tx, id)
	case rec.Place() > open.ClosedBefore:
		open.ClosedBefore = rec.Place()
		records.Windows.Put(tx.Tx, id, open)
	}
}

// openDefaultWindow is for a held call that has succeeded, or any call that may
// have. An unknown call's window starts only once it is settled, but any write from
// now on closes it. It does nothing for a write whose tool sets its own `dedupe`.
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
	// Rounding up lets a busy caller's record keep its place in the index of due times.
	open.SweepAt = tx.Now.Add(max(tx.Setup.Config.Retention.Calls, minWindowsKept)).Truncate(time.Minute).Add(time.Minute)
	records.Windows.Put(tx.Tx, id, open)
	rec.Dedupe, rec.WindowMark = call.DefaultDedupe, open.Mark
}

// WindowClosed reports whether a later write has closed a call's window early.
// A result that no request has received yet is never closed off.
func (tx *Tx) WindowClosed(rec *call.Call) bool {
	return rec.State == call.Succeeded && !rec.Uncollected && tx.laterWriteSucceeded(rec)
}

// laterWriteSucceeded is false for a call that has no default window.
func (tx *Tx) laterWriteSucceeded(rec *call.Call) bool {
	if rec.WindowMark == "" {
		return false
	}
	open := records.Windows.Get(tx.Tx, tx.Digests.WindowsID(rec.Caller, rec.Upstream))
	return open == nil || open.Mark != rec.WindowMark || rec.Place() < open.ClosedBefore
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
