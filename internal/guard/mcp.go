package guard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
	"toolgate/rules"
)

const (
	// MCPPatience bounds an MCP request's wait for a call, since clients give up after 60 s.
	MCPPatience = 45 * time.Second
	// taskPatience is how long a call that became a task is followed.
	taskPatience = time.Hour
)

// sendMCP is the MCP side of step 5 in write.go.
func (a *attempt) sendMCP(ctx context.Context) *sendResult {
	req := *a.Scope.Input.Request
	req.Header = a.out.Header
	called, err := a.setup.Servers[req.Upstream].Call(ctx, mcp.Call{
		Request: &req, Host: a.out.Host, StartBy: a.out.StartBy, Envelope: a.envelope, Reviewed: a.reviewed,
		Active: a.watchdog.noteAnswering, Accepted: a.announceTask,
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

// announceTask tells the agent that its call has become a task. The attempt goes
// on until the task ends, and records that as the call's result.
func (a *attempt) announceTask(announcement *request.Answer) {
	a.watchdog.follow(taskPatience)
	reply := a.recipient.sending
	reply.Answer = announcement
	a.recipient.give(reply)
}

// readMCP calls a tool that only reads. The timeout runs until the server first speaks.
func (req *liveRequest) readMCP() (*request.Answer, error) {
	ctx, cancel := context.WithCancel(req.ctx)
	defer cancel()
	silence := time.AfterFunc(req.tool.Upstream.Timeout, cancel)
	defer silence.Stop()
	called, err := req.setup.Servers[req.Request.Upstream].Call(ctx, mcp.Call{
		Request: &req.Request, Host: req.Host, Envelope: req.MCP, Read: true, Active: func() { silence.Stop() },
	})
	return called.Answer, err
}

// recordedMethods are those besides tools/call that read a server's data.
var recordedMethods = []string{"resources/read", "prompts/get"}

// PassMCP forwards an MCP request that calls no tool.
func (g *Guard) PassMCP(ctx context.Context, in *Incoming) Reply {
	req := &liveRequest{Incoming: in, ctx: ctx, setup: g.db.Setup()}
	return g.finishReply(req, g.passMCP(req))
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
	var err error
	reply.Stream, err = server.Pass(req.ctx, &req.Request, req.Host, req.MCP) //nolint:bodyclose // the listener closes it
	if method := req.MCP.Request.Message.Get("method").Text(); slices.Contains(recordedMethods, method) {
		entry := req.entry(ledger.Entry{Event: ledger.CallRead})
		entry.Method = method
		g.recordRead(req.setup, entry, reply, err)
	}
	if err != nil {
		return req.unansweredRead(err)
	}
	return reply
}

// Offer returns the tool under which a definition in a server's list would be
// judged, or nil if the caller may never call it and so is not to be shown it.
func (g *Guard) Offer(upstream string, caller request.Caller, definition mcp.JSON) *rules.Tool {
	setup := g.db.Setup()
	tool, _, err := setup.Read(&request.Request{Upstream: upstream, Method: http.MethodPost, MCP: definition.Get("name").Text()}, caller)
	if err != nil || !tool.Permits(caller.Agent) && tool.Handling.Mode != config.Shadow {
		return nil
	}
	if tool.Pinned() {
		setup.Servers[upstream].Shown(caller, definition, tool.Config.Pin)
	}
	return tool
}
