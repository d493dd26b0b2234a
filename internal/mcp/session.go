package mcp

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// backlog is how many of a server's messages are buffered for a client. Beyond that,
// reading from the server waits, except that a message for the GET stream is
// dropped.
const backlog = 64

// session is one client of a stdio server. It outlives its process: the next
// request starts another, and repeats the client's handshake and roots to it.
type session struct {
	pool *stdio
	key  sessionKey
	// starting is held while a process is made ready.
	starting chan struct{}
	// unasked holds what the server sends that belongs to no request.
	unasked chan JSON
	ended   chan struct{}

	// The pool's lock guards the rest.
	process   *process
	handshake JSON
	// roots are the client's latest. Giver is set while the gateway gives them to the
	// process in the client's place: in its own sessions, and after a restart.
	roots   JSON
	giver   *rootsGiver
	waiting []*waiter
	// busy counts requests under way, and listeners GET streams.
	busy, listeners int
	used            time.Time
	idle            *time.Timer
}

func newSession(pool *stdio, key sessionKey, roots JSON) *session {
	s := &session{pool: pool, key: key, roots: roots, starting: make(chan struct{}, 1), unasked: make(chan JSON, backlog), ended: make(chan struct{})}
	s.idle = time.AfterFunc(idleLimit, func() {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if s.busy == 0 && s.listeners == 0 {
			s.stopProcess()
		}
	})
	return s
}

// shared reports whether several clients' requests may meet in the process.
func (s *session) shared() bool { return s.key.id == "" }

func (s *session) over() bool { return s.pool.sessions[s.key] != s }

// stopProcess stops the process but keeps the session. The caller must hold the
// pool's lock, as for end.
func (s *session) stopProcess() {
	if p := s.process; p != nil {
		s.process = nil
		if s.pool.closed {
			go p.stop()
		} else {
			s.pool.stopping.Go(p.stop)
		}
	}
}

// end forgets the session. A write under way is left to finish.
func (s *session) end() {
	if s.over() {
		return
	}
	delete(s.pool.sessions, s.key)
	close(s.ended)
	if s.idle.Stop(); s.busy == 0 {
		s.stopProcess()
	}
}

// occupy counts a use of the session, until release is called.
func (s *session) occupy(count *int) (release func()) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	*count++
	return sync.OnceFunc(func() {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		*count--
		if s.used = time.Now(); !s.over() {
			s.idle.Reset(idleLimit)
		} else if s.busy == 0 {
			s.stopProcess()
		}
	})
}

// ready returns a process that can take the message.
func (s *session) ready(ctx context.Context, message JSON) (*process, error) {
	select {
	case s.starting <- struct{}{}:
		defer func() { <-s.starting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p, greeting, err := s.start(message)
	if err != nil {
		return nil, err
	}
	if greeting != "" {
		if err = s.await(ctx, p, greeting); err == nil && !s.shared() {
			err = p.write(ctx, initialized, time.Time{})
		}
	}
	if giver := s.currentGiver(); err == nil && giver != nil && message.isRequest() && message.method() != "initialize" {
		err = giver.settle(ctx, func() error { return s.await(ctx, p, newRequest("ping", "{}")) })
	}
	if err != nil {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		s.stopProcess()
	}
	return p, err
}

// await sends a request of the session's own, and waits for its response.
func (s *session) await(ctx context.Context, p *process, request JSON) error {
	w, _, _ := s.expect(p, request, false)
	defer s.forget(w)
	err := p.write(ctx, request, time.Time{})
	for reply := JSON(""); err == nil && !reply.isResponse(); {
		reply, err = w.next(ctx)
	}
	return err
}

func (s *session) currentGiver() *rootsGiver {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return s.giver
}

// noteRoots follows what the client says of its roots. Once they change, the server must ask it again.
func (s *session) noteRoots(message JSON) {
	roots, given := message.GivenRoots()
	if !given && !message.ChangesRoots() {
		return
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.giver = nil; given {
		s.roots = roots
	}
}

// start returns the running process, or a new one and what to ask it first.
func (s *session) start(message JSON) (p *process, greeting JSON, err error) {
	pool := s.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	switch {
	case s.process != nil && s.process.alive():
		return s.process, "", nil
	case s.over():
		return nil, "", errStopped
	case s.key.owner != gatewayOwner && !pool.makeRoom():
		return nil, "", errFull
	case s.handshake != "":
		greeting = s.handshake.With(newID(), "id")
	case !s.shared():
		s.handshake = message
	case message.method() == callMethod:
		// Send a harmless request first. If the server dies as it starts, the call
		// then fails as not sent, rather than with an unknown outcome.
		greeting = newRequest(listMethod, JSON("{}").With(message.Get("params", "_meta"), "_meta"))
	}
	s.giver = newRootsGiver(s.roots, &pool.habit)
	s.process, err = startProcess(pool.config, pool.log, s.receive)
	return s.process, greeting, err
}

func (s *session) post(ctx context.Context, message JSON, startBy time.Time) (*http.Response, error) {
	release := s.occupy(&s.busy)
	p, err := s.ready(ctx, message)
	if err != nil {
		release()
		return nil, notSent(err)
	}
	s.noteRoots(message)
	w, message, ok := s.expect(p, message, s.shared())
	if !ok {
		release()
		return NewResponse(http.StatusBadRequest, NewError("", InvalidRequest, "A request with this id is still under way.")), nil
	}
	unanswered := len(w.ids)
	leave := sync.OnceFunc(func() {
		if abandoned := s.forget(w); abandoned && s.shared() && !w.isCall {
			// Without a session, closing the stream is how a client cancels.
			ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
			defer cancel()
			_ = p.write(ctx, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":`+message.Get("id")+`}}`, time.Time{})
		}
		release()
	})
	if err := p.write(ctx, message, startBy); err != nil || unanswered == 0 {
		leave()
		if err != nil {
			return nil, err
		}
		return NewResponse(http.StatusAccepted, ""), nil
	}
	return newStream(&eventBody{
		close: func() error { leave(); return nil },
		next: func() (event, error) {
			if unanswered == 0 {
				return event{}, io.EOF
			}
			message, err := w.next(ctx)
			if message.isResponse() {
				unanswered--
			}
			return event{message: message}, err
		},
	}), nil
}

// listen opens the stream of what the server sends unasked.
func (s *session) listen(ctx context.Context) *http.Response {
	release := s.occupy(&s.listeners)
	return newStream(&eventBody{
		close: func() error { release(); return nil },
		next: func() (event, error) {
			select {
			case message := <-s.unasked:
				return event{message: message}, nil
			case <-s.ended:
				return event{}, io.EOF
			case <-ctx.Done():
				return event{}, ctx.Err()
			}
		},
	})
}
