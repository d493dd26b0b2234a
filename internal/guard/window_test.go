package guard_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/guard"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/review"
)

const otherLarge = `{"amount":3000}`

func withDedupe(yaml, window string) string {
	return edited(yaml, "    match: POST /pay\n", "    match: POST /pay\n    idempotency: {dedupe: "+window+"}\n")
}

// payApproved takes a large payment through its hold to its answer.
func (r *rig) payApproved(body string) *call.Call {
	r.t.Helper()
	r.approve(r.pay(body, refusal.ApprovalRequired).Call)
	return r.pay(body, "").Call
}

func (r *rig) poll(id call.ID) {
	r.t.Helper()
	_, err := r.Guard.OwnCall(r.t.Context(), &guard.Incoming{}, id, 0)
	r.must(err)
}

// failsFirst answers its first request with a 500.
func failsFirst() http.HandlerFunc {
	var seen atomic.Bool
	return func(w http.ResponseWriter, _ *http.Request) {
		if seen.Swap(true) {
			gatetest.JSON(w, 201, `{}`)
		} else {
			gatetest.JSON(w, 500, `{}`)
		}
	}
}

// settle says that an unknown call ran.
func (r *rig) settle(rec *call.Call) {
	r.t.Helper()
	_, err := r.Decisions.Resolve(r.t.Context(), approvals.Operator(), rec.ID, review.Statement{Outcome: call.Succeeded, Response: []byte(`{}`)})
	r.must(err)
}

// settleSmall makes a small payment, which must end unknown, and says that it ran.
func (r *rig) settleSmall() { r.settle(r.pay(small, "").Call) }

func TestALaterWriteClosesAHeldCallsWindow(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"a held one":        func(r *rig) { r.payApproved(otherLarge) },
		"one that passes":   func(r *rig) { r.pay(small, "") },
		"two, and a reopen": func(r *rig) { r.pay(small, ""); r.payApproved(otherLarge) },
	} {
		t.Run(name, func(t *testing.T) {
			onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
				first := r.payApproved(large)
				equal(t, "a retry replays", r.pay(large, "").Replayed, true)
				between(r)
				sent := len(r.up.Hits("POST"))

				again := r.payApproved(large)
				equal(t, "it is a new call", again.ID != first.ID, true)
				equal(t, "its reasons", strings.Join(call.ReasonCodes(again.Reasons), " "), "LARGE RAN_BEFORE")
				equal(t, "its own retry replays", r.pay(large, "").Replayed, true)
				r.up.WantHits(t, "POST", sent+1)
			})
		})
	}
}

func TestAWindowStaysOpen(t *testing.T) {
	for name, c := range map[string]struct {
		yaml    string
		between func(*rig)
	}{
		"where dedupe is set":    {withDedupe(bank, "10m"), func(r *rig) { r.pay(small, "") }},
		"after a hold or denial": {bank, func(r *rig) { r.pay(otherLarge, refusal.ApprovalRequired); r.pay(`{"amount":9001}`, refusal.Denied) }},
		"after a refused write":  {bank, func(r *rig) { r.send(small, "refused", "") }},
	} {
		refusesOneKey := func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(request.KeyHeader) == "refused" {
				w.WriteHeader(http.StatusBadRequest)
			}
		}
		t.Run(name, func(t *testing.T) {
			onControlledTime(t, c.yaml, refusesOneKey, func(t *testing.T, r *rig) {
				r.payApproved(large)
				c.between(r)
				equal(t, "the retry replays", r.pay(large, "").Replayed, true)
			})
		})
	}
}

func TestAKeyAnswersAfterItsWindowHasClosed(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		r.approve(r.send(large, "k", "").Call)
		r.wantCode(r.send(large, "k", ""), "")
		r.pay(small, "")
		equal(t, "under its key", r.send(large, "k", "").Replayed, true)
		r.wantCode(r.send(large, "new", ""), refusal.ApprovalRequired)
	})
}

var bankOnApproval = edited(bank, "expires: 2m", "expires: 2m, run: on_approval")

func TestAResultIsDeliveredOnceWhateverWasWrittenSince(t *testing.T) {
	onControlledTime(t, bankOnApproval, nil, func(t *testing.T, r *rig) {
		r.approve(r.pay(large, refusal.ApprovalRequired).Call)
		r.pass(time.Second)
		r.pay(small, "")
		equal(t, "the first request gets it", r.pay(large, "").Replayed, true)
		r.pay(large, refusal.ApprovalRequired)
		r.up.WantHits(t, "POST", 2)
	})
}

func TestAPollDeliversAResult(t *testing.T) {
	for _, status := range []int{201, 400} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			answer := func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, status, `{}`) }
			onControlledTime(t, withDedupe(bankOnApproval, "0s"), answer, func(t *testing.T, r *rig) {
				held := r.pay(large, refusal.ApprovalRequired).Call
				r.poll(held.ID) // before there is a result
				r.approve(held)
				r.pass(time.Second)
				equal(t, "uncollected", r.stored(held.ID).Uncollected, true)
				r.poll(held.ID)
				equal(t, "the next is a new call", r.pay(large, refusal.ApprovalRequired).Call.ID != held.ID, true)
			})
		})
	}
}

func TestASettledCallHasAHeldCallsWindow(t *testing.T) {
	onControlledTime(t, bank, failsFirst(), func(t *testing.T, r *rig) {
		r.settleSmall()
		r.pass(30 * time.Minute)
		for range 3 {
			equal(t, "the retry replays", r.pay(small, "").Replayed, true)
			r.pass(4 * time.Minute)
		}
		r.up.WantHits(t, "POST", 1)
		equal(t, "after the window", r.pay(small, "").Replayed, false)
		r.up.WantHits(t, "POST", 2)
	})
}

func TestAClosedWindowHoldsEvenALowRiskCallUntilItsEnd(t *testing.T) {
	onControlledTime(t, bank, failsFirst(), func(t *testing.T, r *rig) {
		r.settleSmall()
		r.pay(small, "")
		r.pay(`{"amount":6}`, "")
		for range 3 { // each hold expires unanswered
			held := r.pay(small, refusal.ApprovalRequired).Call
			equal(t, "its reason", slices.Contains(call.ReasonCodes(held.Reasons), "RAN_BEFORE"), true)
			r.pass(4 * time.Minute)
		}
		r.up.WantHits(t, "POST", 2)
		r.pay(small, "")
		r.up.WantHits(t, "POST", 3)
	})
}

func TestACallHeldForItsTwinRunsOnceApproved(t *testing.T) {
	onControlledTime(t, bank, failsFirst(), func(t *testing.T, r *rig) {
		r.settleSmall()
		r.pay(small, "")
		r.pay(`{"amount":6}`, "")
		r.payApproved(small)
		r.up.WantHits(t, "POST", 3)
	})
}

func TestAWriteWhileACallIsUnknownClosesItsWindow(t *testing.T) {
	onControlledTime(t, bank, failsFirst(), func(t *testing.T, r *rig) {
		unknown := r.pay(small, "").Call
		r.payApproved(large)
		r.settle(unknown)
		equal(t, "the first retry gets its result", r.pay(small, "").Replayed, true)
		r.pay(small, refusal.ApprovalRequired)
		equal(t, "the later call keeps its window", r.pay(large, "").Replayed, true)
	})
}

func TestASettledWriteClosesTheWindowsBeforeIt(t *testing.T) {
	failsSmall := func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == int64(len(small)) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
	onControlledTime(t, bank, failsSmall, func(t *testing.T, r *rig) {
		r.payApproved(large)
		r.settleSmall()
		r.pay(large, refusal.ApprovalRequired)
		for range 2 {
			equal(t, "its own stays open", r.pay(small, "").Replayed, true)
		}
	})
}

func TestARepeatThatSucceedsClosesTheWindowsBeforeIt(t *testing.T) {
	onControlledTime(t, edited(bank, "timeout: 30s", "repeatable: true"), failsFirst(), func(t *testing.T, r *rig) {
		r.pay(small, "")
		r.payApproved(large)
		equal(t, "the repeat", r.pay(small, "").Call.State, call.Succeeded)
		r.pay(large, refusal.ApprovalRequired)
		r.pay(small, refusal.ApprovalRequired) // it may have run the first time, before the other
	})
}
