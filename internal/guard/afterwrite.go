package guard

import (
	"context"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
)

// This file repeats a call's `before` read just after its write, so that its undo can
// tell what others have changed since. If that read fails, or the process dies first,
// it is not made up for: a later one could take their change for the call's own.

// readAfterWriteBy is when the read after an outcome is given up; zero if none is
// made. An unknown write gets one too, since it may be settled as a success much later,
// and so does one that is in no saga, since a person may rewind it.
func (a *attempt) readAfterWriteBy(outcome call.State) time.Time {
	if mayHaveRun := outcome == call.Succeeded || outcome == call.Unknown; !mayHaveRun || !a.Tool.UndoIsChecked() {
		return time.Time{}
	}
	return time.Now().Add(min(a.Tool.Upstream.Timeout, compensate.MaxReadAfterWrite))
}

// readAfterWrite runs once the result is recorded, and before the agent is answered,
// so that the agent's own next write cannot get in between.
func (a *attempt) readAfterWrite(rec *call.Call, result change.Report) {
	switch settledByOthers := rec.Resolution != nil && rec.Resolution.Claim == result.Claim; {
	case result.ReadBy.IsZero(), settledByOthers: // its undo may have been sent already
	case result.Cause == call.TimedOut:
		a.guard.life.Start(func() { a.readAndStore(rec, result) }) // the agent's time is up
	default:
		a.readAndStore(rec, result)
	}
}

func (a *attempt) readAndStore(rec *call.Call, result change.Report) {
	ctx, cancel := context.WithDeadline(a.guard.life.Alive(), result.ReadBy)
	defer cancel()
	read := a.readTarget(ctx, result)
	if ctx.Err() != nil {
		return // the saga has stopped waiting
	}
	a.guard.life.LogFailure(a.guard.db.Update(ctx, func(tx *change.Tx) error {
		tx.EndReadAfterWrite(rec, read)
		return nil
	}))
}

// readTarget returns nil unless it has a read from after the write.
func (a *attempt) readTarget(ctx context.Context, result change.Report) *compensate.Readings {
	scope := a.Scope // a scope is for one goroutine, and the watchdog may be recording too
	read, err := a.Tool.Before(&scope)
	if err != nil {
		return nil
	}
	answer, _ := a.setup.FetchRead(a.lease.Metering(ctx, time.Time{}), a.rec.Caller, read, a.out.Host) // it logs its errors
	if answer = records.Storable(answer, int64(a.setup.Config.Limits.Body)); !compensate.ShowsTarget(read, answer) {
		return nil
	}
	tentative := result.Outcome == call.Unknown && !a.Tool.ShowsWrite(scope.Before, answer)
	if tentative && result.Cause == call.TimedOut {
		return nil // the write may still be running
	}
	return &compensate.Readings{After: answer, Tentative: tentative}
}
