package guard

import (
	"context"
	"net/http"
	"time"

	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/txn"
)

// This file is how a call comes by its MCP client's roots. A session has a record
// only if its client has roots. That is in the store, since a session with an HTTP
// server outlives the gateway's process and may reach any replica.

const (
	// sessionKept is how long the record of an unused session is kept, at the least.
	sessionKept = 30 * 24 * time.Hour
	// rootsPatience is how long a call waits for its client to say what its roots are.
	rootsPatience = 5 * time.Second
	// savePatience is how long a message that is only passing through waits for the store.
	savePatience = 2 * time.Second
	maxRoots     = 64 << 10
	maxUnsaved   = 1024
)

func (g *Guard) sessionID(in *Incoming) string {
	return g.db.Digests.MCPID(in.Caller, in.Request.Upstream, in.MCP.Session())
}

// findRoots sets the roots of a request that is to become a call, or else returns
// the reply that it gets instead. If the server has not asked the client for them,
// the gateway does, so that they are the same for a call's first try as for its retries.
func (g *Guard) findRoots(req *liveRequest) (instead *Reply) {
	if req.MCP == nil {
		return nil
	}
	if req.MCP.Session() == "" {
		if req.MCP.Request.OffersRoots() {
			req.Request.Roots = request.RootsNotGiven
		}
		return nil
	}
	id := g.sessionID(req.Incoming)
	session, err := g.readSession(req.ctx, req.Caller, id)
	if session != nil && !session.Current {
		// Asking may begin the answer, which could then no longer be a 401 or a 404.
		if refused := g.checkSession(req); refused != nil {
			return &Reply{Answer: refused}
		}
		session, err = g.askForRoots(req, id)
	}
	if session != nil {
		req.rootsUnheard = session.Roots != request.RootsNotGiven && session.Roots != session.Heard
		if req.Request.Roots = session.Roots; session.Roots != "" {
			// A server that has only just been given them may still be working elsewhere.
			time.Sleep(min(time.Until(session.GivenAt.Add(mcp.TakeUpPause)), mcp.TakeUpPause))
		}
		if unanswered := !session.Current; unanswered || time.Until(session.SweepAt) < sessionKept {
			// A client that does not answer is not asked again: its server knows no more either.
			err = g.saveSession(req.ctx, req.Caller, id, func(s *records.MCPSession) { s.Current = s.Current || unanswered })
		}
	}
	if err != nil {
		return new(g.replyWithError(err))
	}
	return nil
}

var errRootsWithdrawn = refusal.New(refusal.Conflict,
	"The client has taken back all its roots, so there is no telling where the server would do this. Ask the user to open a folder, or to connect again.")

// rootsWithdrawn reports whether the request's server has had roots, and its client
// now has none. Some servers then keep the old ones, and others go back to their own folder.
func (req *liveRequest) rootsWithdrawn() bool { return req.rootsUnheard && req.Request.Roots == "" }

// sessionToSendIn returns the request's envelope, or nil if its call is to be made in
// a session of the gateway's own. That is so where a server which takes up roots once
// has not heard the client's present ones: it would not work where the call's undo does.
func (req *liveRequest) sessionToSendIn() *mcp.Envelope {
	server := req.setup.Servers[req.Request.Upstream]
	if req.rootsUnheard && server != nil && server.AsksForRootsAtStart() && req.Request.Task == "" {
		return nil
	}
	return req.MCP
}

// checkSession returns the server's answer if it refuses the agent's session or token.
func (g *Guard) checkSession(req *liveRequest) *request.Answer {
	server := req.setup.Servers[req.Request.Upstream]
	if server == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(req.ctx, rootsPatience)
	defer cancel()
	return refusedAccess(server.Ping(ctx, &req.Request, req.Host, req.MCP), req.MCP)
}

// askForRoots asks on the session's GET stream if this process has it, and failing
// that on the call's own, whose answer then loses its headers. It returns the
// session, which is not Current if the client has not answered.
func (g *Guard) askForRoots(req *liveRequest, id string) (session *records.MCPSession, err error) {
	await := func(wait time.Duration) (answered bool) {
		session, err = readWhile(req.ctx, g, &records.MCPSessions, id, wait, func(s *records.MCPSession) bool { return !s.Current })
		return session == nil || session.Current
	}
	g.mcp.mu.Lock()
	listener, asked := g.mcp.listeners[id], false
	g.mcp.mu.Unlock()
	select {
	case listener <- mcp.AskForRoots():
		asked = true
	default:
	}
	if !asked || !await(rootsPatience/2) {
		req.MCP.Relay(mcp.AskForRoots())
		await(rootsPatience)
	}
	if cutShort := req.ctx.Err() != nil || g.life.Serving().Err() != nil; err == nil && (session == nil || cutShort) {
		return nil, refusal.New(refusal.UpstreamUnreachable, "The client did not say what its roots are. Send the same request again.")
	}
	return session, err
}

// listen passes on a GET, and lets askForRoots use its stream.
func (g *Guard) listen(req *liveRequest, server *mcp.Server) (*http.Response, error) {
	ctx, hangUp := context.WithCancel(req.ctx)
	response, err := server.Pass(ctx, &req.Request, req.Host, req.MCP)
	if err != nil {
		hangUp()
		return nil, err
	}
	m, id, own := &g.mcp, g.sessionID(req.Incoming), make(chan mcp.JSON, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	if response.StatusCode == http.StatusOK && m.listeners[id] == nil {
		put(&m.listeners, id, own)
	}
	mcp.Interject(response, own, func() {
		hangUp()
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.listeners[id] == own {
			delete(m.listeners, id)
		}
	})
	return response, nil
}

// noteRoots follows what a client says of its roots, before its server hears it.
func (g *Guard) noteRoots(req *liveRequest) error {
	message := req.MCP.Request.Message
	roots, given := message.GivenRoots()
	switch {
	case req.MCP.Session() == "":
		return nil
	case len(roots) > maxRoots:
		return refusal.New(refusal.BodyTooLarge, "The list of roots is larger than 64 KiB.")
	case given:
		return g.changeSession(req.ctx, req.Caller, g.sessionID(req.Incoming), func(s *records.MCPSession) {
			s.Roots, s.Current, s.GivenAt = string(roots), true, txn.Now()
			if roots != "" && !message.AnswersGateway() {
				s.Heard = s.Roots
			}
		})
	case message.AnswersGateway(): // with an error
		return g.changeSession(req.ctx, req.Caller, g.sessionID(req.Incoming), func(s *records.MCPSession) { s.Roots, s.Current = s.Heard, true })
	case message.ChangesRoots():
		return g.changeSession(req.ctx, req.Caller, g.sessionID(req.Incoming), func(s *records.MCPSession) { s.Current = false })
	}
	return nil
}

// noteSession follows a server's answer that begins or ends a session.
func (g *Guard) noteSession(req *liveRequest, response *http.Response) error {
	switch begun := response.Header.Get(mcp.SessionHeader); {
	case response.StatusCode/100 != 2:
	case begun != "" && req.MCP.Request.OffersRoots():
		return g.changeSession(req.ctx, req.Caller, g.db.Digests.MCPID(req.Caller, req.Request.Upstream, begun), func(s *records.MCPSession) {
			s.Roots, s.Current = request.RootsNotGiven, false
		})
	case req.Request.Method == http.MethodDelete:
		g.forgetSession(g.sessionID(req.Incoming))
	}
	return nil
}

// changeSession is saveSession for a message that is passing through. Clients must be
// able to connect and read while the store is failing, so the change is then kept in
// memory, and is saved before the session's next call.
func (g *Guard) changeSession(ctx context.Context, caller request.Caller, id string, edit func(*records.MCPSession)) error {
	ctx, cancel := context.WithTimeout(ctx, savePatience)
	defer cancel()
	err := g.saveSession(ctx, caller, id, edit)
	if err == nil {
		return nil
	}
	m := &g.mcp
	m.mu.Lock()
	defer m.mu.Unlock()
	session, known := m.unsaved[id]
	if !known && len(m.unsaved) >= maxUnsaved {
		return err
	}
	edit(&session)
	put(&m.unsaved, id, session)
	return nil
}

func (g *Guard) saveSession(ctx context.Context, caller request.Caller, id string, edit func(*records.MCPSession)) error {
	unsaved, waiting := g.unsavedSession(id)
	err := g.db.Update(ctx, func(tx *change.Tx) error {
		session, stored := unsaved, records.MCPSessions.Get(tx.Tx, id)
		if stored != nil && !waiting {
			session = *stored
		}
		edit(&session)
		if growth := session.Size() - stored.Size(); growth > 0 && !tx.TakeSpace(ctx, caller.Name(), growth) {
			return errNoSpace
		}
		session.SweepAt = tx.Now.Add(2 * sessionKept)
		records.MCPSessions.Put(tx.Tx, id, &session)
		return nil
	})
	if err != nil {
		return err
	}
	g.mcp.mu.Lock()
	defer g.mcp.mu.Unlock()
	if g.mcp.unsaved[id] == unsaved {
		delete(g.mcp.unsaved, id)
	}
	return nil
}

func (g *Guard) unsavedSession(id string) (_ records.MCPSession, found bool) {
	g.mcp.mu.Lock()
	defer g.mcp.mu.Unlock()
	session, found := g.mcp.unsaved[id]
	return session, found
}

// readSession returns nil for a session whose client has no roots.
func (g *Guard) readSession(ctx context.Context, caller request.Caller, id string) (*records.MCPSession, error) {
	if _, waiting := g.unsavedSession(id); waiting {
		if err := g.saveSession(ctx, caller, id, func(*records.MCPSession) {}); err != nil {
			return nil, err
		}
	}
	return records.MCPSessions.ReadOne(ctx, g.db.Records, id)
}
