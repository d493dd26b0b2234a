package mcp

import (
	"context"
	"time"
)

// This file tells a stdio server's process that has hung from one that is slow. A
// request that is piped to a hung process has an unknown outcome, so one that may
// have hung is pinged first, and replaced if it says nothing.

const (
	// suspectAfter is how long a client's process may owe an answer in silence before it is pinged.
	suspectAfter = 100 * time.Millisecond
	// pingWait is the least time that a process gets to answer a ping.
	pingWait = time.Second
)

// lateLimit is how long after a request's deadline its process is left to finish it.
// Tests shorten it.
var lateLimit = time.Minute

// silence is what is known of whether a process still works. The pool's lock guards it.
type silence struct {
	// since is when it last spoke, or was asked if that is later; zero if it owes no answer.
	since time.Time
	// asking says that it has put a question to its client, and may be waiting for the answer.
	asking bool
	spoke  broadcast
	// watch runs endIfHung.
	watch *time.Timer
}

// noteAsked starts the clock of a process that now owes an answer. The caller holds the pool's lock.
func (s *session) noteAsked(p *process) {
	if p.since.IsZero() {
		p.since = time.Now()
		p.watch.Reset(s.pool.config.Timeout + lateLimit)
	}
}

// noteHeard follows a message from a process. The caller holds the pool's lock.
func (s *session) noteHeard(p *process) {
	p.spoke.send()
	p.since = time.Time{}
	if s.find(p, anyWaiter) != nil {
		s.noteAsked(p)
	} else {
		p.asking = false
		p.watch.Stop()
	}
}

// speaksBy pings a process, and reports whether it says anything at all by a time.
func (s *session) speaksBy(ctx context.Context, p *process, by time.Time) bool {
	ctx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	s.pool.mu.Lock()
	spoke := p.spoke.next()
	s.noteAsked(p)
	s.pool.mu.Unlock()
	_ = p.write(ctx, newRequest("ping", "{}"), time.Time{}) // a process that does not take it does not answer it
	select {
	case <-spoke:
		return true
	case <-p.silent:
	case <-ctx.Done():
	}
	return false
}

// fit reports whether a client's request may go to a place's process, and retires the place if it has hung.
func (pl *place) fit(ctx context.Context) bool {
	return pl.retireUnless(ctx, func(p *process, timeout time.Duration) bool {
		s := pl.session
		s.pool.mu.Lock()
		silent := time.Since(p.since)
		suspect := !p.since.IsZero() && silent > suspectAfter && !s.awaitsClient(p)
		s.pool.mu.Unlock()
		return !suspect || s.speaksBy(ctx, p, time.Now().Add(max(timeout-silent, min(pingWait, timeout/3))))
	})
}

// fitForOwn is fit for the gateway's own process. That keeps nothing for a client, so it
// is replaced on less evidence, and soon enough for the request to go to the next one.
// It must answer the ping itself, which shows that it has read all that came before.
func (pl *place) fitForOwn(ctx context.Context) bool {
	return pl.retireUnless(ctx, func(p *process, timeout time.Duration) bool {
		s := pl.session
		s.pool.mu.Lock()
		overdue := s.find(p, func(w *waiter) bool { return time.Now().After(w.due) }) != nil
		s.pool.mu.Unlock()
		ctx, cancel := context.WithTimeout(ctx, timeout/3)
		defer cancel()
		return !overdue && s.await(ctx, p, newRequest("ping", "{}")) == nil
	})
}

// retireUnless reports whether a place can be used. If its process is running, works must say so.
func (pl *place) retireUnless(ctx context.Context, works func(p *process, timeout time.Duration) bool) bool {
	pool := pl.session.pool
	pool.mu.Lock()
	p, timeout, retired := pl.process, pool.config.Timeout, pl.retired
	pool.mu.Unlock()
	fit := !retired && (p == nil || !p.alive() || works(p, timeout))
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if !fit && ctx.Err() == nil {
		pl.retireHung()
	}
	return fit && !pl.retired
}

func (s *session) awaitsClient(p *process) bool { return p.asking && s.find(p, anyWaiter) != nil }

func (pl *place) retireHung() {
	if !pl.retired && pl.process != nil && pl.process.alive() {
		pl.session.pool.log.Warn().Msg("the MCP server has not answered in time; later requests go to a new process")
	}
	pl.retire()
}

// abandon notes that the gateway has stopped waiting for answers which were due. The
// caller holds the pool's lock.
func (pl *place) abandon(w *waiter) {
	if pl.process != w.process || !w.process.alive() {
		return
	}
	pl.retireHung()
	if w.isCall {
		for id := range w.ids {
			pl.abandoned[id] = true
		}
		if until := w.due.Add(lateLimit); until.After(pl.lingerUntil) {
			pl.lingerUntil = until
		}
	}
}

// endIfHung stops a process that has been silent for long past the upstream's timeout,
// which fails the requests that wait for it. A write's own deadline comes first.
func (pl *place) endIfHung(p *process) {
	s := pl.session
	if s.speaksBy(context.Background(), p, time.Now().Add(pingWait)) {
		return
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	switch {
	case pl.process != p || !p.alive():
	case s.awaitsClient(p) || s.find(p, func(w *waiter) bool { return w.hasDeadline }) != nil:
		p.watch.Reset(lateLimit)
	default:
		pl.retireHung()
		pl.stopProcess()
		clear(pl.abandoned)
		pl.review()
	}
}
