package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// failing is an upstream that drops every request until it is mended.
func failing(t *testing.T) (_ *gatetest.Upstream, mended *atomic.Bool) {
	mended = new(atomic.Bool)
	return gatetest.NewUpstream(t, func(http.ResponseWriter, *http.Request) {
		if !mended.Load() {
			gatetest.Drop()
		}
	}), mended
}

func TestReplicasTellOfOneOutage(t *testing.T) {
	t.Parallel()
	backend, hooks := gatetest.Redis(t), gatetest.NewUpstream(t, nil)
	up, mended := failing(t)
	yaml := notifyingConfig(hooks, "pager: "+signedHook+", events: [call.unknown, upstream.down, upstream.up]}",
		`globex: {url: "HOOKS/globex", format: slack, tenants: [globex], events: [upstream.down, upstream.up]}`)
	replicas := []*gatetest.Gateway{gatetest.StartOn(t, backend, up, yaml), gatetest.StartOn(t, backend, up, yaml)}
	agents := []string{"bot", "other"}
	send := func(i int) func() gatetest.Answer {
		return replicas[i%2].Go(pay, fmt.Sprintf(`{"amount":5,"note":%d}`, i), "Gateway-Token", agents[i/2%2]+"-token", key, fmt.Sprint(i))
	}
	// Each agent loses five writes at each replica.
	for _, answer := range all(20, send) {
		answer.WantRefusal(http.StatusBadGateway, refusal.OutcomeUnknown)
	}
	awaitMetric(t, replicas[0], `toolgate_breakers_open{upstream="bank"} 2`, `toolgate_upstream_unhealthy{upstream="bank"} 0`)
	var stopped gatetest.Answer
	next := 20
	gatetest.Eventually(t, "a write that is not a trial", func() bool {
		stopped, next = send(next)(), next+1
		return stopped.Code() != refusal.OutcomeUnknown
	})
	stopped.WantRefusal(http.StatusServiceUnavailable, refusal.UpstreamUnreachable)
	equal(t, "it says when to retry, and has no call", stopped.Header.Get("Retry-After") != "" && stopped.CallID() == "", true)

	inbox := gatetest.Do(t, gatetest.NewRequest(t, "GET "+replicas[1].AdminURL()+"/", "", "Authorization", "Bearer alice-token")).Want(200).Body
	equal(t, "outages in the inbox", strings.Count(inbox, `name="group"`), 1)
	equal(t, "whether the page warns", strings.Contains(inbox, "bank has had an outage since"), true)
	equal(t, "calls in it", strings.Count(inbox, `name="unknown"`), len(up.Hits("POST /pay")))

	mended.Store(true)
	for i := range 4 {
		gatetest.Eventually(t, "a write to be let through", func() bool { return send(100+i)().Status == http.StatusOK })
	}
	gatetest.Eventually(t, "the outage to end", func() bool { return len(hooks.Hits("POST /hook")) >= 2 })
	told := awaitNotices(t, replicas[0], hooks, "/hook", 2)
	equal(t, "the events", gjson.Get(told[0].Body, "type").Str+" "+gjson.Get(told[1].Body, "type").Str, "upstream.down upstream.up")
	equal(t, "what they say", gjson.Get(told[0].Body, "[data.upstream,data.agent,data.tenant,data.url]").Raw, `["bank","","https://gate.example.com/?kind=unknown"]`)
	equal(t, "their start", gjson.Get(told[0].Body, "data.since").Time(), gjson.Get(told[1].Body, "data.since").Time())
	for _, message := range hooks.WantHits(t, "POST /globex", 2) {
		equal(t, "a tenant hears only of itself", strings.Contains(message.Body, "globex") && !strings.Contains(message.Body, "acme"), true)
	}
	entries := map[ledger.Event]int{}
	for _, entry := range replicas[0].Ledger() {
		entries[entry.Event]++
	}
	equal(t, "the ledger's entries", [2]int{entries[ledger.UpstreamDown], entries[ledger.UpstreamUp]}, [2]int{1, 1})
}

func TestTheInboxReportsOnEachCallThatItIsAskedToSettle(t *testing.T) {
	t.Parallel()
	up, _ := failing(t)
	g := gatetest.Start(t, up, edited(strings.TrimSuffix(notifying, "notifications:\n"),
		"  alice:", "  local: {token: local-token, tenants: [acme]}\n  auditor: {token: auditor-token, auditor: true}\n  alice:"))
	var ids []string
	for i, agent := range []string{"bot", "bot", "other", "bot"} {
		ids = append(ids, payAs(g, agent, fmt.Sprintf(`{"amount":%d}`, i)).CallID())
	}
	post := func(reviewer, form string) gatetest.Answer {
		return gatetest.Do(t, gatetest.NewRequest(t, "POST "+g.AdminURL()+"/", "group=g&"+form,
			"Authorization", "Bearer "+reviewer+"-token", "Content-Type", "application/x-www-form-urlencoded"))
	}
	states := func() (all string) {
		for _, id := range ids {
			all += g.Admin("alice", "GET /calls/"+id, "").Get("state") + " "
		}
		return all
	}
	shown := "shown=" + strings.Join(ids[:3], "+")
	post("auditor", shown+"&outcome=failed").Want(http.StatusForbidden)
	post("alice", shown+"&outcome=lost").Want(http.StatusBadRequest)
	post("alice", "outcome=failed").Want(http.StatusBadRequest)
	post("alice", "outcome=failed&shown="+strings.Repeat("x+", 10_000)+ids[0]).Want(http.StatusBadRequest)
	equal(t, "the calls", states(), "unknown unknown unknown unknown ")

	post("alice", "outcome=succeeded&unknown="+ids[1]+"&unknown="+ids[1]).Want(http.StatusSeeOther)
	said, _, _ := strings.Cut(post("local", shown+"&outcome=failed").Want(http.StatusSeeOther).Header.Get("Set-Cookie"), ";")
	report := gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL(), "", "Authorization", "Bearer local-token", "Cookie", said)).Body
	for _, want := range []string{"You settled 1 call", "Not settled by this: 1 call", "This call has already run", "There is no such call"} {
		equal(t, "the report says "+want, strings.Contains(report, want), true)
	}
	equal(t, "the calls", states(), "failed succeeded unknown unknown ")
}
