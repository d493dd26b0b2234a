package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// catalogue holds a change to a live product, and undoes any by its snapshot.
const catalogue = `
upstreams:
  shop: {url: "${UPSTREAM}", timeout: 1h}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}}
tools:
  note: {match: POST /notes, undo: DELETE /notes}
  update:
    match: PUT /products/{sku}
    before: GET /products/{{path.sku}}
    unchanged: [before.version]
    rules: [{if: {before.live: {eq: true}}, risk: high, reason: LIVE}]
    undo: {request: "PUT /products/{{path.sku}}", body: {price: "{{before.price}}"}}
`

const (
	reprice  = "PUT /shop/products/a"
	newPrice = `{"price":1}`
)

// shelf is an upstream whose reads get the latest handler given to show.
func shelf(t *testing.T) (up *gatetest.Upstream, show func(http.HandlerFunc)) {
	var read atomic.Value
	return gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			read.Load().(http.HandlerFunc)(w, r)
			return
		}
		gatetest.JSON(w, 200, `{}`)
	}), func(handler http.HandlerFunc) { read.Store(handler) }
}

func product(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, status, body) }
}

func TestRulesReadASnapshotAndHoldWithoutOne(t *testing.T) {
	t.Parallel()
	up, show := shelf(t)
	g := gatetest.Start(t, up, catalogue)
	for sku, read := range map[string]http.HandlerFunc{
		"live":    product(200, `{"live":true}`),
		"absent":  product(404, `{"live":false}`),
		"garbled": product(200, `{"live":false`),
	} {
		show(read)
		equal(t, sku, g.Send("PUT /shop/products/"+sku, newPrice).WantHeld().Get("call.reasons.0"), "LIVE")
	}
	up.WantHits(t, "PUT", 0)
	show(product(200, `{"live":false}`))
	g.Send(reprice, newPrice, key, "k").Want(200)
	g.Send(reprice, newPrice, key, "k").Want(200)
	up.WantHits(t, "PUT", 1)
	lines := up.Lines()
	equal(t, "the end of the record", strings.Join(lines[len(lines)-3:], ", "), "GET /products/a, PUT /products/a, GET /products/a")
}

func TestAFailingSnapshotReadJudgesNothing(t *testing.T) {
	t.Parallel()
	up, show := shelf(t)
	g := gatetest.Start(t, up, strings.Replace(catalogue, "risk: high", "risk: deny", 1))
	for _, read := range []http.HandlerFunc{
		product(500, `{}`), product(503, ``), product(429, `{}`),
		func(http.ResponseWriter, *http.Request) { gatetest.Drop() },
	} {
		show(read)
		g.Send(reprice, newPrice, key, "k").WantRefusal(503, refusal.UpstreamUnreachable)
	}
	up.WantHits(t, "PUT", 0)
	show(product(200, `{"live":false}`))
	g.Send(reprice, newPrice, key, "k").Want(200)
	up.WantHits(t, "PUT", 1)
}

func TestNothingIsReadForACallThatItsOwnFieldsDeny(t *testing.T) {
	t.Parallel()
	up, show := shelf(t)
	show(product(200, `{"live":false,"secret":"hunter2"}`))
	g := gatetest.Start(t, up, `
upstreams: {shop: {url: "${UPSTREAM}"}}
tools:
  write-file:
    match: PUT /files/{name}
    before: GET /files/{{path.name}}
    rules:
      - {if: {path.name: {eq: .env}}, risk: deny, reason: PROTECTED}
      - {if: {before.live: {eq: true}}, risk: high, reason: LIVE}
`)
	denied := g.Send("PUT /shop/files/.env", `{}`).WantRefusal(403, refusal.Denied)
	equal(t, "the reasons", denied.Get("call.reasons"), `["PROTECTED"]`)
	up.WantHits(t, "GET", 0)
	g.Send("PUT /shop/files/notes", `{}`).Want(200)
	up.WantHits(t, "GET", 1)
}

func TestAnUndoRestoresWhatTheWriteReplacedNotWhatTheReviewerSaw(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, show := shelf(t)
		g := gatetest.StartOn(t, backend, up, catalogue)
		show(product(200, `{"live":true,"version":1,"price":19.90}`))
		id := g.Send(reprice, newPrice, saga, "s").WantHeld().CallID()
		equal(t, "the reviewer sees it", strings.Contains(g.Admin("alice", "GET /calls/"+id, "").Get("before.body"), "19.90"), true)
		g.Approve("alice", id).Want(200)

		show(product(503, ``))
		g.Send(reprice, newPrice, saga, "s").WantRefusal(503, refusal.UpstreamUnreachable)
		up.WantHits(t, "PUT", 0)

		show(product(200, `{"live":true,"version":1,"price":24.50}`))
		equal(t, "the call that ran", g.Send(reprice, newPrice, saga, "s").Want(200).CallID(), id)
		g.Kill()
		g.Restart()
		abort(g, "compensated")
		equal(t, "the undo", up.WantHits(t, "PUT /products/a", 2)[1].Body, `{"price":24.50}`)
	})
}

func TestAChangedTargetVoidsAnApproval(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, show := shelf(t)
		g := gatetest.StartOn(t, backend, up, catalogue)
		show(product(200, `{"live":true,"version":1}`))
		id := g.Send(reprice, newPrice, key, "k").WantHeld().CallID()
		for _, now := range []http.HandlerFunc{product(200, `{"live":true,"version":2}`), product(404, `{}`), product(200, `{"live":true,"version":3}`)} {
			g.Approve("alice", id).Want(200)
			show(now)
			next := g.Send(reprice, newPrice, key, "k").WantHeld().CallID()
			wantEvents(t, g, id, ledger.CallHeld, ledger.CallApproved, ledger.CallCancelled)
			equal(t, "the cause", entryOf(t, g, id, ledger.CallCancelled).Note, "target_changed")
			id = next
		}
		up.WantHits(t, "PUT", 0)
	})
}

func TestASlowSnapshotDelaysNoOtherTimer(t *testing.T) {
	t.Parallel()
	up, show := shelf(t)
	g := gatetest.Start(t, up, edited(catalogue, "wait: 0s", "wait: 0s, run: on_approval"))
	live := product(200, `{"live":true,"version":1}`)
	show(live)
	id := g.Send(reprice, newPrice).WantHeld().CallID()
	gate, release := context.WithCancel(t.Context())
	defer release()
	show(func(w http.ResponseWriter, r *http.Request) { <-gate.Done(); live(w, r) })
	g.Approve("alice", id).Want(200)
	awaitHits(t, up, "GET", 2)

	g.Send("POST /shop/notes", `{}`, saga, "s").Want(200)
	abort(g, "compensated")
	release()
	g.AwaitState("alice", "/calls/"+id, "succeeded")
	awaitHits(t, up, "GET", 3) // the last follows the write, for its undo's check
	up.WantHits(t, "PUT", 1)
}

func TestManyHungSnapshotsDelayNoApprovedCallElsewhere(t *testing.T) {
	t.Parallel()
	const workers, more = 16, 40 // more than the gateway sends to one upstream at once
	gate, release := context.WithCancel(t.Context())
	defer release()
	var hanging atomic.Bool
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if hanging.Load() && strings.HasPrefix(r.URL.Path, "/hung/") {
			<-gate.Done()
		}
		gatetest.JSON(w, http.StatusOK, `{}`)
	})
	g := gatetest.Start(t, up, `
upstreams:
  hung: {url: "${UPSTREAM}/hung", timeout: 1h}
  well: {url: "${UPSTREAM}/well"}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s, run: on_approval}}
tools:
  stuck: {upstream: hung, match: PUT /item, risk: high, before: GET /item}
  other: {upstream: well, match: PUT /item, risk: high, before: GET /item}
`)
	held := all(more, func(i int) func() gatetest.Answer { return g.Go("PUT /hung/item", fmt.Sprintf(`{"n":%d}`, i)) })
	hanging.Store(true)
	for _, answer := range held {
		g.Approve("alice", answer.WantHeld().CallID()).Want(200)
	}
	gatetest.Eventually(t, "every worker to hang", func() bool { return len(up.Hits("GET /hung/")) >= more+workers })

	id := g.Send("PUT /well/item", `{}`).WantHeld().CallID()
	g.Approve("alice", id).Want(200)
	g.AwaitState("alice", "/calls/"+id, "succeeded")
	up.WantHits(t, "GET /hung/", more+workers)
}
