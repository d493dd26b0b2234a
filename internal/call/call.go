// Package call defines the record of a guarded request: its states, the changes
// of state that are allowed, and what the result of a send means for it. It
// does no I/O, and only NewID reads the clock.
package call

import (
	"cmp"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/mark"
	"toolgate/internal/request"
)

// Cause is the gateway's own word for why a call or saga changed state.
type Cause string

// The causes.
const (
	ByAgent       Cause = "agent"
	ByReviewer    Cause = "reviewer"
	ByProbe       Cause = "reconcile"
	LateAnswer    Cause = "late_answer"
	Repeated      Cause = "repeat"
	PolicyChanged Cause = "policy_changed"
	TargetChanged Cause = "target_changed"
	SagaEnded     Cause = "saga_ended"
	StepEnded     Cause = "step"
	TimedOut      Cause = "timeout"
	NoAnswer      Cause = "no_answer"
	BrokenAnswer  Cause = "broken_answer"
	Unreachable   Cause = "unreachable"
	OwnerLost     Cause = "owner_lost"
	Disputed      Cause = "disputed"
	// Busy is why a request was not sent when the gateway itself had no process free for it.
	Busy Cause = "busy"
	// NoToken is why a request was not sent when the gateway could get no token for its upstream.
	NoToken Cause = "no_token"
	// Rewound is why a rewind is being undone: that is what a person made it for.
	Rewound Cause = "rewind"
	// GrantEnded is why a hold was cancelled after a grant had released it: that no longer covers it.
	GrantEnded Cause = "grant_ended"
	// Amended is why a call was rejected when its reviewer offered another in its place.
	Amended Cause = "amended"
	// Unspent is why a call expired although it was approved.
	Unspent Cause = "approval_unspent"
	// ByHost is why a hook's call succeeded or failed: its host said so.
	ByHost Cause = "host"
	// Ran is the cause of an allowed call whose host has run it, and has not said how that ended.
	Ran Cause = "ran"
)

// Call is the stored record of one guarded request. Its request and answer are
// stored apart, so that a change of state does not rewrite them.
type Call struct {
	ID     ID             `cbor:"1,keyasint"`
	State  State          `cbor:"2,keyasint"`
	Cause  Cause          `cbor:"3,keyasint,omitempty"`
	Caller request.Caller `cbor:"4,keyasint"`

	Upstream string `cbor:"5,keyasint"`
	// Tool is empty where no tool matched.
	Tool   string        `cbor:"6,keyasint,omitempty"`
	Method string        `cbor:"7,keyasint"`
	Effect config.Effect `cbor:"8,keyasint"`
	// Summary is one sentence for people, with redacted fields masked.
	Summary string `cbor:"9,keyasint,omitempty"`
	Saga    string `cbor:"10,keyasint,omitempty"`

	Risk    config.Level `cbor:"11,keyasint"`
	Reasons []Reason     `cbor:"12,keyasint,omitempty"`
	// Shadow marks a verdict that was recorded but not acted on.
	Shadow bool `cbor:"13,keyasint,omitempty"`

	// Fingerprint, EffectDigest and Parts are the request.Identity of its request.
	Fingerprint  request.Digest `cbor:"14,keyasint"`
	EffectDigest request.Digest `cbor:"15,keyasint"`
	Parts        request.Parts  `cbor:"16,keyasint"`
	// Key is the one idempotency key under which the call goes upstream.
	Key string `cbor:"17,keyasint,omitempty"`
	// Dedupe is the window in which identical requests replay a success.
	Dedupe time.Duration `cbor:"18,keyasint,omitempty"`

	CreatedAt time.Time `cbor:"19,keyasint"`
	// EndedAt is when the call reached its final state.
	EndedAt time.Time `cbor:"20,keyasint,omitzero"`
	// Uncollected marks a result that no request has received yet.
	Uncollected bool `cbor:"21,keyasint,omitempty"`
	// CollectedAt is when such a result was first asked for.
	CollectedAt time.Time `cbor:"22,keyasint,omitzero"`

	// Hold is nil for a call that was never held.
	Hold *approvals.Hold `cbor:"23,keyasint,omitempty"`
	// Send is the latest attempt; nil for a call that never entered Sending or Allowed.
	Send *Send `cbor:"24,keyasint,omitempty"`
	// Status is the upstream's latest; 0 where it gave none.
	Status int `cbor:"25,keyasint,omitempty"`
	// Charges are what the call costs its budgets while it is Charged.
	Charges []Charge `cbor:"26,keyasint,omitempty"`

	// ProbeAt is when an unknown call is next reconciled, and Probes how often it has been.
	ProbeAt    time.Time   `cbor:"27,keyasint,omitzero"`
	Probes     int         `cbor:"28,keyasint,omitempty"`
	Resolution *Resolution `cbor:"29,keyasint,omitempty"`
	// Dispute is a late answer that contradicted Resolution; only a person settles it.
	Dispute State `cbor:"30,keyasint,omitempty"`

	// SweepAt is when retention next looks at the call, once it is finished. It is
	// zero until retention's walk has had to pass over it.
	SweepAt time.Time `cbor:"31,keyasint,omitzero"`
	// Purged says that the request and answer have been deleted.
	Purged bool `cbor:"32,keyasint,omitempty"`

	// WindowMark is set where the caller's next write closes the window early; see change.Tx.WindowClosed.
	WindowMark ID `cbor:"33,keyasint,omitempty"`
	// Twin is set on a call that was held because an identical one had just run.
	Twin *Twin `cbor:"34,keyasint,omitempty"`
	// Reruns counts how often the gateway has put off an approved call whose send had no effect.
	Reruns int `cbor:"35,keyasint,omitempty"`
	// KeyID names the record of the agent's key under which the call was made, if there was one.
	KeyID string `cbor:"36,keyasint,omitempty"`
	// Policy is the one under which the call was made. It is empty on a store that only one gateway uses.
	Policy PolicyID `cbor:"37,keyasint,omitempty"`
	// BodyPieces is how many pieces a large body is stored in.
	BodyPieces int `cbor:"38,keyasint,omitempty"`
	// AnswerSize is about how large its stored answer is, so that room can be found before that is loaded.
	AnswerSize int64 `cbor:"39,keyasint,omitempty"`

	Attribution Attribution `cbor:"40,keyasint,omitzero"`
	// Rewind is the saga that a person has made to undo the call. No other can then have it.
	Rewind string `cbor:"41,keyasint,omitempty"`

	// LastProbe is the latest probe of an unknown call that proved nothing.
	LastProbe *Probe `cbor:"42,keyasint,omitempty"`

	// OutageSince is when the outage began in which the call became unknown; zero if that was in none.
	OutageSince time.Time `cbor:"45,keyasint,omitzero"`

	// Grant is set on a call that a grant let pass, or released from its hold.
	Grant *GrantUse `cbor:"46,keyasint,omitempty"`
	// Amended is set on a call that was rejected with a counter-offer, and Amends on that counter-offer.
	Amended *Amendment `cbor:"47,keyasint,omitempty"`
	Amends  ID         `cbor:"48,keyasint,omitempty"`

	// MarksSeen are those that its session had when it was made. MarksLeft go to whoever gets its answer.
	MarksSeen mark.Set      `cbor:"49,keyasint,omitempty"`
	MarksLeft []config.Mark `cbor:"50,keyasint,omitempty"`
	// Mask names what its tool masked when it was made. That stays masked, whatever becomes of the tool.
	Mask []string `cbor:"51,keyasint,omitempty"`

	// Host is the coding agent that runs the call itself. It is empty for a call that the gateway sends.
	Host string `cbor:"52,keyasint,omitempty"`
}

// GrantUse names the grant that stood in for a call's approval, and the reviewers who gave it.
type GrantUse struct {
	ID     string   `cbor:"1,keyasint" json:"id"`
	Givers []string `cbor:"2,keyasint" json:"givers"`
}

// PolicyID is the start of the hash of a policy's manifest.
type PolicyID string

// Claim identifies one attempt to send, so that only its owner can finish it.
type Claim uint64

// Send is one attempt to send a call.
type Send struct {
	Claim Claim `cbor:"1,keyasint"`
	// At is when the call first left.
	At time.Time `cbor:"2,keyasint"`
	// Deadline is when the attempt becomes unknown. Nothing leaves after it.
	Deadline time.Time `cbor:"3,keyasint"`
	// Repeat marks another try of an unknown call: only success settles it.
	Repeat bool `cbor:"4,keyasint,omitempty"`
	// Task is the MCP server's task for the attempt, if it made one in the agent's session.
	Task string `cbor:"5,keyasint,omitempty"`
	// Address is where it went. It is 0 in stores of format 1.
	Address Address `cbor:"6,keyasint,omitempty"`
	// Ambiguous marks a hook's call whose report could not be told from that of an earlier one.
	Ambiguous bool `cbor:"7,keyasint,omitempty"`
}

// Address is a digest of an upstream's address and of the gateway's environment.
type Address uint64

// Charge is an amount taken from one slot of one budget.
type Charge struct {
	Account string    `cbor:"1,keyasint"`
	Amount  string    `cbor:"2,keyasint"`
	Until   time.Time `cbor:"3,keyasint"`
}

// Resolution is how a person or a probe settled an unknown call.
type Resolution struct {
	Outcome State `cbor:"1,keyasint"`
	// Reviewer is empty where a probe settled it.
	Reviewer string    `cbor:"2,keyasint,omitempty"`
	Comment  string    `cbor:"3,keyasint,omitempty"`
	At       time.Time `cbor:"4,keyasint"`
	// Claim is the attempt that it speaks of.
	Claim Claim `cbor:"5,keyasint"`
}

// Probe is a probe that proved nothing.
type Probe struct {
	At time.Time `cbor:"1,keyasint"`
	// Status is that of its answer; 0 where it got none.
	Status int `cbor:"2,keyasint,omitempty"`
	// TooEarly says that it found no sign of the call, but before the call's deadline.
	TooEarly bool `cbor:"3,keyasint,omitempty"`
}

// Charged reports whether the call may have had an effect, and so counts against its budgets. A host's tool may have had one before it failed.
func (c *Call) Charged() bool {
	return c.State == Sending || c.State == Succeeded || c.State == Unknown || c.State == Allowed || c.State == Failed && c.IsHook()
}

// NeededApproval reports whether the call was held, or would have been but for a grant.
func (c *Call) NeededApproval() bool { return c.Hold != nil || c.Grant != nil }

// GrantID names the grant that admitted the call, or else the one that was given with its approval. It is empty if there is neither.
func (c *Call) GrantID() string {
	switch {
	case c.Grant != nil:
		return c.Grant.ID
	case c.Hold != nil:
		return c.Hold.Granted
	}
	return ""
}

// HasLeft reports whether the call has been sent, and has not come back to be sent again.
func (c *Call) HasLeft() bool { return c.State == Failed || c.Charged() }

// UndoSaga names the saga that knows whether the call is undone: its rewind, or else the one that it is a step of.
func (c *Call) UndoSaga() string { return cmp.Or(c.Rewind, c.Saga) }

// FreesKey reports whether a key bound to the call may start another.
func (c *Call) FreesKey() bool {
	return c.State == NotSent || c.State == Cancelled && (c.Cause == PolicyChanged || c.Cause == TargetChanged || c.Cause == GrantEnded)
}

// BlocksSameEffect reports whether writes with the call's EffectDigest must
// wait for it: it is unknown, or is being sent again while it is.
func (c *Call) BlocksSameEffect() bool {
	return c.State == Unknown || c.State == Sending && c.Send.Repeat
}

// Describe gives a scope the call's own fields, which are call.* in a config.
func (c *Call) Describe(scope *request.Scope) {
	scope.CallID, scope.Key = string(c.ID), c.Key
	if c.Send != nil {
		scope.SentAt = c.Send.At
	}
}
