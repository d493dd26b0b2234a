package compensate

import (
	"time"

	"toolgate/internal/call"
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
	// GaveUp marks an undo that was refused, or ran out of tries.
	GaveUp UndoState = "failed"
	// InDoubt marks an undo that may have run, and may not be sent again.
	InDoubt UndoState = "unknown"
	// Resolved marks a step that a person has dealt with.
	Resolved UndoState = "resolved"
)

// Stuck reports whether only a person can move the undo on.
func (u UndoState) Stuck() bool {
	return u == Missing || u == Unrenderable || u == GaveUp || u == InDoubt
}

// Step is one call of a saga.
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
}

// Action is the progress of one compensating request.
type Action struct {
	State      UndoState  `cbor:"1,keyasint"`
	Repeatable bool       `cbor:"2,keyasint,omitempty"`
	Attempts   int        `cbor:"3,keyasint,omitempty"`
	Claim      call.Claim `cbor:"4,keyasint,omitempty"`
	// At is the deadline while Undoing, the next try while Ready, else when it ended.
	At time.Time `cbor:"5,keyasint,omitzero"`
	// Status is the upstream's latest.
	Status int `cbor:"6,keyasint,omitempty"`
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
