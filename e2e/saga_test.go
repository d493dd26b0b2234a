package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// orders has steps whose upstream, told, answers as each request's body says.
const orders = `
upstreams:
  bank:
    url: "${UPSTREAM}"
    outcome: {failed: {response.ok: {eq: false}}}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}}
sagas: {undo_backoff: 1ms, undo_attempts: 4}
tools:
  book:
    match: POST /book
    undo: {request: "DELETE /book/{{response.id}}", done: [404]}
  pay:
    match: POST /pay
    rules: [{if: {body.amount: {gt: 1000, optional: true}}, risk: high}]
    undo: {request: "POST /refunds", body: {payment: "{{response.id}}"}}
  mail: {match: POST /mail}
  log: {match: POST /log, undo: none}
  ship: {match: POST /ship, completes_saga: true}
`

const book = "POST /bank/book"

// told echoes each request's body, with the status in its query; undo answers the undos.
func told(t *testing.T, undo http.HandlerFunc) *gatetest.Upstream {
	return gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if undo != nil && (r.Method == http.MethodDelete || r.URL.Path == "/refunds") {
			undo(w, r)
			return
		}
		status := 200
		_, _ = fmt.Sscan(r.URL.Query().Get("status"), &status)
		body, _ := io.ReadAll(r.Body)
		gatetest.JSON(w, status, string(body))
	})
}

func abort(g *gatetest.Gateway, want string) gatetest.Answer {
	g.Send("POST /_gateway/sagas/s/abort", "").Want(200)
	return g.AwaitState("alice", "/sagas/s", want)
}

func wantUndos(t *testing.T, up *gatetest.Upstream, want ...string) {
	t.Helper()
	var got []string
	for _, hit := range up.Hits("") {
		if strings.HasPrefix(hit.Line, "DELETE") || hit.Line == "POST /refunds" {
			got = append(got, strings.TrimSpace(hit.Line+" "+hit.Body))
		}
	}
	equal(t, "the undos", strings.Join(got, "; "), strings.Join(want, "; "))
}

func TestAFailedStepUndoesThoseBeforeItNewestFirst(t *testing.T) {
	t.Parallel()
	for name, last := range map[string][2]string{
		"400":         {pay + "?status=400", `{"id":"x"}`},
		"200, not ok": {pay, `{"id":"x","ok":false}`},
	} {
		t.Run(name, func(t *testing.T) {
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up := told(t, nil)
				g := gatetest.StartOn(t, backend, up, orders)
				first := g.Send(book, `{"id":"b1"}`, saga, "s", key, "k", "Stripe-Account", "acct_1", "X-Request-Id", "1").Want(200)
				equal(t, "Saga-State", first.Header.Get("Saga-State"), "open")
				g.Send("POST /_gateway/in/s/bank/pay", `{"id":"p1"}`).Want(200)
				g.Send("POST /bank/log", `{}`, saga, "s").Want(200)
				equal(t, "Saga-State", g.Send(last[0], last[1], saga, "s").Header.Get("Saga-State"), "compensating")

				state := g.Send("GET /_gateway/sagas/s?wait=20s", "").Want(200)
				equal(t, "the saga", state.Get("state")+state.Get("steps.#.state")+state.Get("steps.#.undo"),
					`compensated["succeeded","succeeded","succeeded","failed"]["done","done","none","none"]`)
				wantUndos(t, up, `POST /refunds {"payment":"p1"}`, "DELETE /book/b1")
				undo := up.Hits("DELETE")[0].Header
				equal(t, "inherited headers", undo.Get("Stripe-Account")+undo.Get("X-Request-Id")+undo.Get(saga), "acct_1")

				g.Send(book, `{"id":"b2"}`, saga, "s").WantRefusal(409, refusal.SagaClosed)
				g.Send(book, `{"id":"b1"}`, saga, "s", key, "k", "Stripe-Account", "acct_1").WantRefusal(409, refusal.SagaClosed)
				g.Send("POST /_gateway/sagas/s/complete", "").WantRefusal(409, refusal.SagaClosed)
				up.WantHits(t, "POST /book", 1)
			})
		})
	}
}

func TestAbortAwaitsAStepInFlightThenUndoesIt(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, release := gated(t)
		g := gatetest.StartOn(t, backend, up, orders)
		g.Send(book, `{}`, saga, "s").Want(201)
		answer := g.Go(pay, small, saga, "s")
		awaitHits(t, up, "POST /pay", 1)
		g.Send("POST /_gateway/sagas/s/complete", "").WantRefusal(409, refusal.InFlight)
		equal(t, "the saga", g.Send("POST /_gateway/sagas/s/abort?wait=300ms", "").Want(200).Get("state"), "compensating")
		wantUndos(t, up)
		release()
		answer().Want(201)
		g.AwaitState("alice", "/sagas/s", "compensated")
		wantUndos(t, up, `POST /refunds {"payment":"slow"}`, "DELETE /book/slow")
	})
}

func TestStepsWithNoEffectAreNotUndone(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(orders, "undo_attempts: 4", "recoverable: [400]"))
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		g.Send(pay+"?status=400", `{"id":"x"}`, saga, "s").Want(400)
		g.Send(pay+"?status=429", `{"id":"x"}`, saga, "s").Want(429)
		g.Edit(up.URL, refusing(up))
		equal(t, "the saga", g.Send(pay, small, saga, "s").WantRefusal(503, refusal.UpstreamUnreachable).Header.Get("Saga-State"), "open")
		g.Edit(refusing(up), up.URL)
		held := g.Send(pay, large, saga, "s", key, "held").WantHeld().CallID()

		equal(t, "the steps", abort(g, "compensated").Get("steps.#.state"), `["succeeded","failed","not_sent","not_sent","cancelled"]`)
		g.Approve("alice", held).WantRefusal(409, refusal.Conflict)
		g.Send(pay, large, saga, "s", key, "held").WantRefusal(409, refusal.SagaClosed)
		wantUndos(t, up, "DELETE /book/b1")
	})
}

func TestARejectedOrDeniedStepFailsItsSaga(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, orders+"  wire: {match: POST /wire, risk: deny}\n")
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		g.Admin("alice", "POST /calls/"+g.Send(pay, large, saga, "s").WantHeld().CallID()+"/reject", "{}").Want(200)
		g.AwaitState("alice", "/sagas/s", "compensated")
		g.Send(book, `{"id":"b2"}`, saga, "t").Want(200)
		g.Send("POST /bank/wire", small, saga, "t").WantRefusal(403, refusal.Denied)
		g.AwaitState("alice", "/sagas/t", "compensated")
		wantUndos(t, up, "DELETE /book/b1", "DELETE /book/b2")
	})
}

func TestAnUndoWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		var lose atomic.Bool
		lose.Store(true)
		up := told(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && lose.Load() {
				gatetest.Drop()
			}
		})
		g := gatetest.StartOn(t, backend, up, orders)
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		g.Send(pay, `{"id":"p1"}`, saga, "s").Want(200)
		equal(t, "the undos", abort(g, "needs_attention").Get("steps.#.undo"), `["done","unknown"]`)
		lose.Store(false)
		g.Admin("alice", "POST /sagas/s/retry", "").Want(200)
		g.AwaitState("alice", "/sagas/s", "needs_attention")
		up.WantHits(t, "POST /refunds", 1)

		g.Admin("alice", "POST /sagas/s/retry", `{"resend_unknown":true}`).Want(200)
		g.AwaitState("alice", "/sagas/s", "compensated")
		refunds := up.WantHits(t, "POST /refunds", 2)
		equal(t, "the undo's key", refunds[1].Header.Get(key), refunds[0].Header.Get(key))
	})
}

func TestARepeatableUndoGivesUpAfterItsAttemptsAcrossARestart(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
		g := gatetest.StartOn(t, backend, up, edited(orders, "1ms", "150ms"))
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		g.Send("POST /_gateway/sagas/s/abort", "").Want(200)
		awaitHits(t, up, "DELETE", 2)
		g.Restart()
		equal(t, "the undo", g.AwaitState("alice", "/sagas/s", "needs_attention").Get("steps.0.undo"), "unknown")
		up.WantHits(t, "DELETE", 4)

		g.Admin("alice", "POST /sagas/s/resolve", `{"comment":"cancelled by phone"}`).Want(200)
		equal(t, "the undo", g.AwaitState("alice", "/sagas/s", "compensated").Get("steps.0.undo"), "resolved")
		up.WantHits(t, "DELETE", 4)
	})
}

func TestAnUndoThatFailsInsideA200IsNotDone(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, 200, `{"ok":false}`) })
		g := gatetest.StartOn(t, backend, up, edited(orders, "undo_attempts: 4", "on_stuck: stop"))
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		g.Send(pay, `{"id":"p1"}`, saga, "s").Want(200)
		equal(t, "the undos", abort(g, "needs_attention").Get("steps.#.undo"), `["ready","failed"]`)
		wantUndos(t, up, `POST /refunds {"payment":"p1"}`)
	})
}

func TestUndoIDsKeepTheirExactValue(t *testing.T) {
	t.Parallel()
	for body, want := range map[string][]string{
		`{"id":21000000}`:         {"DELETE /book/21000000"},
		`{"id":9007199254740993}`: {"DELETE /book/9007199254740993"},
		`{"id":"a/b"}`:            {"DELETE /book/a%2Fb"},
		`{"id":".."}`:             nil,
		`{}`:                      nil,
	} {
		t.Run(body, func(t *testing.T) {
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up := told(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotFound) })
				g := gatetest.StartOn(t, backend, up, orders)
				g.Send(book, body, saga, "s").Want(200)
				if want == nil {
					equal(t, "the undo", abort(g, "needs_attention").Get("steps.0.undo"), "unrenderable")
				} else {
					abort(g, "compensated")
				}
				wantUndos(t, up, want...)
			})
		})
	}
}

func TestAWriteWithNoUndoNeedsAPersonOrAMendedConfig(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, orders)
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		g.Send("POST /bank/mail", `{"id":"m1"}`, saga, "s").Want(200)
		equal(t, "the undos", abort(g, "needs_attention").Get("steps.#.undo"), `["done","missing"]`)
		g.Edit("POST /mail}", `POST /mail, undo: {request: "DELETE /mail/{{response.id}}"}}`)
		g.Admin("alice", "POST /sagas/s/retry", "").Want(200)
		g.AwaitState("alice", "/sagas/s", "compensated")
		wantUndos(t, up, "DELETE /book/b1", "DELETE /mail/m1")
	})
}

func TestAnUnknownStepIsUndoneOnceItIsKnownToHaveSucceeded(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, orders)
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		id := g.Send(pay+"?status=500", `{}`, saga, "s").Want(500).CallID()
		g.AwaitState("alice", "/sagas/s", "needs_attention")
		g.Admin("alice", "POST /sagas/s/resolve", "").WantRefusal(409, refusal.Conflict)
		g.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"succeeded","response":{"id":"found"}}`).Want(200)
		g.AwaitState("alice", "/sagas/s", "compensated")
		wantUndos(t, up, "DELETE /book/b1", `POST /refunds {"payment":"found"}`)
	})
}

func TestSagasComplete(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(orders, "undo_attempts: 4", "on_failure: wait"))
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		equal(t, "after a failure", g.Send(pay+"?status=402", `{}`, saga, "s").Header.Get("Saga-State"), "open")
		equal(t, "after its last tool", g.Send("POST /bank/ship", `{}`, saga, "s").Want(200).Header.Get("Saga-State"), "completed")
		g.Send("POST /_gateway/sagas/s/abort", "").WantRefusal(409, refusal.SagaClosed)

		g.Send(book, `{"id":"b2"}`, saga, "order 1/2").Want(200)
		for range 2 {
			equal(t, "on request", g.Send("POST /_gateway/sagas/order%201%2F2/complete", "").Want(200).Get("state"), "completed")
		}
		g.Send("POST /_gateway/sagas/unseen/complete", "").WantRefusal(404, refusal.NotFound)
		equal(t, "an abort that overtook its step", g.Send("POST /_gateway/sagas/early/abort", "").Want(200).Get("state"), "compensated")
		g.Send(book, `{}`, saga, "early").WantRefusal(409, refusal.SagaClosed)
		wantUndos(t, up)
	})
}

func TestASagaBelongsToItsAgent(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, orders+twoAgents)
		g.Send(book, `{"id":"b1"}`, saga, "s", token, "bot-token").Want(200)
		g.Send(book, `{"id":"b2"}`, saga, "s", token, "other-token").WantRefusal(403, refusal.Forbidden)
		for _, line := range []string{"GET /_gateway/sagas/s", "POST /_gateway/sagas/s/abort", "POST /_gateway/sagas/s/complete"} {
			g.Send(line, "", token, "other-token").WantRefusal(404, refusal.NotFound)
		}
		g.Send("POST /_gateway/in/t/bank/book", `{}`, saga, "s", token, "bot-token").WantRefusal(400, refusal.InvalidRequest)
		g.Send(book, `{}`, saga, "", token, "bot-token").WantRefusal(400, refusal.InvalidRequest)
		up.WantHits(t, "", 1)
	})
}

func TestAQuietSagaTimesOutButNotDuringAHold(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(orders, "undo_attempts: 4", "timeout: 200ms"))
		g.Send(pay, large, saga, "holding").WantHeld()
		g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
		g.AwaitState("alice", "/sagas/s", "needs_attention")
		equal(t, "the saga with a hold", g.Admin("alice", "GET /sagas/holding", "").Get("state"), "open")
		wantUndos(t, up)
		g.Admin("alice", "POST /sagas/s/complete", "").Want(200)

		g.Edit("timeout: 200ms", "timeout: 200ms, on_timeout: compensate")
		g.Send(book, `{"id":"b2"}`, saga, "t").Want(200)
		g.AwaitState("alice", "/sagas/t", "compensated")
		wantUndos(t, up, "DELETE /book/b2")
	})
}
