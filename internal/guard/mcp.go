package guard

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
)

const (
	// MCPPatience bounds an MCP request's wait for a call, since clients give up after 60 s.
	MCPPatience = 45 * time.Second
	// taskPatience is how long a call that became a task is followed.
	taskPatience = time.Hour
)

// mcpMemory is what a process keeps in memory about its MCP clients and servers.
// Its zero value is ready for use.
type mcpMemory struct {
	mu sync.Mutex
	// requests has those that are open, by requestID.
	requests map[string][]*openRequest
	// listeners has the way into each session's open GET stream, by sessionID.
	listeners map[string]chan mcp.JSON
	// unsaved has the sessions that the store would not take, by sessionID.
	unsaved map[string]records.MCPSession
	// definitions has when each was last stored, by its pin.
	definitions map[string]time.Time
}

// put sets an entry of a map that may still be nil.
func put[T any](m *map[string]T, key string, value T) {
	if *m == nil {
		*m = map[string]T{}
	}
	(*m)[key] = value
}

// sendMCP is the MCP side of step 5 in write.go.
func (a *attempt) sendMCP(ctx context.Context) *sendResult {
	req := *a.Scope.Input.Request
	req.Header = a.out.Header
	called, err := a.setup.Servers[req.Upstream].Call(ctx, mcp.Call{
		Caller: a.rec.Caller, Request: &req, Host: a.out.Host, StartBy: a.out.StartBy, Envelope: a.envelope, Reviewed: a.reviewed,
		Mask: a.masker, Active: a.watchdog.noteAnswering, Accepted: a.announceTask, CountsAsNotSent: countsAsNotSent(a.Tool, &a.Scope),
	})
	if err != nil {
		return a.unanswered(err)
	}
	var result *sendResult
	if called.Untouched != "" {
		result = a.result(call.NotSent, called.Untouched)
		result.Status = called.Answer.Status
	} else {
		result = a.answered(called.Answer, a.guard.db.Digests.Answer(called.Answer))
	}
	result.mcpAnswer = called.Answer
	return result
}

// readMCP calls a tool that only reads. The timeout runs until the server first speaks.
func (g *Guard) readMCP(req *liveRequest) (*request.Answer, error) {
	ctx, cancel := context.WithCancel(req.ctx)
	defer cancel()
	silence := time.AfterFunc(req.tool.Upstream.Timeout, cancel)
	defer silence.Stop()
	called, err := req.setup.Servers[req.Request.Upstream].Call(ctx, mcp.Call{
		Request: &req.Request, Host: req.Host, Envelope: g.relaying(req, nil, req.MCP), Read: true,
		Mask: req.setup.Masker(req.tool.Mask), Active: func() { silence.Stop() }, CountsAsNotSent: countsAsNotSent(req.tool, &req.scope),
	})
	return called.Answer, err
}

// PassMCP forwards an MCP request that calls no tool. If the answer may list tools, editTools gets
// each of its messages before any mask does, since pins are digests of definitions as they came.
func (g *Guard) PassMCP(ctx context.Context, in *Incoming, editTools func(mcp.JSON) mcp.JSON) Reply {
	req := &liveRequest{Incoming: in, ctx: ctx, setup: g.db.Setup()}
	reply := g.passMCP(req)
	if reply.Stream != nil && in.MCP.MayList() && mcp.Rewrite(reply.Stream, editTools) != nil {
		reply = Reply{Refusal: refusal.New(refusal.UpstreamUnreachable, "The upstream %s broke off its list of tools. Ask again.", in.Request.Upstream)}
	}
	return g.finishReply(req, reply)
}

func (g *Guard) passMCP(req *liveRequest) (reply Reply) {
	name := req.Request.Upstream
	server := req.setup.Servers[name]
	if server == nil {
		return Reply{Refusal: active.NoUpstream(name)}
	}
	if agents := req.setup.Config.Upstreams[name].Agents; agents != nil && !slices.Contains(agents, req.Caller.Agent) {
		g.RecordRefusal(req.Incoming, refusal.Denied)
		return Reply{Refusal: refusal.New(refusal.Denied, "This agent may not use the upstream %s.", name)}
	}
	// The session itself goes on, or the client could not tell its model why its calls fail.
	reads := req.MCP.Request.DataReads()
	if p := g.db.Pauses().Stopping(req.Caller, name, ""); len(reads) > 0 && p != nil {
		g.RecordRefusal(req.Incoming, refusal.Paused)
		return Reply{Refusal: p.Refusal()}
	}
	for _, cancellation := range req.MCP.Request.Cancellations() {
		if err := g.cancelRequest(req, cancellation); err != nil {
			return g.replyWithError(err)
		}
	}
	if err := g.noteRoots(req); err != nil {
		return g.replyWithError(err)
	}
	if message := req.MCP.Request.Message; message.AnswersGateway() || message == "" && req.Request.Method == http.MethodPost {
		return Reply{Stream: mcp.NewResponse(http.StatusAccepted, "")} //nolint:bodyclose // the listener closes it
	}
	var err error
	if req.Request.Method == http.MethodGet {
		reply.Stream, err = g.listen(req, server) //nolint:bodyclose // the same
	} else if reply.Stream, err = server.Pass(req.ctx, &req.Request, req.Host, req.MCP); err == nil { //nolint:bodyclose // the same
		if err := g.noteSession(req, reply.Stream); err != nil {
			reply.Stream.Body.Close()
			return g.replyWithError(err)
		}
		g.noteOpensLinks(req, reply.Stream)
	}
	for _, method := range reads {
		entry := req.entry(ledger.Entry{Event: ledger.CallRead})
		entry.Method = method
		g.recordRead(req.setup, entry, reply, err)
	}
	if err != nil {
		return req.unansweredRead(err)
	}
	return reply
}
