package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
)

// noise is a payment whose bytes all differ in place, so that pieces in the wrong order would show.
func noise(amount, size int) string {
	var note strings.Builder
	for n := 0; note.Len() < size; n++ {
		fmt.Fprint(&note, n, " ")
	}
	return fmt.Sprintf(`{"amount":%d,"note":"%s"}`, amount, &note)
}

func isPiece(change *store.Change) bool {
	return slices.ContainsFunc(change.Puts, func(put store.Put) bool { return put.Key[0] == records.Pieces.Prefix })
}

func TestALargeBodyIsStoredInSmallCommitsAndSentWhole(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, body := gatetest.NewUpstream(t, nil), noise(2000, 1<<20)
		g, c := startCounted(t, backend, up, edited(bank, "wait: 0s", "wait: 0s, run: on_approval", "    undo:", "    idempotency: {dedupe: 1s}\n    undo:")+briefRetention)
		var largest atomic.Int64
		g.Store.Break(func(change *store.Change) storetest.Fault {
			for _, put := range change.Puts {
				largest.Store(max(largest.Load(), int64(len(put.Value))))
			}
			return storetest.None
		})
		held := all(4, func(int) func() gatetest.Answer { return g.Go(pay, body) })
		if largest.Load() > records.PieceSize+1000 {
			t.Errorf("one commit put %d bytes", largest.Load())
		}
		g.Restart()
		id := held[0].WantHeld().CallID()
		g.Approve("alice", id).Want(200)
		equal(t, "the retry's call", g.Send(pay, body).Want(201).CallID(), id)
		equal(t, "whether it arrived whole", up.WantHits(t, "", 1)[0].Body == body, true)
		c.awaitEmpty(t)
	})
}

func TestABodyThatCannotBeStoredWholeIsNotSentAndLeavesNothing(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, backend gatetest.Backend, fault storetest.Fault) {
		up := gatetest.NewUpstream(t, nil)
		g, c := startCounted(t, backend, up, bank)
		var pieces atomic.Int64
		leaveInDoubt(g, fault, func(change *store.Change) bool { return isPiece(change) && pieces.Add(1) >= 3 })
		g.Send(pay, noise(5, 1<<20)).WantRefusal(503, refusal.StoreUnavailable)
		c.awaitEmpty(t)
		up.WantHits(t, "", 0)
	})
}
