package call

import (
	"fmt"
	"slices"
)

// New is the state of a call that has not been committed yet. It is never stored.
const New State = ""

// transitions lists the states that each state may change to. Every change of
// state is checked against it, and so is the diagram in docs/calls.md.
//
// A send that had no effect gives a held call its approval back. That is why
// Sending and Unknown lead to Approved, and to Rejected, Expired or Cancelled
// where the hold has ended in the meantime.
//
// An answer that comes late can contradict how its send was settled. That is
// why every state that can follow a send, final or not, leads to Unknown.
var transitions = map[State][]State{
	New:       {Denied, Held, Sending, Allowed},
	Held:      {Approved, Rejected, Expired, Cancelled},
	Approved:  {Sending, Allowed, Rejected, Expired, Cancelled, Unknown},
	Sending:   {Succeeded, Failed, NotSent, Unknown, Approved, Rejected, Expired, Cancelled},
	Unknown:   {Succeeded, Failed, NotSent, Unknown, Approved, Rejected, Expired, Cancelled, Sending},
	Allowed:   {Succeeded, Failed},
	Succeeded: {Unknown},
	Failed:    {Unknown},
	NotSent:   {Unknown},
	Rejected:  {Unknown},
	Expired:   {Unknown},
	Cancelled: {Unknown},
}

// MoveTo changes the call's state. An error is a bug in the caller, and leaves
// the call as it was.
func (c *Call) MoveTo(next State, cause Cause) error {
	if !slices.Contains(transitions[c.State], next) {
		return fmt.Errorf("the call %s cannot go from %q to %q", c.ID, c.State, next)
	}
	c.State, c.Cause = next, cause
	return nil
}
