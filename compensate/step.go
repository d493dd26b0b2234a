package compensate

import (
	"time"

	"toolgate/internal/call"
	"toolgate/internal/request"
)

// UndoState is where the undoing of a step, or one of its actions, stands.
type UndoState string

const (
	// NoUndo means that there is nothing to undo: the step had no effect, or its
	// tool says that it needs none.
	NoUndo UndoState = "none"
	// Ready is rendered and stored, and is sent if the saga fails.
	Ready UndoState = "ready"
	// Undoing is committed before the undo leaves. If its owner dies, its outcome
	// is unknown at its deadline.
	Undoing UndoState = "sending"
	// Undone is final.
	Undone UndoState = "done"
	// Missing marks a write whose tool has no undo.
	Missing UndoState = "missing"
	// Unrenderable marks an undo that could not be built from its step.
	Unrenderable UndoState = "unrenderable"
	// GaveUp marks an undo that has not run: it was refused, or ran out of tries.
	GaveUp UndoState = "failed"
	// InDoubt marks an undo that may have run, and that the gateway has stopped sending.
	InDoubt UndoState = "unknown"
	// Changed marks an undo that is held back, since it would overwrite a change
	// that was made after its step.
	Changed UndoState = "changed"
	// Resolved marks a step that a person has dealt with.
	Resolved UndoState = "resolved"
)

// Stuck reports whether only a person can move the undo on.
func (u UndoState) Stuck() bool {
	return u == Missing || u == Unrenderable || u == GaveUp || u == InDoubt || u == Changed
}

// Step is the stored record of one call of a saga, with the progress of its undo.
type Step struct {
	Call  call.ID    `cbor:"1,keyasint"`
	Tool  string     `cbor:"2,keyasint,omitempty"`
	State call.State `cbor:"3,keyasint"`
	// At is when State last changed.
	At time.Time `cbor:"4,keyasint"`
	// Reconciles says that a probe is trying to settle the unknown step.
	Reconciles bool `cbor:"5,keyasint,omitempty"`
	// Actions are its compensating requests, sent in this order.
	Actions []Action `cbor:"6,keyasint,omitempty"`
	// Override, if set, is the state of its undo whatever Actions say: Missing,
	// Unrenderable or Resolved.
	Override UndoState `cbor:"7,keyasint,omitempty"`
	// Problem says why the undo is Unrenderable. It quotes no values.
	Problem string `cbor:"8,keyasint,omitempty"`
	// UnsentEffect is the start of the effect digest of a call that ended unsent,
	// by which its retry takes its place.
	UnsentEffect uint64 `cbor:"9,keyasint,omitempty"`

	// Target digests the read by which its undo is checked; 0 if it needs no check.
	Target uint64 `cbor:"10,keyasint,omitempty"`
	// ReadBy is set while the read after its write is under way. No undo leaves
	// until that is recorded, or this time has passed.
	ReadBy time.Time `cbor:"11,keyasint,omitzero"`
	// Overwrite is a person's word that its undo is to be sent without the check.
	Overwrite bool `cbor:"12,keyasint,omitempty"`
	// Unchecked says that its undo was sent with no read from after the write to compare with.
	Unchecked bool `cbor:"13,keyasint,omitempty"`

	// Place orders a saga's steps as they were sent. It starts at 1, and has gaps.
	Place uint64 `cbor:"14,keyasint,omitempty"`

	// Rewind and Caller are set on a step of a rewind: they are its ID, and who made the call.
	// A completed saga that is read for show has such a step in place of its own, if there is one.
	Rewind string          `cbor:"15,keyasint,omitempty"`
	Caller *request.Caller `cbor:"16,keyasint,omitempty"`
	// ResolvedBy names the person who said that they had dealt with it.
	ResolvedBy string `cbor:"17,keyasint,omitempty"`
}

// Action is the progress of one compensating request.
type Action struct {
	State      UndoState `cbor:"1,keyasint"`
	Repeatable bool      `cbor:"2,keyasint,omitempty"`
	// Attempts counts its sends, since a person last retried it.
	Attempts int        `cbor:"3,keyasint,omitempty"`
	Claim    call.Claim `cbor:"4,keyasint,omitempty"`
	// At is the deadline while Undoing, the next try while Ready, else when it ended.
	At time.Time `cbor:"5,keyasint,omitzero"`
	// Status is the upstream's latest.
	Status int `cbor:"6,keyasint,omitempty"`
	// Name is the request as the config words it. It is empty in stores of format 1.
	Name string `cbor:"7,keyasint,omitempty"`
	// Problem says why it is stuck, where Status does not. It quotes no values.
	Problem string `cbor:"8,keyasint,omitempty"`

	// Refused says that the upstream definitely refused the latest attempt.
	Refused bool `cbor:"9,keyasint,omitempty"`
	// SpentKeys counts the idempotency keys that it has given up after a refusal.
	SpentKeys int `cbor:"10,keyasint,omitempty"`
	// DoubtSince is when an attempt first ended unknown. No later refusal proves that it did not run.
	DoubtSince time.Time `cbor:"11,keyasint,omitzero"`
	// RepeatFor is how long its upstream remembers its key; 0 where a repeat is harmless without one.
	RepeatFor time.Duration `cbor:"12,keyasint,omitempty"`
	// FailedReads counts the checks in a row that could not read the target.
	FailedReads int `cbor:"13,keyasint,omitempty"`
	// FirstDoubt is the claim of the attempt that set DoubtSince.
	FirstDoubt call.Claim `cbor:"14,keyasint,omitempty"`
	// Cause is why the latest attempt has no trustworthy answer, if the gateway knows.
	Cause call.Cause `cbor:"15,keyasint,omitempty"`
}

// MayHaveRun reports whether the request is not known to be done, and yet may be.
func (a *Action) MayHaveRun() bool {
	if a.State == GaveUp && a.FromFormat1() {
		// That kept only how its last try ended, and called more answers failures.
		lastUnknown := a.Status != 0 && call.StateForStatus(a.Status) == call.Unknown
		return lastUnknown || a.Repeatable && (a.Status == 0 || a.Attempts > 1)
	}
	return a.State == InDoubt || a.State != Undone && !a.DoubtSince.IsZero()
}

// FromFormat1 reports whether the request was planned by a gateway of store format 1, which gave it no name.
func (a *Action) FromFormat1() bool { return a.Name == "" }

// stoppedByCheck reports whether it was its check, and not its upstream, that left the request to a person.
func (a *Action) stoppedByCheck() bool { return a.State == Changed || a.FailedReads > 0 }

// maySend reports whether sending the request now cannot make it run twice.
func (a *Action) maySend(now time.Time) bool {
	return !a.MayHaveRun() || a.Repeatable && (a.RepeatFor == 0 || now.Before(a.DoubtSince.Add(a.RepeatFor)))
}

// onlyDoubtIsLatest reports whether no attempt but the latest may have run.
func (a *Action) onlyDoubtIsLatest() bool { return !a.DoubtSince.IsZero() && a.FirstDoubt == a.Claim }

// giveUp leaves the request to a person.
func (a *Action) giveUp(problem string, now time.Time) {
	state := GaveUp
	if a.MayHaveRun() {
		state = InDoubt
	}
	a.State, a.Problem, a.At = state, problem, now
}

// unsent reports whether a call in this state has ended without reaching its upstream's handler.
func unsent(state call.State) bool {
	return state.Final() && state != call.Succeeded && state != call.Failed
}

// Undo sums up the undoing of the step.
func (s *Step) Undo() UndoState {
	switch {
	case s.State != call.Succeeded:
		return NoUndo
	case s.Override != "":
		return s.Override
	case len(s.Actions) == 0:
		return NoUndo
	}
	if i := s.nextAction(); i >= 0 {
		return s.Actions[i].State
	}
	return Undone
}

// nextAction is the first action that is not done, or -1.
func (s *Step) nextAction() int {
	for i, action := range s.Actions {
		if action.State != Undone {
			return i
		}
	}
	return -1
}
