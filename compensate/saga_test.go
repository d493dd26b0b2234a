package compensate

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

var (
	start    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	settings = config.Sagas{
		Timeout: time.Minute, OnFailure: config.FailureCompensate, OnStuck: config.StuckContinue,
		MaxSteps: 10, UndoAttempts: 3, UndoBackoff: time.Second, SettleWait: 30 * time.Second,
	}
)

func record(s *Saga, id call.ID, state call.State, tool *config.Tool, now time.Time) {
	s.Record(&call.Call{ID: id, State: state, Send: &call.Send{}}, tool, false, settings, now)
}

// Whatever its steps and undos do, an aborted saga comes to rest; it undoes
// newest first, repeats only what it may, and is compensated only if nothing is left.
func TestAFailedSagaEndsUndoneOrBeforeAPerson(t *testing.T) {
	outcomes := []call.State{call.Succeeded, call.Succeeded, call.Succeeded, call.Failed, call.NotSent, call.Unknown}
	ends := map[State]int{}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, now := New("s", request.Caller{}, start), start
		left := map[call.ID]bool{}
		ids := make([]call.ID, 1+random.IntN(4))
		for i := range ids {
			ids[i] = call.ID(fmt.Sprint(i))
			record(s, ids[i], call.Sending, nil, now)
		}
		if err := s.Abort(call.ByAgent, settings, now); err != nil {
			t.Fatal(err)
		}
		for _, i := range random.Perm(len(ids)) {
			if _, ok := s.Advance(settings, now); ok {
				t.Fatalf("seed %d: an undo began while a step was in flight", seed)
			}
			outcome := outcomes[random.IntN(len(outcomes))]
			record(s, ids[i], outcome, nil, now)
			if outcome == call.Succeeded {
				s.Step(ids[i]).Actions = []Action{{State: Ready, Repeatable: i%2 == 0}}
			}
			if outcome == call.Succeeded || outcome == call.Unknown {
				left[ids[i]] = true
			}
		}

		previous, tries, closed, doubted := ids[len(ids)-1], map[call.ID]int{}, map[call.ID]bool{}, map[call.ID]bool{}
		for s.State == Compensating {
			if s.DueAt.IsZero() {
				t.Fatalf("seed %d: it waits for nothing", seed)
			}
			now = s.DueAt
			task, ok := s.Advance(settings, now)
			if !ok {
				continue
			}
			if tries[task.Call]++; task.Call > previous || closed[task.Call] || tries[task.Call] > settings.UndoAttempts {
				t.Fatalf("seed %d: try %d of %s, after %s", seed, tries[task.Call], task.Call, previous)
			}
			outcome := outcomes[random.IntN(len(outcomes))]
			s.Begin(task, 1, now.Add(time.Second))
			s.Finish(task, call.Result{Claim: 1, Outcome: outcome}, nil, settings, now)
			doubted[task.Call] = doubted[task.Call] || outcome == call.Unknown
			if doubted[task.Call] && s.Step(task.Call).Undo() == GaveUp {
				t.Fatalf("seed %d: the undo of %s is failed, though a try of it may have run", seed, task.Call)
			}
			previous = task.Call
			closed[task.Call] = outcome != call.NotSent && (outcome != call.Unknown || !s.action(task).Repeatable)
			if outcome == call.Succeeded {
				delete(left, task.Call)
			}
		}
		if (s.State == Compensated) != (len(left) == 0) {
			t.Fatalf("seed %d: %s with %v left", seed, s.State, left)
		}
		ends[s.State]++
	}
	if len(ends) != 2 {
		t.Fatalf("the sagas ended as %v; the test needs both ends", ends)
	}
}

func TestUndoingWaitsABoundedTimeForAProbe(t *testing.T) {
	s := New("s", request.Caller{}, start)
	record(s, "1", call.Succeeded, nil, start)
	s.Step("1").Actions = []Action{{State: Ready}}
	s.Record(&call.Call{ID: "2", State: call.Unknown, Send: &call.Send{}, ProbeAt: start}, nil, false, settings, start)
	if s.State != Open {
		t.Fatalf("a step that can be reconciled made the saga %s", s.State)
	}
	_ = s.Abort(call.ByAgent, settings, start)
	if _, ok := s.Advance(settings, start); ok || !s.DueAt.Equal(start.Add(settings.SettleWait)) {
		t.Fatalf("it is next due at %s", s.DueAt)
	}
	if task, _ := s.Advance(settings, s.DueAt); task.Call != "1" {
		t.Fatalf("after the wait it undoes %q", task.Call)
	}
}

func TestACompletingStepWaitsForTheOthers(t *testing.T) {
	for outcome, want := range map[call.State]State{call.Succeeded: Completed, call.Failed: Compensating, call.NotSent: Open} {
		s := New("s", request.Caller{}, start)
		record(s, "1", call.Sending, nil, start)
		record(s, "2", call.Succeeded, &config.Tool{CompletesSaga: true}, start)
		if record(s, "1", outcome, nil, start); s.State != want {
			t.Errorf("when the other step is %s, the saga is %s, want %s", outcome, s.State, want)
		}
	}
}

func TestACallWhoseUndoMayHaveRunSaysSoUntilThatIsKnown(t *testing.T) {
	for next, want := range map[UndoState]UndoState{Ready: InDoubt, Changed: InDoubt, Undoing: Undoing, Undone: Undone} {
		s := New("s", request.Caller{}, start)
		record(s, "c", call.Succeeded, nil, start)
		s.Step("c").Actions = []Action{{State: next, Repeatable: true, DoubtSince: start}}
		if err := s.Abort(call.ByAgent, settings, start); err != nil {
			t.Fatal(err)
		}
		if got := s.UndoOf("c"); got != want {
			t.Errorf("with its next try %s, the call's undo is %s, want %s", next, got, want)
		}
	}
}

func TestAnUndoThatFormat1CalledFailedKeepsItsKeyIfItMayHaveRun(t *testing.T) {
	for name, c := range map[string]struct {
		stored     Action
		mayHaveRun bool
	}{
		"every answer lost":           {Action{Repeatable: true, Attempts: 3}, true},
		"refused after another try":   {Action{Repeatable: true, Attempts: 2, Status: 409}, true},
		"redirected":                  {Action{Repeatable: true, Attempts: 1, Status: 302}, true},
		"refused at once":             {Action{Repeatable: true, Attempts: 1, Status: 400}, false},
		"refused after it was unsent": {Action{Attempts: 2, Status: 400}, false},
	} {
		s, task := New("s", request.Caller{}, start), Task{Call: "c"}
		record(s, "c", call.Succeeded, nil, start)
		c.stored.State, c.stored.At = GaveUp, start
		s.Step("c").Actions = []Action{c.stored}
		if err := s.Abort(call.ByAgent, settings, start); err != nil {
			t.Fatal(err)
		}
		s.Advance(settings, start)
		said, firstKey := s.UndoOf("c"), s.Key(task)
		if _, err := s.Retry(Leave{}, start); err != nil {
			t.Fatal(err)
		}
		if keptKey := s.Key(task) == firstKey; (said == InDoubt) != c.mayHaveRun || keptKey != c.mayHaveRun || s.action(task).MayHaveRun() != c.mayHaveRun {
			t.Errorf("%s: it was called %s, and is retried as %+v", name, said, s.action(task))
		}
	}
}
