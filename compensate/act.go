package compensate

import (
	"slices"

	"toolgate/approvals"
)

// ActKind is something that a person can do with a saga.
type ActKind string

// The kinds.
const (
	Aborted   ActKind = "aborted"
	Finished  ActKind = "completed"
	Retried   ActKind = "retried"
	DealtWith ActKind = "resolved"
)

// Act is one thing that a person has done with a saga.
type Act struct {
	Kind ActKind        `cbor:"1,keyasint"`
	Vote approvals.Vote `cbor:"2,keyasint"`
	// Steps counts those that were given new tries, or were marked as dealt with.
	Steps int `cbor:"3,keyasint,omitempty"`
	// Leave is what a retry was allowed to do.
	Leave Leave `cbor:"4,keyasint,omitzero"`
}

// maxActs keeps a saga's record small. The ledger has every act, though not its comment.
const maxActs = 50

// History returns what people have done with the saga, oldest first.
func (s *Saga) History() []Act {
	if len(s.Acts) == 0 && s.Resolution != nil { // an earlier version kept only that
		return []Act{{Kind: DealtWith, Vote: *s.Resolution}}
	}
	return s.Acts
}

// Note adds to the saga's History. To make room it drops the oldest retry, if there is one, as that has no comment to lose.
func (s *Saga) Note(act Act) {
	if s.Acts = s.History(); len(s.Acts) == maxActs {
		oldest := max(0, slices.IndexFunc(s.Acts, func(a Act) bool { return a.Kind == Retried }))
		s.Acts = slices.Delete(s.Acts, oldest, oldest+1)
	}
	s.Acts = append(s.Acts, act)
}
