package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// leaveInDoubt breaks the first commit that matches, each time that it is offered.
func leaveInDoubt(g *gatetest.Gateway, fault storetest.Fault, matches func(*store.Change) bool) (broken func() bool) {
	var victim atomic.Uint64
	g.Store.Break(func(change *store.Change) storetest.Fault {
		if matches(change) && (victim.CompareAndSwap(0, uint64(change.ID)) || victim.Load() == uint64(change.ID)) {
			return fault
		}
		return storetest.None
	})
	return func() bool { return victim.Load() != 0 }
}

func recording(event ledger.Event) func(*store.Change) bool {
	return func(change *store.Change) bool { return hasEntry(change, event) }
}

// eachWay runs a test on each store with commits that are lost, and that are saved but reported as failed.
func eachWay(t *testing.T, test func(*testing.T, gatetest.Backend, storetest.Fault)) {
	for name, fault := range map[string]storetest.Fault{"lost": storetest.Lost, "saved": storetest.Saved} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) { test(t, backend, fault) })
		})
	}
}

func redisDo(t *testing.T, server *redistest.Server, args ...any) {
	t.Helper()
	if err := server.Do(args...).Err(); err != nil {
		t.Fatal(err)
	}
}

// wantOutage checks that between fail and mend nothing is sent, and that
// afterwards nothing has been forgotten.
func wantOutage(t *testing.T, backend gatetest.Backend, fail, mend func(*gatetest.Gateway)) {
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.StartOn(t, backend, up, bank)
	done := g.Send(pay, small, key, "done").Want(201)
	g.Approve("alice", g.Send(pay, large).WantHeld().CallID()).Want(200)

	fail(g)
	equal(t, "the advice", g.Send(pay, small, key, "new").WantRefusal(503, refusal.StoreUnavailable).Header.Get("X-Should-Retry"), "true")
	g.Send(pay, large).WantRefusal(503, refusal.StoreUnavailable)
	up.WantHits(t, "", 1)

	mend(g)
	gatetest.Eventually(t, "writes to work again", func() bool { return g.Send(pay, small, key, "new").Status == 201 })
	g.Send(pay, large).Want(201)
	equal(t, "the replay", g.Send(pay, small, key, "done").Want(201).Body, done.Body)
	up.WantHits(t, "", 3)
	equal(t, "the ledger", g.Admin("alice", "GET /ledger/verify", "").Get("valid"), "true")
}

func TestAFullDiskStopsWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	wantOutage(t, gatetest.SQLite(t),
		func(g *gatetest.Gateway) {
			g.Store.Break(func(*store.Change) storetest.Fault { return storetest.Refused })
		},
		func(g *gatetest.Gateway) { g.Store.Break(nil) })
}

func TestRedisOutOfMemoryStopsWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	wantOutage(t, gatetest.RedisAt(server),
		func(*gatetest.Gateway) { redisDo(t, server, "CONFIG", "SET", "maxmemory", "1") },
		func(*gatetest.Gateway) { redisDo(t, server, "CONFIG", "SET", "maxmemory", "0") })
}

func TestAKilledRedisStopsWritesUntilItIsBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	wantOutage(t, gatetest.RedisAt(server), func(*gatetest.Gateway) { server.Kill() }, func(*gatetest.Gateway) { server.Restart() })
}

func TestAKilledPostgresStopsWritesUntilItIsBack(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	wantOutage(t, gatetest.PostgresAt(server), func(*gatetest.Gateway) { server.Kill() }, func(*gatetest.Gateway) { server.Restart() })
}

func TestAReadOnlyPostgresStopsWritesUntilItIsWritable(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	wantOutage(t, gatetest.PostgresAt(server),
		func(*gatetest.Gateway) {
			server.Exec("ALTER ROLE gateway SET default_transaction_read_only = on")
			server.Restart()
		},
		func(*gatetest.Gateway) { server.Exec("ALTER ROLE gateway RESET ALL") })
}

func TestFailoversToASynchronousStandbyLoseNothing(t *testing.T) {
	t.Parallel()
	pair := pgtest.StartPair(t)
	wantOutage(t, gatetest.PostgresWith(pair.Config()),
		func(*gatetest.Gateway) { pair.Primary.Kill() },
		func(*gatetest.Gateway) { pair.FailOver(); pair.FailOver() })
}

func TestFlushedScriptsGoUnnoticed(t *testing.T) {
	t.Parallel()
	server, up := redistest.Start(t), gatetest.NewUpstream(t, nil)
	g := gatetest.StartOn(t, gatetest.RedisAt(server), up, bank)
	redisDo(t, server, "SCRIPT", "FLUSH")
	wantEvents(t, g, g.Send(pay, small).Want(201).CallID(), ledger.CallSending, ledger.CallSucceeded)
	up.WantHits(t, "", 1)
}

func TestAfterARedisFailoverThatLostAWriteItsRetryIsNotSent(t *testing.T) {
	t.Parallel()
	primary, standby, up := redistest.Start(t), redistest.Start(t), gatetest.NewUpstream(t, nil)
	g := gatetest.StartOn(t, gatetest.RedisAt(primary), up, bank)
	copyThenPart := func(from, to *redistest.Server) {
		redisDo(t, to, "REPLICAOF", "127.0.0.1", from.Port())
		gatetest.Eventually(t, "replication", func() bool { return strings.Contains(to.Do("INFO").String(), "master_link_status:up") })
		redisDo(t, to, "REPLICAOF", "NO", "ONE")
	}
	copyThenPart(primary, standby)
	g.Send(pay, small, key, "k").Want(201)
	// The primary's address comes to serve the standby's data, which lacks that write.
	copyThenPart(standby, primary)
	wantWritesStopped(t, g, up)
}

func TestAfterAPostgresFailoverThatLostAWriteItsRetryIsNotSent(t *testing.T) {
	t.Parallel()
	primary, up := pgtest.Start(t), gatetest.NewUpstream(t, nil)
	standby := primary.StartStandby()
	g := gatetest.StartOn(t, gatetest.PostgresWith(primary.ConfigWith(standby)), up, bank)
	standby.CatchUp(primary)
	standby.Promote()
	g.Send(pay, small, key, "k").Want(201)
	primary.Kill()
	wantWritesStopped(t, g, up)
}

// wantWritesStopped checks a gateway whose store has lost its one write, which had the key "k".
func wantWritesStopped(t *testing.T, g *gatetest.Gateway, up *gatetest.Upstream) {
	t.Helper()
	g.Send(pay, small, key, "k").WantRefusal(503, refusal.StoreUnavailable)
	g.Send(pay, small, key, "other").WantRefusal(503, refusal.StoreUnavailable)
	up.WantHits(t, "", 1)
	equal(t, "readiness", gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/readyz", "")).Status, 503)
}

func TestAClaimInDoubtSendsNothingAndItsRetrySendsOnce(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, backend gatetest.Backend, fault storetest.Fault) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank)
		g.Approve("alice", g.Send(pay, large).WantHeld().CallID()).Want(200)
		for i, body := range []string{small, large} {
			leaveInDoubt(g, fault, recording(ledger.CallSending))
			g.Send(pay, body, key, body).WantRefusal(503, refusal.StoreUnavailable)
			up.WantHits(t, "", i)
			g.Send(pay, body, key, body).Want(201)
			up.WantHits(t, "", i+1)
		}
	})
}

func TestAnOutcomeInDoubtIsUnknownAndThenReplayedUnderAnyKey(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, backend gatetest.Backend, fault storetest.Fault) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank)
		leaveInDoubt(g, fault, recording(ledger.CallSucceeded))
		id := payUnknown(g)
		// The retry does not wait for the outcome to be recorded.
		gatetest.Eventually(t, "the replay", func() bool { return g.Send(pay, small, key, "new").Status == 201 })
		up.WantHits(t, "", 1)
		equal(t, "its own key", g.Send(pay, small, key, "k").Want(201).CallID(), id)
	})
}

func TestADecisionInDoubtIsRecordedOnce(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, backend gatetest.Backend, fault storetest.Fault) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, orders)
		once := func(event ledger.Event, act func()) {
			t.Helper()
			count := func() (n int) {
				for _, entry := range g.Ledger() {
					if entry.Event == event {
						n++
					}
				}
				return n
			}
			earlier, broken := count(), leaveInDoubt(g, fault, recording(event))
			act()
			gatetest.Eventually(t, string(event), func() bool { return broken() && count() > earlier })
			equal(t, "entries of "+string(event), count(), earlier+1)
		}
		twice := func(ask func() gatetest.Answer) func() {
			return func() { ask().WantRefusal(503, refusal.StoreUnavailable); ask() }
		}
		held := g.Send(pay, large).WantHeld().CallID()
		once(ledger.CallCancelled, twice(func() gatetest.Answer { return g.Send("DELETE /_gateway/calls/"+held, "") }))

		g.Send("POST /bank/mail", `{}`, saga, "s").Want(200)
		once(ledger.SagaNeedsAttention, func() { abort(g, "needs_attention") })
		once(ledger.SagaCompensating, func() {
			g.Admin("alice", "POST /sagas/s/retry", "").WantRefusal(503, refusal.StoreUnavailable)
			if fault == storetest.Lost {
				g.Admin("alice", "POST /sagas/s/retry", "").Want(200)
			}
		})
		g.AwaitState("alice", "/sagas/s", "needs_attention")
		once(ledger.SagaResolved, twice(func() gatetest.Answer { return g.Admin("alice", "POST /sagas/s/resolve", "") }))

		g.Edit("wait: 0s", "wait: 0s, expires: 1s")
		once(ledger.CallExpired, func() { g.Send(pay, large).WantHeld() })
		up.WantHits(t, "POST /pay", 0)
	})
}
