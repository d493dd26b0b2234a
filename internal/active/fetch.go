package active

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"toolgate/internal/mcp"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/internal/upstream"
)

// Outgoing is a request in the form that an upstream's client takes. Host is
// the one that the agent addressed.
func Outgoing(req *request.Request, host string) *upstream.Request {
	return &upstream.Request{Method: req.Method, Path: req.Path, Query: req.Query, Header: req.Header, Body: req.Body, Host: host}
}

// Deadline is when a request to an upstream, starting now, runs out of time.
func (s *Setup) Deadline(upstream string, now time.Time) time.Time {
	if up := s.Config.Upstreams[upstream]; up != nil {
		return now.Add(up.Timeout)
	}
	return now
}

// StartBy is the last moment at which a request with this deadline may leave.
// It keeps a tenth of the time back, so that a connection that cannot be made
// is recorded as not sent before the deadline would make the send unknown.
func StartBy(deadline time.Time) time.Time { return deadline.Add(-time.Until(deadline) / 10) }

// FetchRead makes a read of the gateway's own, such as a snapshot or a probe,
// and returns its whole answer. It may be sent twice if a connection fails.
// The caller is the one whose call it is about.
func (s *Setup) FetchRead(ctx context.Context, caller request.Caller, req *request.Request, host string) (*request.Answer, error) {
	out := Outgoing(req, host)
	out.Safe = true
	return s.fetch(ctx, caller, req, out, s.Deadline(req.Upstream, time.Now()))
}

// FetchWrite is FetchRead for a write, such as an undo, which is sent at most
// once. The error wraps upstream.ErrNotSent only if it cannot have arrived.
// KeepRedirect and countsAsNotSent are as in upstream.Request.
func (s *Setup) FetchWrite(ctx context.Context, caller request.Caller, req *request.Request, host string, deadline time.Time, keepRedirect, countsAsNotSent func(*request.Answer) bool) (*request.Answer, error) {
	out := Outgoing(req, host)
	out.KeepRedirect, out.CountsAsNotSent = keepRedirect, countsAsNotSent
	return s.fetch(ctx, caller, req, out, deadline)
}

func (s *Setup) fetch(ctx context.Context, caller request.Caller, req *request.Request, out *upstream.Request, deadline time.Time) (answer *request.Answer, err error) {
	if !s.serves(req) {
		return nil, fmt.Errorf("%w: the upstream is no longer configured", upstream.ErrNotSent)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	out.StartBy = StartBy(deadline)
	if req.MCP != "" {
		answer, err = fetchMCP(ctx, s.Servers[req.Upstream], caller, req, out)
	} else {
		answer, err = fetchHTTP(ctx, s.Clients[req.Upstream], out, int64(s.Config.Limits.Body))
	}
	if err != nil {
		s.LogNoAnswer(req.Upstream, err)
	}
	return answer, err
}

func fetchHTTP(ctx context.Context, client *upstream.Client, out *upstream.Request, limit int64) (*request.Answer, error) {
	response, err := client.Send(ctx, out)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	share.Meter(ctx, response, limit)
	answer := &request.Answer{Status: response.StatusCode, Header: response.Header}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, limit+1)); err != nil {
		return nil, err
	}
	if int64(len(answer.Body)) > limit {
		answer.Body, answer.Partial = nil, true
	}
	return answer, nil
}

func fetchMCP(ctx context.Context, server *mcp.Server, caller request.Caller, req *request.Request, out *upstream.Request) (*request.Answer, error) {
	result, err := server.Call(ctx, mcp.Call{Caller: caller, Request: req, Host: out.Host, StartBy: out.StartBy, Read: out.Safe, CountsAsNotSent: out.CountsAsNotSent})
	if result.Untouched != "" {
		return nil, fmt.Errorf("%w: %s", upstream.ErrNotSent, result.Untouched)
	}
	return result.Answer, err
}

// LogNoAnswer logs why an upstream gave no whole answer, unless the request was given up.
func (s *Setup) LogNoAnswer(name string, err error) {
	switch {
	case errors.Is(err, context.Canceled):
	case upstream.NoTokenRefusal(err) != nil:
		s.log.Warn().Str("upstream", name).Err(err).Msg("the gateway has no token for the upstream")
	default:
		s.log.Warn().Str("upstream", name).Err(err).Msg("the upstream gave no whole answer")
	}
}
