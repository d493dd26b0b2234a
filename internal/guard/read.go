package guard

import (
	"context"
	"errors"
	"net/http"
	"time"

	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/upstream"
	"toolgate/ledger"
)

// passRead forwards a read that needs no call, and puts it in the ledger.
func (g *Guard) passRead(req *liveRequest) (reply Reply) {
	var err error
	if req.MCP == nil {
		reply.Stream, err = req.readHTTP() //nolint:bodyclose // the listener closes it
	} else {
		reply.Answer, err = g.readMCP(req)
	}
	g.recordRead(req.setup, req.readEntry(), reply, err)
	if err != nil {
		return req.unansweredRead(err)
	}
	if reply.Stream != nil {
		g.cutWhenPaused(req, reply.Stream)
	}
	return reply
}

func (req *liveRequest) readEntry() ledger.Entry {
	return req.entry(ledger.Entry{Event: ledger.CallRead, Tool: req.tool.Name, Risk: req.verdict.Risk.String(), Reasons: call.ReasonCodes(req.verdict.Reasons)})
}

// readHTTP times only the wait for the headers, since the body may be a stream.
func (req *liveRequest) readHTTP() (*http.Response, error) {
	out := active.Outgoing(&req.Request, req.Host)
	out.Header = req.setup.Masker(req.tool.Mask).Request(out.Method, out.Header)
	// A POST that the rules take for a read is still sent at most once.
	out.Safe = request.IsReadMethod(out.Method)
	out.KeepRedirect = func(*request.Answer) bool { return out.Safe } // the agent's client follows it, as it would without the gateway
	out.CountsAsNotSent = countsAsNotSent(req.tool, &req.scope)
	ctx := req.ctx
	if !out.Safe { // the client applies the timeout only to safe requests
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer time.AfterFunc(req.tool.Upstream.Timeout, cancel).Stop()
	}
	return req.setup.Clients[req.Request.Upstream].Send(ctx, out)
}

// recordRead records every read that may have reached its upstream, answered or not.
func (g *Guard) recordRead(setup *active.Setup, e ledger.Entry, reply Reply, err error) {
	switch {
	case !setup.Config.Ledger.Reads || errors.Is(err, upstream.ErrNotSent):
		return
	case err != nil:
		e.Note = string(call.NoAnswer)
	case reply.Stream != nil:
		e.Status = reply.Stream.StatusCode
	default:
		e.Status = reply.Answer.Status
	}
	g.db.RecordSoon(setup, e)
}

func (req *liveRequest) unansweredRead(err error) Reply {
	if errors.Is(err, mcp.ErrBusy) {
		return Reply{Refusal: mcp.ErrBusy}
	}
	req.setup.LogNoAnswer(req.Request.Upstream, err)
	if noToken := upstream.NoTokenRefusal(err); noToken != nil {
		return Reply{Refusal: noToken}
	}
	return Reply{Refusal: refusal.New(refusal.UpstreamUnreachable, "The upstream %s did not answer this read. Send it again later.", req.Request.Upstream)}
}
