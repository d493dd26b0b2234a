package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

const briefRetention = "retention: {keys: 100ms, bodies: 200ms, calls: 300ms}\n"

// census knows every record and index member in a store, but for the ledger's,
// the root key, the list of replicas and the place of retention's walk.
type census struct {
	store.Store
	mu   sync.Mutex
	live map[string]bool
	// kinds has the first byte of every key that was ever put.
	kinds map[byte]bool
}

func startCounted(t *testing.T, backend gatetest.Backend, up *gatetest.Upstream, yaml string) (*gatetest.Gateway, *census) {
	c := &census{live: map[string]bool{}, kinds: map[byte]bool{}}
	return gatetest.StartOn(t, func() (_ store.Store, err error) {
		c.Store, err = backend()
		return c, err
	}, up, yaml), c
}

func (c *census) Commit(change *store.Change) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Store.Commit(change); err != nil {
		return err
	}
	for _, put := range change.Puts {
		if kind := put.Key[0]; !strings.ContainsRune("LKPRM", rune(kind)) {
			c.live[string(put.Key)], c.kinds[kind] = true, true
		}
	}
	for _, key := range change.Deletes {
		delete(c.live, string(key))
	}
	for _, m := range change.Add {
		c.live[string(m.Index)+" "+m.Value] = true
	}
	for _, m := range change.Remove {
		delete(c.live, string(m.Index)+" "+m.Value)
	}
	return nil
}

func (c *census) list() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.live))
}

func (c *census) awaitEmpty(t *testing.T) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("left: %q", c.list())
		}
	}()
	gatetest.Eventually(t, "everything to be deleted", func() bool { return len(c.list()) == 0 })
}

func TestUnderSteadyLoadOnlyTheLedgerGrows(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g, c := startCounted(t, backend, told(t, nil), edited(orders,
			"wait: 0s", "wait: 0s, expires: 2s",
			"risk: high}]", "risk: high}, {if: {body.amount: {gt: 5000, optional: true}}, risk: deny}]\n    idempotency: {dedupe: 100ms}",
		)+briefRetention+"budgets: {all: {tools: [pay], sum: body.amount, limit: 1000000, window: 1s}}\n")
		var wave int
		load := func() {
			wave++
			id := fmt.Sprint(wave)
			body := func(amount int) string { return fmt.Sprintf(`{"id":%q,"amount":%d}`, id, amount) }
			g.Send(pay, body(1), key, id).Want(200)
			g.Send(pay+"?status=402", body(2), key, "failed"+id).Want(402)
			g.Send(pay+"?status=429", body(3), key, "not sent"+id).Want(429)
			g.Send(pay, body(9000)).WantRefusal(403, refusal.Denied)
			unknown := g.Send(pay+"?status=500", body(4)).Want(500).CallID()
			g.Admin("alice", "POST /calls/"+unknown+"/resolve", `{"outcome":"failed"}`).Want(200)
			g.Send(pay, body(4), key, "collect"+id)
			g.Send(pay+"?status=500", body(4)).WantRefusal(409, refusal.ResultNotKept)
			// On a slow machine these may expire first, which is an ending too.
			g.Send(pay, body(2000), key, "expires"+id).WantHeld()
			g.Admin("alice", "POST /calls/"+g.Send(pay, body(2001)).WantHeld().CallID()+"/reject", "")
			g.Approve("alice", g.Send(pay, body(2002)).WantHeld().CallID())
			g.Send(pay, body(2002))
			for _, end := range []string{"complete", "abort"} {
				g.Send(book, body(5), saga, end+id).Want(200)
				g.Send("POST /_gateway/sagas/"+end+id+"/"+end, "").Want(200)
			}
		}
		load()
		// A budget's account is in use for as long as the load lasts.
		early := slices.DeleteFunc(c.list(), func(key string) bool { return key[0] == 'b' || key[0] == 'h' })
		gatetest.Eventually(t, "the first wave to be deleted while others come", func() bool {
			load()
			live := c.list()
			return !slices.ContainsFunc(early, func(key string) bool { return slices.Contains(live, key) })
		})
		c.awaitEmpty(t)
		c.mu.Lock()
		kinds := string(slices.Sorted(maps.Keys(c.kinds)))
		c.mu.Unlock()
		equal(t, "the kinds of record that the load made", kinds, "AOabcdefhkqsu")
		equal(t, "the ledger", g.Admin("alice", "GET /ledger/verify", "").Get("valid"), "true")
	})
}

// outliveRetention returns once calls that ended just now have been deleted twice over.
func outliveRetention(t *testing.T, g *gatetest.Gateway) {
	for range 2 {
		id := g.Send("POST /bank/log", `{}`).Want(200).CallID()
		gatetest.Eventually(t, "a finished call to be deleted", func() bool { return g.Admin("alice", "GET /calls/"+id, "").Status == 404 })
	}
}

func TestNothingIsDeletedWhileItIsNeeded(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, orders+briefRetention)
		step := g.Send(book, `{"id":"a"}`, saga, "s", key, "step").Want(200).CallID()
		g.Send("POST /bank/mail", `{}`, saga, "s").Want(200)
		unknown := g.Send(pay+"?status=500", small, key, "unknown").Want(500).CallID()
		held := g.Send(pay, large, key, "held").WantHeld().CallID()
		outliveRetention(t, g)

		equal(t, "the step's key", g.Send(book, `{"id":"a"}`, saga, "s", key, "step").Want(200).CallID(), step)
		g.Send(pay, `{"amount":6}`, key, "unknown").WantRefusal(422, refusal.IdempotencyMismatch)
		equal(t, "the unknown call", g.Send(pay+"?status=500", small).WantRefusal(502, refusal.OutcomeUnknown).CallID(), unknown)
		equal(t, "its request", strings.Contains(g.Admin("alice", "GET /calls/"+unknown, "").Get("request.body"), "amount"), true)
		g.Approve("alice", held).Want(200)
		equal(t, "the held body", g.Send(pay, large, key, "held").Want(200).Body, large)

		abort(g, "needs_attention")
		wantUndos(t, up, "DELETE /book/a")
		outliveRetention(t, g)
		g.Admin("alice", "GET /calls/"+step, "").Want(200)
		g.Admin("alice", "POST /sagas/s/resolve", "").Want(200)
		gatetest.Eventually(t, "the saga and its step to be deleted", func() bool {
			return g.Admin("alice", "GET /sagas/s", "").Status == 404 && g.Admin("alice", "GET /calls/"+step, "").Status == 404
		})
	})
}

func TestKeysThenBodiesThenCallsAreDeleted(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+"retention: {keys: 100ms, bodies: 100ms, calls: 1h}\n")
	id := g.Send(pay, small, key, "k").Want(201).CallID()
	gatetest.Eventually(t, "the bodies to be deleted", func() bool {
		found := g.Admin("alice", "GET /calls/"+id, "").Want(200)
		return found.Get("request") == "" && found.Get("result") == ""
	})
	gatetest.Eventually(t, "the key to be free", func() bool { return g.Send(pay, small, key, "k").CallID() != id })
	equal(t, "the call", g.Admin("alice", "GET /calls/"+id, "").Get("state"), "succeeded")
	wantEvents(t, g, id, ledger.CallSending, ledger.CallSucceeded)
}

func TestASweepThatBreaksLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g, c := startCounted(t, backend, told(t, nil), orders+briefRetention)
		deletes := func(change *store.Change) bool { return len(change.Deletes) > 0 && len(change.Log) == 0 }
		for _, fault := range []storetest.Fault{storetest.Lost, storetest.Saved} {
			broken := leaveInDoubt(g, fault, deletes)
			g.Send(book, `{"id":"a"}`, key, "k").Want(200)
			c.awaitEmpty(t)
			equal(t, "a sweep was broken", broken(), true)
		}
	})
}

func TestALowerRetentionReachesAllThatIsStoredAndAHigherOneKeepsIt(t *testing.T) {
	t.Parallel()
	gatetest.OnEachQuickStore(t, func(t *testing.T, backend gatetest.Backend) {
		const long = "retention: {keys: 1d, bodies: 7d, calls: 30d}\n"
		g, c := startCounted(t, backend, told(t, nil), edited(orders, "risk: high}]", "risk: high}]\n    idempotency: {dedupe: 2s}")+long)
		for i := range 300 { // more than one batch of the walk
			g.Send(book, `{"id":"a"}`, key, fmt.Sprint(i)).Want(200)
		}
		g.Send(pay, small, key, "first").Want(200)
		g.Send(pay, small, key, "joins").Want(200)
		g.Send(book, `{"id":"b"}`, saga, "s").Want(200)
		abort(g, "compensated")
		held := g.Send(pay, large, key, "held").WantHeld().CallID()

		g.Edit(long, briefRetention)
		outliveRetention(t, g)
		g.Edit(briefRetention, long)
		g.Approve("alice", held).Want(200)
		g.Send(pay, large, key, "held").Want(200)
		time.Sleep(3 * time.Second) // in which the brief retention would have deleted it
		equal(t, "the retry's call", g.Send(pay, large, key, "held").Want(200).CallID(), held)

		g.Stop()
		g.Edit(long, briefRetention)
		g.Restart()
		c.awaitEmpty(t)
	})
}
