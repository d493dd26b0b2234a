package e2e

import (
	"fmt"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// takeLastRoom uses up the room that a store has inside it, and a little of its reserve.
func takeLastRoom(t *testing.T, s store.Store) {
	t.Helper()
	put := func(size int, useReserve bool) error {
		id := store.NewVersion()
		return s.Commit(&store.Change{ID: id, UseReserve: useReserve, Puts: []store.Put{{Key: store.Key(fmt.Sprint("~", id)), Value: make([]byte, size)}}})
	}
	for i := 0; i < 1000 && put(20_000, false) == nil; i++ {
	}
	if err := put(100_000, true); err != nil {
		t.Fatal(err)
	}
}

func TestAFullStoreEndsWhatItHoldsAndStartsNothing(t *testing.T) {
	t.Parallel()
	for name, full := range fullStores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend, fill := full(t)
			up := gatetest.NewUpstream(t, dropsOnRequest)
			yaml := edited(shared, "{wait: 0s}", "{wait: 0s, expires: 5s}") + "sagas: {timeout: 5s, on_timeout: compensate}\n"
			g := gatetest.StartOn(t, backend, up, yaml)
			as := func(line, body string, headers ...string) gatetest.Answer {
				return g.Send(line, body, append(headers, "Gateway-Token", "calm-token")...)
			}
			as(pay, padded(5, 6e6)).Want(200)
			unknown := as(pay+"?drop", small).CallID()
			expires, rejected, approved := as(pay, large).CallID(), as(pay, `{"amount":2001}`).CallID(), as(pay, `{"amount":2002}`).CallID()
			g.Approve("alice", approved).Want(200)
			for _, id := range []string{"completed", "aborted", "timed-out", "denied"} {
				as(pay, `{"amount":6}`, saga, id).Want(200)
			}
			fill()
			takeLastRoom(t, g.Store)

			as(pay, `{"amount":2002}`).WantRefusal(503, refusal.StoreUnavailable)
			as(pay, `{"amount":9999}`, saga, "denied").WantRefusal(503, refusal.StoreUnavailable)
			as("POST /_gateway/sagas/new/abort", "").WantRefusal(503, refusal.StoreUnavailable)

			g.Admin("alice", "POST /calls/"+rejected+"/reject", "{}").Want(200)
			g.Admin("alice", "POST /calls/"+unknown+"/resolve", `{"outcome":"failed","comment":"seen"}`).Want(200)
			as("POST /_gateway/sagas/completed/complete", "").Want(200)
			as("POST /_gateway/sagas/aborted/abort", "").Want(200)
			g.AwaitState("alice", "/calls/"+expires, "expired")
			gatetest.Eventually(t, "the sagas to be undone", func() bool { return countEvents(g, ledger.SagaCompensated) == 3 })
			up.WantHits(t, "POST /refunds", 3)
		})
	}
}
