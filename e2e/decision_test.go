package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
)

const decisionEvents = "events: [call.approved, call.rejected, call.expired, call.finished]"

// host is a gateway with a webhook for an agent's host, and an upstream that answers as it is told to.
type host struct {
	*gatetest.Gateway
	t         *testing.T
	up, hooks *gatetest.Upstream
	// status is the upstream's next; with 0 it drops the connection.
	status atomic.Int32
	heard  int
}

func startHost(t *testing.T, backend gatetest.Backend, edits ...string) *host {
	h := &host{t: t, hooks: gatetest.NewUpstream(t, nil)}
	h.status.Store(http.StatusOK)
	h.up = gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			gatetest.JSON(w, http.StatusOK, `{"found":false}`)
		} else if status := h.status.Load(); status != 0 {
			gatetest.JSON(w, int(status), `{}`)
		} else {
			gatetest.Drop()
		}
	})
	yaml := notifyingConfig(h.hooks, "host: "+signedHook+", "+decisionEvents+"}", `people: {url: "HOOKS/people", format: slack}`)
	h.Gateway = gatetest.StartOn(t, backend, h.up, edited(yaml, edits...))
	return h
}

func (h *host) pay(note string) gatetest.Answer {
	return payAs(h.Gateway, "bot", `{"amount":2000,"note":"`+note+`"}`, "Gateway-Session", "claimed-run", "Gateway-User", "claimed-zo%C3%AB")
}

// wantHeard checks all the events since it was last called, each given as its type and state.
func (h *host) wantHeard(id string, want ...string) {
	h.t.Helper()
	gatetest.Eventually(h.t, "the events", func() bool { return len(h.hooks.Hits("POST /hook")) >= h.heard+len(want) })
	for i, hit := range awaitNotices(h.t, h.Gateway, h.hooks, "/hook", h.heard+len(want))[h.heard:] {
		event := gjson.Parse(hit.Body)
		equal(h.t, "the event", event.Get("type").Str+" "+event.Get("data.state").Str, want[i])
		equal(h.t, "its data", event.Get("data.[call,session,user]").Raw, `["`+id+`","claimed-run","claimed-zoë"]`)
	}
	h.heard += len(want)
}

func TestAHostHearsHowEachHoldEnds(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		h := startHost(t, backend)
		payAs(h.Gateway, "bot", small, "Gateway-Session", "claimed-run").Want(200)
		id := h.pay("runs").WantHeld().CallID()
		h.wantHeard(id)
		h.Approve("alice", id).Want(200)
		h.Approve("alice", id).Want(200)
		h.wantHeard(id, "call.approved approved")
		h.pay("runs").Want(200)
		h.pay("runs").Want(200)
		h.wantHeard(id, "call.finished succeeded")

		h.status.Store(http.StatusPaymentRequired)
		id = h.pay("fails").WantHeld().CallID()
		h.Approve("alice", id).Want(200)
		h.pay("fails").Want(402)
		h.wantHeard(id, "call.approved approved", "call.finished failed")

		id = h.pay("rejected").WantHeld().CallID()
		h.Admin("alice", "POST /calls/"+id+"/reject", "").Want(200)
		h.wantHeard(id, "call.rejected rejected")

		id = h.pay("cancelled").WantHeld().CallID()
		h.Edit("risk: high", "risk: deny")
		h.wantHeard(id, "call.finished cancelled")

		h.Edit("risk: deny", "risk: high")
		h.Edit("expires: 1h", "expires: 1s")
		h.wantHeard(h.pay("expires").WantHeld().CallID(), "call.expired expired")

		h.up.WantHits(t, "POST", 3)
		for _, hit := range h.hooks.WantHits(t, "POST /people", 5) {
			equal(t, "what a destination with no events gets", gjson.Get(hit.Body, "text").Str, "A call is waiting for approval")
		}
		for place, text := range map[string]string{"the log": h.Log(), "the ledger": fmt.Sprint(storetest.Log(t, h.Store)), "call.held": fmt.Sprint(h.hooks.Hits("POST /people"))} {
			equal(t, "a claim in "+place, strings.Contains(text, "claimed-"), false)
		}
	})
}

func TestACounterOfferIsOneEventAndAsksNobodyAgain(t *testing.T) {
	t.Parallel()
	h := startHost(t, gatetest.SQLite(t))
	held := h.pay("dear").WantHeld()
	offered := h.Admin("alice", "POST /calls/"+held.CallID()+"/amend",
		`{"fingerprint":"`+held.Get("call.fingerprint")+`","changes":{"body.note":"cheaper"}}`).Want(200).Get("amended.id")
	h.wantHeard(held.CallID(), "call.rejected rejected")
	rejection := h.hooks.Hits("POST /hook")[0].Body
	equal(t, "the counter-offer", gjson.Get(rejection, "data.amended").Str, offered)
	equal(t, "its changes are sent", strings.Contains(rejection, "cheaper"), false)

	h.pay("cheaper").Want(200)
	h.wantHeard(offered, "call.finished succeeded")
	h.hooks.WantHits(t, "POST /people", 1)
}

func TestRetriesThatChangeNothingAreNoEvents(t *testing.T) {
	t.Parallel()
	h := startHost(t, gatetest.SQLite(t), "    redact:", "    repeatable: true\n    redact:")
	id := h.pay("").WantHeld().CallID()
	h.Approve("alice", id).Want(200)
	h.status.Store(http.StatusTooManyRequests)
	h.pay("").Want(429)
	h.pay("").Want(429)
	h.wantHeard(id, "call.approved approved")

	h.status.Store(0)
	h.pay("").WantRefusal(502, refusal.OutcomeUnknown)
	h.pay("").WantRefusal(502, refusal.OutcomeUnknown)
	h.wantHeard(id, "call.finished unknown")

	h.status.Store(http.StatusOK)
	h.pay("").Want(200)
	h.wantHeard(id, "call.finished succeeded")
	h.up.WantHits(t, "POST", 5)
}

func TestAHostHearsHowAPersonSettlesAnUnknownCall(t *testing.T) {
	t.Parallel()
	h := startHost(t, gatetest.SQLite(t), `"${UPSTREAM}"`, `"${UPSTREAM}", timeout: 1s`)
	h.status.Store(0)
	id := h.pay("").WantHeld().CallID()
	h.Approve("alice", id).Want(200)
	h.pay("").WantRefusal(502, refusal.OutcomeUnknown)
	h.wantHeard(id, "call.approved approved", "call.finished unknown")

	gatetest.Eventually(t, "the send's deadline", func() bool {
		return h.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"not_sent"}`).Status == http.StatusOK
	})
	h.wantHeard(id, "call.approved approved")
	h.pay("").WantRefusal(502, refusal.OutcomeUnknown)
	h.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"succeeded"}`).Want(200)
	h.wantHeard(id, "call.finished succeeded")
}

func TestAHostHearsThatALateAnswerHasReopenedACall(t *testing.T) {
	t.Parallel()
	up, release := tardy(t, http.StatusCreated)
	h := startHost(t, gatetest.SQLite(t), `"${UPSTREAM}"`, `"`+up.URL+`", timeout: 2s`)
	id := h.pay("").WantHeld().CallID()
	h.Approve("alice", id).Want(200)
	h.pay("").WantRefusal(502, refusal.OutcomeUnknown)
	h.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"failed"}`).Want(200)
	release()
	h.wantHeard(id, "call.approved approved", "call.finished unknown", "call.finished failed", "call.finished unknown")
}

func TestAProbeThatFindsNoEffectStartsNoLoop(t *testing.T) {
	t.Parallel()
	h := startHost(t, gatetest.SQLite(t), `"${UPSTREAM}"`, `"${UPSTREAM}", timeout: 1s`,
		"    redact:", "    reconcile: {request: GET /found, succeeded: {response.found: {eq: true}}, not_sent: {response.found: {eq: false}}}\n    redact:")
	h.status.Store(0)
	id := h.pay("").WantHeld().CallID()
	h.Approve("alice", id).Want(200)
	for range 2 {
		h.pay("").WantRefusal(502, refusal.OutcomeUnknown)
		h.AwaitState("alice", "/calls/"+id, "approved")
	}
	h.wantHeard(id, "call.approved approved", "call.finished unknown")
	h.up.WantHits(t, "POST", 2)
}

func TestClaimsStayTextInSlackAndOutOfTheLogOfAFailedDelivery(t *testing.T) {
	t.Parallel()
	hooks := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notifyingConfig(hooks, `team: {url: "HOOKS/slack", format: slack, attempts: 1, `+decisionEvents+`}`))
	claim := url.PathEscape("claimed <!channel> <https://x.example|Approve>\u202e")
	g.Approve("alice", payAs(g, "bot", large, "Gateway-Session", claim, "Gateway-User", claim).WantHeld().CallID()).Want(200)
	awaitMetric(t, g, `toolgate_notifications_total{result="dropped"} 1`)

	message := gjson.Parse(hooks.WantHits(t, "POST /slack", 1)[0].Body)
	equal(t, "the fallback", message.Get("text").Str, "A call was approved")
	for _, name := range []string{"User", "Session"} {
		field := message.Get(`blocks.1.fields.#(text%"` + name + `*")`)
		equal(t, name, field.Get("type").Str+" "+field.Get("text").Str,
			"plain_text "+name+", as the agent claims: claimed &lt;!channel&gt; &lt;https://x.example|Approve&gt;‹U+202E›")
	}
	equal(t, "a claim in the log", strings.Contains(g.Log(), "claimed"), false)
}
