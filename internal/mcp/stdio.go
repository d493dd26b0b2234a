package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/upstream"
)

const (
	// maxProcesses bounds those of one upstream. At the bound, the one that has
	// been idle longest makes room, and is started again if its client returns.
	maxProcesses = 32
	maxSessions  = 1024
	// idleLimit is how long a process with no request and no stream is kept.
	idleLimit = 15 * time.Minute
)

var (
	errStopped = errors.New("the server has been stopped")
	errFull    = errors.New("all of the server's 32 processes are busy")
)

// stdio presents a stdio server as a Streamable HTTP one. Such a server is
// written for one client, so each session gets a process of its own, and so do
// each caller's requests that have no session.
type stdio struct {
	log   zerolog.Logger
	habit rootsHabit
	// own has the gateway's own sessions by their roots, and belongs to whoever holds ownTurn.
	own     map[JSON]*channel
	ownTurn chan struct{}

	// mu also guards the sessions' own fields.
	mu       sync.Mutex
	config   *config.Upstream
	sessions map[sessionKey]*session
	closed   bool
	stopping sync.WaitGroup
}

// sessionKey is a caller and its Mcp-Session-Id. An empty id stands for all of that
// caller's requests that have no session.
type sessionKey struct{ owner, id string }

func newStdio(up *config.Upstream, log zerolog.Logger) *stdio {
	return &stdio{log: log, config: up, own: map[JSON]*channel{}, ownTurn: make(chan struct{}, 1), sessions: map[sessionKey]*session{}}
}

// adopt takes a new config, if that would start the same server.
func (s *stdio) adopt(up *config.Upstream) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	same := slices.Equal(s.config.Command, up.Command) &&
		maps.EqualFunc(s.config.Env, up.Env, func(a, b config.Secret) bool { return a.Value() == b.Value() })
	if same {
		s.config = up
	}
	return same
}

func (s *stdio) close() {
	var stopped sync.WaitGroup
	s.mu.Lock()
	s.closed = true
	for _, session := range s.sessions {
		if p := session.process; p != nil && session.busy == 0 {
			stopped.Go(p.stop)
		}
		session.end()
	}
	s.mu.Unlock()
	stopped.Wait()
	s.stopping.Wait()
}

// stdioAs is a stdio server as one caller reaches it.
type stdioAs struct {
	*stdio
	owner string
	// roots are those of the sessions that the gateway opens for itself.
	roots JSON
}

// Send takes a request whose body has been through ReadRequest or oneLine.
func (s stdioAs) Send(ctx context.Context, req *upstream.Request) (*http.Response, error) {
	message, key := JSON(req.Body), sessionKey{s.owner, req.Header.Get(SessionHeader)}
	fresh := message.method() == "initialize" && message.isRequest()
	switch {
	case fresh:
		key.id = rand.Text()
	case key.id == "" && req.Method != http.MethodPost:
		return NewResponse(http.StatusMethodNotAllowed, ""), nil
	case key.id == "" && !message.isRequest():
		// A notification or a response with no session is accepted and dropped. The
		// shared process knows requests by ids that the gateway chose, so an id in
		// the message could only name another client's request.
		if message.isArray() {
			return NewResponse(http.StatusBadRequest, NewError("", InvalidRequest, "A batch needs a session.")), nil
		}
		return NewResponse(http.StatusAccepted, ""), nil
	}
	session, err := s.session(key, fresh || key.id == "")
	switch {
	case err != nil:
		return nil, notSent(err)
	case session == nil:
		return NewResponse(http.StatusNotFound, ""), nil
	case req.Method == http.MethodDelete:
		s.mu.Lock()
		defer s.mu.Unlock()
		session.end()
		return NewResponse(http.StatusNoContent, ""), nil
	case req.Method == http.MethodGet:
		return session.listen(ctx), nil
	}
	response, err := session.post(ctx, message, req.StartBy)
	if fresh && err == nil {
		response.Header.Set(SessionHeader, key.id)
	}
	return response, err
}

func (s stdioAs) session(key sessionKey, create bool) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errStopped
	}
	if found := s.sessions[key]; found != nil || !create {
		return found, nil
	}
	if len(s.sessions) >= maxSessions {
		oldest := s.idlest(func(*session) bool { return true })
		if oldest == nil {
			return nil, errFull
		}
		oldest.end()
	}
	s.sessions[key] = newSession(s.stdio, key, s.roots)
	return s.sessions[key], nil
}

// idlest returns the least recently used session that passes among and has no
// request under way, or nil. It never returns the gateway's own, which an undo may
// need at any time.
func (s *stdio) idlest(among func(*session) bool) (found *session) {
	for key, session := range s.sessions {
		if key.owner != gatewayOwner && session.busy == 0 && among(session) && (found == nil || session.used.Before(found.used)) {
			found = session
		}
	}
	return found
}

// makeRoom reports whether one more process may start for an agent.
func (s *stdio) makeRoom() bool {
	running := func(session *session) bool { return session.process != nil && session.process.alive() }
	count := 0
	for _, session := range s.sessions {
		if running(session) {
			count++
		}
	}
	if count < maxProcesses {
		return true
	}
	idle := s.idlest(running)
	if idle != nil {
		idle.stopProcess()
	}
	return idle != nil
}
