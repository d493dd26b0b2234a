package mcp

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"toolgate/internal/upstream"
)

// ownChannel returns the gateway's session for these roots, which it opens if there is
// none or the last has hung. Until leave is called, its process counts towards the
// caller's share and stays the same, so that a task in it can be followed to its end.
func (s *stdio) ownChannel(ctx context.Context, user party, roots JSON) (c *channel, leave func(), err error) {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	if user.writes {
		// A write is better not sent, than sent with too little time left to learn its outcome.
		s.mu.Lock()
		defer time.AfterFunc(s.config.Timeout/2, cancel).Stop()
		s.mu.Unlock()
	}
	for waiting.Err() == nil {
		turn, err := s.awaitOwnTurn(waiting, user, roots)
		if err != nil {
			return nil, nil, err
		}
		// Neither a handshake nor a ping is cut short, since those who come next need their results.
		c, fresh, err := turn.place.makeReady(ctx, roots)
		if err == nil && (fresh || waiting.Err() == nil) {
			c = c.with(nil)
			c.transport = turn
			return c, turn.leave, nil
		}
		if turn.leave(); err != nil && !errors.Is(err, errRetired) {
			return nil, nil, err
		}
	}
	return nil, nil, cmp.Or[error](ctx.Err(), ErrBusy)
}

// awaitOwnTurn waits for a place for the gateway's session, and then for a turn in it.
func (s *stdio) awaitOwnTurn(ctx context.Context, user party, roots JSON) (*turn, error) {
	pl, release, err := s.use(ctx, &s.ownPlaces, user.caller, func() *session {
		if s.own[roots] == nil {
			s.own[roots] = newSession(s, sessionKey{}, roots)
		}
		return s.own[roots]
	})
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if unplaced := s.own[roots]; unplaced != nil && unplaced.place == nil {
			s.forgetOwn(unplaced)
		}
		return nil, err
	}
	t := pl.joinLine(user, release)
	select {
	case <-t.come:
		return t, nil
	case <-ctx.Done():
		t.leave()
		return nil, ErrBusy
	}
}

// forgetOwn has the next use of a session's roots open another. The caller holds the lock.
func (s *stdio) forgetOwn(old *session) {
	maps.DeleteFunc(s.own, func(_ JSON, other *session) bool { return other == old })
}

// makeReady returns the channel of one of the gateway's own sessions, to whoever has the turn.
// Fresh says that it has made the handshake, and otherwise it has pinged the process. If either
// fails, the place is retired. The error is errRetired if another place is worth trying.
func (pl *place) makeReady(ctx context.Context, roots JSON) (c *channel, fresh bool, err error) {
	if !pl.fitForOwn(ctx) {
		return nil, false, errRetired
	}
	s := pl.session
	if s.opened != nil {
		return s.opened, false, nil
	}
	if c, err = (&channel{transport: pl}).open(ctx, roots); err == nil && !c.stateless() {
		err = c.tell(ctx, initialized)
	}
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
