package guard_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/request"
	"toolgate/internal/txn"
)

func TestAnUndoWaitsAsLongAsItsUpstreamAsks(t *testing.T) {
	// The test's clock starts at midnight on 1 January 2000.
	asks := []string{"60", "Sat, 01 Jan 2000 00:11:00 GMT", "soon", "86400"}
	var tries atomic.Int32
	upstream := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refunds" {
			w.Header().Set("Retry-After", asks[tries.Add(1)-1])
			gatetest.JSON(w, http.StatusTooManyRequests, `{}`)
			return
		}
		gatetest.JSON(w, http.StatusCreated, `{"id":"p"}`)
	}
	onControlledTime(t, bank, upstream, func(t *testing.T, r *rig) {
		r.wantCode(r.send(small, "", saga), "")
		r.must(r.Guard.AbortOwnSaga(t.Context(), request.Caller{}, saga))
		r.pass(0)
		r.wantHitsAfter("POST /refunds", time.Minute, 10*time.Minute)
		r.wantSaga(compensate.Compensating)
		r.wantHitsAfter("POST /refunds", time.Second)
		r.wantSaga(compensate.NeedsAttention)
	})
}

func TestAnUnknownUndoIsNotRepeatedOnceItsKeyMayBeForgotten(t *testing.T) {
	upstream := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refunds" {
			gatetest.JSON(w, http.StatusBadGateway, `{}`)
			return
		}
		gatetest.JSON(w, http.StatusCreated, `{"id":"p"}`)
	}
	yaml := edited(bank, "timeout: 30s", "repeatable: 1m") + "sagas: {undo_backoff: 40s}\n"
	onControlledTime(t, yaml, upstream, func(t *testing.T, r *rig) {
		retry := func(leave compensate.Leave) {
			_, err := r.Decisions.RetrySaga(t.Context(), approvals.Operator(), saga, time.Time{}, leave)
			r.must(err)
			r.pass(txn.Horizon)
		}
		r.wantCode(r.send(small, "", saga), "")
		r.must(r.Guard.AbortOwnSaga(t.Context(), request.Caller{}, saga))
		r.pass(3 * time.Minute)
		r.wantSaga(compensate.NeedsAttention)
		retry(compensate.Leave{})
		r.up.WantHits(t, "POST /refunds", 2)
		retry(compensate.Leave{ResendUnknown: true})
		r.up.WantHits(t, "POST /refunds", 3)
	})
}
