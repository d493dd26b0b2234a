package guard_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// wantHitsAfter checks that each pause, and no shorter one, brings one more request to the upstream.
func (r *rig) wantHitsAfter(line string, pauses ...time.Duration) {
	r.t.Helper()
	for _, pause := range pauses {
		before := len(r.up.Hits(line))
		r.pass(pause - time.Millisecond)
		r.up.WantHits(r.t, line, before)
		r.pass(time.Millisecond)
		r.up.WantHits(r.t, line, before+1)
	}
}

// crashAfter runs act with every commit after that of an event refused, and then restarts the gateway.
func (r *rig) crashAfter(event string, act func()) {
	var dead atomic.Bool
	r.store.Break(func(commit *store.Change) storetest.Fault {
		if dead.Load() {
			return storetest.Refused
		}
		dead.Store(slices.Contains(events(commit), event))
		return storetest.None
	})
	act()
	r.pass(0)
	r.stop()
	r.start()
}

func TestAHoldExpiresOnTimeWithNobodyAsking(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		waiting, approved := r.pay(large, refusal.ApprovalRequired).Call, r.pay(`{"amount":3000}`, refusal.ApprovalRequired).Call
		r.approve(approved)
		r.pass(2*time.Minute - time.Millisecond)
		r.wantState(waiting.ID, call.Held)
		r.wantState(approved.ID, call.Approved)
		r.pass(time.Millisecond)
		r.wantState(waiting.ID, call.Expired)
		r.wantState(approved.ID, call.Expired)
		r.up.WantHits(t, "", 0)
	})
}

func TestTheGatewaySendsAnApprovedCallAfterTheAgentsHeadStart(t *testing.T) {
	onControlledTime(t, edited(bank, "wait: 0s", "wait: 0s, run: on_approval"), nil, func(t *testing.T, r *rig) {
		held := r.pay(large, refusal.ApprovalRequired).Call
		r.approve(held)
		r.wantHitsAfter("POST /pay", 50*time.Millisecond)
		r.wantState(held.ID, call.Succeeded)
		equal(t, "whether the agent's retry is a replay", r.pay(large, "").Replayed, true)
	})
}

func TestALostSendIsUnknownAtOnceWhereNoOtherProcessCanHaveIt(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		var id call.ID
		r.crashAfter("call.sending", func() { id = r.pay(small, refusal.OutcomeUnknown).Call.ID })
		r.wantState(id, call.Unknown)
		r.pay(small, refusal.OutcomeUnknown)
		r.up.WantHits(t, "", 1)
	})
}

func TestALostSendOnASharedStoreIsUnknownOnlyAfterItsDeadline(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		r.shared = true
		var id call.ID
		r.crashAfter("call.sending", func() { id = r.pay(small, refusal.OutcomeUnknown).Call.ID })
		r.pass(30*time.Second + records.SenderGrace - time.Millisecond)
		r.wantState(id, call.Sending)
		r.pass(time.Millisecond)
		r.wantState(id, call.Unknown)
		r.up.WantHits(t, "", 1)
	})
}

func TestALostUndoGoesToAPersonAndIsNotSentAgain(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		r.shared = true
		r.wantCode(r.send(small, "", saga), "")
		r.crashAfter("undo.sending", func() { r.must(r.Guard.AbortOwnSaga(t.Context(), request.Caller{}, saga)) })
		r.pass(30*time.Second + records.SenderGrace - time.Millisecond)
		r.wantSaga(compensate.Compensating)
		r.pass(time.Millisecond)
		r.wantSaga(compensate.NeedsAttention)
		r.up.WantHits(t, "POST /refunds", 1)
	})
}

func TestProbesBackOffUntilOneProvesTheOutcome(t *testing.T) {
	const reconcile = "    reconcile: {request: GET /payments, succeeded: {response.found: {eq: true}}}\n"
	var found atomic.Bool
	upstream := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			gatetest.JSON(w, http.StatusBadGateway, `{}`)
		case found.Load():
			gatetest.JSON(w, http.StatusOK, `{"found":true}`)
		default:
			gatetest.JSON(w, http.StatusOK, `{}`)
		}
	}
	onControlledTime(t, bank+reconcile, upstream, func(t *testing.T, r *rig) {
		id := r.pay(small, "").Call.ID
		r.wantHitsAfter("GET /payments", 250*time.Millisecond, 500*time.Millisecond, time.Second, 2*time.Second)
		r.wantState(id, call.Unknown)
		found.Store(true)
		r.wantHitsAfter("GET /payments", 4*time.Second)
		r.wantState(id, call.Succeeded)
		r.pass(time.Minute)
		r.up.WantHits(t, "GET /payments", 5)
		r.up.WantHits(t, "POST /pay", 1)
	})
}

func TestASagaTimesOutAndItsUndoBacksOffUntilItsTriesRunOut(t *testing.T) {
	const sagas = "sagas: {timeout: 40s, on_timeout: compensate, undo_attempts: 4, undo_backoff: 2s}\n"
	upstream := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refunds" {
			gatetest.JSON(w, http.StatusTooManyRequests, `{}`)
			return
		}
		gatetest.JSON(w, http.StatusCreated, `{"id":"p"}`)
	}
	onControlledTime(t, bank+sagas, upstream, func(t *testing.T, r *rig) {
		r.wantCode(r.send(small, "", saga), "")
		r.pass(40*time.Second - time.Millisecond)
		r.wantSaga(compensate.Open)
		r.pass(time.Millisecond)
		r.wantSaga(compensate.Compensating)
		// Its due time has not moved, so the first undo waits for the lane's next pass.
		r.wantHitsAfter("POST /refunds", txn.Horizon, 2*time.Second, 4*time.Second)
		r.wantSaga(compensate.Compensating)
		r.wantHitsAfter("POST /refunds", 8*time.Second)
		r.wantSaga(compensate.NeedsAttention)
	})
}

func TestAFailedSagaCancelsItsHeldStepsInTheSameCommit(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		held := r.send(large, "", saga).Call
		r.crashAfter("call.denied", func() { r.wantCode(r.send(`{"amount":9999}`, "", saga), refusal.Denied) })
		r.wantState(held.ID, call.Cancelled)
		r.pass(0)
		r.wantSaga(compensate.Compensated)
	})
}

func TestRetentionTakesTheKeyTheBodyAndTheCallInTurn(t *testing.T) {
	onControlledTime(t, bank+"retention: {keys: 1m, bodies: 2m, calls: 3m}\n", nil, func(t *testing.T, r *rig) {
		id := r.send(small, "k", "").Call.ID
		hasBody := func() bool {
			body, err := records.Bodies.ReadOne(t.Context(), r.DB.Records, string(id))
			r.must(err)
			return body != nil
		}
		// Sweeps run once each Horizon, so each change comes within two of those of its time.
		const slack = 2 * txn.Horizon
		r.pass(time.Minute - time.Millisecond)
		equal(t, "whether the key replays", r.send(small, "k", "").Replayed, true)
		r.pass(slack)
		equal(t, "whether the key replays", r.send(small, "k", "").Replayed, false)
		r.pass(time.Minute - slack)
		equal(t, "whether the body is kept", hasBody(), true)
		r.pass(slack)
		equal(t, "whether the body is kept", hasBody(), false)
		r.pass(time.Minute - slack)
		r.wantState(id, call.Succeeded)
		r.pass(slack)
		equal(t, "the call", r.stored(id), nil)
	})
}

func TestThePiecesOfAGatewayThatDiedAreDeleted(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		id := call.NewID()
		count, err := r.DB.StorePieces(t.Context(), id, make([]byte, 2*records.PieceSize), func(int) {})
		r.must(err)
		kept := func() bool {
			pieces, err := records.Pieces.Read(t.Context(), r.DB.Records, records.PieceIDs(id, count)...)
			r.must(err)
			return pieces[0] != nil || pieces[1] != nil
		}
		r.pass(50 * time.Second)
		equal(t, "whether they are kept at first", kept(), true)
		r.pass(20 * time.Second)
		equal(t, "whether they are kept later", kept(), false)
	})
}
