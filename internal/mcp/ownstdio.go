package mcp

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"toolgate/internal/upstream"
)

// ownChannel returns the gateway's session for these roots, which it opens if there is
// none or the last has hung. Until leave is called, its process counts towards the
// caller's share and stays the same, so that a task in it can be followed to its end.
func (s *stdio) ownChannel(ctx context.Context, caller string, roots JSON, forWrite bool) (c *channel, leave func(), err error) {
	find := func() *session {
		if s.own[roots] == nil {
			s.own[roots] = newSession(s, sessionKey{}, roots)
		}
		return s.own[roots]
	}
	for began := time.Now(); ctx.Err() == nil; {
		pl, leave, err := s.use(ctx, &s.ownPlaces, caller, find)
		if err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			if unplaced := s.own[roots]; unplaced != nil && unplaced.place == nil {
				s.forgetOwn(unplaced)
			}
			return nil, nil, err
		}
		c, fresh, err := pl.open(ctx, roots)
		if err != nil {
			if leave(); fresh {
				return nil, nil, err
			}
			continue
		}
		if !fresh && !pl.session.awaitTurn(ctx, forWrite, began) {
			leave()
			return nil, nil, ErrBusy
		}
		turn := ownTurn{pl, sync.OnceFunc(func() { <-pl.session.turn })}
		if fresh || pl.fitForOwn(ctx) {
			c = c.with(nil)
			c.transport = turn
			return c, func() { turn.end(); leave() }, nil
		}
		turn.end()
		leave()
	}
	return nil, nil, ctx.Err()
}

// ownTurn is the transport of one use of the gateway's own process. The next use begins only
// when this one's call has been piped, so its ping comes after that call. No calls then wait in
// the pipe of a server that does one thing at a time, where they would all be unknown if it hung.
type ownTurn struct {
	place *place
	end   func()
}

func (t ownTurn) Send(ctx context.Context, req *upstream.Request) (*http.Response, error) {
	if JSON(req.Body).method() == callMethod {
		defer t.end()
	}
	return t.place.Send(ctx, req)
}

// awaitTurn reports whether the turn has come. A write waits only until a third of the timeout
// after it began: it is better not sent, than sent with too little time left to learn its outcome.
func (s *session) awaitTurn(ctx context.Context, forWrite bool, began time.Time) bool {
	select {
	case s.turn <- struct{}{}:
		return true
	default:
	}
	var tooLate <-chan time.Time
	if forWrite {
		s.pool.mu.Lock()
		tooLate = time.After(s.pool.config.Timeout/3 - time.Since(began))
		s.pool.mu.Unlock()
	}
	select {
	case s.turn <- struct{}{}:
		return true
	case <-tooLate:
	case <-ctx.Done():
	}
	return false
}

// forgetOwn has the next use of a session's roots open another. The caller holds the lock.
func (s *stdio) forgetOwn(old *session) {
	maps.DeleteFunc(s.own, func(_ JSON, other *session) bool { return other == old })
}

// open returns the channel of one of the gateway's own sessions. Fresh says that this call made the
// handshake, or tried to, and has taken the first turn. If the handshake fails, the place is retired.
func (pl *place) open(ctx context.Context, roots JSON) (c *channel, fresh bool, err error) {
	s := pl.session
	select {
	case s.opening <- struct{}{}:
		defer func() { <-s.opening }()
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	s.pool.mu.Lock()
	retired := pl.retired
	s.pool.mu.Unlock()
	if retired {
		return nil, false, errRetired
	} else if s.opened != nil {
		return s.opened, false, nil
	}
	if c, err = (&channel{transport: pl}).open(ctx, roots); err == nil && !c.stateless() {
		err = c.tell(ctx, initialized)
	}
	s.turn <- struct{}{}
	if s.opened = c; err != nil {
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		pl.retire()
	}
	return c, true, err
}

// Send makes a place the transport of the gateway's own session in it.
func (pl *place) Send(ctx context.Context, req *upstream.Request) (*http.Response, error) {
	if req.Method != http.MethodPost {
		return NewResponse(http.StatusMethodNotAllowed, ""), nil
	}
	s, message := pl.session, JSON(req.Body)
	if message.method() == discoverMethod {
		// The server has refused the handshake, and is not to be given it again.
		s.pool.mu.Lock()
		s.handshake = ""
		pl.stopProcess()
		s.pool.mu.Unlock()
	}
	return s.exchange(ctx, pl, message, req.StartBy, func() {})
}
