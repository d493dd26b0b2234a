package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

func TestEmptyValuesAreRestored(t *testing.T) {
	t.Parallel()
	const people = `
upstreams: {bank: {url: "${UPSTREAM}"}}
reviewers: {alice: {token: alice-token}}
tools:
  edit:
    match: POST /people/1
    before: GET /people/1
    undo:
      request: PUT /people/1
      body: {email: "{{before.email}}", note: "{{before.note}}", labels: "{{before.labels.#.id}}", boss: "{{before.boss.id}}"}
`
	for label, c := range map[string][2]string{
		"application/json":                  {`{"email":"a@b"}`, `{"email":null,"note":"","labels":[],"boss":null}`},
		"application/x-www-form-urlencoded": {`email=a`, `email=&note=&labels=&boss=`},
	} {
		t.Run(label, func(t *testing.T) {
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
				gatetest.JSON(w, 200, `{"email":null,"note":"","labels":[],"boss":null}`)
			})
			g := gatetest.Start(t, up, people)
			g.Send("POST /bank/people/1", c[0], saga, "s", "Content-Type", label).Want(200)
			equal(t, "the saga", aborted(g).Get("state"), "compensated")
			equal(t, "the undo", up.WantHits(t, "PUT", 1)[0].Body, c[1])
		})
	}
}

// aborted aborts the saga "s", and returns it once it has come to rest.
func aborted(g *gatetest.Gateway) gatetest.Answer {
	return g.Send("POST /_gateway/sagas/s/abort?wait=25s", "").Want(200)
}

// retried has a reviewer retry the saga "s", and returns it once it has come to rest.
func retried(g *gatetest.Gateway, body string) gatetest.Answer {
	g.Admin("alice", "POST /sagas/s/retry", body).Want(200)
	return g.Send("GET /_gateway/sagas/s?wait=25s", "").Want(200)
}

func sagaPage(t *testing.T, g *gatetest.Gateway) string {
	t.Helper()
	return gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/sagas/s", "", "Authorization", "Bearer alice-token")).Want(200).Body
}

func wantShown(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in\n%s", part, text)
		}
	}
}

func wantNotShown(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in\n%s", part, text)
		}
	}
}

func TestAnUndoSaysUntilWhenItsUpstreamHasItWait(t *testing.T) {
	t.Parallel()
	up := told(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	g := gatetest.Start(t, up, orders)
	g.Send(pay, `{"id":"p1"}`, saga, "s").Want(200)
	g.Send("POST /_gateway/sagas/s/abort", "").Want(200)
	var state gatetest.Answer
	gatetest.Eventually(t, "the first answer", func() bool {
		state = g.Send("GET /_gateway/sagas/s", "")
		return state.Get("steps.0.requests.0.status") == "429" || state.Get("state") != "compensating"
	})
	next, _ := time.Parse(time.RFC3339, state.Get("steps.0.requests.0.next_try_at"))
	equal(t, "whether it waits", time.Until(next) > 8*time.Minute, true)
	up.WantHits(t, "POST /refunds", 1)
}

func TestARetriedUndoHasANewKeyOnlyAfterADefiniteFailure(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		var status atomic.Int32
		var remembered sync.Map
		up := told(t, func(w http.ResponseWriter, r *http.Request) {
			if status.Load() == 0 {
				gatetest.Drop()
			}
			first, _ := remembered.LoadOrStore(r.Header.Get(key), int(status.Load()))
			w.WriteHeader(first.(int))
		})
		g := gatetest.StartOn(t, backend, up, orders)
		g.Send(pay, `{"id":"p1"}`, saga, "s").Want(200)
		status.Store(400)
		equal(t, "refused", aborted(g).Get("steps.0.undo"), "failed")
		status.Store(0)
		equal(t, "lost", retried(g, "").Get("steps.0.undo"), "unknown")
		status.Store(200)
		equal(t, "the saga", retried(g, `{"resend_unknown":true}`).Get("state"), "compensated")
		tries := up.WantHits(t, "POST /refunds", 3)
		equal(t, "whether the key outlives a refusal", tries[1].Header.Get(key) == tries[0].Header.Get(key), false)
		equal(t, "the key after no answer", tries[2].Header.Get(key), tries[1].Header.Get(key))
	})
}

func TestEachRequestOfAnUndoHasItsOwnState(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	up := told(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete && !mended.Load() {
			w.WriteHeader(http.StatusConflict)
		}
	})
	g := gatetest.Start(t, up, orders+`  order: {match: POST /order, undo: [POST /refunds, "DELETE /order/{{response.id}}"]}`+"\n")
	g.Send("POST /bank/order", `{"id":"o1"}`, saga, "s").Want(200)
	state := aborted(g)
	equal(t, "the requests", state.Get("steps.0.undo")+state.Get("steps.0.requests.#.state")+state.Get("steps.0.requests.#.request"),
		`failed["done","failed"]["POST /refunds","DELETE /order/{{response.id}}"]`)
	wantShown(t, sagaPage(t, g), "PARTLY UNDONE", "POST /refunds")
	wantNotShown(t, sagaPage(t, g), "NOT UNDONE")
	wantShown(t, g.Admin("alice", "GET /calls/"+state.Get("steps.0.call"), "").Get("undo_detail"), "PARTLY UNDONE")
	mended.Store(true)
	equal(t, "the saga", retried(g, "").Get("state"), "compensated")
	wantUndos(t, up, "POST /refunds", "DELETE /order/o1", "DELETE /order/o1")
}

func TestAnUndoWhoseAnswerWasLostMayHaveRunWhateverFollows(t *testing.T) {
	t.Parallel()
	for _, later := range []int{0, http.StatusConflict, http.StatusTooManyRequests} {
		t.Run(fmt.Sprint(later), func(t *testing.T) {
			var tries atomic.Int32
			up := told(t, func(w http.ResponseWriter, r *http.Request) {
				if _, _ = io.Copy(io.Discard, r.Body); tries.Add(1) == 1 || later == 0 {
					gatetest.Drop()
				}
				w.WriteHeader(later)
			})
			g := gatetest.Start(t, up, orders)
			g.Send(book, `{"id":"b1"}`, saga, "s").Want(200)
			equal(t, "the undo", aborted(g).Get("steps.0.undo"), "unknown")
			wantShown(t, strings.ToLower(sagaPage(t, g)), "may have been undone")
			wantNotShown(t, sagaPage(t, g), "NOT UNDONE", "some of what it did still stands")

			sent := len(up.Hits("DELETE"))
			equal(t, "after a retry", retried(g, "").Get("steps.0.undo"), "unknown")
			hits := up.Hits("DELETE")
			equal(t, "whether a retry repeats a DELETE", len(hits) > sent, true)
			equal(t, "its key", hits[len(hits)-1].Header.Get(key), hits[0].Header.Get(key))

			retried(g, `{"resend_unknown":true}`)
			equal(t, "its key when it is resent", up.Hits("DELETE")[len(hits)].Header.Get(key), hits[0].Header.Get(key))
		})
	}
}

func TestAPersonChoosesForEachUndoThatIsStillWaiting(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := told(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(orders, "undo_attempts: 4", "on_stuck: stop"))
		booking := g.Send(book, `{"id":"b1"}`, saga, "s").Want(200).CallID()
		payment := g.Send(pay, `{"id":"p1"}`, saga, "s").Want(200).CallID()
		mail := g.Send("POST /bank/mail", `{}`, saga, "s").Want(200).CallID()
		equal(t, "the undos", aborted(g).Get("steps.#.undo"), `["ready","ready","missing"]`)

		resolve := func(waiting string) gatetest.Answer {
			return g.Admin("alice", "POST /sagas/s/resolve", `{"comment":"refunded by hand"`+waiting+`}`)
		}
		wantShown(t, resolve("").WantRefusal(409, refusal.Conflict).Body, booking, payment)
		resolve(fmt.Sprintf(`,"waiting":{%q:"send"}`, booking)).WantRefusal(409, refusal.Conflict)
		resolve(fmt.Sprintf(`,"waiting":{%q:"send",%q:"later"}`, booking, payment)).WantRefusal(400, refusal.InvalidRequest)
		resolve(fmt.Sprintf(`,"waiting":{%q:"send",%q:"skip",%q:"send"}`, booking, payment, mail)).WantRefusal(409, refusal.Conflict)
		wantUndos(t, up)
		wantShown(t, sagaPage(t, g), `name="waiting.`+booking, `name="waiting.`+payment)

		form := fmt.Sprintf("waiting.%s=send&waiting.%s=skip", booking, payment)
		gatetest.Do(t, gatetest.NewRequest(t, "POST "+g.AdminURL()+"/sagas/s/resolve", form,
			"Authorization", "Bearer alice-token", "Content-Type", "application/x-www-form-urlencoded")).Want(303)
		equal(t, "the undos", g.AwaitState("alice", "/sagas/s", "compensated").Get("steps.#.undo"), `["done","resolved","resolved"]`)
		wantUndos(t, up, "DELETE /book/b1")
		wantNotShown(t, sagaPage(t, g), "each of its steps is undone")
	})
}

func TestCallsThatWereNotSentDoNotFillASaga(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		var busy atomic.Bool
		up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
			if busy.Load() {
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			gatetest.JSON(w, 200, `{"id":"x"}`)
		})
		g := gatetest.StartOn(t, backend, up, edited(orders, "undo_attempts: 4", "max_steps: 5"))
		steps := func() string { return g.Send("GET /_gateway/sagas/s", "").Get("steps.#.state") }
		busy.Store(true)
		for range 5 {
			g.Send(pay, small, saga, "s").Want(429)
		}
		equal(t, "the steps", steps(), `["not_sent"]`)
		busy.Store(false)
		g.Send(pay, small, saga, "s").Want(200)
		equal(t, "the steps", steps(), `["succeeded"]`)

		busy.Store(true)
		for i := range 12 {
			g.Send(pay, fmt.Sprintf(`{"amount":%d}`, 10+i), saga, "s").Want(429)
		}
		equal(t, "the steps", steps(), `["succeeded","not_sent","not_sent","not_sent","not_sent"]`)
		busy.Store(false)
		for range 4 {
			g.Send(book, `{}`, saga, "s").Want(200)
		}
		g.Send(book, `{}`, saga, "s").WantRefusal(400, refusal.InvalidRequest)
		equal(t, "the undos", aborted(g).Get("steps.#.undo"), `["done","done","done","done","done"]`)
	})
}
