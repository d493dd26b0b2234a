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

	// gatewayOwner owns the gateway's own stdio sessions. No caller has this id.
	gatewayOwner = "gateway"
	// maxOwnSessions bounds those sessions. There is one for each list of roots.
	maxOwnSessions = 8
	goodbyeLimit   = 2 * time.Second
)

// ownChannel opens a session of the gateway's own for a request, which works after
// the agent is gone, and in which the server is given the request's roots. Over HTTP
// it lasts for one use, since it bears that call's credentials. A stdio server's is
// kept, since a process is slow to start.
func (s *Server) ownChannel(ctx context.Context, req *request.Request, host string) (c *channel, leave func(), err error) {
	roots := JSON(req.Roots)
	base := &channel{transport: s.transport(gatewayOwner, roots), header: req.Header, host: host}
	if s.stdio != nil {
		c, err = s.stdio.ownChannel(ctx, base, roots)
		return c, func() {}, err
	}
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

// ownChannel returns the gateway's session for these roots, which it opens from base if there is none.
func (s *stdio) ownChannel(ctx context.Context, base *channel, roots JSON) (*channel, error) {
	select {
	case s.ownTurn <- struct{}{}:
		defer func() { <-s.ownTurn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c := s.own[roots]; c != nil {
		return c.with(nil), nil
	}
	for other, c := range s.own {
		if len(s.own) >= maxOwnSessions && other.isArray() {
			c.goodbye() // a write under way is left to finish
			delete(s.own, other)
		}
	}
	c, err := base.open(ctx, roots)
	if err != nil {
		return nil, err
	}
	if !c.stateless() {
		if err := c.tell(ctx, initialized); err != nil {
			c.goodbye()
			return nil, err
		}
	}
	s.own[roots] = c
	return c.with(nil), nil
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
	if _, err := stateless.result(ctx, "server/discover", "{}"); err != nil {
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
