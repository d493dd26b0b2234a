package guard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
	"toolgate/rules"
)

// Incoming is an agent's request, as a listener has read it.
type Incoming struct {
	Caller  request.Caller
	Request request.Request
	// Host is the one the agent addressed.
	Host string
	// Key and Saga are empty where the request has none.
	Key, Saga string
	// Upgrade says that the request asks for a WebSocket.
	Upgrade bool
	// MCP is nil unless the upstream is an MCP server.
	MCP *mcp.Envelope
}

// Reply is the guard's answer. It has a Response, an Answer or a Refusal.
type Reply struct {
	// Response is the upstream's. The listener must close its body, and may
	// change its header.
	Response *http.Response
	// Answer stands in for Response where the request is an MCP tool call. Nothing may change it.
	Answer *request.Answer
	// Replayed marks an answer that another request caused.
	Replayed bool

	Refusal *refusal.Error
	// RetryAfter is how long the refusal is expected to last; 0 if not known.
	RetryAfter time.Duration

	// Call is nil for a passed read, and for a refusal that made or met no call.
	Call *call.Call
	// Saga is the state of the call's saga, if it has one.
	Saga compensate.State
	// Tool and Risk say how the request was judged, where it came to that.
	Tool string
	Risk config.Level
}

// visit is one request on its way through the guard.
type visit struct {
	*Incoming
	ctx    context.Context
	policy *Policy
	tool   *rules.Tool
	scope  request.Scope

	verdict rules.Verdict
	// unjudged is why there is no verdict. It answers only if no call does.
	unjudged error

	identity request.Identity
	// keyID names the key's binding; empty without a key.
	keyID    string
	snapshot snapshot
	// made is the call that this request started, if it did.
	made call.ID
}

// Handle judges a request and answers it. A send that it starts goes on after
// ctx ends.
func (g *Guard) Handle(ctx context.Context, in *Incoming) Reply {
	v := &visit{Incoming: in, ctx: ctx}
	var reply Reply
	switch err := v.judge(g.Policy()); {
	case err != nil:
		reply.Refusal = g.Refusal(err)
	case v.Upgrade && (v.tool.Config == nil || !v.tool.Config.Upgrade || !v.passes()):
		reply.Refusal = refusal.New(refusal.Denied, "The gateway cannot judge WebSocket frames. It lets a WebSocket through only for a tool that says `upgrade: true`, and whose rules pass the request.")
	case v.passes() && g.keepsPin(v):
		reply = g.passRead(v)
	case !g.enter():
		reply.Refusal = errDraining
	default:
		reply = g.lead(v)
		g.work.Done()
	}
	if v.tool != nil {
		reply.Tool, reply.Risk = v.tool.Name, v.verdict.Risk
	}
	if reply.Call != nil {
		reply.Risk = reply.Call.Risk
	}
	g.noteReply(v, &reply)
	return reply
}

// judge reads the request under a policy.
func (v *visit) judge(p *Policy) (err error) {
	v.policy, v.snapshot = p, snapshot{}
	if !approvals.KnownCaller(p.Config, v.Caller) {
		return refusal.New(refusal.Unauthenticated, "This agent is no longer configured as it was.")
	}
	if v.tool, v.scope, err = p.scope(&v.Request, v.Caller); err != nil {
		return err
	}
	v.verdict, v.unjudged = v.tool.Judge(&v.scope)
	return nil
}

// passes reports whether the request is a read that needs no record of its own.
func (v *visit) passes() bool {
	if v.unjudged != nil || v.verdict.Effect != config.Read || len(v.verdict.Charges) > 0 || readsBefore(v.tool) {
		return false
	}
	_, held := v.tool.Approval(v.verdict.Risk)
	return !held && v.verdict.Risk != config.Deny
}

// identify works out what ties the request to earlier calls.
func (g *Guard) identify(v *visit) {
	if v.verdict.Effect == config.Read {
		v.Key, v.Saga = "", ""
	}
	v.identity = g.hasher.Identify(v.scope.Input, v.Caller, v.policy.Config.Environment, v.Saga, v.tool.Headers)
	v.keyID = ""
	if v.Key != "" {
		v.keyID = short(g.digests.of("key", v.Caller.ID(), v.Request.Upstream, v.Key))
	}
}

// noteReply records the answers that no commit has: replays and refusals.
func (g *Guard) noteReply(v *visit, reply *Reply) {
	e := ledger.Entry{Event: ledger.CallReplayed}
	switch {
	case reply.Replayed:
		e.Status = cmp.Or(statusOf(reply.Response), reply.Call.Status)
	case reply.Refusal == nil, errors.Is(v.ctx.Err(), context.Canceled), reply.Call != nil && reply.Call.ID == v.made:
		return
	default:
		e.Event, e.Note = ledger.CallRefused, string(reply.Refusal.Code)
	}
	if reply.Call != nil {
		g.note(v.policy, callEntry(reply.Call, e))
		return
	}
	e.Tool = reply.Tool
	g.note(v.policy, v.entry(e))
}

// NoteRefusal records a request that a listener would not pass on.
func (g *Guard) NoteRefusal(in *Incoming, code refusal.Code) {
	g.note(g.Policy(), in.entry(ledger.Entry{Event: ledger.CallRefused, Note: string(code)}))
}

// entry completes an entry with what the ledger may know of a request.
func (in *Incoming) entry(e ledger.Entry) ledger.Entry {
	e.Agent, e.Tenant, e.Saga = in.Caller.Name(), in.Caller.Tenant, in.Saga
	e.Upstream, e.Method = in.Request.Upstream, in.Request.Method
	return e
}
