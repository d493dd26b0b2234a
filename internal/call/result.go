package call

import (
	"time"

	"toolgate/config"
)

// Result is what came of one attempt to send a call.
type Result struct {
	// Claim names the attempt.
	Claim Claim
	// Outcome is Succeeded, Failed, NotSent or Unknown.
	Outcome State
	Cause   Cause
}

// Consequence is what a result does to its call.
type Consequence uint8

const (
	// Ignored is a result that adds nothing to what the record says.
	Ignored Consequence = iota
	// Accepted is a result that becomes the call's outcome.
	Accepted
	// Contradicts is a late result that goes against what was believed of its
	// attempt, so that a person must settle the call.
	Contradicts
)

// Next is where a result takes a call.
type Next struct {
	Consequence Consequence
	// Outcome is what the result proves, which can be less than it says.
	Outcome State
	// State is the call's next state. It differs from an accepted Outcome where a
	// held call was not sent, and so returns to its hold.
	State State
	Cause Cause
}

// After says where the result of an attempt takes the call, however late it
// comes. SagaEnded says that the call is a step of a saga that is no longer
// open. A result that has been applied once is ignored the second time.
func (c *Call) After(r Result, sagaEnded bool, now time.Time) Next {
	if c.Send == nil {
		return Next{}
	}
	if c.Effect == config.Read && r.Outcome == Unknown {
		r.Outcome = NotSent // a read changes nothing, so it may always be sent again
	}
	latestAttempt := c.Send.Claim == r.Claim
	if latestAttempt && c.State == Sending {
		// If a repeat fails, the first attempt may still have run. And once a
		// call is disputed, only a person settles it.
		if c.Dispute != "" || c.Send.Repeat && r.Outcome != Succeeded {
			r.Outcome = Unknown
		}
		return c.SettledAs(r.Outcome, r.Cause, sagaEnded, now)
	}

	// The result is late: the record has moved on from its attempt.
	unsettled := c.State == Sending || c.State == Unknown
	switch {
	case r.Outcome == Unknown, c.Dispute != "":
		// It settles nothing.
	case c.Resolution != nil && c.Resolution.Claim == r.Claim:
		// A person or a probe has settled this very attempt.
		if (r.Outcome == Succeeded) != (c.Resolution.Outcome == Succeeded) {
			return c.contradictedBy(r.Outcome)
		}
	case unsettled && c.Send.Repeat && r.Outcome == Succeeded, unsettled && !c.Send.Repeat && latestAttempt:
		return c.SettledAs(r.Outcome, LateAnswer, sagaEnded, now)
	case r.Outcome == Succeeded && !latestAttempt && (c.State != Succeeded || !c.Send.Repeat):
		// The call was sent again in the belief that this attempt had no effect.
		return c.contradictedBy(r.Outcome)
	}
	return Next{}
}

// StateForRead corrects what an answer would prove about a write, for a read. A read
// has no effect to be in doubt about, so an answer such as a redirect simply ends it.
func StateForRead(asWrite State, status int) State {
	switch {
	case asWrite != Unknown || StateForStatus(status) != Unknown || status >= 500:
		return asWrite
	case status >= 400:
		return Failed
	}
	return Succeeded
}

// SettledAs says where an outcome takes a call that is sending or unknown.
func (c *Call) SettledAs(outcome State, cause Cause, sagaEnded bool, now time.Time) Next {
	next := Next{Consequence: Accepted, Outcome: outcome, State: outcome, Cause: cause}
	if outcome != NotSent || c.Hold == nil {
		return next
	}
	switch {
	case c.Hold.Rejection != nil:
		next.State = Rejected
	case c.Hold.Expired(now):
		next.State, next.Cause = Expired, Unspent
	case sagaEnded:
		next.State, next.Cause = Cancelled, SagaEnded
	default:
		next.State = Approved
	}
	return next
}

func (c *Call) contradictedBy(outcome State) Next {
	if c.State == Sending {
		// It becomes unknown when the attempt that is under way ends.
		return Next{Consequence: Contradicts, Outcome: outcome, State: Sending, Cause: c.Cause}
	}
	return Next{Consequence: Contradicts, Outcome: outcome, State: Unknown, Cause: Disputed}
}
