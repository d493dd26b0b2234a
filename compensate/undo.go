package compensate

import (
	"fmt"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/backoff"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

const (
	// maxBackoff bounds the pause between two tries of an undo, unless its upstream asks for more.
	maxBackoff = 5 * time.Minute
	// maxRetryAfter is the longest wait that an upstream may ask for without a person being told.
	maxRetryAfter = time.Hour
)

// Task names one compensating request of a saga.
type Task struct {
	Call   call.ID
	Action int
}

// Key is the idempotency key under which a task is sent. It changes only when a
// person retries a refusal, which an upstream that remembers keys would just repeat.
func (s *Saga) Key(task Task) string {
	key := fmt.Sprintf("%s-undo-%d", task.Call, task.Action)
	if spent := s.action(task).SpentKeys; spent > 0 {
		return fmt.Sprintf("%s-%d", key, spent)
	}
	return key
}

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
// returns a task, the caller must check it and then Begin it.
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
	if i := slices.IndexFunc(s.Steps, func(step Step) bool { return now.Before(step.ReadBy) }); i >= 0 {
		s.DueAt = s.Steps[i].ReadBy
		return Task{}, false
	}
	result := Compensated
	for _, step := range slices.Backward(s.Steps) {
		if i := step.nextAction(); step.Undo() == Ready {
			switch action := &step.Actions[i]; {
			case now.Before(action.At):
				s.DueAt = action.At
				return Task{}, false
			case action.maySend(now):
				return Task{Call: step.Call, Action: i}, true
			default:
				action.giveUp("its upstream may have forgotten its idempotency key", now)
			}
		}
		if step.Undo().Stuck() || step.State == call.Unknown {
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
	action.Attempts, action.FailedReads = action.Attempts+1, 0
	s.DueAt = deadline
}

// Finish notes how an attempt ended, and reports whether that was news. The answer
// is nil if there was none. A success counts even after its deadline.
func (s *Saga) Finish(task Task, result call.Result, answer *request.Answer, cfg config.Sagas, now time.Time) bool {
	action := s.action(task)
	late := action.State != Undoing
	if action.Claim != result.Claim || action.State == Undone || late && result.Outcome != call.Succeeded {
		return false
	}
	action.Status, action.Refused = 0, result.Outcome == call.Failed
	if answer != nil {
		action.Status = answer.Status
	}
	if result.Outcome == call.Unknown && action.DoubtSince.IsZero() {
		action.DoubtSince = now
	}
	switch {
	case result.Outcome == call.Succeeded:
		action.State, action.Problem, action.At = Undone, "", now
	case action.Refused, !action.maySend(now):
		action.giveUp("", now)
	default:
		action.tryLater(action.Attempts, answer, "", cfg, now)
	}
	s.resume(now)
	return true
}

// tryLater sets the next try, after this many that came to nothing. If there is
// to be none, it gives up with the problem. The answer may be nil.
func (a *Action) tryLater(tries int, answer *request.Answer, problem string, cfg config.Sagas, now time.Time) {
	var asked time.Duration
	if answer != nil {
		asked = backoff.RetryAfter(answer.Header, now)
	}
	switch {
	case tries >= cfg.UndoAttempts:
		a.giveUp(problem, now)
	case asked > maxRetryAfter:
		a.giveUp("its upstream asks to be left alone until "+now.Add(asked).UTC().Format(time.RFC3339), now)
	default:
		a.State, a.At = Ready, now.Add(max(asked, backoff.Doubling(cfg.UndoBackoff, tries-1, maxBackoff)))
	}
}
