package compensate

import (
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

func TestLateWordThatAnUndoWasNotSentEndsOnlyItsOwnDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		repeatable, resolved bool
		lostTries            call.Claim
		want                 UndoState
	}{
		"left to a person":     {lostTries: 1, want: GaveUp},
		"to be tried again":    {lostTries: 1, repeatable: true, want: Ready},
		"after an earlier try": {lostTries: 2, repeatable: true, want: InDoubt},
		"dealt with by hand":   {lostTries: 1, resolved: true, want: Resolved},
	} {
		t.Run(name, func(t *testing.T) {
			s, task := New("s", request.Caller{}, start), Task{Call: "1"}
			record(s, "1", call.Succeeded, nil, start)
			s.Step("1").Actions = []Action{{State: Ready, Name: "POST /refunds", Repeatable: c.repeatable}}
			s.fail(call.ByAgent, settings, start)
			for claim := call.Claim(1); claim <= c.lostTries; claim++ {
				s.Begin(task, claim, start.Add(time.Second))
				s.Finish(task, call.Result{Claim: claim, Outcome: call.Unknown, Cause: call.OwnerLost}, nil, settings, start)
			}
			s.Advance(settings, start)
			if c.resolved {
				if err := s.Resolve(approvals.Vote{At: start}, nil); err != nil {
					t.Fatal(err)
				}
			}
			late := call.Result{Claim: c.lostTries, Outcome: call.NotSent}
			s.Finish(task, late, nil, settings, start)
			if got := s.UndoOf("1"); got != c.want {
				t.Errorf("the undo is %s, want %s", got, c.want)
			}
			if s.Finish(task, late, nil, settings, start) {
				t.Error("the same word was news twice")
			}
		})
	}
}
