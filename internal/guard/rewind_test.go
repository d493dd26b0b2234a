package guard_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/guard"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/rewind"
)

// rewind makes a rewind as the operator, and returns its ID.
func (r *rig) rewind(ids ...call.ID) string {
	r.t.Helper()
	whole, err := r.Decisions.Rewind(r.t.Context(), approvals.Operator(), rewind.Order{Calls: ids})
	r.must(err)
	return whole.ID
}

func (r *rig) wantNoRewind(why string, ids ...call.ID) {
	r.t.Helper()
	if _, err := r.Decisions.Rewind(r.t.Context(), approvals.Operator(), rewind.Order{Calls: ids}); err == nil || !strings.Contains(err.Error(), why) {
		r.t.Fatalf("the rewind ended with %v, want a refusal that says %q", err, why)
	}
}

func (r *rig) wholeSaga(id string) *compensate.Whole {
	r.t.Helper()
	whole, err := records.ReadWholeSaga(r.t.Context(), r.DB.Records, r.DB.Digests, id)
	r.must(err)
	return whole
}

// refunded lists the payments that the upstream has been asked to refund, in order.
func (r *rig) refunded() (payments []string) {
	for _, hit := range r.up.Hits("POST /refunds") {
		payments = append(payments, gatetest.Answer{Body: hit.Body}.Get("payment"))
	}
	return payments
}

// paysUnderKey answers a payment with its idempotency key as its id.
func paysUnderKey(w http.ResponseWriter, r *http.Request) {
	gatetest.JSON(w, http.StatusCreated, fmt.Sprintf(`{"id":%q}`, r.Header.Get(request.KeyHeader)))
}

func TestARewindUndoesInTheOrderSentAndOnlyOnce(t *testing.T) {
	onControlledTime(t, bank, paysUnderKey, func(t *testing.T, r *rig) {
		held := r.send(large, "held-first", "").Call
		r.pass(time.Second)
		plain := r.send(small, "plain", "").Call
		r.pass(time.Second)
		step := r.send(small, "step", saga).Call
		r.pass(time.Second)
		r.approve(held)
		r.wantCode(r.send(large, "held-first", ""), "")

		r.wantNoRewind("which has not ended", plain.ID, step.ID)
		_, err := r.Guard.CompleteOwnSaga(t.Context(), request.Caller{}, saga)
		r.must(err)
		id := r.rewind(plain.ID, held.ID, step.ID, plain.ID)
		r.pass(time.Second)
		equal(t, "the rewind's state", r.wholeSaga(id).State, compensate.Compensated)
		equal(t, "refunds", fmt.Sprint(r.refunded()), "[held-first step plain]")

		r.wantNoRewind("already undone", step.ID)
		r.wantCode(r.send(small, "plain", ""), refusal.SagaClosed)
		r.wantCode(r.send(small, "step", saga), refusal.SagaClosed)
		polled, err := r.Guard.OwnCall(t.Context(), &guard.Incoming{}, plain.ID, 0)
		r.must(err)
		equal(t, "the polled undo", polled.Undo, compensate.Undone)
		equal(t, "the undo that its completed saga shows", r.wholeSaga(saga).Steps[0].Undo(), compensate.Undone)
		r.up.WantHits(t, "POST", 6)

		_, err = r.Guard.OwnSaga(t.Context(), request.Caller{}, id, 0)
		equal(t, "an agent's view of the rewind", codeOf(err), refusal.NotFound)
		r.wantCode(r.send(small, "", id), refusal.Forbidden)
	})
}

func TestARefusedCallKeepsTheWholeRewindFromStarting(t *testing.T) {
	onControlledTime(t, bank, paysUnderKey, func(t *testing.T, r *rig) {
		good, aborted := r.send(small, "good", "").Call, r.send(small, "aborted", saga).Call
		r.must(r.Guard.AbortOwnSaga(t.Context(), request.Caller{}, saga))
		r.pass(time.Second)
		r.wantNoRewind("already undone, by the saga "+saga, good.ID, aborted.ID)
		r.wantNoRewind("It is held", good.ID, r.pay(large, refusal.ApprovalRequired).Call.ID)
		r.wantNoRewind("no such call", good.ID, "nonsense")
		r.wantNoRewind("at least one call")
		var many []call.ID
		for range 10_001 {
			many = append(many, call.NewID())
		}
		r.wantNoRewind("at most 10,000 calls", many...)

		r.reload("upstreams:", "environment: staging\nupstreams:")
		r.wantNoRewind("The address or the environment", good.ID)
		r.reload("environment: staging\n", "")
		r.reload(r.up.URL, r.up.URL+"/v2")
		r.wantNoRewind("The address or the environment", good.ID)
		r.pass(time.Minute)
		equal(t, "the call's rewind", r.stored(good.ID).Rewind, "")
		equal(t, "refunds", fmt.Sprint(r.refunded()), "[aborted]")
	})
}

func TestAStoredUndoIsSentAsStoredAndAnyOtherIsBuiltFromTodaysConfig(t *testing.T) {
	onControlledTime(t, bank, paysUnderKey, func(t *testing.T, r *rig) {
		step := r.send(small, "step", saga).Call
		_, err := r.Guard.CompleteOwnSaga(t.Context(), request.Caller{}, saga)
		r.must(err)
		r.pass(time.Second)
		plain := r.send(small, "plain", "").Call
		r.reload("POST /refunds", "POST /voids")
		r.rewind(step.ID, plain.ID)
		r.pass(time.Second)
		equal(t, "requests", fmt.Sprint(r.up.Lines()[2:]), "[POST /voids POST /refunds]")
	})
}

func TestACallWithNoUndoIsLeftUntilTheConfigHasOne(t *testing.T) {
	const undo = `    undo: {request: "POST /refunds", body: {payment: "{{response.id}}"}}`
	onControlledTime(t, edited(bank, undo, "#undo")+"retention: {keys: 1h, bodies: 1h, calls: 1h}\n", paysUnderKey, func(t *testing.T, r *rig) {
		paid := r.send(small, "paid", "").Call
		id := r.rewind(paid.ID)
		r.pass(3 * time.Hour) // retention keeps what an unfinished rewind needs
		equal(t, "the rewind's state", r.wholeSaga(id).State, compensate.NeedsAttention)
		equal(t, "whether a call that stands is replayed", r.send(small, "paid", "").Replayed, true)
		r.wantNoRewind("already part of rewind-", paid.ID)

		r.reload("#undo", undo)
		_, err := r.Decisions.RetrySaga(t.Context(), approvals.Operator(), id, time.Time{}, compensate.Leave{})
		r.must(err)
		r.pass(time.Second)
		equal(t, "refunds", fmt.Sprint(r.refunded()), "[paid]")
		r.pass(3 * time.Hour)
		equal(t, "whether the call is kept", r.stored(paid.ID) != nil, false)
		equal(t, "whether the rewind is kept", r.wholeSaga(id) != nil, false)
	})
}

func TestARewindStopsIfItsUpstreamMoves(t *testing.T) {
	busy := func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/refunds") {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		paysUnderKey(w, r)
	}
	onControlledTime(t, bank+"sagas: {undo_backoff: 10s}\n", busy, func(t *testing.T, r *rig) {
		id := r.rewind(r.send(small, "paid", "").Call.ID)
		r.pass(time.Second)
		r.reload(r.up.URL, r.up.URL+"/v2")
		r.pass(time.Hour)
		whole := r.wholeSaga(id)
		equal(t, "the rewind's state", whole.State, compensate.NeedsAttention)
		equal(t, "the undo", whole.Steps[0].Undo(), compensate.GaveUp)
		equal(t, "whether anything went to the new address", slices.Contains(r.up.Lines(), "POST /v2/refunds"), false)
	})
}

func TestARewindTakesARoleThatApprovingWould(t *testing.T) {
	yaml := edited(bank, "expires: 2m", "expires: 2m, roles: [finance]") + "reviewers:\n  fay: {token: fay-token-0123456789, roles: [finance]}\n  sam: {token: sam-token-0123456789}\n"
	onControlledTime(t, edited(yaml, "POST /refunds", "POST /refunds/{{response.absent}}"), paysUnderKey, func(t *testing.T, r *rig) {
		fay, sam := approvals.Configured(r.DB.Config().Reviewers["fay"]), approvals.Configured(r.DB.Config().Reviewers["sam"])
		held := r.send(large, "held", "").Call
		_, err := r.Decisions.Approve(t.Context(), fay, held.ID, held.Fingerprint.String(), "")
		r.must(err)
		r.wantCode(r.send(large, "held", ""), "")
		passed, heldToday := r.send(small, "", "").Call, r.send(`{"amount":500}`, "", "").Call
		r.reload("gt: 1000", "gt: 100")

		for id, want := range map[call.ID]refusal.Code{held.ID: refusal.Forbidden, heldToday.ID: refusal.Forbidden, passed.ID: ""} {
			_, err := r.Decisions.Rewind(t.Context(), sam, rewind.Order{Calls: []call.ID{id}})
			equal(t, "a rewind by a reviewer with no role", codeOf(err), want)
		}
		whole, err := r.Decisions.Rewind(t.Context(), fay, rewind.Order{Calls: []call.ID{held.ID, heldToday.ID}})
		r.must(err)
		r.pass(time.Second)
		_, err = r.Decisions.RetrySaga(t.Context(), sam, whole.ID, time.Time{}, compensate.Leave{Overwrite: true})
		equal(t, "their retry of it", codeOf(err), refusal.Forbidden)
	})
}

func TestACallThatWouldBeCriticalOrDeniedTakesTheRiskiestRole(t *testing.T) {
	const people = "reviewers:\n  fay: {token: fay-token-0123456789, roles: [finance]}\n  sam: {token: sam-token-0123456789, roles: [support]}\n"
	for _, c := range []struct{ risk, critical, may, mayNot string }{
		{"critical", "{quorum: 1, roles: [finance]}", "fay", "sam"},
		{"deny", "{quorum: 1, roles: [finance]}", "fay", "sam"},
		{"deny", "{quorum: 1}", "sam", "fay"},
	} {
		yaml := edited(bank, "expires: 2m}", "expires: 2m, roles: [support]}\n  critical: "+c.critical) + people
		t.Run(c.risk+" "+c.critical, func(t *testing.T) {
			onControlledTime(t, yaml, paysUnderKey, func(t *testing.T, r *rig) {
				order := rewind.Order{Calls: []call.ID{r.send(small, "", "").Call.ID}}
				r.reload("match: POST /pay\n", "match: POST /pay\n    risk: "+c.risk+"\n")
				_, err := r.Decisions.Rewind(t.Context(), approvals.Configured(r.DB.Config().Reviewers[c.mayNot]), order)
				equal(t, c.mayNot+"'s rewind at "+c.risk, codeOf(err), refusal.Forbidden)
				_, err = r.Decisions.Rewind(t.Context(), approvals.Configured(r.DB.Config().Reviewers[c.may]), order)
				r.must(err)
			})
		})
	}
}

func TestCompletingASagaAgainSaysWhatHasBeenRewound(t *testing.T) {
	onControlledTime(t, bank, paysUnderKey, func(t *testing.T, r *rig) {
		paid := r.send(small, "paid", saga).Call.ID
		_, err := r.Guard.CompleteOwnSaga(t.Context(), request.Caller{}, saga)
		r.must(err)
		r.rewind(paid)
		r.pass(time.Second)
		toAgent, err := r.Guard.CompleteOwnSaga(t.Context(), request.Caller{}, saga)
		r.must(err)
		toReviewer, err := r.Decisions.CompleteSaga(t.Context(), approvals.Operator(), saga, time.Time{})
		r.must(err)
		equal(t, "the undo, to its agent", toAgent.Steps[0].Undo(), compensate.Undone)
		equal(t, "the undo, to a reviewer", toReviewer.Steps[0].Undo(), compensate.Undone)
	})
}

func TestASagaIsKeptAsLongAsItsCalls(t *testing.T) {
	onControlledTime(t, bank+"retention: {keys: 1h, calls: 1h, bodies: 5h}\n", paysUnderKey, func(t *testing.T, r *rig) {
		paid := r.send(small, "paid", saga).Call.ID
		_, err := r.Guard.CompleteOwnSaga(t.Context(), request.Caller{}, saga)
		r.must(err)
		r.pass(3 * time.Hour)
		r.rewind(paid)
		r.pass(time.Second)
		r.up.WantHits(t, "POST /refunds", 1)
	})
}
