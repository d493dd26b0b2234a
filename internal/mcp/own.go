package mcp

import (
	"context"
	"net/http"
	"time"

	"toolgate/internal/request"
)

const (
	gatewayInfo JSON = `{"name":"toolgate","version":"1"}`
	initialized JSON = `{"jsonrpc":"2.0","method":"notifications/initialized"}`

	discoverMethod = "server/discover"
	goodbyeLimit   = 2 * time.Second
)

// ownChannel opens a session of the gateway's own for a request, which works after
// the agent is gone, and in which the server is given the request's roots. Over HTTP
// it lasts for one use, since it bears that call's credentials. A stdio server's is
// kept, since a process is slow to start.
func (s *Server) ownChannel(ctx context.Context, caller request.Caller, req *request.Request, host string, forWrite bool) (c *channel, leave func(), err error) {
	roots := JSON(req.Roots)
	if s.stdio != nil {
		return s.stdio.ownChannel(ctx, party{caller: caller.ID(), writes: forWrite}, roots)
	}
	base := &channel{transport: s.client, header: req.Header, host: host}
	base.roots = newRootsGiver(roots, s.habit)
	if c, err = base.open(ctx, roots); err != nil || c.stateless() {
		return c, func() {}, err
	}
	stopListening := func() {}
	if c.roots != nil { // servers drop what they send before the stream is open
		stopListening = c.startListening(context.WithoutCancel(ctx))
	}
	leave = func() {
		stopListening()
		c.goodbye()
	}
	if err = c.tell(ctx, initialized); err == nil && c.roots != nil {
		err = c.roots.settle(ctx, func() error { _, err := c.ping(ctx); return err })
	}
	if err != nil {
		leave()
		return nil, nil, err
	}
	return c, leave, nil
}

// open sends the initialize request, which every server answers, if only with an
// error. If it is refused, open falls back to the version of the protocol that has no sessions.
func (c *channel) open(ctx context.Context, roots JSON) (*channel, error) {
	capabilities := JSON("{}")
	if roots != "" {
		capabilities = `{"roots":{}}`
	}
	session, r, err := c.initialize(ctx, newRequest("initialize", `{"protocolVersion":"`+sessionVersion+`","capabilities":`+capabilities+`,"clientInfo":`+gatewayInfo+`}`))
	if err != nil || session != nil {
		return session, err
	}
	stateless := c.with(http.Header{versionHeader: {statelessVersion}})
	stateless.meta = stateless.meta.With(Encode(statelessVersion), versionMeta).With(capabilities, capabilitiesMeta).With(gatewayInfo, clientMeta)
	if _, err := stateless.result(ctx, discoverMethod, "{}"); err != nil {
		return nil, &refusedError{method: "initialize", reply: r}
	}
	return stateless, nil
}

// initialize returns a channel in the new session, or nil if the server refused.
func (c *channel) initialize(ctx context.Context, request JSON) (*channel, *reply, error) {
	r, err := c.ask(ctx, request)
	if err != nil || r.message.Get("result") == "" {
		return nil, r, err
	}
	session := c.with(http.Header{versionHeader: {r.message.Get("result", "protocolVersion").Text()}})
	if id := r.header[SessionHeader]; id != nil {
		session.header[SessionHeader] = id
	}
	return session, r, nil
}

// goodbye ends the channel's session, if it has one. Servers may refuse.
func (c *channel) goodbye() {
	if c.header.Get(SessionHeader) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeLimit)
	defer cancel()
	c.startBy = time.Time{}
	if response, err := c.send(ctx, http.MethodDelete, ""); err == nil {
		response.Body.Close()
	}
}
