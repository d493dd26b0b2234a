package compensate

import (
	"fmt"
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
	Call   call.ID `cbor:"1,keyasint"`
	Action int     `cbor:"2,keyasint,omitempty"`
}

// Flight is a try of a task that has been claimed, and whose end is not recorded yet.
type Flight struct {
	Task     Task       `cbor:"1,keyasint"`
	Claim    call.Claim `cbor:"2,keyasint"`
	Deadline time.Time  `cbor:"3,keyasint"`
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

// InFlight returns the undo that is being sent, or nil. There is at most one.
func (s *Saga) InFlight() *Flight {
	for _, step := range s.Packed {
		for i, action := range step.Actions {
			if action.State == Undoing {
				return &Flight{Task: Task{Call: step.Call, Action: i}, Claim: action.Claim, Deadline: action.At}
			}
		}
	}
	return s.Flight
}

// IsDue reports whether Advance has anything to do.
func (s *Saga) IsDue(now time.Time) bool { return !s.DueAt.IsZero() && !now.Before(s.DueAt) }

// PutOffUndo makes a saga's next undo wait for a failing upstream, at no cost to its attempts.
func (s *Saga) PutOffUndo(upstream string, until time.Time) { s.WaitsFor, s.DueAt = upstream, until }

// PutOffTimeout gives an open saga a whole timeout from the last moment at which the gateway kept its agent from going on.
func (s *Saga) PutOffTimeout(stoppedAt time.Time, cfg config.Sagas) {
	if due := stoppedAt.Add(cfg.Timeout); due.After(s.DueAt) {
		s.DueAt = due
	}
}

// Advance times an open saga out, or finds a failed one's next undo. If it
// returns a task, the caller must check it and then Begin it.
func (s *Saga) Advance(cfg config.Sagas, now time.Time) (task Task, ok bool) {
	if !s.IsDue(now) {
		return Task{}, false
	}
	switch s.WaitsFor = ""; {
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
	if until, wait := s.mustWait(now); wait {
		s.DueAt = until
		return Task{}, false
	}
	for {
		step := s.first(Query{Set: readySteps, NewestFirst: true})
		if step == nil || cfg.OnStuck == config.StuckStop && s.first(Query{Set: leftSteps, After: step.Place}) != nil {
			break
		}
		i := step.nextAction()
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
	if s.first(Query{Set: leftSteps}) != nil {
		s.end(NeedsAttention, s.Cause, now)
	} else {
		s.end(Compensated, s.Cause, now)
	}
	return Task{}, false
}

// mustWait reports whether something under way keeps every undo back, and until when at the latest.
func (s *Saga) mustWait(now time.Time) (until time.Time, wait bool) {
	switch {
	case s.Flight != nil:
		return s.Flight.Deadline, true
	case s.Counts[call.Sending] > 0:
		return time.Time{}, true // the step's own end resumes the saga
	case now.Before(s.SettleBy) && s.Counts[call.Unknown] > 0 && s.first(Query{Set: reconcilingSteps}) != nil:
		return s.SettleBy, true
	}
	for _, step := range s.all(readingSteps) {
		if now.Before(step.ReadBy) {
			return step.ReadBy, true
		}
		step.ReadBy = time.Time{} // so that no later undo loads the step for this
	}
	return time.Time{}, false
}

// Begin marks a task as being sent.
func (s *Saga) Begin(task Task, claim call.Claim, deadline time.Time) {
	action := s.action(task)
	action.State, action.Claim, action.At = Undoing, claim, deadline
	action.Attempts, action.FailedReads = action.Attempts+1, 0
	s.Flight, s.DueAt = &Flight{Task: task, Claim: claim, Deadline: deadline}, deadline
}

// Finish notes how an attempt ended, and reports whether that was news. The answer
// is nil if there was none. A success counts even after its deadline, and so does
// word that the only attempt in doubt was never sent.
func (s *Saga) Finish(task Task, result call.Result, answer *request.Answer, cfg config.Sagas, now time.Time) bool {
	if s.Flight != nil && s.Flight.Task == task && s.Flight.Claim == result.Claim {
		s.Flight = nil
	}
	if s.Step(task.Call) == nil {
		return false
	}
	action := s.action(task)
	late := action.State != Undoing
	endsDoubt := late && result.Outcome == call.NotSent && action.onlyDoubtIsLatest() && s.Step(task.Call).Override != Resolved
	if action.Claim != result.Claim || action.State == Undone || late && result.Outcome != call.Succeeded && !endsDoubt {
		return false
	}
	action.Status, action.Cause, action.Refused = 0, result.Cause, result.Outcome == call.Failed
	if answer != nil {
		action.Status = answer.Status
	}
	if result.Outcome == call.Unknown && action.DoubtSince.IsZero() {
		action.DoubtSince, action.FirstDoubt = now, result.Claim
	}
	switch {
	case result.Outcome == call.Succeeded:
		action.State, action.Problem, action.At = Undone, "", now
	case endsDoubt:
		action.DoubtSince = time.Time{}
		// One that has been left to a person stays theirs: they may be undoing the step by hand.
		if action.State == InDoubt {
			action.State, action.Problem, action.At = GaveUp, "it was not sent", now
		}
	case action.Refused, !action.maySend(now):
		action.giveUp("", now)
	case result.Cause == call.Busy:
		// The wait for the gateway's own queue says nothing about the upstream, and uses up no try.
		action.State, action.At, action.Attempts = Ready, now.Add(cfg.UndoBackoff), action.Attempts-1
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
