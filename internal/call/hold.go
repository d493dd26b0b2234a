package call

import (
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// This file turns what package approvals decides about a hold into the call's
// next state. Nothing here sets that state: the caller commits it.

// Approve adds a vote for the call with that fingerprint. It returns the call's
// next state, and whether the vote was new: approving twice changes nothing.
func (c *Call) Approve(cfg *config.Config, fingerprint string, vote approvals.Vote) (next State, counted bool, err error) {
	if err := vote.Reviewer.MayApprove(cfg, c.Caller, c.Hold); err != nil {
		return c.State, false, err
	}
	if fingerprint != c.Fingerprint.String() {
		return c.State, false, refusal.New(refusal.Conflict, "That is not this call's fingerprint. Read the call again, and approve what it says.")
	}
	ended := c.State == Rejected || c.State == Expired || c.State == Cancelled
	if c.Hold.ApprovedBy(vote.Reviewer) && !ended {
		return c.State, false, nil
	}
	if !c.State.Pending() {
		return c.State, false, refusal.New(refusal.Conflict, "This call %s, so it cannot be approved.", c.Phrase())
	}
	c.Hold.Approvals = append(c.Hold.Approvals, vote)
	if c.State == Approved || !c.Hold.HasQuorum(cfg, c.Caller) {
		return c.State, true, nil
	}
	c.Hold.ScheduleRun(vote.At)
	return Approved, true, nil
}

// ErrAlreadyRejected is the refusal of a second rejection.
var ErrAlreadyRejected = refusal.New(refusal.Conflict, "This call has already been rejected.")

// Reject records a rejection and returns the call's next state. A call that has
// already been sent keeps its state, but will not be sent again.
func (c *Call) Reject(vote approvals.Vote) (State, error) {
	if err := vote.Reviewer.MayDecide(c.Caller, c.Hold); err != nil {
		return c.State, err
	}
	if c.State == Rejected {
		return c.State, ErrAlreadyRejected
	}
	if c.Hold == nil || c.State.Final() {
		return c.State, refusal.New(refusal.Conflict, "This call %s, so it cannot be rejected.", c.Phrase())
	}
	c.Hold.Rejection = &vote
	if c.State.Pending() {
		return Rejected, nil
	}
	return c.State, nil
}

// ErrNotSentByAgent is why a counter-offer does not run at anyone else's word.
var ErrNotSentByAgent = refusal.New(refusal.Conflict, "This call is a reviewer's counter-offer. It runs only if its agent sends it.")

// RunNow has the gateway send an approved call without waiting for its agent.
// It takes a reviewer who may approve the call.
func (c *Call) RunNow(cfg *config.Config, r approvals.Reviewer, now time.Time) error {
	if err := r.MayApprove(cfg, c.Caller, c.Hold); err != nil {
		return err
	}
	if c.State != Approved {
		return refusal.New(refusal.Conflict, "This call %s. Only an approved call can be run.", c.Phrase())
	}
	if c.Hold.Proposed {
		return ErrNotSentByAgent
	}
	if c.IsHook() {
		return ErrRunByHost
	}
	c.Hold.RunAt = now
	return nil
}

// HoldExpired reports whether the call is still pending, past its hold's end.
func (c *Call) HoldExpired(now time.Time) bool { return c.State.Pending() && c.Hold.Expired(now) }

// ApprovalStillValid reports whether a call that was held may still run on its
// votes under cfg, which would send it to this target.
func (c *Call) ApprovalStillValid(cfg *config.Config, target request.Digest) bool {
	if c.Hold.Rejection != nil || !c.Hold.StillApplies(cfg, c.Caller, target) {
		return false
	}
	return c.State != Approved || c.Hold.HasQuorum(cfg, c.Caller)
}
