// Package breaker decides when writes to a failing upstream stop, and when they go again.
//
// It has two halves. A Set is one process's memory, and is all that a write asks. A Record
// is what the replicas agree on in the store, so that people hear of an outage once.
package breaker

import (
	"slices"
	"sync"
	"time"

	"toolgate/config"
	"toolgate/internal/backoff"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

const (
	// The wait before each trial, or each health check, doubles up to maxWait.
	firstWait = time.Second
	maxWait   = 30 * time.Second
	// maxCircuits bounds an upstream's, since anonymous callers can be any number.
	maxCircuits = 10_000
	// maxRemembered bounds the calls that one circuit remembers.
	maxRemembered = 20
	// idleAfter is how long an open circuit goes on being counted while no write asks it.
	idleAfter = 5 * time.Minute
)

// Circuit is one caller's writes to one tool of an upstream. Tool is empty for unmatched writes.
type Circuit struct {
	Caller request.Caller `cbor:"1,keyasint"`
	Tool   string         `cbor:"2,keyasint,omitempty"`
	// Undos makes it the undos of those writes instead. Such a circuit tells nobody of an
	// outage, and so must not stop others: it always has trials, and asks for no health read.
	Undos bool `cbor:"-"`
}

// CircuitOf returns the circuit that a call belongs to.
func CircuitOf(rec *call.Call) Circuit { return Circuit{Caller: rec.Caller, Tool: rec.Tool} }

// Set is a process's breakers. It is safe for concurrent use.
type Set struct {
	// Changed receives when there is a health check to schedule, or news that should not wait.
	Changed chan struct{}

	mu        sync.Mutex
	upstreams map[string]*upstream
}

type upstream struct {
	settings *config.Upstream
	// circuits has those whose latest write ended unknown.
	circuits map[Circuit]*circuit
	health   health
	news     News
}

type circuit struct {
	// unknown counts the writes that have ended unknown in a row, and recent has the last of them.
	unknown int
	recent  []call.ID
	usedAt  time.Time

	// retryAt is when the next trial may leave. It is zero unless the circuit is open.
	retryAt time.Time
	// waits counts those that it has made, since each is longer than the last.
	waits int
	trial *Trial
}

func (c *circuit) isOpen() bool { return !c.retryAt.IsZero() }

func (c *circuit) backOff(now time.Time) {
	c.retryAt = now.Add(backoff.Doubling(firstWait, c.waits, maxWait))
	c.waits++
}

// NewSet returns a Set that knows no upstream until it is configured.
func NewSet() *Set { return &Set{Changed: make(chan struct{}, 1)} }

// Configure puts a config in force. What is known of an upstream is kept, unless its
// address has changed or its breaker is now off.
func (s *Set) Configure(cfg *config.Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.signal()
	known := s.upstreams
	s.upstreams = make(map[string]*upstream, len(cfg.Upstreams))
	for name, settings := range cfg.Upstreams {
		u := known[name]
		if u == nil || settings.Breaker.Off || !sameService(u.settings, settings) {
			u = &upstream{circuits: map[Circuit]*circuit{}, news: News{Answered: map[Circuit]time.Time{}}}
		}
		u.settings, s.upstreams[name] = settings, u
		u.health.reconsider(settings)
	}
}

// sameService reports whether what was learnt of one upstream is true of the other.
func sameService(a, b *config.Upstream) bool {
	return a.URL.Text == b.URL.Text && slices.Equal(a.Command, b.Command)
}

func (s *Set) signal() {
	select {
	case s.Changed <- struct{}{}:
	default:
	}
}

// Stop is why a write may not leave now.
type Stop struct {
	// RetryAfter is when it is worth asking again.
	RetryAfter time.Duration
	// Unhealthy says that the health read is failing. Otherwise the write's own circuit is open.
	Unhealthy bool
}

// Trial is the right to send the one write that an open circuit lets through.
type Trial struct {
	set     *Set
	circuit *circuit
	// until is when its place goes to another, as for an answer that streams on and on.
	until time.Time
}

// Release gives back a trial whose write was not claimed. It accepts nil, and does nothing the second time.
func (t *Trial) Release() {
	if t != nil {
		t.set.mu.Lock()
		defer t.set.mu.Unlock()
		t.end()
	}
}

// end reports whether t, which may be nil, was still its circuit's trial.
func (t *Trial) end() bool {
	if t == nil || t.circuit.trial != t {
		return false
	}
	t.circuit.trial = nil
	return true
}

// Admit returns a Stop if a write may not leave now. If the write is to be a trial, that
// must go to Release, or with its result to Observe.
func (s *Set) Admit(upstream string, id Circuit, now time.Time) (*Trial, *Stop) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.upstreams[upstream]
	if u == nil {
		return nil, nil
	}
	c := u.circuits[id]
	if c != nil {
		c.usedAt = now
	}
	switch {
	case u.health.failing():
		return nil, &Stop{RetryAfter: untilChecked(u.health.checkAt, now), Unhealthy: true}
	case c == nil || !c.isOpen():
		return nil, nil
	case u.settings.Breaker.Health != nil && !id.Undos:
		return nil, &Stop{RetryAfter: untilChecked(c.retryAt, now)}
	case now.Before(c.retryAt):
		return nil, &Stop{RetryAfter: c.retryAt.Sub(now)}
	case c.trial != nil && !now.After(c.trial.until):
		return nil, &Stop{RetryAfter: firstWait}
	}
	c.trial = &Trial{set: s, circuit: c, until: now.Add(u.settings.Timeout + firstWait)}
	return c.trial, nil
}

// Sent is how one attempt at a write ended.
type Sent struct {
	// To is the upstream, as it was configured when the write left.
	To      *config.Upstream
	Circuit Circuit
	Call    call.ID
	// Trial is nil unless the write was one.
	Trial *Trial
	call.Result
	// Status is the upstream's; 0 where it gave none.
	Status int
}

// answered reports whether the upstream said something to trust. A 429 is such an answer.
func (w Sent) answered() bool {
	return w.Outcome != call.Unknown && (w.Outcome != call.NotSent || w.Status > 0 && w.Status < 500)
}

// Streak is what a circuit has counted, as of a write that has just ended unknown.
type Streak struct {
	// Tripped says that it has reached the breaker's `after`, and JustTripped that this write made it do so.
	Tripped, JustTripped bool
	// Calls has the latest calls of one that has tripped.
	Calls []call.ID
}

// Observe counts an attempt, once. It returns nil unless that ended unknown, under a breaker.
func (s *Set) Observe(w Sent, now time.Time) *Streak {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasTrial := w.Trial.end()
	u, id := s.upstreams[w.To.Name], w.Circuit
	if u == nil || !sameService(u.settings, w.To) {
		return nil
	}
	c := u.circuits[id]
	switch {
	case w.answered():
		u.news.Answered[id] = now
		if c != nil {
			delete(u.circuits, id)
			s.signal()
		}
	case w.Outcome == call.Unknown && !u.settings.Breaker.Off:
		delete(u.news.Answered, id)
		if u.settings.Breaker.Health != nil {
			s.signal()
		}
		return u.countUnknown(w, wasTrial, now)
	case wasTrial && w.Cause == call.Unreachable, wasTrial && w.Status > 0:
		w.Trial.circuit.backOff(now)
	}
	return nil
}

func (u *upstream) countUnknown(w Sent, wasTrial bool, now time.Time) *Streak {
	c := u.circuits[w.Circuit]
	if c == nil {
		u.makeRoom()
		c = &circuit{}
		u.circuits[w.Circuit] = c
	}
	c.usedAt = now
	isNew := !slices.Contains(c.recent, w.Call) // a write that is repeated is still one write
	if isNew {
		c.unknown++
		c.recent = append(c.recent[max(0, len(c.recent)+1-maxRemembered):], w.Call)
	}
	if !c.isOpen() && c.unknown < u.settings.Breaker.After {
		return &Streak{}
	}
	if wasTrial || !c.isOpen() { // those that were already on their way say nothing new
		c.backOff(now)
	}
	return &Streak{Tripped: true, JustTripped: isNew && c.unknown == u.settings.Breaker.After, Calls: slices.Clone(c.recent)}
}

// makeRoom forgets the circuit that was used longest ago, if there is no room for another.
func (u *upstream) makeRoom() {
	if len(u.circuits) < maxCircuits {
		return
	}
	var oldest *circuit
	var oldestID Circuit
	for id, c := range u.circuits {
		if oldest == nil || c.usedAt.Before(oldest.usedAt) {
			oldest, oldestID = c, id
		}
	}
	delete(u.circuits, oldestID)
}

// Status is what a process's breaker is doing at one upstream.
type Status struct {
	// Open counts the open circuits, less those that no write has asked for a while.
	Open      int
	Unhealthy bool
}

// Statuses returns the status of each upstream that has a breaker.
func (s *Set) Statuses(now time.Time) map[string]Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	statuses := map[string]Status{}
	for name, u := range s.upstreams {
		if !u.settings.Breaker.Off {
			status := Status{Unhealthy: u.health.failing()}
			for _, c := range u.circuits {
				if c.isOpen() && now.Sub(c.usedAt) < idleAfter {
					status.Open++
				}
			}
			statuses[name] = status
		}
	}
	return statuses
}
