package guard_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/guard"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/trial"
	"toolgate/ledger"
)

func events(commit *store.Change) (names []string) {
	for _, stored := range commit.Log {
		entry, _ := ledger.Decode(0, stored) // the gateway has just encoded it
		names = append(names, string(entry.Event))
	}
	return names
}

func TestAHeldWriteIsOneCommitForEachStepAndLeavesAfterItsClaim(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		var mu sync.Mutex
		var story []string
		r.store.Break(func(commit *store.Change) storetest.Fault {
			mu.Lock()
			defer mu.Unlock()
			if len(commit.Log) > 0 {
				story = append(story, fmt.Sprintf("%s with %d sent", events(commit), len(r.up.Hits(""))))
			}
			return storetest.None
		})
		held := r.send(large, "k", "")
		r.approve(held.Call)
		r.wantCode(r.send(large, "k", ""), "")

		mu.Lock()
		defer mu.Unlock()
		// The retry first offers to make a new call, which its key turns into a conflict.
		equal(t, "the commits offered", strings.Join(story, "; "),
			"[call.held] with 0 sent; [call.approved] with 0 sent; [call.held] with 0 sent; [call.sending] with 0 sent; [call.succeeded] with 1 sent")
	})
}

func TestAHeldRequestWaitsAsLongAsItsTermsSay(t *testing.T) {
	onControlledTime(t, edited(bank, "wait: 0s", "wait: 25s"), nil, func(t *testing.T, r *rig) {
		began := time.Now()
		held := r.pay(large, refusal.ApprovalRequired)
		equal(t, "the wait with no decision", time.Since(began), 25*time.Second)

		began = time.Now()
		replies := make(chan guard.Reply)
		for range 3 {
			go func() { replies <- r.send(large, "", "") }()
		}
		r.pass(7 * time.Second)
		r.approve(held.Call)
		replayed := 0
		for range 3 {
			reply := <-replies
			if r.wantCode(reply, ""); reply.Replayed {
				replayed++
			}
		}
		equal(t, "the wait for an approval", time.Since(began), 7*time.Second)
		equal(t, "the waiters that got a replay", replayed, 2)
		r.up.WantHits(t, "", 1)
	})
}

func TestAHeldCallsResultIsReplayedForTenMinutes(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		r.approve(r.pay(large, refusal.ApprovalRequired).Call)
		r.pay(large, "")
		r.pass(10*time.Minute - time.Millisecond)
		equal(t, "whether it is a replay", r.pay(large, "").Replayed, true)
		r.pass(time.Millisecond)
		r.pay(large, refusal.ApprovalRequired)
		r.up.WantHits(t, "", 1)
	})
}

func TestAnApprovalWaitsForRoomInABudget(t *testing.T) {
	const budget = "budgets: {minute: {tools: [pay], sum: body.amount, limit: 2001, window: 1m, risk: deny}}\n"
	onControlledTime(t, bank+budget, nil, func(t *testing.T, r *rig) {
		held := r.pay(large, refusal.ApprovalRequired).Call
		r.pay(small, "")
		r.approve(held)

		refused := r.pay(large, refusal.BudgetExceeded)
		r.wantState(held.ID, call.Approved)
		r.pass(refused.RetryAfter - time.Millisecond)
		r.pay(large, refusal.BudgetExceeded)
		r.pass(time.Millisecond)
		equal(t, "the call that ran", r.pay(large, "").Call.ID, held.ID)
		r.up.WantHits(t, "", 2)
	})
}

func TestAReloadCancelsOnlyTheHoldsThatCouldNotRun(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		kept, nowDenied := r.pay(large, refusal.ApprovalRequired).Call, r.pay(`{"amount":8000}`, refusal.ApprovalRequired).Call
		r.reload("gt: 9000", "gt: 5000")
		r.wantState(kept.ID, call.Held)
		r.wantState(nowDenied.ID, call.Cancelled)

		r.approve(kept)
		r.reload("wait: 0s", "wait: 0s, run: on_approval")
		r.wantState(kept.ID, call.Cancelled)
		r.up.WantHits(t, "", 0)
	})
}

func TestAResultThatTheStoreRefusesIsUnknownUntilItIsRecorded(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		var mended atomic.Bool
		r.store.Break(func(commit *store.Change) storetest.Fault {
			if slices.Contains(events(commit), "call.succeeded") && !mended.Load() {
				return storetest.Refused
			}
			return storetest.None
		})
		id := r.pay(small, refusal.OutcomeUnknown).Call.ID
		r.pass(10 * time.Second)
		r.wantState(id, call.Sending)
		r.wantCode(r.send(small, "a new key", ""), refusal.OutcomeUnknown)

		mended.Store(true)
		r.pass(time.Second)
		retry := r.pay(small, "")
		equal(t, "the call that answers the retry", retry.Call.ID, id)
		r.up.WantHits(t, "", 1)
	})
}

func TestAChangeOfStateOutsideTheTableCommitsNothing(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		id := r.pay(large, refusal.ApprovalRequired).Call.ID
		err := r.DB.Update(t.Context(), func(tx *change.Tx) error {
			tx.Move(tx.Call(id), call.Sending, "", ledger.Entry{})
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), `from "held" to "sending"`) {
			t.Fatalf("got %v", err)
		}
		r.wantState(id, call.Held)
	})
}

func TestExplainSaysWhatServingDoes(t *testing.T) {
	for name, yaml := range map[string]string{
		"rules":                bank,
		"shadow mode":          edited(bank, "    rules:", "    mode: shadow\n    rules:"),
		"a key is required":    edited(bank, "    rules:", "    idempotency: {required: true}\n    rules:"),
		"a budget that holds":  bank + "budgets: {tiny: {tools: [pay], sum: body.amount, limit: 1, window: 1m, risk: high}}\n",
		"a budget that denies": bank + "budgets: {tiny: {tools: [pay], sum: body.amount, limit: 1, window: 1m, risk: deny}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			onControlledTime(t, yaml, nil, func(t *testing.T, r *rig) {
				setup := r.DB.Setup()
				for _, body := range []string{small, large, `{"amount":9999}`, `{}`, `{"amount":1,"amount":2}`} {
					explained, err := trial.DryRun{Config: setup.Config, Rules: setup.Rules}.Judge(trial.Request{Method: "POST", Target: "/bank/pay", Body: []byte(body)})
					r.must(err)
					served := r.send(body, "", "")
					if served.Call == nil {
						equal(t, body, fmt.Sprint(explained.Verdict, explained.Refusal), fmt.Sprint(config.Refused, &trial.Reason{Code: string(served.Refusal.Code), Message: served.Refusal.Detail}))
						continue
					}
					rec := served.Call
					verdict := map[call.State]config.Verdict{call.Succeeded: config.Passed, call.Held: config.Held, call.Denied: config.Denied}[rec.State]
					var reasons []trial.Reason
					for _, reason := range rec.Reasons {
						reasons = append(reasons, trial.Reason{Code: reason.Code, Message: reason.Message})
					}
					equal(t, body, fmt.Sprint(explained.Verdict, explained.Risk, explained.Reasons, explained.Shadowed != ""), fmt.Sprint(verdict, rec.Risk, reasons, rec.Shadow))
				}
			})
		})
	}
}
