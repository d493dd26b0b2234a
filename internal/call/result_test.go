package call

import (
	"slices"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/config"
)

const earlier, latest Claim = 1, 2

var (
	openHold     = &approvals.Hold{ExpiresAt: now.Add(time.Hour)}
	expiredHold  = &approvals.Hold{ExpiresAt: now}
	rejectedHold = &approvals.Hold{ExpiresAt: now.Add(time.Hour), Rejection: &approvals.Vote{}}
	firstSend    = &Send{Claim: latest}
	repeatSend   = &Send{Claim: latest, Repeat: true}
)

func TestWhereAResultTakesACall(t *testing.T) {
	resolved := func(outcome State) *Resolution { return &Resolution{Outcome: outcome, Claim: latest} }
	for name, c := range map[string]struct {
		call      Call
		claim     Claim
		outcome   State
		sagaEnded bool
		want      Next
	}{
		"a success":                {Call{State: Sending, Send: firstSend}, latest, Succeeded, false, Next{Accepted, Succeeded, Succeeded, ""}},
		"a read with no answer":    {Call{State: Sending, Send: firstSend, Effect: config.Read}, latest, Unknown, false, Next{Accepted, NotSent, NotSent, ""}},
		"a repeat that is refused": {Call{State: Sending, Send: repeatSend}, latest, Failed, false, Next{Accepted, Unknown, Unknown, ""}},
		"a success under dispute":  {Call{State: Sending, Send: firstSend, Dispute: Succeeded}, latest, Succeeded, false, Next{Accepted, Unknown, Unknown, ""}},

		"not sent, and still approved": {Call{State: Sending, Send: firstSend, Hold: openHold}, latest, NotSent, false, Next{Accepted, NotSent, Approved, ""}},
		"not sent, and since expired":  {Call{State: Sending, Send: firstSend, Hold: expiredHold}, latest, NotSent, true, Next{Accepted, NotSent, Expired, Unspent}},
		"not sent, and since rejected": {Call{State: Sending, Send: firstSend, Hold: rejectedHold}, latest, NotSent, true, Next{Accepted, NotSent, Rejected, ""}},
		"not sent, and its saga ended": {Call{State: Sending, Send: firstSend, Hold: openHold}, latest, NotSent, true, Next{Accepted, NotSent, Cancelled, SagaEnded}},

		"a late failure":                     {Call{State: Unknown, Send: firstSend}, latest, Failed, false, Next{Accepted, Failed, Failed, LateAnswer}},
		"a late failure of a repeat":         {Call{State: Unknown, Send: repeatSend}, latest, Failed, false, Next{}},
		"a late success during a repeat":     {Call{State: Sending, Send: repeatSend}, earlier, Succeeded, false, Next{Accepted, Succeeded, Succeeded, LateAnswer}},
		"a late success after a repeat's":    {Call{State: Succeeded, Send: repeatSend}, earlier, Succeeded, false, Next{}},
		"the same result again":              {Call{State: Succeeded, Send: firstSend}, latest, Succeeded, false, Next{}},
		"an answer that agrees with a probe": {Call{State: NotSent, Send: firstSend, Resolution: resolved(NotSent)}, latest, Failed, false, Next{}},

		"a success that was resolved as failed": {Call{State: Failed, Send: firstSend, Resolution: resolved(Failed)}, latest, Succeeded, false, Next{Contradicts, Succeeded, Unknown, Disputed}},
		"a failure that was resolved as done":   {Call{State: Succeeded, Send: firstSend, Resolution: resolved(Succeeded)}, latest, Failed, false, Next{Contradicts, Failed, Unknown, Disputed}},
		"a success while it is sent anew":       {Call{State: Sending, Send: firstSend}, earlier, Succeeded, false, Next{Contradicts, Succeeded, Sending, ""}},
		"a success after it ran anew":           {Call{State: Succeeded, Send: firstSend}, earlier, Succeeded, false, Next{Contradicts, Succeeded, Unknown, Disputed}},
	} {
		if got := c.call.After(Result{Claim: c.claim, Outcome: c.outcome}, c.sagaEnded, now); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

// The table must allow whatever a result can do, or that result could never be
// recorded. And it must have no edge after a send that no result takes.
func TestResultsTakeExactlyTheEdgesThatFollowASend(t *testing.T) {
	outcomes := []State{Succeeded, Failed, NotSent, Unknown}
	resolutions := []*Resolution{nil, {Outcome: Succeeded, Claim: latest}, {Outcome: NotSent, Claim: latest}, {Outcome: NotSent, Claim: earlier}}
	var calls []Call
	for _, state := range States {
		for _, hold := range []*approvals.Hold{nil, openHold, expiredHold, rejectedHold} {
			for _, resolution := range resolutions {
				if state != Denied && state != Held && state != Allowed { // those have never been sent
					calls = append(calls, Call{State: state, Hold: hold, Resolution: resolution, Send: firstSend}, Call{State: state, Hold: hold, Resolution: resolution, Send: repeatSend})
				}
			}
		}
	}
	taken := map[[2]State]bool{}
	for _, c := range calls {
		for _, outcome := range outcomes {
			for _, claim := range []Claim{earlier, latest} {
				for _, sagaEnded := range []bool{false, true} {
					next := c.After(Result{Claim: claim, Outcome: outcome}, sagaEnded, now)
					if next.Consequence != Ignored && next.State != Sending {
						taken[[2]State{c.State, next.State}] = true
					}
				}
			}
		}
	}
	for _, from := range States {
		for _, to := range States {
			byOthers := from.Pending() && to != Unknown || to == Sending || from == Allowed // by votes, timers, claims and hosts
			if want := slices.Contains(transitions[from], to) && !byOthers; taken[[2]State{from, to}] != want {
				t.Errorf("%s to %s: a result takes it: %t; the table has it for results: %t", from, to, !want, want)
			}
		}
	}
}
