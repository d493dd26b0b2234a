// Package compensate decides a saga's life: when it fails, how each step is
// undone, what an undo's answer means, and when to try it again. It does no I/O
// and reads no clock; its methods change a Saga and the steps that it has asked
// its Store for, which the caller commits.
package compensate

import (
	"encoding/binary"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// State is where a saga stands.
type State string

const (
	// Open takes steps.
	Open State = "open"
	// Completed is final: its steps stand.
	Completed State = "completed"
	// Compensating has failed, and is awaiting or undoing its steps. After a
	// crash it goes on from its record.
	Compensating State = "compensating"
	// Compensated has failed, and each step that ran is undone, needs no undo, or
	// has been dealt with by a person.
	Compensated State = "compensated"
	// NeedsAttention waits for a person: it timed out, or something is left.
	NeedsAttention State = "needs_attention"
)

// States lists every state.
var States = []State{Open, Completed, Compensating, Compensated, NeedsAttention}

// Final reports whether the saga needs nothing more.
func (s State) Final() bool { return s == Completed || s == Compensated }

var statePhrases = map[State]string{
	Open: "is open", Completed: "is complete", Compensating: "is being undone", Compensated: "has been undone", NeedsAttention: "needs attention",
}

// Phrase completes "This saga …".
func (s State) Phrase() string { return statePhrases[s] }

// Saga is the stored record of a group of writes that stand or fall together.
// Its size does not depend on the number of its steps.
type Saga struct {
	ID     string         `cbor:"1,keyasint"`
	Caller request.Caller `cbor:"2,keyasint"`
	State  State          `cbor:"3,keyasint"`
	// Cause is why it left Open.
	Cause call.Cause `cbor:"4,keyasint,omitempty"`
	// Packed has the steps of a saga that an earlier version stored as one record.
	Packed []Step `cbor:"5,keyasint,omitempty"`

	CreatedAt time.Time `cbor:"6,keyasint"`
	UpdatedAt time.Time `cbor:"7,keyasint"`
	// DueAt is when it next needs the gateway; zero while it waits for others.
	DueAt time.Time `cbor:"8,keyasint,omitzero"`
	// SettleBy ends the wait for unknown steps. It is set when the saga fails.
	SettleBy time.Time `cbor:"9,keyasint,omitzero"`
	// Completing says that a completing step succeeded while others were unfinished.
	Completing bool `cbor:"10,keyasint,omitempty"`
	// Resolution is a person's latest word that what was left has been dealt with.
	Resolution *approvals.Vote `cbor:"11,keyasint,omitempty"`
	// SweepAt is when retention deletes a finished saga.
	SweepAt time.Time `cbor:"12,keyasint,omitzero"`

	// Counts has the number of steps in each state that has any.
	Counts map[call.State]int `cbor:"13,keyasint,omitempty"`
	// LastPlace is the latest Place given to a step.
	LastPlace uint64 `cbor:"14,keyasint,omitempty"`
	// Flight is what InFlight returns, once the saga has no Packed steps.
	Flight *Flight `cbor:"15,keyasint,omitempty"`
	// Policy is the one whose replicas take it on, where several can share a store.
	Policy call.PolicyID `cbor:"16,keyasint,omitempty"`
	// StoppedBy is the latest pause of a tool or an upstream to have turned one of its steps away.
	StoppedBy string `cbor:"17,keyasint,omitempty"`
	// Rewind is nil unless a person made the saga. Caller then has only what its steps' callers have in common.
	Rewind *Rewind `cbor:"18,keyasint,omitempty"`
	// WaitsFor names the failing upstream for which its next undo has been put off, if it has.
	WaitsFor string `cbor:"19,keyasint,omitempty"`

	// FailedBy is the step whose end failed it, if one did.
	FailedBy call.ID `cbor:"20,keyasint,omitempty"`
	// Acts has the latest things that people have done with it, oldest first. Read it through History.
	Acts []Act `cbor:"21,keyasint,omitempty"`

	// store has the steps that are not loaded; nil if there are none to be had.
	store  Store
	loaded map[call.ID]*Step
}

// New opens a saga.
func New(id string, caller request.Caller, now time.Time) *Saga {
	return &Saga{ID: id, Caller: caller, State: Open, CreatedAt: now, UpdatedAt: now, loaded: map[call.ID]*Step{}}
}

// Failed reports whether the saga's steps are to be undone.
func (s *Saga) Failed() bool { return !s.SettleBy.IsZero() }

// IsNeeded reports whether the saga and its calls must be kept, whatever their age.
// That is also true of a completed saga whose step has since been disputed.
func (s *Saga) IsNeeded() bool { return !s.State.Final() || s.anyStep(unfinished) }

// Pending returns the steps that are held or approved.
func (s *Saga) Pending() []*Step {
	if !s.anyStep(call.State.Pending) {
		return nil
	}
	return s.all(pendingSteps)
}

func unfinished(state call.State) bool { return !state.Final() }

// Record notes that a step's call changed state, and draws the consequences.
// Tool is nil for a request that matched none. MayBeRetried says that the
// step, if it is unknown or has expired, is not yet a reason to fail the saga.
func (s *Saga) Record(c *call.Call, tool *config.Tool, mayBeRetried bool, cfg config.Sagas, now time.Time) {
	step := s.Step(c.ID)
	if step == nil {
		s.makeRoomFor(c, cfg)
		step = &Step{Call: c.ID, Tool: c.Tool}
	} else {
		s.remove(step)
	}
	// A step that waited for approval takes its place when it runs.
	if step.Place == 0 || c.State == call.Sending && !c.Send.Repeat {
		s.placeLast(step)
	}
	step.State, step.At = c.State, now
	step.Reconciles = c.State == call.Unknown && !c.ProbeAt.IsZero()
	if unsent(c.State) {
		step.UnsentEffect = effectOf(c)
	}
	s.add(step)
	s.UpdatedAt = now

	if s.Failed() {
		if s.State == Compensating || !c.State.Final() || c.Send != nil {
			s.resume(now)
		}
		return
	}
	if s.State != Open {
		return
	}
	if cfg.OnFailure == config.FailureCompensate && failsSaga(c, tool, step.Reconciles || mayBeRetried, cfg) {
		s.FailedBy = c.ID
		s.fail(call.StepEnded, cfg, now)
		return
	}
	if c.State == call.Succeeded && tool != nil && tool.CompletesSaga {
		s.Completing = true
	} else if c.State.Final() && c.State != call.Succeeded {
		// Whether the saga is whole without this step is for the agent to say.
		s.Completing = false
	}
	switch {
	case s.Completing && !s.anyStep(unfinished):
		s.end(Completed, call.StepEnded, now)
	case s.anyStep(func(state call.State) bool { return state.Pending() || state == call.Sending }):
		s.DueAt = time.Time{}
	default:
		s.DueAt = now.Add(cfg.Timeout)
	}
}

func effectOf(c *call.Call) uint64 { return binary.BigEndian.Uint64(c.EffectDigest[:]) }

// makeRoomFor drops the unsent step that a new call retries, and the oldest unsent
// one if the saga is full. They left nothing to undo, and their calls are still kept.
func (s *Saga) makeRoomFor(c *call.Call, cfg config.Sagas) {
	if !s.anyStep(unsent) {
		return
	}
	for _, retried := range s.all(unsentWith(effectOf(c))) {
		s.remove(retried)
	}
	if s.Length() < cfg.MaxSteps {
		return
	}
	if oldest := s.first(Query{Set: unsentSteps}); oldest != nil {
		s.remove(oldest)
	}
}

// failsSaga reports whether a step's state fails its saga. MayGoOn says that a
// probe or a retry could still take the step further, if it is unknown or has expired.
func failsSaga(c *call.Call, tool *config.Tool, mayGoOn bool, cfg config.Sagas) bool {
	recoverable := cfg.Recoverable
	if tool != nil {
		recoverable = tool.Recoverable
	}
	switch c.State {
	case call.Denied:
		return true
	case call.Rejected:
		return c.Amended == nil // its counter-offer takes its place
	case call.Failed:
		return !slices.Contains(recoverable, c.Status)
	case call.Unknown, call.Expired:
		return !mayGoOn
	default:
		return false
	}
}

// CheckNewStep refuses a caller's new step if the saga cannot take it.
func (s *Saga) CheckNewStep(caller request.Caller, cfg config.Sagas) *refusal.Error {
	switch {
	case !s.BelongsTo(caller):
		return refusal.New(refusal.Forbidden, "The saga id %s is taken by another agent. Choose another.", s.ID)
	case s.State != Open:
		return s.closed()
	case s.Length() >= cfg.MaxSteps && !s.anyStep(unsent):
		return refusal.New(refusal.InvalidRequest, "The saga %s has reached its limit of %d steps. Complete or abort it.", s.ID, s.Length())
	}
	return nil
}

// Complete lets the saga's steps stand. Only a reviewer completes one that has
// timed out.
func (s *Saga) Complete(by call.Cause, now time.Time) error {
	switch {
	case s.State == Completed:
		return nil
	case s.Failed(), s.State != Open && by != call.ByReviewer:
		return s.closed()
	case s.anyStep(unfinished):
		return refusal.New(refusal.InFlight, "The saga %s has a step that is held, in flight or unknown. Complete it once that step has ended.", s.ID)
	}
	s.end(Completed, by, now)
	return nil
}

// Abort fails the saga, unless it has completed.
func (s *Saga) Abort(by call.Cause, cfg config.Sagas, now time.Time) error {
	if s.State == Completed {
		return s.closed()
	}
	if !s.Failed() {
		s.fail(by, cfg, now)
	}
	return nil
}

// closed is the refusal for using a saga that is no longer open.
func (s *Saga) closed() *refusal.Error {
	if s.Rewind != nil {
		return refusal.New(refusal.SagaClosed, "A rewind is never open, so it cannot be completed. It %s.", s.State.Phrase())
	}
	return refusal.New(refusal.SagaClosed, "The saga %s is no longer open: it is %s. Start again under a new saga id.", s.ID, s.State)
}

// UndoOf is what has become of a step that ran, now that its saga has failed. It is
// empty for any other call. The saga may be nil.
func (s *Saga) UndoOf(id call.ID) UndoState {
	if s == nil || !s.Failed() || s.Step(id) == nil || s.Step(id).State != call.Succeeded {
		return ""
	}
	step := s.Step(id)
	undo := step.Undo()
	// What became of its latest try must not hide that an earlier one may have run.
	if (undo == Ready || undo == Changed || undo == GaveUp) && step.Actions[step.nextAction()].MayHaveRun() {
		return InDoubt
	}
	return undo
}

// ReplayRefusal says why a step's result must not be given to its agent again,
// now that the saga has failed. It is nil if the result may be given. The saga may be nil.
func (s *Saga) ReplayRefusal(id call.ID) *refusal.Error {
	switch undo := s.UndoOf(id); {
	case undo == "", undo == NoUndo, undo == Missing:
		return nil
	case s.Rewind != nil:
		return rewoundRefusal(undo)
	case undo == Undone:
		return refusal.New(refusal.SagaClosed, "Its saga has since failed, and it was undone. Start again under a new saga id.")
	case undo == Resolved:
		return refusal.New(refusal.SagaClosed, "Its saga has since failed, and a person has dealt with it by hand. Do not repeat it without asking them.")
	default:
		return refusal.New(refusal.SagaClosed, "Its saga has since failed, but it is not known to be undone (undo: %s), so it may still stand. Do not repeat it; read the saga's state, or tell a person.", undo)
	}
}

func (s *Saga) fail(cause call.Cause, cfg config.Sagas, now time.Time) {
	s.Cause, s.SettleBy = cause, now.Add(cfg.SettleWait)
	if s.Length() == 0 {
		s.end(Compensated, cause, now)
		return
	}
	s.resume(now)
}

// resume has Advance look at a failed saga again.
func (s *Saga) resume(now time.Time) {
	s.State, s.DueAt, s.UpdatedAt = Compensating, now, now
}

func (s *Saga) end(state State, cause call.Cause, now time.Time) {
	s.State, s.Cause, s.DueAt, s.UpdatedAt = state, cause, time.Time{}, now
}
