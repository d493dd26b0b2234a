package call

import "time"

// This file is how long a finished call answers identical requests that do not
// carry its key: its dedupe window.

const (
	// DefaultDedupe is the window of a call that was held or unknown, where its tool sets none.
	DefaultDedupe = 10 * time.Minute
	// collectWithin is how long the result of a call that was never held waits for
	// its agent to come back.
	collectWithin = time.Hour
)

// Twin is an identical call that ran a short while ago, after which its caller
// went on to other writes. A request like it may be a late retry or a new action,
// and only a person can tell which.
type Twin struct {
	Call ID `cbor:"1,keyasint"`
	// Until is when that call's window would have ended.
	Until time.Time `cbor:"2,keyasint"`
}

// InWindow reports whether the call is unfinished, or its window has not run out.
func (c *Call) InWindow(now time.Time) bool { return !c.State.Final() || now.Before(c.JoinsUntil()) }

// JoinsUntil is when a finished call's window ends, unless a later write closes it
// sooner. The zero time means that it has no window.
func (c *Call) JoinsUntil() time.Time {
	switch {
	case c.State == Rejected:
		return c.Hold.ExpiresAt
	case c.State != Succeeded && c.State != Failed, c.IsHook():
		return time.Time{}
	case c.Uncollected && c.Hold != nil:
		return c.EndedAt.Add(max(c.Hold.Expires, c.Dedupe))
	case c.Uncollected:
		return c.EndedAt.Add(max(collectWithin, c.Dedupe))
	case c.State == Failed:
		return time.Time{}
	case c.CollectedAt.IsZero():
		return c.EndedAt.Add(c.Dedupe)
	default:
		return c.CollectedAt.Add(c.Dedupe)
	}
}

// MattersUntil is when a finished call stops bearing on identical requests: by
// answering them, or by having them held as its twin's were.
func (c *Call) MattersUntil() time.Time {
	if until := c.JoinsUntil(); c.Twin == nil || until.After(c.Twin.Until) {
		return until
	}
	return c.Twin.Until
}

// Place sorts calls in the order in which they first left.
type Place string

// Place is for a call that has been sent.
func (c *Call) Place() Place {
	return Place(c.Send.At.UTC().Format("20060102T150405.000") + string(c.ID))
}
