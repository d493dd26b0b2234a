package guard

import (
	"context"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/txn"
)

// pollEvery is how often a waiter reads again, in case it missed being woken.
const pollEvery = 2 * time.Second

// waiter is a request that waits for one call to change.
type waiter struct {
	guard *Guard
	req   *liveRequest

	woken     <-chan struct{}
	stopWatch func()
	// sendEndsBy comes from the first deadline that the waiter saw. A streamed
	// answer keeps moving its deadline, and the waiter does not follow that.
	sendEndsBy time.Time
}

// waitForChange returns true when the call is worth reading again, and false if
// the request has waited as long as it may, or its agent has left.
func (w *waiter) waitForChange(rec *call.Call) bool {
	ctx, open := w.req.ctx, w.req.open
	heldOverMCP := open != nil && rec.State == call.Held
	if open != nil && rec.State.Pending() {
		w.guard.noteWaiting(w.req.Incoming, rec)
		if ctx = open.waiting; ctx.Err() != nil || heldOverMCP && !open.watcher.Held(rec) {
			return false
		}
	}
	left := time.Until(w.limit(rec))
	if left <= 0 || ctx.Err() != nil {
		return false
	}
	if heldOverMCP {
		open.watcher.Waiting(rec)
	}
	if w.woken == nil {
		// The call may have changed before the watch began, so read it again at once.
		w.woken, w.stopWatch = w.guard.db.Records.Watch(records.Calls.Topic(string(rec.ID)))
		return true
	}
	return w.guard.sleep(ctx, w.woken, left)
}

// limit is when to stop waiting for a call that is held, queued or sending.
func (w *waiter) limit(rec *call.Call) (until time.Time) {
	if w.req.Request.Task != "" {
		return w.req.arrived // its client waits by polling
	}
	switch rec.State {
	case call.Held:
		if until = w.req.arrived.Add(rec.Hold.Wait); w.req.Hook != nil {
			until = w.req.arrived.Add(min(rec.Hold.Wait, w.req.Hook.Wait))
		}
	case call.Approved:
		until = w.req.arrived.Add(rec.Hold.Wait + queuePatience)
	default:
		if w.sendEndsBy.IsZero() {
			// By then its sender, or the job for lost sends, has recorded an outcome.
			w.sendEndsBy = rec.Send.Deadline.Add(2 * records.SenderGrace)
		}
		until = w.sendEndsBy
	}
	if mcpLimit := w.req.arrived.Add(MCPPatience); w.req.MCP != nil && mcpLimit.Before(until) {
		return mcpLimit
	}
	return until
}

func (w *waiter) close() {
	if w.woken != nil {
		w.stopWatch()
	}
}

// sleep returns true once it is woken or it is time to poll, and false if ctx
// ends or the gateway begins to drain.
func (g *Guard) sleep(ctx context.Context, woken <-chan struct{}, atMost time.Duration) bool {
	select {
	case <-woken:
		return true
	case <-time.After(min(atMost, pollEvery)):
		return true
	case <-ctx.Done():
		return false
	case <-g.life.Draining():
		return false
	}
}

// readWhile reads a record again and again while waiting is true of it, for at most wait.
func readWhile[T any](ctx context.Context, g *Guard, table *txn.Table[T], id string, wait time.Duration, waiting func(*T) bool) (*T, error) {
	woken, stop := g.db.Records.Watch(table.Topic(id))
	defer stop()
	for until := time.Now().Add(wait); ; {
		record, err := table.ReadOne(ctx, g.db.Records, id)
		if left := time.Until(until); record == nil || left <= 0 || !waiting(record) || !g.sleep(ctx, woken, left) {
			return record, err
		}
	}
}
