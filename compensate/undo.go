package compensate

import (
	"fmt"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/backoff"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
)

// maxBackoff bounds the pause between two tries of an undo.
const maxBackoff = 5 * time.Minute

// Task names one compensating request of a saga.
type Task struct {
	Call   call.ID
	Action int
}

// Key is the idempotency key under which every attempt at the task is sent.
func (t Task) Key() string { return fmt.Sprintf("%s-undo-%d", t.Call, t.Action) }

func (s *Saga) action(task Task) *Action { return &s.Step(task.Call).Actions[task.Action] }

// InFlight returns the undo that is being sent. There is at most one.
func (s *Saga) InFlight() (Task, *Action) {
	for _, step := range s.Steps {
		for i := range step.Actions {
			if step.Actions[i].State == Undoing {
				return Task{Call: step.Call, Action: i}, &step.Actions[i]
			}
		}
	}
	return Task{}, nil
}

// IsDue reports whether Advance has anything to do.
func (s *Saga) IsDue(now time.Time) bool { return !s.DueAt.IsZero() && !now.Before(s.DueAt) }

// Advance times an open saga out, or finds a failed one's next undo. If it
// returns a task, the caller must Begin it.
func (s *Saga) Advance(cfg config.Sagas, now time.Time) (task Task, ok bool) {
	if !s.IsDue(now) {
		return Task{}, false
	}
	switch {
	case s.State == Compensating:
		return s.next(cfg, now)
	case cfg.OnTimeout == config.TimeoutCompensate:
		s.fail(call.TimedOut, cfg, now)
	default:
		s.end(NeedsAttention, call.TimedOut, now)
	}
	return Task{}, false
}

// next picks the newest step that can be undone, or ends the saga.
func (s *Saga) next(cfg config.Sagas, now time.Time) (Task, bool) {
	if _, action := s.InFlight(); action != nil {
		s.DueAt = action.At
		return Task{}, false
	}
	if s.anyStep(func(state call.State) bool { return state == call.Sending }) {
		s.DueAt = time.Time{} // the step's own end resumes the saga
		return Task{}, false
	}
	if now.Before(s.SettleBy) && slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Reconciles }) {
		s.DueAt = s.SettleBy
		return Task{}, false
	}
	result := Compensated
	for _, step := range slices.Backward(s.Steps) {
		undo := step.Undo()
		if undo == Ready {
			i := step.nextAction()
			if at := step.Actions[i].At; now.Before(at) {
				s.DueAt = at
				return Task{}, false
			}
			return Task{Call: step.Call, Action: i}, true
		}
		if undo.Stuck() || step.State == call.Unknown {
			result = NeedsAttention
			if cfg.OnStuck == config.StuckStop {
				break
			}
		}
	}
	s.end(result, s.Cause, now)
	return Task{}, false
}

// Begin marks a task as being sent.
func (s *Saga) Begin(task Task, claim call.Claim, deadline time.Time) {
	action := s.action(task)
	action.State, action.Claim, action.At = Undoing, claim, deadline
	action.Attempts++
	s.DueAt = deadline
}

// Finish notes how an attempt ended, and reports whether that was news. A
// success counts even after its deadline.
func (s *Saga) Finish(task Task, claim call.Claim, outcome call.State, status int, cfg config.Sagas, now time.Time) bool {
	action := s.action(task)
	late := action.State != Undoing
	if action.Claim != claim || action.State == Undone || late && outcome != call.Succeeded {
		return false
	}
	action.Status, action.At = status, now
	switch {
	case outcome == call.Succeeded:
		action.State = Undone
	case outcome == call.Unknown && !action.Repeatable:
		action.State = InDoubt
	case outcome == call.Failed, action.Attempts >= cfg.UndoAttempts:
		action.State = GaveUp
	default:
		action.State, action.At = Ready, now.Add(backoff.Doubling(cfg.UndoBackoff, action.Attempts-1, maxBackoff))
	}
	s.resume(now)
	return true
}

// Retry gives undos that gave up a fresh set of tries. One that may already
// have run is sent again only if a person has found that it did not.
func (s *Saga) Retry(resendUnknown bool, now time.Time) error {
	if err := s.stuck(); err != nil {
		return err
	}
	for _, step := range s.Steps {
		for i, action := range step.Actions {
			if action.State == GaveUp || action.State == InDoubt && resendUnknown {
				step.Actions[i] = Action{State: Ready, Repeatable: action.Repeatable}
			}
		}
	}
	s.resume(now)
	return nil
}

// Resolve takes a person's word that the steps that could not be undone have
// been dealt with. Steps that were waiting behind them are then undone.
func (s *Saga) Resolve(vote approvals.Vote) error {
	if err := s.stuck(); err != nil {
		return err
	}
	if s.anyStep(unfinished) {
		return refusal.New(refusal.Conflict, "A step of this saga is still unknown. Resolve that call first.")
	}
	for i := range s.Steps {
		if s.Steps[i].Undo().Stuck() {
			s.Steps[i].Override = Resolved
		}
	}
	s.Resolution = &vote
	s.resume(vote.At)
	return nil
}

func (s *Saga) stuck() error {
	if s.State != NeedsAttention {
		return refusal.New(refusal.Conflict, "This saga is %s, and needs no attention.", s.State)
	}
	if !s.Failed() {
		return refusal.New(refusal.Conflict, "This saga timed out before it ended. Complete it or abort it.")
	}
	return nil
}
