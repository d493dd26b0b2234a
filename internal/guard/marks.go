package guard

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/display"
	"toolgate/internal/mark"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/txn"
	"toolgate/rules"
)

// This file is how a request sees and leaves marks. Under a policy with none, it does nothing.
//
// A mark is committed before any of the answer that causes it leaves, and a request reads its
// session's marks after it has arrived. So a request that could quote an answer sees that answer's marks.

var errUnmarked = refusal.New(refusal.StoreUnavailable, "The gateway could not note that this answer was read, so it has withheld it. Send the same request again later.")

func (req *liveRequest) session() change.Session {
	return change.SessionOf(req.setup, req.Caller, req.Attribution.Session)
}

// seeMarks reads the session's marks, and renews it.
func (g *Guard) seeMarks(req *liveRequest) (err error) {
	if req.marks, req.marksSeen = (mark.State{}), nil; !req.setup.Rules.HasMarks() {
		return nil
	}
	if req.marks, err = g.db.ReadMarks(req.ctx, req.session()); err != nil {
		return err
	}
	req.marksSeen = req.marks.Seen(txn.Now())
	refusal.LogUnexpected(g.db.LeaveMarks(req.ctx, req.session(), req.marks, nil), g.life.Log) // its next call tries again
	return nil
}

// marksLeft returns the marks that the request's answer leaves. The call is nil for a plain read.
func (req *liveRequest) marksLeft(rec *call.Call) mark.Set {
	if !req.setup.Rules.HasMarks() {
		return nil
	}
	source := mark.Source{Upstream: req.Request.Upstream, At: txn.Now()}
	names := req.verdict.Marks
	switch {
	case rec != nil:
		source.Call, source.Upstream, source.Tool, source.Summary = string(rec.ID), rec.Upstream, rec.Tool, rec.Summary
		names = rules.UniteMarks(names, rec.MarksLeft)
		if tool := req.setup.Rules.Tool(rec.Upstream, rec.Tool); tool != nil { // the config may have gained marks since
			names = rules.UniteMarks(names, tool.Marks)
		}
	case len(names) > 0 && req.scope.Input != nil:
		source.Tool, source.Summary = req.tool.Name, req.tool.Summary(&req.scope)
	}
	return mark.LeftBy(source, names)
}

// markWithClaim commits a write's marks before it is sent. Afterwards a failure to do so
// would have to withhold the answer of a write that ran, and its agent might send it again.
func (tx *writeTx) markWithClaim(rec *call.Call) {
	if tx.req == nil || rec.Effect == config.Read {
		return
	}
	if left := tx.req.marksLeft(rec); left != nil {
		tx.LeaveMarks(tx.req.ctx, tx.req.session(), left)
	}
}

// markRecipient commits the marks of a reply that has an answer, or else withholds that answer.
func (g *Guard) markRecipient(req *liveRequest, reply Reply) Reply {
	if isPoll := req.tool == nil && reply.Call != nil; isPoll {
		refusal.LogUnexpected(g.seeMarks(req), g.life.Log) // to renew a session that is only waiting
	}
	markedWithClaim := req.sent && reply.Call.Effect != config.Read
	if reply.Answer == nil && reply.Stream == nil || markedWithClaim {
		return reply
	}
	if g.leaveMarks(req.ctx, req.session(), req.marks, req.marksLeft(reply.Call)) {
		return reply
	}
	if reply.Stream != nil {
		reply.Stream.Body.Close()
	}
	return Reply{Call: reply.Call, Saga: reply.Saga, Refusal: errUnmarked}
}

// methodRoom bounds an MCP method that is kept as what left a mark.
const methodRoom display.Room = 100

// markPassing is markRecipient for the answer to an MCP request that calls no tool. It reports whether that may go on.
func (g *Guard) markPassing(req *liveRequest, response *http.Response) bool {
	if !req.setup.Rules.HasMarks() && !req.outlivesReloads(response) {
		return true
	}
	leave := func(what string) bool {
		name := req.Request.Upstream
		left := mark.LeftBy(mark.Source{Upstream: name, Summary: what, At: txn.Now()}, g.setupNow(req).Rules.Tool(name, "").Marks)
		return g.leaveMarks(req.ctx, req.session(), mark.State{}, left)
	}
	if req.Request.Method == http.MethodGet {
		return mcp.Rewrite(response, func(message mcp.JSON) mcp.JSON {
			if message.BringsContent() && !leave("A message on the server's own stream") {
				return ""
			}
			return message
		}) == nil
	}
	for _, task := range req.MCP.Request.TasksNamed() {
		rec, err := g.CallOfTask(req.ctx, req.Incoming, task, 0)
		if err != nil && !errors.Is(err, refusal.NoSuchCall) {
			return false
		}
		if rec != nil && !g.leaveMarks(req.ctx, req.session(), mark.State{}, req.marksLeft(rec)) {
			return false
		}
	}
	method := req.MCP.Request.AsksForContent()
	return method == "" || leave(display.Clip(method, methodRoom))
}

// markOnce returns a function that commits the request's marks when it is first called, and
// reports whether they stand. It may be called on another goroutine, and after the request has ended.
func (g *Guard) markOnce(req *liveRequest, rec *call.Call) func() bool {
	ctx, session, known, left := req.ctx, req.session(), req.marks, req.marksLeft(rec)
	return sync.OnceValue(func() bool { return g.leaveMarks(ctx, session, known, left) })
}

func (g *Guard) leaveMarks(ctx context.Context, session change.Session, known mark.State, left mark.Set) (ok bool) {
	if left == nil {
		return true
	}
	err := g.db.LeaveMarks(ctx, session, known, left)
	refusal.LogUnexpected(err, g.life.Log)
	return err == nil
}

// marksOfStored returns the marks by which a stored call is judged again: those that it saw,
// any that its session has gained, and those of the request that is asking for it.
func (tx *writeTx) marksOfStored(rec *call.Call, tool *rules.Tool) mark.Set {
	if !tool.ReadsMarks() {
		return rec.MarksSeen
	}
	seen := rec.MarksSeen.With(tx.Marks(change.SessionOf(tx.Setup, rec.Caller, rec.Attribution.Session)))
	if tx.req != nil {
		seen = seen.With(tx.req.marksSeen)
	}
	return seen
}
