package guard_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/pause"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// pauseCalls pauses a scope, and returns a function that lifts the pause.
func (r *rig) pauseCalls(scope pause.Scope) (resume func()) {
	r.t.Helper()
	p, err := r.Decisions.Pause(r.t.Context(), approvals.Operator(), pause.Request{Scope: scope, All: scope == pause.Scope{}})
	r.must(err)
	return func() {
		_, err := r.Decisions.Resume(r.t.Context(), approvals.Operator(), p.ID)
		r.must(err)
	}
}

func codeOf(err error) refusal.Code {
	if err == nil {
		return ""
	}
	return refusal.From(err, zerolog.Nop()).Code
}

func TestAPauseStopsNewCallsButNotTheAnswersToOldOnes(t *testing.T) {
	losesOne := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(request.KeyHeader) == "lost" {
			gatetest.Drop()
		}
		gatetest.JSON(w, http.StatusCreated, `{"id":"p1"}`)
	}
	onControlledTime(t, edited(bank, "timeout: 30s", "timeout: 30s, repeatable: true"), losesOne, func(t *testing.T, r *rig) {
		r.wantCode(r.send(small, "ran", ""), "")
		r.wantCode(r.send(`{"amount":7}`, "lost", ""), refusal.OutcomeUnknown)
		resume := r.pauseCalls(pause.Scope{Agent: "anonymous"})

		for _, body := range []string{small, large, `{"amount":99999}`} {
			equal(t, "whether a paused request made a call", r.pay(body, refusal.Paused).Call != nil, false)
		}
		equal(t, "whether the retry was replayed", r.send(small, "ran", "").Replayed, true)
		r.wantCode(r.send(`{"amount":7}`, "lost", ""), refusal.OutcomeUnknown)
		r.stop()
		r.start()
		r.wantCode(r.send(small, "later", ""), refusal.Paused)
		r.up.WantHits(t, "POST /pay", 2)

		resume()
		r.wantCode(r.send(small, "later", ""), "")
		r.up.WantHits(t, "POST /pay", 3)
	})
}

func TestAHoldCanBeApprovedDuringAPauseAndRunsOnlyAfterIt(t *testing.T) {
	for _, run := range []string{"on_retry", "on_approval"} {
		t.Run(run, func(t *testing.T) {
			onControlledTime(t, edited(bank, "wait: 0s", "wait: 0s, run: "+run), nil, func(t *testing.T, r *rig) {
				held := r.pay(large, refusal.ApprovalRequired).Call
				resume := r.pauseCalls(pause.Scope{Tool: "pay"})
				r.pay(large, refusal.Paused)
				r.approve(held)
				r.pass(time.Minute)
				r.pay(large, refusal.Paused)
				r.wantState(held.ID, call.Approved)
				r.up.WantHits(t, "", 0)

				resume()
				if r.pass(10 * time.Second); run == "on_approval" {
					r.wantState(held.ID, call.Succeeded)
				}
				r.pay(large, "")
				r.up.WantHits(t, "POST /pay", 1)
			})
		})
	}
}

func TestAPauseNeitherFailsASagaNorLetsItTimeOut(t *testing.T) {
	onControlledTime(t, bank+"sagas: {timeout: 10m, on_timeout: compensate}\n", nil, func(t *testing.T, r *rig) {
		r.wantCode(r.send(small, "", saga), "")
		held := r.send(large, "", saga).Call
		r.approve(held)
		resume := r.pauseCalls(pause.Scope{})
		r.wantCode(r.send(`{"amount":99999}`, "", saga), refusal.Paused)
		equal(t, "abort", codeOf(r.Guard.AbortOwnSaga(t.Context(), request.Caller{}, saga)), refusal.Paused)
		_, err := r.Guard.CompleteOwnSaga(t.Context(), request.Caller{}, saga)
		equal(t, "complete", codeOf(err), refusal.Paused)

		r.pass(31*time.Minute + 50*time.Second) // the saga was last put off almost a whole timeout ago
		r.wantState(held.ID, call.Expired)
		resume()
		r.pass(9 * time.Minute)
		r.wantSaga(compensate.Open)
		r.up.WantHits(t, "POST /refunds", 0)
		r.pass(2 * time.Minute)
		r.wantSaga(compensate.Compensated)
		r.up.WantHits(t, "POST /refunds", 1)
	})
}

func TestAToolsPauseKeepsOnlyItsOwnSagasFromEnding(t *testing.T) {
	onControlledTime(t, bank+"  tip: {match: POST /tips}\nsagas: {timeout: 10m}\n", nil, func(t *testing.T, r *rig) {
		for _, id := range []string{"unrelated", "turned-away", "abandoned"} {
			r.wantCode(r.send(small, "", id), "")
		}
		r.wantCode(r.sendTo("/tips", small, "", "has-a-step"), "")
		r.pauseCalls(pause.Scope{Tool: "tip"})
		r.wantCode(r.sendTo("/tips", small, "", "turned-away"), refusal.Paused)
		for id, want := range map[string]refusal.Code{"unrelated": "", "turned-away": refusal.Paused, "has-a-step": refusal.Paused} {
			equal(t, "the abort of "+id, codeOf(r.Guard.AbortOwnSaga(t.Context(), request.Caller{}, id)), want)
		}
		r.wantCode(r.sendTo("/tips.json", small, "", ""), refusal.Paused) // a server may take it for /tips

		r.pass(11 * time.Minute)
		for id, want := range map[string]compensate.State{"abandoned": compensate.NeedsAttention, "turned-away": compensate.Open, "has-a-step": compensate.Open} {
			found, err := r.Guard.OwnSaga(t.Context(), request.Caller{}, id, 0)
			r.must(err)
			equal(t, "the saga "+id, found.State, want)
		}
	})
}

func TestUndosGoOnDuringAPause(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		r.wantCode(r.send(small, "", saga), "")
		r.pauseCalls(pause.Scope{})
		_, err := r.Decisions.AbortSaga(t.Context(), approvals.Operator(), saga, time.Time{})
		r.must(err)
		r.pass(time.Second)
		r.wantSaga(compensate.Compensated)
		r.up.WantHits(t, "POST /refunds", 1)
	})
}

func TestABudgetPausesTheAgentThatExceedsIt(t *testing.T) {
	for risk, told := range map[string]refusal.Code{"deny": refusal.BudgetExceeded, "high": refusal.Paused} {
		t.Run(risk, func(t *testing.T) {
			yaml := bank + "budgets:\n  hourly: {tools: [pay], sum: body.amount, limit: 12, window: 1h, pause: true, risk: " + risk + "}\n"
			onControlledTime(t, yaml, nil, func(t *testing.T, r *rig) {
				r.pay(small, "")
				r.pay(small, "")
				inPieces := `{"amount":5,"note":"` + strings.Repeat("x", records.PieceSize) + `"}`
				over := r.pay(inPieces, told).Call
				equal(t, "whether the call that exceeded it is kept", over != nil, true)
				r.pay(`{"amount":1}`, refusal.Paused)
				r.pass(time.Second)
				pauses := r.DB.Pauses().All()
				equal(t, "pauses", len(pauses), 1)
				equal(t, "the pause's budget", pauses[0].Budget, "hourly")
				r.up.WantHits(t, "POST /pay", 2)

				_, err := r.Decisions.Resume(t.Context(), approvals.Operator(), pauses[0].ID)
				r.must(err)
				r.pay(`{"amount":1}`, "")
				if risk == "high" { // what a person has let past the budget does not pause its agent again
					r.approve(over)
					r.pay(inPieces, "")
					r.pass(time.Second)
					equal(t, "pauses", len(r.DB.Pauses().All()), 0)
				}
			})
		})
	}
}
