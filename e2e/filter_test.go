package e2e

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// twoShops has an agent in each of two tenants, and a reviewer who sees only acme.
const twoShops = `
upstreams:
  bank: {url: "${UPSTREAM}"}
  globex-crm: {url: "${UPSTREAM}", prefix: /crm, agents: [globex-bot]}
agents:
  acme-bot: {token: acme-token, tenant: acme}
  globex-bot: {token: globex-token, tenant: globex}
reviewers:
  alice: {token: alice-token}
  ann: {token: ann-token, tenants: [acme]}
  audrey: {token: audrey-token, auditor: true}
approvals: {high: {wait: 0s}}
tools:
  pay:
    upstream: bank
    match: POST /pay
    rules: [{if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}]
    undo: {request: POST /refunds, body: {payment: "{{response.id}}"}}
  note: {upstream: globex-crm, match: POST /notes}
`

func asAgent(tenant string, headers ...string) []string {
	return append(headers, "Gateway-Token", tenant+"-token")
}

// textsAt returns the list of strings at a gjson path.
func textsAt(answer gatetest.Answer, path string) (texts []string) {
	for _, text := range gjson.Get(answer.Body, path).Array() {
		texts = append(texts, text.Str)
	}
	return texts
}

func TestTheAPIAndHistoryFilterAlike(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), twoShops)
		waited := g.Send(pay, large, asAgent("acme")...).WantHeld().CallID()
		paid := g.Send(pay, small, asAgent("acme")...).Want(201).CallID()
		noted := g.Send("POST /crm/notes", small, asAgent("globex")...).Want(201).CallID()
		tick := time.Now().Truncate(time.Millisecond).Add(time.Millisecond) // calls are timed in milliseconds
		gatetest.Eventually(t, "the next millisecond", func() bool { return time.Now().After(tick) })
		between := url.QueryEscape(tick.Format(time.RFC3339Nano))
		held := g.Send(pay, large, asAgent("globex")...).WantHeld().CallID()
		g.Approve("alice", waited).Want(200)
		g.Send(pay, large, asAgent("acme")...).Want(201)

		every := []string{held, noted, paid, waited}
		for query, want := range map[string][]string{
			"since=20m": every, "until=20m": nil, "since=2999-01-01": nil, "until=2999-01-01": every,
			"since=" + between: {held, waited}, "until=" + between: {noted, paid},
			"agent=acme-bot": {paid, waited}, "agent=acme-bot+": {paid, waited}, "agent=acme": nil, "tenant=globex": {held, noted},
			"upstream=globex-crm": {noted}, "tool=pay": {held, paid, waited}, "reason=LARGE": {held, waited},
			"reason=LARGE&state=held&since=1h": {held}, "tool=pay&tenant=acme&since=" + between: {waited},
		} {
			if got := textsAt(g.Admin("alice", "GET /calls?"+query, "").Want(200), "items.#.id"); !slices.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", query, got, want)
			}
			page := gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/calls?"+query, "", "Authorization", "Bearer alice-token")).Want(200)
			for _, id := range every {
				equal(t, "History with "+query+" has "+id, strings.Contains(page.Body, id), slices.Contains(want, id))
			}
		}
		equal(t, "another tenant's calls", g.Admin("ann", "GET /calls?tenant=globex", "").Get("items.#"), "0")

		first := g.Admin("alice", "GET /calls?limit=1&until="+between, "")
		second := g.Admin("alice", "GET /calls?limit=1&until="+between+"&cursor="+first.Get("next"), "")
		equal(t, "two pages", first.Get("items.0.id")+second.Get("items.0.id")+second.Get("next"), noted+paid)

		g.Admin("alice", "GET /calls?since=soon", "").WantRefusal(400, refusal.InvalidRequest)
		page := gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/calls?since=%22soon&agent=acme-bot", "", "Authorization", "Bearer alice-token")).Want(400)
		for _, want := range []string{"cannot be read", `value="&#34;soon"`, `value="acme-bot"`} {
			equal(t, "the refused form has "+want, strings.Contains(page.Body, want), true)
		}
	})
}
