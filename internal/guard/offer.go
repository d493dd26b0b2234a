package guard

import (
	"context"
	"net/http"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
)

// This file is what the store knows of offering an MCP client the page of a held call:
// which sessions take such offers, and which have had one for a call.

// HoldWatcher speaks to an MCP client while its request's call is held.
type HoldWatcher interface {
	// Held is told each time that the request finds its call held. It returns
	// false to have the request answered now, however long it might still wait.
	Held(*call.Call) (mayWait bool)
	// Waiting is told each time that the request goes on to wait.
	Waiting(*call.Call)
}

// opensLinksID names a record that exists, with nothing in it, if a session's client takes URL elicitations.
func (g *Guard) opensLinksID(in *Incoming, session string) string {
	return g.db.Digests.MCPID(in.Caller, in.Request.Upstream, session, "opens links")
}

// noteOpensLinks follows a server's answer that begins or ends a session. If the store
// fails, the session goes on without offers: a hold's text has the link too.
func (g *Guard) noteOpensLinks(req *liveRequest, response *http.Response) {
	switch begun := response.Header.Get(mcp.SessionHeader); {
	case response.StatusCode/100 != 2:
	case begun != "" && req.MCP.Request.OpensLinks():
		ctx, cancel := context.WithTimeout(req.ctx, savePatience)
		defer cancel()
		_ = g.saveSession(ctx, req.Caller, g.opensLinksID(req.Incoming, begun), func(*records.MCPSession) {})
	case req.Request.Method == http.MethodDelete:
		g.forgetSession(g.opensLinksID(req.Incoming, req.MCP.Session()))
	}
}

// forgetSession deletes a record of a session that has ended, in the background.
func (g *Guard) forgetSession(id string) {
	g.life.Start(func() {
		g.life.LogFailure(g.db.Update(g.life.Alive(), func(tx *change.Tx) error {
			if records.MCPSessions.Get(tx.Tx, id) != nil {
				records.MCPSessions.Delete(tx.Tx, id)
			}
			return nil
		}))
	})
}

// ClaimOffer reports whether the request's client takes URL elicitations, and if so whether
// this request is the one to offer it a call's page. A session gets one offer for each call,
// so that a model's retries do not ask its user again. A caller's stateless clients share one.
func (g *Guard) ClaimOffer(ctx context.Context, in *Incoming, rec *call.Call) (opensLinks, first bool) {
	session := in.MCP.Session()
	if in.MCP.Stateless() {
		opensLinks = in.MCP.Request.OpensLinks()
	} else if session != "" {
		declared, _ := records.MCPSessions.ReadOne(ctx, g.db.Records, g.opensLinksID(in, session)) // with an error, it is nil
		opensLinks = declared != nil
	}
	if !opensLinks {
		return false, false
	}
	id := g.db.Digests.MCPID(in.Caller, in.Request.Upstream, session, "offer", string(rec.ID))
	err := g.db.Update(ctx, func(tx *change.Tx) error {
		if first = tx.CallWithKey(id) == nil; first {
			tx.BindKey(id, rec)
		}
		return nil
	})
	return true, first && err == nil
}
