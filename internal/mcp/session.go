package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"toolgate/internal/upstream"
)

// session is one client of a stdio server. It outlives its process: the next
// request starts another, and repeats the client's handshake and roots to it.
type session struct {
	pool *stdio
	key  sessionKey
	// starting is held while a process is made ready.
	starting chan struct{}
	// unasked holds what the server sends that belongs to no request.
	unasked *mailbox
	ended   chan struct{}
	// opened is set in a session of the gateway's own once its handshake is done.
	// It belongs to whoever has the turn.
	opened *channel

	// The pool's lock guards the rest.
	place     *place
	over      bool
	handshake JSON
	// roots are the client's latest. Giver is set while the gateway gives them to the
	// process in the client's place: in its own sessions, and after a restart.
	roots   JSON
	giver   *rootsGiver
	waiting []*waiter
	// listeners counts GET streams.
	listeners int
	used      time.Time
}

func newSession(pool *stdio, key sessionKey, roots JSON) *session {
	return &session{
		pool: pool, key: key, roots: roots, used: time.Now(), unasked: newMailbox(),
		starting: make(chan struct{}, 1), ended: make(chan struct{}),
	}
}

// shared reports whether several clients' requests may meet in the process.
func (s *session) shared() bool { return s.key.id == "" }

// own reports whether the session is the gateway's.
func (s *session) own() bool { return s.key == sessionKey{} }

// end forgets a client's session. A write under way is left to finish. The caller holds the pool's lock.
func (s *session) end() {
	if s.over {
		return
	}
	s.over = true
	delete(s.pool.sessions, s.key)
	close(s.ended)
	if s.place != nil {
		s.place.review()
	}
}

// ready returns a process that can take the message.
func (s *session) ready(ctx context.Context, pl *place, message JSON) (*process, error) {
	select {
	case s.starting <- struct{}{}:
		defer func() { <-s.starting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p, greeting, err := s.start(pl, message)
	if err != nil {
		return nil, err
	}
	if greeting != "" {
		if err = s.await(ctx, p, greeting); err == nil && greeting.method() == "initialize" {
			err = p.write(ctx, initialized, time.Time{})
		}
	}
	if giver := s.currentGiver(); err == nil && giver != nil && message.isRequest() && message.method() != "initialize" {
		err = giver.settle(ctx, func() error { return s.await(ctx, p, newRequest("ping", "{}")) })
	}
	if err != nil {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		pl.stopProcess()
	}
	return p, err
}

// await sends a request of the session's own, and waits for its response.
func (s *session) await(ctx context.Context, p *process, request JSON) error {
	w, _, _ := s.expect(p, request, false, time.Time{})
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
func (s *session) start(pl *place, message JSON) (p *process, greeting JSON, err error) {
	pool := s.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	running := pl.process != nil && pl.process.alive()
	switch {
	case pl.retired && (!running || message.method() == callMethod):
		return nil, "", errRetired
	case running:
		return pl.process, "", nil
	case s.over || pool.closed:
		return nil, "", errStopped
	case s.handshake != "":
		greeting = s.handshake.With(newID(), "id")
	case message.method() == "initialize":
		s.handshake = message
	case message.method() == callMethod:
		// Send a harmless request first. If the server dies as it starts, the call
		// then fails as not sent, rather than with an unknown outcome.
		greeting = newRequest(listMethod, JSON("{}").With(message.Get("params", "_meta"), "_meta"))
	}
	s.giver = newRootsGiver(s.roots, &pool.habit)
	pl.stopProcess()
	if p, err = startProcess(pool.config, pool.log, pl.receive); err != nil {
		return nil, "", err
	}
	pl.process, p.watch = p, time.AfterFunc(idleLimit, func() { pl.endIfHung(p) })
	return p, greeting, nil
}

var errRetired = errors.New("the server's process has stopped answering")

// post sends a client's message, to a new process if the last one has hung.
func (s *session) post(ctx context.Context, message JSON, startBy time.Time) (*http.Response, error) {
	starting, cancel := untilStartBy(ctx, startBy)
	defer cancel()
	asks := slices.ContainsFunc(message.messages(), JSON.isRequest)
	for starting.Err() == nil {
		pl, release, err := s.pool.use(starting, &s.pool.clientPlaces, s.key.owner, func() *session { return s })
		if err != nil {
			return nil, notSent(err)
		}
		if !asks || pl.fit(starting) {
			return s.exchange(ctx, pl, message, startBy, release)
		}
		release()
	}
	return nil, notSent(starting.Err())
}

// untilStartBy bounds what comes before a request is sent.
func untilStartBy(ctx context.Context, startBy time.Time) (context.Context, context.CancelFunc) {
	if startBy.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, startBy)
}

// exchange sends a message to a place's process, and calls release once its answers are no longer awaited.
func (s *session) exchange(ctx context.Context, pl *place, message JSON, startBy time.Time, release func()) (*http.Response, error) {
	starting, cancel := untilStartBy(ctx, startBy)
	defer cancel()
	p, err := s.ready(starting, pl, message)
	if err != nil {
		release()
		return nil, notSent(err)
	}
	s.noteRoots(message)
	w, message, ok := s.expect(p, message, s.shared() && message.isRequest(), startBy)
	if !ok {
		release()
		return NewResponse(http.StatusBadRequest, NewError("", InvalidRequest, "A request with this id is still under way.")), nil
	}
	unanswered := len(w.ids)
	leave := sync.OnceFunc(func() {
		switch abandoned := s.forget(w); {
		case !abandoned:
		case s.own() || w.hasDeadline:
			// The gateway gives a request up only at its deadline. A client may do so at any time.
			s.pool.mu.Lock()
			pl.abandon(w)
			s.pool.mu.Unlock()
		case s.shared() && !w.isCall:
			// Without a session, closing the stream is how a client cancels.
			ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
			defer cancel()
			_ = p.write(ctx, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":`+message.Get("id")+`}}`, time.Time{})
		}
		release()
	})
	if err := p.write(ctx, message, startBy); err != nil || unanswered == 0 {
		if errors.Is(err, upstream.ErrNotSent) {
			s.pool.mu.Lock()
			clear(w.ids) // no answer is owed
			s.pool.mu.Unlock()
		}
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
	count := func(n int) {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		s.listeners, s.used = s.listeners+n, time.Now()
	}
	count(1)
	return newStream(&eventBody{
		close: sync.OnceValue(func() error { count(-1); return nil }),
		next: func() (event, error) {
			select {
			case message := <-s.unasked.messages:
				return event{message: s.unasked.took(message)}, nil
			case <-s.ended:
				return event{}, io.EOF
			case <-ctx.Done():
				return event{}, ctx.Err()
			}
		},
	})
}
