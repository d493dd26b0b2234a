package proxy

import (
	"context"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/guard"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

// progressEvery is the least time between two reports that a call is still held.
const progressEvery = 5 * time.Second

// holdWatcher tells an MCP client of its held call, in the ways that it has asked for.
type holdWatcher struct {
	x   *exchange
	ctx context.Context

	// progress is nil unless the request has a progress token.
	progress   *mcp.Progress
	reportedAt time.Time

	// held is the last call that the request found held.
	held call.ID
	// offer is set if the client is in a session that has been offered that call's
	// page, or is stateless and is to be offered it in this request's answer.
	offer *mcp.Offer
}

func (x *exchange) watchHolds(ctx context.Context) *holdWatcher {
	return &holdWatcher{x: x, ctx: ctx, progress: x.in.MCP.TrackProgress()}
}

// callTool serves a tools/call.
func (x *exchange) callTool(ctx context.Context) toolReply {
	w := x.watchHolds(ctx)
	reply := x.proxy.guard.HandleMCP(ctx, &x.in, w)
	switch stillHeld := reply.Call != nil && reply.Call.ID == w.held && reply.Call.State == call.Held; {
	case w.offer == nil:
	case !x.in.MCP.Stateless() && !stillHeld:
		x.in.MCP.Relay(w.offer.Completion())
	case x.in.MCP.Stateless() && stillHeld && reply.Refusal.Code == refusal.ApprovalRequired:
		return w.offerAsResult(reply)
	}
	return x.present(reply)
}

// Held offers the call's page. A stateless client can be offered it only in an answer,
// so its request ends here, and it waits in the one that follows.
func (w *holdWatcher) Held(rec *call.Call) (mayWait bool) {
	x, e := w.x, w.x.in.MCP
	if rec.ID == w.held {
		return true
	}
	w.held, w.offer = rec.ID, nil
	if e.Stateless() && (e.Request.AfterOffer != "" || x.in.Request.Task != "") {
		return true // its model has yet to hear anything, or it accepts only a task
	}
	opensLinks, first := x.proxy.guard.ClaimOffer(w.ctx, &x.in, rec)
	if !opensLinks || e.Stateless() && !first {
		return true
	}
	codes, _ := call.ReasonText(rec.Reasons)
	w.offer = &mcp.Offer{
		Call: rec.ID, URL: x.proxy.linkTo(rec.ID),
		Message: "Toolgate is holding this call until a reviewer approves it (" + codes + "). Open its page to see it and decide. Opening the page approves nothing.",
	}
	if first && !e.Stateless() {
		e.Relay(w.offer.Request())
	}
	return !e.Stateless()
}

// Waiting reports progress.
func (w *holdWatcher) Waiting(rec *call.Call) {
	if w.progress != nil && time.Since(w.reportedAt) >= progressEvery {
		w.reportedAt = time.Now()
		w.progress.Report(w.x.stillHeld(rec))
	}
}

func (w *holdWatcher) offerAsResult(reply guard.Reply) toolReply {
	details := problemDetails(w.x.toolProblem(reply.Refusal, reply.Call))
	return toolReply{reply, mcp.NewResult(w.x.in.MCP.Request.ID, w.offer.Result().With(details, "_meta", mcp.ErrorMeta))}
}
