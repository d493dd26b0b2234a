package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// hasEntry reports whether a commit puts an event in the ledger.
func hasEntry(change *store.Change, event ledger.Event) bool {
	return slices.ContainsFunc(change.Log, func(stored []byte) bool {
		entry, err := ledger.Decode(0, stored)
		return err == nil && entry.Event == event
	})
}

// crashAfter runs act, and kills the gateway so that the commit of an event is
// the last that it makes, however slow the test is.
func crashAfter(t *testing.T, g *gatetest.Gateway, event ledger.Event, act func()) {
	t.Helper()
	var dead atomic.Bool
	g.Store.Break(func(change *store.Change) storetest.Fault {
		if dead.Load() {
			return storetest.Refused
		}
		// Offering it a second time is harmless, and this way a conflict does not count.
		if hasEntry(change, event) && g.Store.Store.Commit(change) == nil {
			dead.Store(true)
		}
		return storetest.None
	})
	act()
	gatetest.Eventually(t, string(event), dead.Load)
	g.Kill()
}

// entryOf returns a call's first ledger entry with that event.
func entryOf(t *testing.T, g *gatetest.Gateway, id string, event ledger.Event) ledger.Entry {
	t.Helper()
	entries := g.Ledger()
	i := slices.IndexFunc(entries, func(e ledger.Entry) bool { return e.Call == id && e.Event == event })
	if i < 0 {
		t.Fatalf("the ledger has no %s for %s", event, id)
	}
	return entries[i]
}

func TestAHoldSurvivesACrashAtEachStage(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank)
		crash := func() { g.Kill(); g.Restart() }
		held := g.Send(pay, large, key, "k").WantHeld()
		id := held.CallID()
		card := g.Admin("alice", "GET /calls/"+id, "").Want(200)
		pagesWereAt := g.AdminURL()

		crash()
		equal(t, "what the reviewer sees", g.Admin("alice", "GET /calls/"+id, "").Body, card.Body)
		equal(t, "what the agent is told", g.Send(pay, large, key, "k").WantHeld().Body, strings.ReplaceAll(held.Body, pagesWereAt, g.AdminURL()))
		g.Approve("alice", id).Want(200)

		crash()
		first := g.Send(pay, `{ "amount": 2000 }`, key, "k").Want(201)

		crash()
		equal(t, "the replay", g.Send(pay, large, key, "k").Want(201).Body, first.Body)
		equal(t, "the body sent", up.WantHits(t, "", 1)[0].Body, large)
		wantEvents(t, g, id, ledger.CallHeld, ledger.CallApproved, ledger.CallSending, ledger.CallSucceeded)
	})
}

func TestASendInterruptedByACrashIsUnknown(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		const timeout = 3 * time.Second
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(bank, "30s", "1h"))
		shared := !g.Store.Exclusive()
		if shared {
			g.Edit("1h", timeout.String())
		}
		var id string
		crashAfter(t, g, ledger.CallSending, func() { id = g.Send(pay, small, key, "k").WantRefusal(502, refusal.OutcomeUnknown).CallID() })
		g.Restart()
		if shared {
			// Until its deadline, the send could belong to a replica that is alive.
			g.AwaitState("alice", "/calls/"+id, "unknown")
			waited := entryOf(t, g, id, ledger.CallUnknown).Time.Sub(entryOf(t, g, id, ledger.CallSending).Time)
			equal(t, "its deadline had passed", waited > timeout, true)
		}
		found := g.Admin("alice", "GET /calls/"+id, "")
		equal(t, "the call", found.Get("state")+" "+found.Get("cause"), "unknown owner_lost")
		g.Send(pay, small, key, "k").WantRefusal(502, refusal.OutcomeUnknown)
		g.Send(pay, small, key, "new").WantRefusal(502, refusal.OutcomeUnknown)
		up.WantHits(t, "", 1)
	})
}

func TestUndoingResumesWhereItStopped(t *testing.T) {
	t.Parallel()
	const refund = `POST /refunds {"payment":"c"}`
	for name, c := range map[string]struct {
		last  string
		event ledger.Event
		state string
		undos []string
	}{
		"before the first undo":    {pay, ledger.SagaCompensating, "compensated", []string{refund, "DELETE /book/a"}},
		"between two undos":        {pay, ledger.UndoSucceeded, "compensated", []string{refund, "DELETE /book/a"}},
		"during a POST":            {pay, ledger.UndoSending, "needs_attention", []string{refund, "DELETE /book/a"}},
		"during a repeatable undo": {book, ledger.UndoSending, "compensated", []string{"DELETE /book/c", "DELETE /book/c", "DELETE /book/a"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up := told(t, func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, 200, `{}`) })
				g := gatetest.StartOn(t, backend, up, edited(orders, "    outcome:", "    timeout: 4s\n    outcome:"))
				g.Send(book, `{"id":"a"}`, saga, "s").Want(200)
				g.Send(c.last, `{"id":"c"}`, saga, "s").Want(200)
				crashAfter(t, g, c.event, func() {
					g.Send("POST /_gateway/sagas/s/abort", "").Want(200)
					if c.event != ledger.SagaCompensating {
						awaitHits(t, up, "", 3)
					}
				})
				g.Restart()
				g.AwaitState("alice", "/sagas/s", c.state)
				wantUndos(t, up, c.undos...)
			})
		})
	}
}

func TestTimersFireAfterACrash(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(bank, "wait: 0s", "wait: 0s, expires: 1s")+"sagas: {timeout: 1s, on_timeout: compensate}\n")
		crashAfter(t, g, ledger.CallSucceeded, func() { g.Send(pay, small, saga, "s").Want(201) })
		g.Restart()
		g.AwaitState("alice", "/sagas/s", "compensated")
		up.WantHits(t, "POST /refunds", 1)

		var id string
		crashAfter(t, g, ledger.CallHeld, func() { id = g.Send(pay, large).WantHeld().CallID() })
		g.Edit("expires: 1s", "run: on_retry")
		g.Restart()
		g.AwaitState("alice", "/calls/"+id, "expired")

		g.Edit("on_retry", "on_approval")
		id = g.Send(pay, large).WantHeld().CallID()
		crashAfter(t, g, ledger.CallApproved, func() { g.Approve("alice", id).Want(200) })
		up.WantHits(t, "POST /pay", 1)
		g.Restart()
		g.AwaitState("alice", "/calls/"+id, "succeeded")
		up.WantHits(t, "POST /pay", 2)
	})
}
