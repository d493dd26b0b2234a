package mcp

import (
	"context"
	"slices"
	"time"
)

// waiter is a POST whose requests have not all been answered.
type waiter struct {
	process *process
	// ids maps the id of each unanswered request, as the server sees it, to the id
	// that the client gave it.
	ids map[string]JSON
	// token is the progress token as the server sees it, and sentToken as the client
	// gave it.
	token     string
	sentToken JSON
	isCall    bool
	// hasDeadline says that the gateway will stop waiting by itself, as it does for a write.
	hasDeadline bool
	// due is when the answers are late.
	due     time.Time
	mailbox *mailbox
	left    chan struct{}
}

// expect registers a waiter for the answers to a message, and returns the message as
// it is to be sent: if renamed is set, under a new id. It fails if one of its ids is
// already waiting for an answer.
func (s *session) expect(p *process, message JSON, renamed bool, startBy time.Time) (_ *waiter, _ JSON, ok bool) {
	w := &waiter{process: p, ids: map[string]JSON{}, isCall: message.method() == callMethod, mailbox: newMailbox(), left: make(chan struct{})}
	w.sentToken = message.Get("params", "_meta", "progressToken")
	if renamed {
		// Clients that share a process each number their requests from 1, so their
		// ids would collide.
		id := newID()
		w.ids[id.key()] = message.Get("id")
		if message = message.With(id, "id"); w.sentToken != "" {
			message = message.With(id, "params", "_meta", "progressToken")
		}
	} else {
		for _, request := range message.messages() {
			if request.isRequest() {
				w.ids[request.Get("id").key()] = request.Get("id")
			}
		}
	}
	w.token = message.Get("params", "_meta", "progressToken").key()
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	for id := range w.ids {
		if s.find(p, func(other *waiter) bool { return other.ids[id] != "" }) != nil {
			return nil, "", false
		}
	}
	w.due = time.Now().Add(s.pool.config.Timeout)
	if w.hasDeadline = !startBy.IsZero(); w.hasDeadline {
		w.due = startBy.Add(s.pool.config.Timeout / 10)
	}
	if len(w.ids) > 0 {
		s.noteAsked(p)
	} else if message.isResponse() {
		p.asking = false
	}
	s.waiting = append(s.waiting, w)
	return w, message, true
}

// forget reports whether the waiter still had answers to come.
func (s *session) forget(w *waiter) bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(other *waiter) bool { return other == w })
	close(w.left)
	return len(w.ids) > 0
}

func anyWaiter(*waiter) bool { return true }

// find returns the newest waiter that fits.
func (s *session) find(p *process, fits func(*waiter) bool) *waiter {
	for _, w := range slices.Backward(s.waiting) {
		if w.process == p && len(w.ids) > 0 && fits(w) {
			return w
		}
	}
	return nil
}

// receive takes a message from the server to the stream that is owed it. While that
// stream's mailbox is full, the server is not read.
func (pl *place) receive(p *process, message JSON) {
	s := pl.session
	w, message, giver := pl.hear(p, message)
	switch {
	case w != nil:
		w.mailbox.put(message, w.left)
	case message.isResponse():
	case giver == nil && !s.shared():
		s.unasked.offer(message) // if it is full, nobody is listening
	case message.isRequest():
		p.answer(func() {
			giver.respond(message, func(response JSON) error { return p.write(context.Background(), response, time.Time{}) })
		})
	}
}

// hear notes that a process has spoken, and returns who is to have the message: a waiter, the giver of roots, or neither.
func (pl *place) hear(p *process, message JSON) (*waiter, JSON, *rootsGiver) {
	s := pl.session
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	defer s.noteHeard(p)
	if s.giver != nil && message.method() == rootsMethod {
		return nil, message, s.giver
	}
	if id := message.Get("id").key(); pl.abandoned[id] && message.isResponse() {
		delete(pl.abandoned, id)
		pl.review()
	}
	p.asking = p.asking || message.isRequest() && !s.shared()
	w, message := s.route(p, message)
	return w, message, nil
}

func (s *session) route(p *process, message JSON) (*waiter, JSON) {
	answered, method := message.isResponse(), message.method()
	id, token := message.Get("id").key(), message.Get("params", "progressToken").key()
	holder := "params"
	if answered {
		holder = "result"
	}
	subscription := message.Get(holder, "_meta", subscriptionMeta).key()
	w := s.find(p, func(w *waiter) bool {
		return answered && w.ids[id] != "" || w.ids[subscription] != "" || method == progressMethod && token != "" && w.token == token
	})
	switch {
	case w != nil:
		if sent := w.ids[subscription]; sent != "" {
			message = message.With(sent, holder, "_meta", subscriptionMeta)
		}
		if answered {
			message = message.With(w.ids[id], "id")
			delete(w.ids, id)
		} else if token != "" {
			message = message.With(w.sentToken, "params", "progressToken")
		}
	case answered || s.shared():
		// No waiter gets it. Either it answers a request that nobody waits for, or
		// clients share the process and it could be for any of them.
	case s.listeners == 0:
		w = s.find(p, anyWaiter)
	case id != "":
		w = s.find(p, func(w *waiter) bool { return w.isCall })
	}
	return w, message
}

func (w *waiter) next(ctx context.Context) (JSON, error) {
	select {
	case message := <-w.mailbox.messages:
		return w.mailbox.took(message), nil
	case <-w.process.silent:
		if len(w.mailbox.messages) > 0 {
			return w.mailbox.took(<-w.mailbox.messages), nil
		}
		return "", ErrExited
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
