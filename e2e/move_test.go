package e2e

import (
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/move"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
)

// moveStore runs a move between two stores of test gateways.
func moveStore(t *testing.T, from, to gatetest.Backend) {
	t.Helper()
	m := move.Move{Progress: func(string) {}}
	for side, backend := range map[*move.Side]gatetest.Backend{&m.From: from, &m.To: to} {
		s, err := backend()
		must(t, err)
		defer s.Close()
		*side = move.Side{Store: s, Config: &config.Config{DataDir: t.TempDir(), Secret: config.NewSecret(testSecret)}}
	}
	must(t, m.Check(t.Context()))
	_, err := m.Run(t.Context())
	must(t, err)
}

// A gateway that the copy takes for stopped, as it would a frozen one, goes on taking requests.
func TestAGatewayLeftOnAMovedStoreSendsNothing(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		const policy = `
upstreams: {bank: {url: "${UPSTREAM}"}}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}}
tools: {pay: {match: POST /pay, rules: [{if: {body.amount: {gt: 1000}}, risk: high}]}}`
		up := gatetest.NewUpstream(t, nil)
		old := gatetest.StartOn(t, func() (store.Store, error) {
			s, err := backend()
			must(t, err)
			return move.Fence(t.Context(), s)
		}, up, policy)
		if old.Store.Exclusive() {
			t.Skip("its lock keeps a copy out")
		}
		old.Approve("alice", old.Send(pay, large).WantHeld().CallID()).Want(200)

		equal(t, "the ledger, once sealed", old.Admin("alice", "GET /ledger/verify", "").Get("valid"), "true")

		// Its renewals would give it away, so they are held up until the store has moved.
		moved := make(chan struct{})
		old.Store.Break(func(*store.Change) storetest.Fault {
			<-moved
			return storetest.None
		})
		underWay := old.Go(pay, small, key, "under way")
		target := gatetest.SQLite(t)
		func() {
			defer close(moved)
			moveStore(t, backend, target)
		}()
		underWay().WantRefusal(503, refusal.StoreUnavailable)
		old.Send(pay, large).WantRefusal(503, refusal.StoreUnavailable)
		up.WantHits(t, "", 0)

		g := gatetest.StartOn(t, target, up, policy)
		g.Send(pay, large)
		g.Send(pay, small, key, "under way")
		up.WantHits(t, "", 2)
	})
}
