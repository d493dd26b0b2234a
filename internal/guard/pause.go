package guard

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/change"
	"toolgate/internal/pause"
)

// A pause stops a write in rules.Tool.Decide, which writeTx.decide asks before every
// claim. This file has what else it stops.

// noteStepPaused has the request's saga, if it has one, remember a pause of a tool or an upstream that turns the request away.
func (tx *writeTx) noteStepPaused() {
	p := tx.req.tool.PausedBy(tx.Pauses(), tx.req.Caller)
	if p == nil || p.Scope.Everywhere() {
		return
	}
	if saga := tx.Saga(tx.req.Saga); saga.BelongsTo(tx.req.Caller) && saga.StoppedBy != p.ID {
		saga.StoppedBy = p.ID
		tx.UseReserve()
		tx.SaveSaga(saga, saga.State, "")
	}
}

// pauseOnSaga returns a pause that keeps a saga from ending, or nil. A pause of a tool or an
// upstream that names no agent leaves alone the sagas that have had nothing to do with it.
func pauseOnSaga(tx *change.Tx, saga *compensate.Saga) *pause.Pause {
	return tx.Pauses().Find(func(p pause.Pause) bool {
		stopsStep := func(step *compensate.Step) bool {
			rec := tx.Call(step.Call)
			return rec != nil && p.Stops(rec)
		}
		return p.Scope.Reaches(saga.Caller) &&
			(p.Scope.Agent != "" || p.Scope.Everywhere() || p.ID == saga.StoppedBy || slices.ContainsFunc(saga.Whole().Steps, stopsStep))
	})
}

// lastPaused is now if a pause is on the saga, and otherwise when one last may have been.
func lastPaused(tx *change.Tx, saga *compensate.Saga) time.Time {
	if pauseOnSaga(tx, saga) != nil {
		return tx.Now
	}
	return tx.Pauses().LastLifted(saga.Caller)
}

// cutWhenPaused closes an answer that has no set length, such as a WebSocket or a stream
// of events, if a pause comes to stop its read. It may otherwise go on for hours.
func (g *Guard) cutWhenPaused(req *liveRequest, answer *http.Response) {
	if answer.ContentLength >= 0 && answer.StatusCode != http.StatusSwitchingProtocols {
		return
	}
	go func(ctx context.Context, body io.Closer) {
		for known := g.db.Pauses(); req.tool.PausedBy(known.Set, req.Caller) == nil; known = g.db.Pauses() {
			select {
			case <-known.Outdated:
			case <-ctx.Done():
				return
			}
		}
		body.Close()
	}(req.ctx, answer.Body)
}
