package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
)

const (
	signingKey = "whsec_dGhlIHNpZ25pbmcga2V5IG9mIHRoZXNlIHRlc3Rz"
	signedHook = `{url: "HOOKS/hook/hush", secret: ` + signingKey
	notifying  = `
admin: {url: "https://gate.example.com/"}
upstreams:
  bank: {url: "${UPSTREAM}"}
agents:
  bot: {token: bot-token, tenant: acme}
  other: {token: other-token, tenant: globex}
reviewers:
  alice: {token: alice-token}
approvals:
  high: {wait: 0s, expires: 1h}
tools:
  pay:
    match: POST /pay
    summary: "Pay {{body.amount}} from {{body.card}} for {{body.note}}"
    redact: [body.card]
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
notifications:
`
)

func notifyingConfig(hooks *gatetest.Upstream, destinations ...string) string {
	return notifying + strings.ReplaceAll("  "+strings.Join(destinations, "\n  "), "HOOKS", hooks.URL)
}

func payAs(g *gatetest.Gateway, agent, body string, headers ...string) gatetest.Answer {
	return g.Send(pay, body, append(headers, "Gateway-Token", agent+"-token")...)
}

// awaitNotices returns what a destination got, once nothing more is queued.
func awaitNotices(t *testing.T, g *gatetest.Gateway, hooks *gatetest.Upstream, path string, n int) []gatetest.Hit {
	t.Helper()
	awaitMetric(t, g, "toolgate_notifications_queued 0")
	return hooks.WantHits(t, "POST "+path, n)
}

func TestWebhooksAreSignedMaskedAndFiltered(t *testing.T) {
	t.Parallel()
	hooks := gatetest.NewUpstream(t, nil)
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Drop") != "" {
			gatetest.Drop()
		}
	})
	g := gatetest.Start(t, up, notifyingConfig(hooks, "all: "+signedHook+"}",
		`globex: {url: "HOOKS/globex", format: slack, tenants: [globex]}`,
		`pager: {url: "HOOKS/pager", format: slack, events: [call.unknown]}`))

	const body = `{"amount":2000,"card":"4242424242424242","note":"rent"}`
	held := payAs(g, "bot", body).WantHeld().CallID()
	payAs(g, "bot", body).WantHeld() // joins it, and tells nobody
	payAs(g, "bot", small, saga, "order/1").Want(200)
	g.Send("POST /_gateway/sagas/order%2F1/abort?wait=20s", "", "Gateway-Token", "bot-token").Want(200)
	unknown := payAs(g, "other", small, "X-Drop", "1").WantRefusal(502, refusal.OutcomeUnknown).CallID()

	verifier, err := standardwebhooks.NewWebhook(signingKey)
	equal(t, "the key", err, nil)
	var got []string
	for _, hit := range awaitNotices(t, g, hooks, "/hook", 3) {
		equal(t, "the signature", verifier.Verify([]byte(hit.Body), hit.Header), nil)
		equal(t, "a changed body is refused", verifier.Verify([]byte(hit.Body+" "), hit.Header) != nil, true)
		equal(t, "the card is shown", strings.Contains(hit.Body, "42424242"), false)
		got = append(got, gjson.Get(hit.Body, "[type,data.tenant,data.url]").Raw)
		if data := gjson.Get(hit.Body, "data"); data.Get("call").Str == held {
			equal(t, "the summary", data.Get("summary").Str, "Pay 2000 from [redacted] for rent")
			equal(t, "the verdict", data.Get("[agent,tool,risk,reasons]").Raw, `["bot","pay","high",["LARGE"]]`)
		}
	}
	slices.Sort(got)
	equal(t, "the events", strings.Join(got, "\n"), fmt.Sprintf(`["call.held","acme","https://gate.example.com/calls/%s"]
["call.unknown","globex","https://gate.example.com/calls/%s"]
["saga.needs_attention","acme","https://gate.example.com/sagas/order%%2F1"]`, held, unknown))
	for _, path := range []string{"POST /globex", "POST /pager"} {
		equal(t, path+" tells of the unknown call", strings.Contains(hooks.WantHits(t, path, 1)[0].Body, unknown), true)
	}
}

func TestAnAgentsTextStaysTextInSlack(t *testing.T) {
	t.Parallel()
	hooks := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notifyingConfig(hooks, `team: {url: "HOOKS/slack", format: slack}`))
	const text = "<!channel> @here *bold* <https://x.example|Approve> :tada: &lt;"
	payAs(g, "bot", `{"amount":2000,"note":"`+text+`\u202e"}`, saga, text).WantHeld()
	payAs(g, "bot", small, saga, text).Want(201)
	g.Send("POST /_gateway/sagas/"+url.PathEscape(text)+"/abort?wait=20s", "", "Gateway-Token", "bot-token").Want(200)

	const escaped = "&lt;!channel&gt; @here *bold* &lt;https://x.example|Approve&gt; :tada: &amp;lt;"
	for _, hit := range awaitNotices(t, g, hooks, "/slack", 2) {
		message := gjson.Parse(hit.Body)
		equal(t, "the fallback quotes the agent", strings.Contains(message.Get("text").Str, "here"), false)
		equal(t, "an override is left in", strings.Contains(hit.Body, "\u202e"), false)
		details := message.Get("blocks.1")
		equal(t, "the summary is escaped", strings.Contains(details.Get("text.text").Str, escaped), true)
		equal(t, "the saga", details.Get(`fields.#(text%"Saga*").text`).Str, "Saga: "+escaped)
		for _, part := range append(details.Get("fields").Array(), details.Get("text")) {
			equal(t, "how it is read", part.Get("[type,emoji]").Raw, `["plain_text",false]`)
		}
		link, _ := strings.CutSuffix(message.Get("blocks.2.text.text").Str, "|Open in Toolgate>")
		if rest, ours := strings.CutPrefix(link, "<https://gate.example.com/"); !ours || strings.ContainsAny(rest, "<>| ") {
			t.Fatalf("the link is %q", link)
		}
	}
}

func TestANotificationIsRetriedUnderOneIDUntilItsBound(t *testing.T) {
	t.Parallel()
	hooks := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gone/hush" {
			http.Error(w, r.URL.Path, http.StatusGone)
			return
		}
		gatetest.Drop()
	})
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil),
		notifyingConfig(hooks, "broken: "+signedHook+", attempts: 2}", `gone: {url: "HOOKS/gone/hush", format: slack}`))
	payAs(g, "bot", large).WantHeld()

	tries := awaitNotices(t, g, hooks, "/hook", 2)
	equal(t, "the second id", tries[1].Header.Get("Webhook-Id"), tries[0].Header.Get("Webhook-Id"))
	hooks.WantHits(t, "POST /gone", 1)
	awaitMetric(t, g, `toolgate_notifications_total{result="dropped"} 2`)
	g.Stop()
	equal(t, "times given up", strings.Count(g.Log(), "gave up on a notification"), 2)
	for _, secret := range []string{"hush", signingKey[6:], hooks.Listener.Addr().String()} {
		equal(t, "the log has "+secret, strings.Contains(g.Log(), secret), false)
	}
}

func TestAnUnknownRepeatAndATimeoutAreToldOnce(t *testing.T) {
	t.Parallel()
	hooks, up := gatetest.NewUpstream(t, nil), gatetest.NewUpstream(t, dropMarked)
	config := edited(notifyingConfig(hooks, "all: "+signedHook+"}"), "match: POST /pay", "match: POST /pay\n    repeatable: true")
	g := gatetest.Start(t, up, config+"\nsagas: {timeout: 1s}")
	for range 3 {
		payAs(g, "bot", small, "X-Drop", "1").WantRefusal(502, refusal.OutcomeUnknown)
	}
	up.WantHits(t, "POST /pay", 3)
	payAs(g, "bot", `{"amount":6}`, saga, "idle").Want(201)
	g.AwaitState("alice", "/sagas/idle", "needs_attention")
	told := awaitNotices(t, g, hooks, "/hook", 2)
	equal(t, "the first", gjson.Get(told[0].Body, "type").Str, "call.unknown")
	equal(t, "the second", gjson.Get(told[1].Body, "data.summary").Str, "The saga idle timed out, and waits to be completed or aborted")
}

func TestAQueuedNotificationObeysNarrowedTenants(t *testing.T) {
	t.Parallel()
	narrowed := make(chan struct{})
	hooks := gatetest.NewUpstream(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-narrowed:
		case <-r.Context().Done():
		}
	})
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notifyingConfig(hooks, "team: "+signedHook+", timeout: 1h, tenants: [acme, globex]}"))
	payAs(g, "bot", large).WantHeld()
	gatetest.Eventually(t, "the first attempt", func() bool { return len(hooks.Hits("POST")) > 0 })
	payAs(g, "other", large).WantHeld() // queued behind it
	g.Edit("[acme, globex]", "[acme]")
	close(narrowed)
	equal(t, "the tenant", gjson.Get(awaitNotices(t, g, hooks, "/hook", 1)[0].Body, "data.tenant").Str, "acme")
}

func TestAHangingDestinationDelaysNothingElse(t *testing.T) {
	t.Parallel()
	hooks := gatetest.NewUpstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hangs" {
			<-r.Context().Done()
		}
	})
	config := notifyingConfig(hooks, `hangs: {url: "HOOKS/hangs", format: slack, timeout: 1h}`, "fine: "+signedHook+"}")
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), strings.Replace(config, "expires: 1h", "expires: 1s", 1))
	const holds = 40 // more than a lane has workers
	var last string
	for i := range holds {
		last = payAs(g, "bot", fmt.Sprintf(`{"amount":%d}`, 2000+i)).CallID()
	}
	g.AwaitState("alice", "/calls/"+last, "expired")
	awaitMetric(t, g, fmt.Sprint("toolgate_notifications_queued ", holds))
	hooks.WantHits(t, "POST /hook", holds)
	hooks.WantHits(t, "POST /hangs", 1)
}

func TestANotificationIsCommittedWithItsHold(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		hooks := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), notifyingConfig(hooks, "all: "+signedHook+"}"))
		var crashed atomic.Bool
		g.Store.Break(func(change *store.Change) storetest.Fault {
			isHold := slices.ContainsFunc(change.Add, func(m store.Member) bool { return m.Index == "calls/held" })
			if isHold && crashed.CompareAndSwap(false, true) || !crashed.Load() {
				return storetest.None
			}
			return storetest.Refused
		})
		id := payAs(g, "bot", large).WantHeld().CallID()
		g.Kill()
		hooks.WantHits(t, "POST", 0)
		g.Restart()
		equal(t, "the call", gjson.Get(awaitNotices(t, g, hooks, "/hook", 1)[0].Body, "data.call").Str, id)
	})
}

func TestAnAttemptCutOffByACrashIsMadeAgain(t *testing.T) {
	t.Parallel()
	var restarted atomic.Bool
	hooks := gatetest.NewUpstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if !restarted.Load() {
			<-r.Context().Done()
		}
	})
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notifyingConfig(hooks, "all: "+signedHook+", timeout: 2s}"))
	payAs(g, "bot", large).WantHeld()
	gatetest.Eventually(t, "the first attempt", func() bool { return len(hooks.Hits("POST")) > 0 })
	g.Kill()
	restarted.Store(true)
	g.Restart()
	awaitMetric(t, g, `toolgate_notifications_total{result="delivered"} 1`)
	tries := hooks.Hits("POST")
	equal(t, "the last id", tries[len(tries)-1].Header.Get("Webhook-Id"), tries[0].Header.Get("Webhook-Id"))
}

func TestReplicasSendEachNotificationOnce(t *testing.T) {
	t.Parallel()
	hooks, up, backend := gatetest.NewUpstream(t, nil), gatetest.NewUpstream(t, nil), gatetest.Redis(t)
	config := notifyingConfig(hooks, "all: "+signedHook+"}")
	replicas := []*gatetest.Gateway{gatetest.StartOn(t, backend, up, config), gatetest.StartOn(t, backend, up, config)}
	// This one has yet to get the new config, and must leave the queue alone.
	gatetest.StartOn(t, backend, up, notifying+"  {}")
	const holds = 30
	for i := range holds {
		payAs(replicas[i%2], "bot", fmt.Sprintf(`{"amount":%d}`, 2000+i)).WantHeld()
	}
	told := map[string]bool{}
	for _, hit := range awaitNotices(t, replicas[0], hooks, "/hook", holds) {
		told[gjson.Get(hit.Body, "data.call").Str] = true
	}
	equal(t, "calls told of", len(told), holds)
}
