package mcp

import (
	"cmp"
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
	// maxProcesses bounds those that one upstream's clients have, and maxOwnProcesses
	// those of the gateway's own sessions.
	maxProcesses    = 32
	maxOwnProcesses = 8
	maxSessions     = 1024
	// maxHandshake bounds an initialize request, which a session keeps for its next process.
	maxHandshake = 64 << 10
)

var errStopped = errors.New("the server has been stopped")

// stdio presents a stdio server as a Streamable HTTP one. Such a server is
// written for one client, so each session gets a process of its own, and so do
// each caller's requests that have no session.
type stdio struct {
	log   zerolog.Logger
	habit rootsHabit

	// mu also guards the sessions' own fields, and their places.
	mu       sync.Mutex
	config   *config.Upstream
	sessions map[sessionKey]*session
	// own has the gateway's own sessions by their roots.
	own                     map[JSON]*session
	clientPlaces, ownPlaces places
	closed                  bool
	stopping                sync.WaitGroup
}

// sessionKey is a caller and its Mcp-Session-Id. An empty id stands for all of that
// caller's requests that have no session.
type sessionKey struct{ owner, id string }

func newStdio(up *config.Upstream, log zerolog.Logger) *stdio {
	return &stdio{
		log: log, config: up, sessions: map[sessionKey]*session{}, own: map[JSON]*session{},
		clientPlaces: places{size: maxProcesses, patience: time.Second},
		ownPlaces:    places{size: maxOwnProcesses, patience: 5 * time.Second},
	}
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
	s.mu.Lock()
	for _, pl := range slices.Concat(s.clientPlaces.taken, s.ownPlaces.taken) {
		if len(pl.users) == 0 {
			pl.vacate()
		}
	}
	s.closed = true
	for _, session := range s.sessions {
		session.end()
	}
	s.mu.Unlock()
	s.stopping.Wait()
}

// stdioAs is a stdio server as one caller reaches it.
type stdioAs struct {
	*stdio
	owner string
}

// Send takes a request whose body has been through ReadRequest or oneLine.
func (s stdioAs) Send(ctx context.Context, req *upstream.Request) (*http.Response, error) {
	message, key := JSON(req.Body), sessionKey{s.owner, req.Header.Get(SessionHeader)}
	fresh := message.method() == "initialize" && message.isRequest()
	switch {
	case fresh && len(message) > maxHandshake:
		return NewResponse(http.StatusBadRequest, NewError(message.Get("id"), InvalidRequest, "The initialize request is larger than 64 KiB.")), nil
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
	} else if fresh {
		s.mu.Lock()
		defer s.mu.Unlock()
		session.end()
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
		s.leastNeededSession().end()
	}
	s.sessions[key] = newSession(s.stdio, key, "")
	return s.sessions[key], nil
}

// leastNeededSession returns one of the caller's who has most, so that an agent's many
// sessions end no other agent's. It is the least recently used with no request under
// way, of which there are always some, since there are far more sessions than places.
func (s *stdio) leastNeededSession() *session {
	count := map[string]int{}
	var idle []*session
	for key, session := range s.sessions {
		if count[key.owner]++; session.place == nil || len(session.place.users) == 0 {
			idle = append(idle, session)
		}
	}
	return slices.MinFunc(idle, func(a, b *session) int {
		return cmp.Or(count[b.key.owner]-count[a.key.owner], a.used.Compare(b.used))
	})
}
