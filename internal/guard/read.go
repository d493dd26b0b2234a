package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/upstream"
	"toolgate/ledger"
)

func outgoing(req *request.Request, host string) *upstream.Request {
	return &upstream.Request{Method: req.Method, Path: req.Path, Query: req.Query, Header: req.Header, Body: req.Body, Host: host}
}

// passRead forwards a read, and records it.
func (g *Guard) passRead(v *visit) (reply Reply) {
	var status int
	var err error
	if v.MCP == nil {
		reply.Response, err = v.sendRead() //nolint:bodyclose // the listener closes it
		status = statusOf(reply.Response)
	} else if reply.Answer, err = g.readTool(v); err == nil {
		status = reply.Answer.Status
	}
	g.noteRead(v.policy, v.entry(ledger.Entry{
		Event: ledger.CallRead, Tool: v.tool.Name, Risk: v.verdict.Risk.String(), Reasons: call.ReasonCodes(v.verdict.Reasons),
	}), status, err)
	if err != nil {
		return g.unanswered(v.Request.Upstream, err)
	}
	return reply
}

// sendRead's timeout covers the wait for the headers only, since the body may be a stream.
func (v *visit) sendRead() (*http.Response, error) {
	out := outgoing(&v.Request, v.Host)
	// A POST that the rules take for a read is still sent at most once.
	out.Safe = out.Method == http.MethodGet || out.Method == http.MethodHead
	ctx := v.ctx
	if !out.Safe { // the client times only safe requests
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer time.AfterFunc(v.tool.Upstream.Timeout, cancel).Stop()
	}
	return v.policy.clients[v.Request.Upstream].Send(ctx, out)
}

func statusOf(response *http.Response) int {
	if response == nil {
		return 0
	}
	return response.StatusCode
}

// noteRead records every read that may have reached its upstream, answered or not.
func (g *Guard) noteRead(p *Policy, e ledger.Entry, status int, err error) {
	if !p.Config.Ledger.Reads || errors.Is(err, upstream.ErrNotSent) {
		return
	}
	if e.Status = status; err != nil {
		e.Note = string(call.NoAnswer)
	}
	g.note(p, e)
}

func (g *Guard) unanswered(name string, err error) Reply {
	g.logUpstream(name, err)
	return Reply{Refusal: refusal.New(refusal.UpstreamUnreachable, "The upstream %s did not answer this read. Send it again later.", name)}
}

func (g *Guard) logUpstream(name string, err error) {
	if !errors.Is(err, context.Canceled) {
		g.log.Warn().Str("upstream", name).Err(err).Msg("the upstream gave no whole answer")
	}
}

// fetch makes a request of the gateway's own, and returns the whole answer.
// The deadline bounds it all; only a read may be tried twice.
func (g *Guard) fetch(p *Policy, req *request.Request, host string, deadline time.Time, safe bool) (answer *request.Answer, err error) {
	if !p.serves(req) {
		return nil, fmt.Errorf("%w: the upstream is no longer configured", upstream.ErrNotSent)
	}
	ctx, cancel := context.WithDeadline(g.life, deadline)
	defer cancel()
	out := outgoing(req, host)
	out.StartBy, out.Safe = startBy(deadline), safe
	if req.MCP != "" {
		answer, err = fetchTool(ctx, p.servers[req.Upstream], req, out)
	} else {
		answer, err = fetchWhole(ctx, p.clients[req.Upstream], out, int64(p.Config.Limits.Body))
	}
	if err != nil {
		g.logUpstream(req.Upstream, err)
	}
	return answer, err
}

func fetchWhole(ctx context.Context, client *upstream.Client, out *upstream.Request, limit int64) (*request.Answer, error) {
	response, err := client.Send(ctx, out)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer := &request.Answer{Status: response.StatusCode, Header: response.Header}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, limit+1)); err != nil {
		return nil, err
	}
	if int64(len(answer.Body)) > limit {
		answer.Body, answer.Partial = nil, true
	}
	return answer, nil
}

// startBy leaves a tenth of the time to a deadline, so that a connection that
// cannot be made is known as not sent before the send would count as unknown.
func startBy(deadline time.Time) time.Time { return deadline.Add(-time.Until(deadline) / 10) }

// deadline is when a request to an upstream, starting now, runs out of time.
func (p *Policy) deadline(upstream string, now time.Time) time.Time {
	if up := p.Config.Upstreams[upstream]; up != nil {
		return now.Add(up.Timeout)
	}
	return now
}

// acceptsGzip reports whether a request's sender can read a gzipped answer.
func acceptsGzip(header http.Header) bool {
	for _, line := range header["Accept-Encoding"] {
		for coding := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(line, " ", "")), ",") {
			if name, weight, _ := strings.Cut(coding, ";q="); name == "gzip" {
				return weight == "" || strings.Trim(weight, "0.") != ""
			}
		}
	}
	return false
}
