package mcp

import (
	"context"
	"net/http"
	"time"
)

const (
	gatewayInfo JSON = `{"name":"toolgate","version":"1"}`
	initialized JSON = `{"jsonrpc":"2.0","method":"notifications/initialized"}`

	// gatewayOwner owns the gateway's own stdio session. No caller has this id.
	gatewayOwner = "gateway"
	goodbyeLimit = 2 * time.Second
)

// ownChannel opens a session of the gateway's own, which works after the agent
// is gone. Over HTTP it lasts for one use, since it bears that call's
// credentials. A stdio server's is kept, since a process is slow to start.
func (s *Server) ownChannel(ctx context.Context, header http.Header, host string) (c *channel, leave func(), err error) {
	base := &channel{transport: s.transport(gatewayOwner), header: header, host: host}
	if s.stdio == nil {
		if c, err = base.open(ctx); err != nil {
			return nil, nil, err
		}
		return c, c.goodbye, nil
	}
	select {
	case s.stdio.ownTurn <- struct{}{}:
		defer func() { <-s.stdio.ownTurn }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if s.stdio.own == nil {
		if s.stdio.own, err = base.open(ctx); err != nil {
			return nil, nil, err
		}
	}
	return s.stdio.own.with(nil), func() {}, nil
}

// open starts a session with the initialize handshake, which every server answers,
// if only with an error. If it is refused, open falls back to the version of the
// protocol that has no sessions.
func (c *channel) open(ctx context.Context) (*channel, error) {
	session, r, err := c.initialize(ctx, newRequest("initialize", `{"protocolVersion":"`+sessionVersion+`","capabilities":{},"clientInfo":`+gatewayInfo+`}`))
	if err != nil {
		return nil, err
	}
	if session != nil {
		return session, session.tell(ctx, initialized)
	}
	stateless := c.with(http.Header{versionHeader: {statelessVersion}})
	stateless.meta = stateless.meta.With(Encode(statelessVersion), versionMeta).With("{}", capabilitiesMeta).With(gatewayInfo, clientMeta)
	if _, err := stateless.result(ctx, "server/discover", "{}"); err != nil {
		return nil, r.refusal("initialize")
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
