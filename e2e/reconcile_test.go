package e2e

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// probing is bank with a probe, and a deadline that passes within a test.
var probing = edited(bank, "30s", "3s") + `    reconcile:
      request: "GET /payments?key={{call.key}}"
      succeeded: {response.0.key: {eq: "{{call.key}}"}}
      not_sent: {response.never_seen: {eq: true}}
      result: response.0
`

const (
	paymentFound = `[{"key":"k","id":"found"}]`
	neverSeen    = `{"never_seen":true}`
)

// forgetful is an upstream that drops its answer to the first payment.
type forgetful struct {
	*gatetest.Upstream
	mu     sync.Mutex
	status int
	body   string
	probed []time.Time
}

func newForgetful(t *testing.T) *forgetful {
	f := &forgetful{status: 200, body: `[]`}
	var paid atomic.Bool
	f.Upstream = gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		status, body := 201, `{"id":"again"}`
		if r.Method == http.MethodGet {
			status, body, f.probed = f.status, f.body, append(f.probed, time.Now())
		}
		if status == 0 || !paid.Swap(true) {
			gatetest.Drop()
		}
		gatetest.JSON(w, status, body)
	})
	return f
}

// says sets the answer to probes. For the status 0 there is none.
func (f *forgetful) says(status int, body string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.status, f.body = status, body
}

// probedSince reports whether a probe has arrived at or after a moment.
func (f *forgetful) probedSince(moment time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.probed) > 0 && !f.probed[len(f.probed)-1].Before(moment)
}

func payUnknown(g *gatetest.Gateway, headers ...string) (id string) {
	return g.Send(pay, small, append(headers, key, "k")...).WantRefusal(502, refusal.OutcomeUnknown).CallID()
}

func TestProbesBackOffUntilOneSettlesTheCallAndItsSagaUndoesIt(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := newForgetful(t)
		g := gatetest.StartOn(t, backend, up.Upstream, edited(probing, "3s", "1h"))
		id := payUnknown(g, saga, "s")
		awaitHits(t, up.Upstream, "GET /payments?key=k", 3)
		g.Stop()
		up.says(200, paymentFound)
		g.Restart()
		equal(t, "the cause", g.AwaitState("alice", "/calls/"+id, "succeeded").Get("cause"), "reconcile")
		wantEvents(t, g, id, ledger.CallSending, ledger.CallUnknown, ledger.CallReconciled, ledger.CallSucceeded)

		up.mu.Lock()
		probed := up.probed
		up.mu.Unlock()
		earliest := entryOf(t, g, id, ledger.CallUnknown).Time
		for i, at := range probed {
			if earliest = earliest.Add(250 * time.Millisecond << i); at.Before(earliest) {
				t.Errorf("probe %d came %s early", i+1, earliest.Sub(at))
			}
		}

		for _, k := range []string{"new", "k"} {
			equal(t, "the replay", g.Send(pay, small, key, k, saga, "s").Want(200).Body, `{"key":"k","id":"found"}`)
		}
		abort(g, "compensated")
		wantUndos(t, up.Upstream, `POST /refunds {"payment":"found"}`)
		up.WantHits(t, "POST /pay", 1)
	})
}

func TestAProbeThatAKillCutsOffIsMadeAgain(t *testing.T) {
	t.Parallel()
	up := newForgetful(t)
	up.says(200, paymentFound)
	g := gatetest.Start(t, up.Upstream, probing)
	broken := leaveInDoubt(g, storetest.Lost, recording(ledger.CallReconciled))
	id := payUnknown(g)
	gatetest.Eventually(t, "a probe", broken)
	g.Kill()
	g.Restart()
	g.AwaitState("alice", "/calls/"+id, "succeeded")
	up.WantHits(t, "POST /pay", 1)
}

func TestAnEmptyAnswerOrAnErrorProvesNothing(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := newForgetful(t)
		g := gatetest.StartOn(t, backend, up.Upstream, probing)
		id := payUnknown(g)
		deadline := entryOf(t, g, id, ledger.CallSending).Time.Add(3 * time.Second)
		gatetest.Eventually(t, "a probe past the deadline, when not_sent would count", func() bool { return up.probedSince(deadline) })
		reconcile := "POST /calls/" + id + "/reconcile"
		for _, probe := range []struct {
			status int
			body   string
		}{
			{200, `[]`}, {200, ``}, {204, ``}, {200, `<html>`}, {200, `[{"key":"other"}]`}, {404, `{}`},
			{500, paymentFound}, {500, neverSeen}, {429, neverSeen}, {401, neverSeen},
		} {
			up.says(probe.status, probe.body)
			if state := g.Admin("alice", reconcile, "").Want(200).Get("state"); state != "unknown" {
				t.Fatalf("%v made the call %s", probe, state)
			}
		}
		up.says(0, "")
		g.Admin("alice", reconcile, "").WantRefusal(503, refusal.UpstreamUnreachable)
		payUnknown(g)
		up.WantHits(t, "POST", 1)
	})
}

func TestAProbeRunsOnDemand(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := newForgetful(t)
		up.says(200, paymentFound)
		// With no `reconcile` when it became unknown, the call has no timer.
		g := gatetest.StartOn(t, backend, up.Upstream, edited(probing, "    reconcile:", "x-unused:"))
		id := payUnknown(g)
		reconcile := "POST /calls/" + id + "/reconcile"
		g.Admin("alice", reconcile, "").WantRefusal(409, refusal.Conflict)
		g.Edit("x-unused:", "    reconcile:")
		equal(t, "the state", g.Admin("alice", reconcile, "").Want(200).Get("state"), "succeeded")
		equal(t, "who asked", entryOf(t, g, id, ledger.CallReconciled).Reviewer, "alice")
		g.Admin("alice", reconcile, "").WantRefusal(409, refusal.Conflict)
		up.WantHits(t, "GET", 1)
	})
}

func TestNotSentFreesTheKeyOnlyAfterTheDeadline(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := newForgetful(t)
		up.says(200, neverSeen)
		g := gatetest.StartOn(t, backend, up.Upstream, probing)
		id := payUnknown(g)
		g.AwaitState("alice", "/calls/"+id, "not_sent")
		waited := entryOf(t, g, id, ledger.CallNotSent).Time.Sub(entryOf(t, g, id, ledger.CallSending).Time)
		equal(t, "its deadline had passed", waited >= 3*time.Second, true)
		equal(t, "the retry", g.Send(pay, small, key, "k").Want(201).Get("id"), "again")
		up.WantHits(t, "POST", 2)
	})
}

// tardy is an upstream that keeps its first payment's answer until released.
func tardy(t *testing.T, status int) (up *gatetest.Upstream, release func()) {
	gate, release := context.WithCancel(t.Context())
	var paid atomic.Bool
	return gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		if paid.Swap(true) {
			gatetest.JSON(w, 201, `{"id":"again"}`)
			return
		}
		<-gate.Done()
		gatetest.JSON(w, status, `{"id":"late"}`)
	}), release
}

func TestALateAnswerThatContradictsAResolutionGoesToAPerson(t *testing.T) {
	t.Parallel()
	for resolution, c := range map[string]struct {
		status int
		truth  string
	}{"not_sent": {201, "succeeded"}, "failed": {201, "succeeded"}, "succeeded": {402, "failed"}} {
		t.Run(resolution, func(t *testing.T) {
			t.Parallel()
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up, release := tardy(t, c.status)
				g := gatetest.StartOn(t, backend, up, edited(bank, "30s", "2s"))
				path := "/calls/" + payUnknown(g)
				g.Admin("alice", "POST "+path+"/resolve", `{"outcome":"`+resolution+`"}`).Want(200)
				release()
				equal(t, "the dispute", g.AwaitState("alice", path, "unknown").Get("dispute"), c.truth)
				amongMany := g.Admin("alice", "POST /calls/resolve", `{"calls":["`+strings.TrimPrefix(path, "/calls/")+`"],"outcome":"`+resolution+`"}`).Want(200)
				equal(t, "the same word, said of many calls", amongMany.Get("items.0.error.code"), string(refusal.Conflict))
				payUnknown(g)
				g.Admin("carol", "POST "+path+"/resolve", `{"outcome":"`+c.truth+`"}`).Want(200)
				equal(t, "the replay", g.Send(pay, small, key, "k").Want(c.status).Get("id"), "late")
				up.WantHits(t, "", 1)
			})
		})
	}
}

func TestALateSuccessOfAnApprovalThatWasSpentAgainGoesToAPerson(t *testing.T) {
	t.Parallel()
	up, release := tardy(t, 201)
	g := gatetest.Start(t, up, edited(bank, "30s", "2s"))
	id := g.Send(pay, large).WantHeld().CallID()
	g.Approve("alice", id).Want(200)
	g.Send(pay, large).WantRefusal(502, refusal.OutcomeUnknown)
	g.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"not_sent"}`).Want(200)
	equal(t, "the second attempt", g.Send(pay, large).Want(201).CallID(), id)
	release()
	equal(t, "the dispute", g.AwaitState("alice", "/calls/"+id, "unknown").Get("dispute"), "succeeded")
}
