package guard

import (
	"context"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/request"
)

// readAfterWrite repeats the `before` read of a call whose success has just been
// recorded, so that its undo can tell what others have changed since. The agent has
// not been answered yet, so its own next write cannot get in between.
//
// If the read fails, or the process dies first, it is not made up for: the undo is sent unchecked.
func (a *attempt) readAfterWrite(rec *call.Call) {
	// A person or a probe may have settled the call long before this attempt's late answer.
	justSucceeded := rec.State == call.Succeeded && rec.Send.Claim == a.rec.Send.Claim && (rec.Resolution == nil || rec.Resolution.Claim != rec.Send.Claim)
	if mayBeUndone := rec.Saga != ""; !mayBeUndone || !justSucceeded || !a.Tool.UndoIsChecked() {
		return
	}
	ctx, cancel := context.WithDeadline(a.guard.life.Alive(), change.ReadAfterWriteBy(rec, a.Tool))
	defer cancel()
	answer := a.readTarget(ctx)
	if ctx.Err() != nil {
		return // the saga has stopped waiting
	}
	a.guard.life.LogFailure(a.guard.db.Update(ctx, func(tx *change.Tx) error {
		tx.EndReadAfterWrite(rec, answer)
		return nil
	}))
}

// readTarget returns nil unless the read shows the target, or that there is none.
func (a *attempt) readTarget(ctx context.Context) *request.Answer {
	scope := a.Scope // a scope is for one goroutine, and the watchdog may be recording too
	read, err := a.Tool.Before(&scope)
	if err != nil {
		return nil
	}
	answer, _ := a.setup.FetchRead(ctx, read, a.out.Host) // it logs its errors
	if answer = records.Storable(answer, int64(a.setup.Config.Limits.Body)); !compensate.ShowsTarget(read, answer) {
		return nil
	}
	return answer
}
