package guard

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/upstream"
	"toolgate/ledger"
	"toolgate/rules"
)

const (
	// MCPPatience bounds an MCP request's wait for a call, since clients give up after 60 s.
	MCPPatience = 45 * time.Second
	// taskPatience is how long a call that became a task is followed.
	taskPatience = time.Hour
)

// callTool is the send of a flight to an MCP server.
func (f *flight) callTool() {
	req := *f.scope.Input.Request
	req.Header = f.out.Header
	out, err := f.policy.servers[req.Upstream].Call(f.ctx, mcp.Call{
		Request: &req, Host: f.out.Host, StartBy: f.out.StartBy, Envelope: f.envelope, Reviewed: f.reviewed,
		Active: f.prolong, Accepted: f.acceptTask,
	})
	if err != nil {
		f.endWithError(err)
		return
	}
	e := ending{state: call.NotSent, cause: out.Untouched, status: out.Answer.Status}
	if out.Untouched == "" {
		e.state, e.answer, e.digest = outcome(f.tool, f.scope, out.Answer), out.Answer, f.g.digests.answer(out.Answer)
	}
	if reply, ok := f.settle(e); ok {
		reply.Answer = out.Answer
		f.reply(reply)
	}
}

// acceptTask tells the agent of the task, which the flight follows to its end.
func (f *flight) acceptTask(announcement *request.Answer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.followUntil = time.Now().Add(taskPatience)
	f.prolongLocked()
	reply := f.first
	reply.Answer = announcement
	f.replyLocked(reply)
}

// readTool calls a tool that only reads. The timeout runs until the server first speaks.
func (g *Guard) readTool(v *visit) (*request.Answer, error) {
	ctx, cancel := context.WithCancel(v.ctx)
	defer cancel()
	silence := time.AfterFunc(v.tool.Upstream.Timeout, cancel)
	defer silence.Stop()
	out, err := v.policy.servers[v.Request.Upstream].Call(ctx, mcp.Call{
		Request: &v.Request, Host: v.Host, Envelope: v.MCP, Read: true, Active: func() { silence.Stop() },
	})
	return out.Answer, err
}

// fetchTool is fetch for an MCP server.
func fetchTool(ctx context.Context, server *mcp.Server, req *request.Request, out *upstream.Request) (*request.Answer, error) {
	result, err := server.Call(ctx, mcp.Call{Request: req, Host: out.Host, StartBy: out.StartBy, Read: out.Safe})
	if result.Untouched != "" {
		return nil, fmt.Errorf("%w: %s", upstream.ErrNotSent, result.Untouched)
	}
	return result.Answer, err
}

// recordedMethods are those besides tools/call that read a server's data.
var recordedMethods = []string{"resources/read", "prompts/get"}

// PassMCP forwards an MCP request that calls no tool.
func (g *Guard) PassMCP(ctx context.Context, in *Incoming) Reply {
	p, name := g.Policy(), in.Request.Upstream
	server := p.servers[name]
	if server == nil {
		return Reply{Refusal: errNoUpstream(name)}
	}
	if agents := p.Config.Upstreams[name].Agents; agents != nil && !slices.Contains(agents, in.Caller.Agent) {
		g.NoteRefusal(in, refusal.Denied)
		return Reply{Refusal: refusal.New(refusal.Denied, "This agent may not use the upstream %s.", name)}
	}
	response, err := server.Pass(ctx, &in.Request, in.Host, in.MCP) //nolint:bodyclose // the listener closes it
	if method := in.MCP.Request.Message.Get("method").Text(); slices.Contains(recordedMethods, method) {
		entry := in.entry(ledger.Entry{Event: ledger.CallRead})
		entry.Method = method
		g.noteRead(p, entry, statusOf(response), err)
	}
	if err != nil {
		return g.unanswered(name, err)
	}
	return Reply{Response: response}
}

// Offer returns the tool under which a definition in a server's list would be
// judged, or nil if the caller may never call it.
func (g *Guard) Offer(upstream string, caller request.Caller, definition mcp.JSON) *rules.Tool {
	p := g.Policy()
	tool, _, err := p.scope(&request.Request{Upstream: upstream, Method: http.MethodPost, MCP: definition.Get("name").Text()}, caller)
	if err != nil || !tool.Permits(caller.Agent) && tool.Handling.Mode != config.Shadow {
		return nil
	}
	if pinned(tool) {
		p.servers[upstream].Shown(caller, definition, tool.Config.Pin)
	}
	return tool
}
