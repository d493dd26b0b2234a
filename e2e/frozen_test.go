//go:build unix

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/refusal"
)

// promptly fails the test if fn takes twice as long as a refusal should.
func promptly(t *testing.T, what string, fn func()) {
	t.Helper()
	began := time.Now()
	fn()
	took := time.Since(began)
	if t.Logf("%s took %s", what, took); took > 10*time.Second {
		t.Errorf("%s took too long", what)
	}
}

type freezable interface {
	Freeze()
	Thaw()
}

// onEachServer runs a test on a Redis and a PostgreSQL of its own.
func onEachServer(t *testing.T, test func(*testing.T, freezable, gatetest.Backend)) {
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		server := redistest.Start(t)
		test(t, server, gatetest.RedisAt(server))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		server := pgtest.Start(t)
		test(t, server, gatetest.PostgresAt(server))
	})
}

func TestAFrozenStoreIsRefusedPromptlyAndServesAfterAThaw(t *testing.T) {
	t.Parallel()
	onEachServer(t, testFreezeAndThaw)
}

func testFreezeAndThaw(t *testing.T, server freezable, backend gatetest.Backend) {
	up := gatetest.NewUpstream(t, nil)
	// Payments take turns at their budget's record.
	g := gatetest.StartOn(t, backend, up, bank+`  mail: {match: POST /mail}
budgets:
  daily: {tools: [pay], sum: body.amount, limit: 1000, window: 24h, risk: deny}
`)
	id := g.Send(pay, small).Want(201).CallID()
	const writes = 100
	write := func(i int) func() gatetest.Answer {
		return g.Go([]string{pay, "POST /bank/mail"}[i%2], fmt.Sprintf(`{"amount":5,"n":%d}`, i), key, fmt.Sprint(i))
	}

	server.Freeze()
	promptly(t, "refusing", func() {
		poll := g.Go("GET /_gateway/calls/"+id, "")
		for _, answer := range append(all(writes, write), poll(), g.Admin("alice", "GET /calls", "")) {
			answer.WantRefusal(503, refusal.StoreUnavailable)
		}
		equal(t, "readiness", ready(t, g), false)
	})
	up.WantHits(t, "", 1)

	server.Thaw()
	gatetest.Eventually(t, "readiness", func() bool { return ready(t, g) })
	for _, answer := range all(writes, write) {
		answer.Want(201)
	}
	up.WantHits(t, "", 1+writes)
}

func TestShutdownDoesNotWaitForAFrozenStore(t *testing.T) {
	t.Parallel()
	onEachServer(t, testShutdownWhileFrozen)
}

func testShutdownWhileFrozen(t *testing.T, server freezable, backend gatetest.Backend) {
	up, release := gated(t)
	g := gatetest.StartOn(t, backend, up, bank)
	sending := g.Go(pay, small)
	awaitHits(t, up, "POST", 1)
	server.Freeze()
	release()
	promptly(t, "shutdown", func() {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		g.Shutdown(ctx)
	})
	server.Thaw()
	equal(t, "the answer is withheld", sending().Code(), refusal.OutcomeUnknown)
}
