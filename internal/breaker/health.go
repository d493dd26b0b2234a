package breaker

import (
	"cmp"
	"time"

	"toolgate/config"
	"toolgate/internal/backoff"
)

// health is what a process knows of an upstream's health read. The read is made when an
// open circuit's wait is over, and then again and again for as long as it fails.
type health struct {
	// failingSince is zero unless it is failing.
	failingSince time.Time
	failures     int
	// checkAt is when it is next made, whatever the circuits say. It is zero if it need not be.
	checkAt  time.Time
	checking bool
}

func (h *health) failing() bool { return !h.failingSince.IsZero() }

// reconsider is for a reload, which may have removed the read, or mended it.
func (h *health) reconsider(settings *config.Upstream) {
	if settings.Breaker.Health == nil {
		*h = health{checking: h.checking}
	} else if h.failing() {
		h.checkAt = longAgo
	}
}

// longAgo is a time that is due, but not zero.
var longAgo = time.Unix(0, 0)

// untilChecked is how long until a check at that time should have had its answer.
func untilChecked(at, now time.Time) time.Duration {
	const usualAnswer = 250 * time.Millisecond
	if at.After(now) {
		return at.Sub(now) + usualAnswer
	}
	return firstWait
}

// nextCheck is zero if no check is wanted.
func (u *upstream) nextCheck() (at time.Time) {
	if u.settings.Breaker.Health == nil || u.health.checking {
		return time.Time{}
	}
	if at = u.health.checkAt; u.health.failing() {
		return at
	}
	for id, c := range u.circuits {
		if !id.Undos {
			at = earlier(at, c.retryAt)
		}
	}
	return at
}

// earlier returns the earlier of two times, of which the zero one means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Check is a health read that is to be made now, and then given to Checked.
type Check struct {
	Upstream *config.Upstream
	state    *upstream
}

// DueChecks starts the checks that are due, and says when the next is; zero if none is wanted.
func (s *Set) DueChecks(now time.Time) (due []Check, next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.upstreams {
		if at := u.nextCheck(); at.IsZero() || at.After(now) {
			next = earlier(next, at)
		} else {
			u.health.checking = true
			due = append(due, Check{Upstream: u.settings, state: u})
		}
	}
	return due, next
}

// Checked takes the result of a check.
func (s *Set) Checked(check Check, passed bool, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.signal()
	u := check.state
	if u.health.checking = false; s.upstreams[check.Upstream.Name] != u || u.settings != check.Upstream {
		return // a reload has come between, so it is made again if it is still wanted
	}
	u.news.CheckedAt, u.news.Healthy = now, passed
	if !passed {
		u.health.failures++
		u.health.failingSince, u.health.checkAt = cmp.Or(u.health.failingSince, now), now.Add(backoff.Doubling(firstWait, u.health.failures, maxWait))
		return
	}
	if u.health.failing() {
		clear(u.circuits)
	}
	u.health = health{}
	// A read that passed all along may know nothing of what makes these writes fail. They go
	// again, but keep their counts, so that one more unknown outcome stops them for longer.
	for _, c := range u.circuits {
		if !c.retryAt.After(now) {
			c.retryAt = time.Time{}
		}
	}
}

// Suspect has an upstream's health checked, because the store says that it is failing. That
// word may be another replica's, or this gateway's from before it was restarted.
func (s *Set) Suspect(upstream string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.upstreams[upstream]; u != nil && u.health.checkAt.IsZero() && !u.health.checking {
		u.health.checkAt = longAgo
	}
}
