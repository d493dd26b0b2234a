package guard_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/store"
)

// pack stores the saga as one record, as earlier versions did.
func (r *rig) pack() {
	r.must(r.DB.Update(r.t.Context(), func(tx *change.Tx) error {
		s := tx.Saga(saga)
		packed := &compensate.Saga{
			ID: s.ID, Caller: s.Caller, State: s.State, Cause: s.Cause,
			CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt, DueAt: s.DueAt, SettleBy: s.SettleBy, SweepAt: s.SweepAt,
		}
		for i, step := range s.Whole().Steps {
			packed.Packed = append(packed.Packed, *step)
			packed.Packed[i].Place = 0
		}
		tx.DeleteSaga(s)
		records.Sagas.Put(tx.Tx, saga, packed)
		return nil
	}))
	r.wantIndexed("steps", 0)
}

func (r *rig) wantIndexed(index store.Index, want int) {
	r.t.Helper()
	count, err := r.store.Count(r.t.Context(), store.Range{Index: index})
	r.must(err)
	equal(r.t, "the members of "+string(index), count, want)
}

func (r *rig) wantUndos(want ...compensate.UndoState) {
	r.t.Helper()
	found, err := r.Guard.OwnSaga(r.t.Context(), request.Caller{}, saga, 0)
	r.must(err)
	var got []compensate.UndoState
	for _, step := range found.Steps {
		got = append(got, step.Undo())
	}
	equal(r.t, "the steps' undos", fmt.Sprint(got), fmt.Sprint(want))
}

func TestASagaStoredAsOneRecordCarriesOnFromEveryState(t *testing.T) {
	var payments, refunds atomic.Int32
	upstream := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/refunds":
			gatetest.JSON(w, http.StatusCreated, fmt.Sprintf(`{"id":"p%d"}`, payments.Add(1)))
		case refunds.Add(1) == 2:
			gatetest.JSON(w, http.StatusTooManyRequests, `{}`)
		default:
			gatetest.JSON(w, http.StatusOK, `{}`)
		}
	}
	const none, ready, done = compensate.NoUndo, compensate.Ready, compensate.Undone
	onControlledTime(t, bank+"sagas: {undo_backoff: 10s}\n", upstream, func(t *testing.T, r *rig) {
		r.shared = true
		r.wantCode(r.send(small, "first", saga), "")
		held := r.send(large, "", saga).Call
		r.pack()
		equal(t, "whether a step is replayed", r.send(small, "first", saga).Replayed, true)
		r.wantCode(r.send(`{"amount":6}`, "", saga), "")
		r.pack()

		r.crashAfter("undo.sending", func() { r.must(r.Guard.AbortOwnSaga(t.Context(), request.Caller{}, saga)) })
		r.wantState(held.ID, call.Cancelled)
		r.pack()
		r.wantUndos(ready, none, compensate.Undoing)
		r.pass(35 * time.Second)
		r.wantIndexed("flights", 0)

		r.pack()
		r.wantUndos(ready, none, compensate.InDoubt)
		r.pass(10 * time.Second)
		r.wantSaga(compensate.NeedsAttention)

		r.pack()
		r.wantUndos(done, none, compensate.InDoubt)
		r.wantCode(r.send(small, "first", saga), refusal.SagaClosed)
		_, err := r.Decisions.RetrySaga(t.Context(), approvals.Operator(), saga, time.Time{}, compensate.Leave{ResendUnknown: true})
		r.must(err)
		r.pass(2 * time.Second)
		r.wantSaga(compensate.Compensated)
		r.wantUndos(done, none, done)

		var sent string
		for _, hit := range r.up.Hits("POST /refunds") {
			sent += hit.Body
		}
		equal(t, "the undos", sent, `{"payment":"p2"}{"payment":"p1"}{"payment":"p1"}{"payment":"p2"}`)
	})
}
