package call

import (
	"time"

	"toolgate/config"
)

// Decision is what people made of a call that was held.
type Decision string

// The decisions. A call that was approved and then revoked counts as rejected.
const (
	DecidedYes Decision = "approved"
	DecidedNo  Decision = "rejected"
	// Granted is a hold that a grant released, so that no one decided on it.
	Granted Decision = "granted"
	// Undecided is a hold that still waits, or that expired or was cancelled first.
	Undecided Decision = "none"
)

// Decisions lists them all, and Verdicts those that a stored call can have.
var (
	Decisions = []Decision{DecidedYes, DecidedNo, Granted, Undecided}
	Verdicts  = []config.Verdict{config.Passed, config.Held, config.Denied}
)

// Verdict is what the policy made of the call when it arrived, whatever has become of it since.
func (c *Call) Verdict() config.Verdict {
	switch {
	case c.State == Denied:
		return config.Denied
	case c.Hold != nil:
		return config.Held
	}
	return config.Passed
}

// NoWait is the wait of a counter-offer that was approved as it was made. It is no measure of how fast people answer.
const NoWait = -time.Millisecond

// Decision also says how long the call had waited when it was made. It is empty for a call that was never held.
func (c *Call) Decision() (_ Decision, waited time.Duration) {
	switch {
	case c.Hold == nil:
		return "", 0
	case c.State == Rejected:
		return DecidedNo, max(c.Hold.Rejection.At.Sub(c.CreatedAt), 0)
	case c.Grant != nil:
		return Granted, 0
	case c.State != Held && c.Amends != "" && (c.Hold.Quorum == 0 || c.Hold.QuorumAt().Equal(c.CreatedAt)):
		return DecidedYes, NoWait
	case c.State != Held && !c.Hold.QuorumAt().IsZero():
		return DecidedYes, max(c.Hold.QuorumAt().Sub(c.CreatedAt), 0)
	}
	return Undecided, 0
}

// Time is when the call was sent or, if it has not been, made. Lists and figures go by it,
// since a call that was held for an hour and sent just now belongs to the last few minutes.
func (c *Call) Time() time.Time {
	if c.Send != nil {
		return c.Send.At
	}
	return c.CreatedAt
}
