package guard

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// This file is how an MCP client withdraws a hold: by cancelling a request that
// waited for it. A call that has left is never cut off half-way.

// Why a request no longer waits for its hold.
var (
	errStopped  = errors.New("the user stopped the request")
	errTimedOut = errors.New("the client timed out")
)

// reasonGrace is how long a client that has hung up gets to say that it only timed out.
const reasonGrace = time.Second

// openRequest is an MCP request that has not been answered yet.
type openRequest struct {
	// waiting ends when the client hangs up or cancels. Cancelled ends only when it
	// cancels, with one of the two causes above.
	waiting, cancelled context.Context
	cancel             context.CancelCauseFunc
	// hold is the call that it waits for, if it has got that far. mcpMemory.mu guards it.
	hold    call.ID
	watcher HoldWatcher
}

var errStoppedUnsent = refusal.New(refusal.Conflict, "This request was cancelled before it was sent.")

// stopped reports whether the client's user has cancelled the request, which may be nil.
func (req *liveRequest) stopped() bool {
	return req != nil && req.open != nil && errors.Is(context.Cause(req.open.cancelled), errStopped)
}

// HandleMCP is Handle for a tools/call.
func (g *Guard) HandleMCP(ctx context.Context, in *Incoming, watcher HoldWatcher) Reply {
	return g.attend(ctx, in, watcher, func() Reply { return g.Handle(ctx, in) })
}

// attend serves a request where cancelRequest can find it, and withdraws the hold
// that it ends on if its user has stopped it.
func (g *Guard) attend(ctx context.Context, in *Incoming, watcher HoldWatcher, serve func() Reply) Reply {
	began := txn.Now()
	defer g.register(ctx, in, watcher)()
	reply := serve()
	rec := reply.Call
	if rec == nil || !rec.State.Pending() {
		return reply
	}
	// Without sessions, hanging up is how a client cancels, and it gives no reason. It
	// takes back only a hold of which no model has been told: one that this request
	// made, or the request before it, which got only the offer of the hold's page.
	untold := !rec.CreatedAt.Before(began) || in.MCP.Request.AfterOffer == rec.ID
	if untold && ctx.Err() != nil && in.MCP.Stateless() {
		select {
		case <-in.open.cancelled.Done():
		case <-g.life.Draining():
		case <-time.After(reasonGrace):
			in.open.cancel(errStopped)
		}
	}
	if errors.Is(context.Cause(in.open.cancelled), errStopped) {
		withdrawn, err := g.withdraw(func(tx *change.Tx) *call.Call { return tx.Call(rec.ID) })
		if g.life.LogFailure(err); withdrawn != nil {
			reply.Call, reply.Answer, reply.Refusal = withdrawn, nil, withdrawn.StatusRefusal()
		}
	}
	return reply
}

func (g *Guard) register(ctx context.Context, in *Incoming, watcher HoldWatcher) (unregister func()) {
	open := &openRequest{watcher: watcher}
	open.cancelled, open.cancel = context.WithCancelCause(context.Background())
	waiting, stopWaiting := context.WithCancel(ctx)
	context.AfterFunc(open.cancelled, stopWaiting)
	open.waiting, in.open = waiting, open

	m, id := &g.mcp, g.requestID(in, in.MCP.Request.RequestKey())
	m.mu.Lock()
	defer m.mu.Unlock()
	put(&m.requests, id, append(m.requests[id], open))
	return func() {
		stopWaiting()
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.requests[id] = slices.DeleteFunc(m.requests[id], func(other *openRequest) bool { return other == open }); len(m.requests[id]) == 0 {
			delete(m.requests, id)
		}
	}
}

func (g *Guard) requestID(in *Incoming, key string) string {
	return g.db.Digests.MCPID(in.Caller, in.Request.Upstream, in.MCP.Session(), "request", key)
}

// bindingID is what ties a request to its hold in the store. Clients with no session
// all number their requests from 1, so theirs are told apart by the minute too.
func (g *Guard) bindingID(in *Incoming, key string, at time.Time) string {
	if in.MCP.Session() == "" {
		key += " " + strconv.FormatInt(at.Unix()/60, 10)
	}
	return g.requestID(in, key)
}

// noteWaiting ties a request to the hold that it waits for. That goes in the store too,
// for a cancellation that reaches another replica or crosses the request's answer.
func (g *Guard) noteWaiting(in *Incoming, rec *call.Call) {
	g.mcp.mu.Lock()
	noted := in.open.hold == rec.ID
	in.open.hold = rec.ID
	g.mcp.mu.Unlock()
	if !noted {
		g.life.LogFailure(g.db.Update(g.life.Alive(), func(tx *change.Tx) error {
			tx.BindKey(g.bindingID(in, in.MCP.Request.RequestKey(), tx.Now), rec)
			return nil
		}))
	}
}

// cancelRequest acts on a client's notifications/cancelled.
func (g *Guard) cancelRequest(req *liveRequest, c mcp.Cancellation) error {
	cause := errStopped
	if c.TimedOut {
		cause = errTimedOut
	}
	g.mcp.mu.Lock()
	open := g.mcp.requests[g.requestID(req.Incoming, c.Request)]
	var hold call.ID
	if len(open) == 1 { // of several with no session and one id, there is no telling which is meant
		open[0].cancel(cause)
		hold = open[0].hold
	}
	g.mcp.mu.Unlock()
	if c.TimedOut || len(open) > 0 && hold == "" {
		return nil
	}
	_, err := g.withdraw(func(tx *change.Tx) *call.Call {
		if hold != "" {
			return tx.Call(hold)
		}
		if rec := tx.CallWithKey(g.bindingID(req.Incoming, c.Request, tx.Now)); rec != nil {
			return rec
		}
		return tx.CallWithKey(g.bindingID(req.Incoming, c.Request, tx.Now.Add(-time.Minute)))
	})
	return err
}

// withdraw cancels the call that find returns, if that has not left. It returns the call
// only if it is now cancelled. The client may have hung up, so no request's context ends it.
func (g *Guard) withdraw(find func(*change.Tx) *call.Call) (rec *call.Call, err error) {
	err = g.db.Update(g.life.Alive(), func(tx *change.Tx) error {
		if rec = find(tx); rec != nil && rec.State.Pending() {
			tx.Move(rec, call.Cancelled, call.ByAgent, ledger.Entry{})
		}
		return nil
	})
	if err != nil || rec == nil || rec.State != call.Cancelled {
		return nil, err
	}
	return rec, nil
}
