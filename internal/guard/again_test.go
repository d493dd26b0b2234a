package guard_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

func TestRepeatsEndWhenTheUpstreamMayHaveForgottenTheKey(t *testing.T) {
	for setting, lasts := range map[string]time.Duration{"true": 24 * time.Hour, "12h": 12 * time.Hour} {
		t.Run(setting, func(t *testing.T) {
			broken := func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, 500, `{}`) }
			yaml := edited(bank, "timeout: 30s", "timeout: 30s, repeatable: "+setting)
			onControlledTime(t, yaml, broken, func(t *testing.T, r *rig) {
				id := r.send(small, "k", "").Call.ID
				r.pass(lasts - time.Minute)
				r.wantCode(r.send(small, "k", ""), "")
				r.up.WantHits(t, "POST", 2)

				r.pass(time.Minute) // the repeat has not started the time anew
				r.wantCode(r.send(small, "k", ""), refusal.OutcomeUnknown)
				r.up.WantHits(t, "POST", 2)
				r.wantState(id, call.Unknown)
			})
		})
	}
}

// throttling answers its first requests with a 429.
func throttling(times int32, retryAfter string) http.HandlerFunc {
	var seen atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request) {
		if seen.Add(1) > times {
			gatetest.JSON(w, 201, `{}`)
			return
		}
		w.Header().Set("Retry-After", retryAfter)
		gatetest.JSON(w, 429, `{}`)
	}
}

func TestACallThatRunsOnApprovalIsTriedAgain(t *testing.T) {
	onControlledTime(t, bankOnApproval, throttling(2, "30"), func(t *testing.T, r *rig) {
		held := r.pay(large, refusal.ApprovalRequired).Call
		r.approve(held)
		for sends := range 3 {
			r.pass(29 * time.Second)
			r.up.WantHits(t, "POST", sends+1)
			r.pass(time.Second)
		}
		r.wantState(held.ID, call.Succeeded)
	})
}

func TestItsTriesSlowDownAndEndWithItsHold(t *testing.T) {
	onControlledTime(t, bankOnApproval, throttling(1000, ""), func(t *testing.T, r *rig) {
		held := r.pay(large, refusal.ApprovalRequired).Call
		r.approve(held)
		r.pass(time.Hour)
		r.up.WantHits(t, "POST", 7) // after 0, 1, 3, 7, 15, 31 and 63 seconds
		r.wantState(held.ID, call.Expired)
		equal(t, "why", r.stored(held.ID).Cause, call.Unspent)
	})
}

func TestOnlyAReviewerHasTheGatewayRetryACallThatWaitsForItsAgent(t *testing.T) {
	onControlledTime(t, bank, throttling(2, ""), func(t *testing.T, r *rig) {
		held := r.payApproved(large)
		r.pass(time.Minute)
		r.up.WantHits(t, "POST", 1)

		_, err := r.Decisions.Run(t.Context(), approvals.Operator(), held.ID)
		r.must(err)
		r.pass(5 * time.Second)
		r.up.WantHits(t, "POST", 3)
		r.wantState(held.ID, call.Succeeded)
	})
}
