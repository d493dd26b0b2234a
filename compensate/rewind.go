package compensate

import (
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// A rewind is a saga that a person makes afterwards, out of calls that have run. It
// has failed from the start, and is undone like any other. No agent owns it.

// Rewind is what a saga that is a rewind has besides.
type Rewind struct {
	// By is who made it, and why.
	By approvals.Vote `cbor:"1,keyasint"`
	// Agents and Tenants are those of its calls, sorted. Tenants has "" for calls that are in none.
	Agents  []string `cbor:"2,keyasint"`
	Tenants []string `cbor:"3,keyasint"`
	// Needs has what approving its calls takes, once for each kind.
	Needs   []approvals.Needs `cbor:"4,keyasint,omitempty"`
	LeftOut LeftOut           `cbor:"5,keyasint,omitzero"`
}

// LeftOut is the calls that were chosen with a rewind's own, could not be in it, and may still stand.
type LeftOut struct {
	Count int `cbor:"1,keyasint"`
	// Filters is the query that chose them all.
	Filters string `cbor:"2,keyasint"`
}

// NewRewind returns a rewind with no steps yet.
func NewRewind(by approvals.Vote, leftOut LeftOut) *Saga {
	s := New("rewind-"+string(call.NewID()), request.Caller{}, by.At)
	s.Rewind, s.Cause, s.SettleBy = &Rewind{By: by, LeftOut: leftOut}, call.Rewound, by.At
	s.resume(by.At)
	return s
}

// StepToRewind returns the step with which a rewind would undo a call. It has the undo
// that was planned when the call ran, if that was in a saga. AsStep may be nil.
func StepToRewind(c *call.Call, asStep *Step) *Step {
	step := &Step{Call: c.ID, Tool: c.Tool, State: c.State, At: c.EndedAt, Caller: &c.Caller}
	if asStep != nil {
		step.Actions, step.Target = slices.Clone(asStep.Actions), asStep.Target
	}
	return step
}

// Take adds a step from StepToRewind, as the newest. Needs is what approving its call takes.
func (s *Saga) Take(step Step, needs approvals.Needs) {
	step.Rewind = s.ID
	s.placeLast(&step)
	s.add(&step)

	r := s.Rewind
	r.Agents, r.Tenants = withSorted(r.Agents, step.Caller.Name()), withSorted(r.Tenants, step.Caller.Tenant)
	if len(needs) > 0 && !slices.ContainsFunc(r.Needs, needs.Same) {
		r.Needs = append(r.Needs, needs)
	}
	if s.Caller = (request.Caller{}); len(r.Agents) == 1 {
		s.Caller.Agent = step.Caller.Agent
	}
	if len(r.Tenants) == 1 {
		s.Caller.Tenant = step.Caller.Tenant
	}
}

func withSorted(names []string, name string) []string {
	if i, found := slices.BinarySearch(names, name); !found {
		return slices.Insert(names, i, name)
	}
	return names
}

// Name is "the saga order-1". A rewind's ID says by itself what it is.
func (s *Saga) Name() string {
	if s.Rewind != nil {
		return s.ID
	}
	return "the saga " + s.ID
}

// Agent is the name of the agent whose calls the saga has. It is empty for a rewind of several agents' calls.
func (s *Saga) Agent() string {
	if s.Rewind != nil && len(s.Rewind.Agents) > 1 {
		return ""
	}
	return s.Caller.Name()
}

// CallerOf returns who made one of the saga's steps.
func (s *Saga) CallerOf(id call.ID) request.Caller {
	if s.Rewind != nil {
		return *s.Step(id).Caller
	}
	return s.Caller
}

// BelongsTo reports whether a caller opened the saga, which may be nil.
func (s *Saga) BelongsTo(caller request.Caller) bool {
	return s != nil && s.Rewind == nil && s.Caller.ID() == caller.ID()
}

// Tenants lists those that a reviewer must all see in order to see the saga.
func (s *Saga) Tenants() []string {
	if s.Rewind != nil {
		return s.Rewind.Tenants
	}
	return []string{s.Caller.Tenant}
}

// SeenBy reports whether a reviewer may see the saga, which may be nil.
func (s *Saga) SeenBy(r approvals.Reviewer) bool {
	return s != nil && r.SeesEach(s.Tenants())
}

// MayDecide refuses a reviewer who may not act on the saga. A rewind takes one who could have made it.
func (s *Saga) MayDecide(r approvals.Reviewer) error {
	if !s.SeenBy(r) {
		return refusal.NoSuchSaga
	}
	if s.Rewind != nil {
		for _, needs := range s.Rewind.Needs {
			if roles := needs.RolesLacking(r); roles != "" {
				return refusal.New(refusal.Forbidden, "A call of this rewind needs a reviewer with the role %s.", roles)
			}
		}
	}
	return r.MayAct()
}

// LeavesNothing reports whether a call in this state is undone, needs no undo, or has been dealt with by a person.
func (u UndoState) LeavesNothing() bool { return u == Undone || u == NoUndo || u == Resolved }

// HoldBack leaves a task to a person, unsent. The problem quotes no values.
func (s *Saga) HoldBack(task Task, problem string, now time.Time) {
	s.action(task).giveUp(problem, now)
	s.resume(now)
}

// rewoundRefusal is ReplayRefusal for a call that a rewind has taken, or may have taken, back.
func rewoundRefusal(undo UndoState) *refusal.Error {
	const advice = "Do not repeat it without asking them."
	switch undo {
	case Undone:
		return refusal.New(refusal.SagaClosed, "A person has since had it undone. %s", advice)
	case Resolved:
		return refusal.New(refusal.SagaClosed, "A person has since asked to have it undone, and has dealt with it by hand. %s", advice)
	default:
		return refusal.New(refusal.SagaClosed, "A person has since asked to have it undone, but it is not known to be (undo: %s), so it may still stand. %s", undo, advice)
	}
}
