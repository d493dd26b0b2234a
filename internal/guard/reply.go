package guard

import (
	"context"
	"errors"
	"net/http"
	"time"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// Reply is the guard's answer to a request. It has one of Answer, Stream, Allowed
// and Refusal, except for a poll, which may have none, or an Answer and a Refusal.
// An answer that is withheld has both too: of the Answer, only its status and headers are left.
type Reply struct {
	// Answer is a whole answer from the upstream. It is shared with the record of
	// its call, so to change it, replace it with a copy. It may be compressed.
	Answer *request.Answer
	// Stream is an answer whose body is still to be read. The listener must close
	// that body, and may change the header.
	Stream *http.Response
	// Allowed tells a hook that its host may run the tool.
	Allowed bool
	// Replayed marks an answer that another request caused.
	Replayed bool
	// First marks a stored result that no request had received until now.
	First bool

	Refusal *refusal.Error
	// RetryAfter is how long the refusal is expected to last; 0 if not known.
	RetryAfter time.Duration

	// Call is nil for a plain read, and for a refusal that concerns no call.
	Call *call.Call
	// Saga is the state of the call's saga, if it has one.
	Saga compensate.State
	// Undo is set for a poll of a step that ran in a saga that has since failed.
	Undo compensate.UndoState
	// Tool and Risk say how the request was judged, if it got that far.
	Tool string
	Risk config.Level
}

// finishReply is the one exit for replies, and so for everything that an upstream
// has answered: a read's, a write's, a replay and a poll's. Whatever is to be done
// to all answers belongs here. A poll has no req.tool; its tool is that of reply.Call.
//
// What an MCP server says before its answer, such as progress, is no reply. It
// leaves through Guard.relaying, once mcp.Server has masked it.
func (g *Guard) finishReply(req *liveRequest, reply Reply) Reply {
	if passing := req.MCP != nil && reply.Stream != nil; !passing {
		reply = g.maskReply(req, g.markRecipient(req, reply))
	} else if g.markPassing(req, reply.Stream) {
		reply = g.maskPassing(req, reply)
	} else {
		reply.Stream.Body.Close()
		reply = Reply{Refusal: errUnmarked}
	}
	if req.tool != nil {
		reply.Tool, reply.Risk = req.tool.Name, req.verdict.Risk
	}
	if reply.Call != nil {
		reply.Risk = reply.Call.Risk
	}
	return reply
}

func (g *Guard) replyWithError(err error) Reply { return Reply{Refusal: refusal.From(err, g.life.Log)} }

// recordReply puts a replay or a refusal in the ledger, since no commit has.
func (g *Guard) recordReply(req *liveRequest, reply Reply) {
	var e ledger.Entry
	switch {
	case reply.Replayed:
		e = ledger.Entry{Event: ledger.CallReplayed, Status: reply.Answer.Status}
	case reply.Refusal == nil, reply.Refusal.Code == refusal.AnswerWithheld, errors.Is(req.ctx.Err(), context.Canceled):
		return
	case reply.Call != nil && reply.Call.ID == req.ownCall:
		return // the call's own entries say that it was held or denied, or how its send ended
	default:
		e = ledger.Entry{Event: ledger.CallRefused, Note: string(reply.Refusal.Code)}
	}
	if reply.Call != nil {
		g.db.RecordSoon(req.setup, change.CallEntry(reply.Call, e))
		return
	}
	e.Tool = reply.Tool
	g.db.RecordSoon(req.setup, req.entry(e))
}

// RecordRefusal puts in the ledger a request that a listener would not pass on.
func (g *Guard) RecordRefusal(in *Incoming, code refusal.Code) {
	g.db.RecordSoon(g.db.Setup(), in.entry(ledger.Entry{Event: ledger.CallRefused, Note: string(code)}))
}

// entry completes an entry with what the ledger may know of a request.
func (in *Incoming) entry(e ledger.Entry) ledger.Entry {
	e.Agent, e.Tenant, e.Saga = in.Caller.Name(), in.Caller.Tenant, in.Saga
	e.Upstream, e.Method = in.Request.Upstream, in.Request.Method
	return e
}
