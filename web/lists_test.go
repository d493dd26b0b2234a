package web_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/store"
	"toolgate/ledger"
)

const summaries = `data-row>(.*?)</a>`

func TestHistoryFindsCallsByDayNameAndUnmaskedValue(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		s, token := newScene(t, backend, desk), []string{"Gateway-Token", "acme-token"}
		s.answer("POST /payments", 201, `{"id":"ch_77","card":"4242424242424242"}`)
		paid := s.Send("POST /shop/payments?ref=Blue", `{"n":1,"card":"4242424242424242","note":"Invoice 2041"}`, token...).Want(201).CallID()
		s.Send("POST /shop/mail", `{"n":2,"note":"order 120415"}`, token...).Want(200)
		s.hold("/wires", 3)
		sentOn, err := time.Parse(time.RFC3339, s.Admin("alice", "GET /calls/"+paid, "").Get("sent_at"))
		if err != nil {
			t.Fatal(err)
		}
		for query, want := range map[string][]string{
			"q=invoice": {"Pay 1"}, "q=2041": {"Pay 1"}, "q=pay+blue+CH_77": {"Pay 1"}, "q=invoice+order": nil, "q=4242424242424242": nil, "q=redacted": nil,
			"agent=acme-bot+&tool=mail": {"Mail 2"}, "verdict=held&decision=none": {"Wire 3"}, "verdict=passed": {"Mail 2", "Pay 1"},
			"tool=pay&day=" + sentOn.Format(time.DateOnly): {"Pay 1"}, "day=" + sentOn.AddDate(0, 0, -1).Format(time.DateOnly): nil,
		} {
			s.visit("alice", "/calls?"+query).says(200).has(summaries, want...)
		}
		s.visit("alice", "/calls?day=yesterday&agent=acme-bot").says(400, "write a date such as", "Agent: acme-bot")

		s.rewind("/undo?call="+paid, "compensated")
		s.visit("alice", "/calls?tool=pay").says(200, "undone "+sentOn.Format("2 Jan 2006, 15:04"), "!is-succeeded")
	})
}

func TestHistoryLeadsBackToNewerRowsAndKeepsItsFilters(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	for n := 1; n <= 4; n++ {
		s.write("acme", "/mail", n).Want(200)
		s.hold("/wires", n)
	}
	last := s.visit("alice", "/calls?tool=mail&limit=1").says(200, "!Newer").follow("Older").follow("Older").follow("Older").has(summaries, "Mail 1")
	last.follow("Newer").has(summaries, "Mail 2").follow("Newer").has(summaries, "Mail 3").follow("Newer").has(summaries, "Mail 4").says(200, "!Newer")
	last.says(200, "!Older").follow("Newest").has(summaries, "Mail 4")
}

func TestASearchOfBodiesIsBoundedAndGoesOnWhereItStopped(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	send := func(n int, note string) {
		s.Send("POST /shop/mail", fmt.Sprintf(`{"n":%d,"note":%q}`, n, note), "Gateway-Token", "acme-token").Want(200)
	}
	send(0, "needle")
	for n := 1; n <= 50; n++ {
		send(n, strings.Repeat("hay ", 50_000))
	}
	s.visit("alice", "/calls?q=needle").says(200, "None among the calls searched so far").follow("Older").has(summaries, "Mail 0").says(200, "!Older")
}

func TestTheLedgersFiltersAreKeptAndForgiving(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	id := s.hold("/wires", 1)
	s.Approve("alice", id).Want(200)
	s.Approve("carol", s.hold("/wires", 2)).Want(200)
	const events = `<span><code>(.*?)</code>`
	for _, query := range []string{"event=approved&reviewer=Alice+", "event=+Call.Approved+&call=+" + id + "+", "reviewer=alice&since=1h&agent=ACME-bot"} {
		page := s.visit("alice", "/ledger?"+query).says(200, "reviewer alice", "!reviewer carol").has(events, "call.approved")
		if pack := page.follow("Export these with proofs").Want(200).Body; strings.Count(pack, `"event":"call.approved","call"`) != 1 || strings.Contains(pack, `"reviewer":"carol"`) {
			t.Errorf("%s exports %.1000s", query, pack)
		}
		s.visit("alice", page.find(`method="post" action="(/ledger[^"]*)"`), "", "").then().says(200, "Valid:").has(events, "call.approved")
	}
	s.visit("alice", "/ledger").says(200, "call.denied", "pause.started", "Day (UTC)").has(`(?s)id="of-reviewer">(<option value="alice">)`, "")
	s.visit("alice", "/ledger?event=aproved").says(400, "no such event", "call.approved", "!Export")
	s.visit("alice", "/api/v1/ledger?event=aproved").says(400, "no such event")
	s.visit("alice", "/ledger?day=2020-01-01").says(200, "No entries match", "!Export")
}

var everyPage = []string{"/", "/agents", "/grants", "/calls", "/sagas", "/ledger", "/policy", "/overview", "/pauses"}

// forged is a store whose second entry can be made to read as another.
type forged struct {
	store.Store
	on *atomic.Bool
}

func (f forged) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	entries, err := f.Store.ReadLog(ctx, from, limit)
	if f.on.Load() && from <= 1 && from+int64(len(entries)) > 1 {
		entries[1-from] = (&ledger.Entry{Time: time.Now(), Event: ledger.CallApproved}).Encode()
	}
	return entries, err
}

func TestTamperingAndAFailedReloadStandOnEveryPage(t *testing.T) {
	redis, tampered := gatetest.Redis(t), &atomic.Bool{}
	s := newScene(t, func() (store.Store, error) {
		opened, err := redis()
		return forged{opened, tampered}, err
	}, desk)
	replica := newScene(t, redis, desk)
	s.visit("alice", "/ledger", "", "").then().says(200, "Valid:", "!does not match")
	tampered.Store(true)
	s.visit("alice", "/ledger", "", "").then().says(200, "NOT VALID")
	s.ReportFailedReload(errors.New("gateway.yaml:3: a mistake"))
	for _, path := range everyPage {
		s.visit("alice", path).says(200, "The ledger does not match what was signed. Verify found that on", "refuses all writes", "The old policy is still in force")
		replica.visit("alice", path).says(200, "The ledger does not match what was signed.", "until a verification passes")
	}
	replica.visit("alice", "/ledger", "", "").then().says(200, "Valid:", "!does not match")
}

const rulebook = `
upstreams:
  shop: {url: "${UPSTREAM}"}
  bank: {url: "${UPSTREAM}", unmatched: {write: deny}, agents: [globex-bot]}
agents:
  acme-bot: {token: acme-token, tenant: acme}
  globex-bot: {token: globex-token, tenant: globex}
reviewers:
  alice: {token: alice-token, roles: [finance]}
  carol: {token: carol-token, roles: [finance]}
  insider: {token: insider-token, tenants: [acme], roles: [finance]}
approvals: {critical: {roles: [finance], expires: 2h, run: on_approval}}
tools:
  charge:
    upstream: shop
    match: POST /charges
    rules:
      - {if: {body.amount: {gt: 100}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: 5000, optional: true}, agent.name: {in: [acme-bot, globex-bot]}}, risk: critical, reason: HUGE}
      - {any: [{body.currency: {eq: btc}}, {body.note: {blank: true}}], risk: deny, reason: ODD}
  refund:
    upstream: shop
    match: POST /charges/{id}/refunds
    before: GET /charges/{{path.id}}
    rules: [{if: {before.amount: {gt: 1000}}, risk: high, reason: WAS_LARGE}]
  query: {upstream: shop, match: POST /sql, rules: [{sql: body.sql, dialect: sqlite, levels: {SQL_INSERT: low}}]}
  wire: {upstream: bank, match: POST /wires, mode: shadow, risk: high}
budgets:
  daily: {tools: [charge, wire], sum: body.amount, limit: 9000, window: 24h, per: agent, pause: true}
`

func TestThePolicySaysWhatPassesIsHeldAndIsDeniedAndSinceWhen(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), rulebook)
	const since = `In force since <strong>(.*?)<`
	first := s.visit("alice", "/policy").says(200,
		"denied when (body.currency is “btc”; or body.note is blank or missing) ODD",
		"held when body.amount is over 5000 and agent.name is one of “acme-bot”, “globex-bot”, until it has 2 approvals with the role finance HUGE",
		"held when body.amount is over 100 (or is missing), until it has 1 approval LARGE passed any other call",
		"passed when body.sql inserts rows", "denied when body.sql drops or truncates", "!names a table other",
		"denied any other write passed any other read", "In shadow mode", "denied a call by any agent but globex-bot",
		"Up to a total body.amount of 9000 in any 24 h, for each agent, through charge, wire.", "also pauses its agent",
		"A call of critical risk needs 2 approvals with the role finance within 2 h. The gateway then sends it.", "!or earlier").find(since)
	s.visit("insider", "/policy").says(200, "over 5000 and agent.name is one that the rule picks out", "through charge.", "!globex", "!wire", "!bank")

	gatetest.Eventually(t, "the next second", func() bool { return time.Now().UTC().Format("2 Jan 2006, 15:04:05 MST") != first })
	s.Restart()
	s.visit("alice", "/policy").has(since, first)
	s.Edit("gt: 100}", "gt: 200}")
	s.visit("alice", "/policy").says(200, "is over 200", "!"+first)
}

func TestTheBoxTakesASnapshotAndEveryPathThatIsListed(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), rulebook)
	try := func(request string, more ...string) shown {
		return s.visit("alice", "/policy", append(more, "agent", "acme-bot", "request", request)...)
	}
	for _, link := range strings.Split(s.visit("alice", "/policy").Body, `href="/policy?`)[1:] {
		query, _, _ := strings.Cut(link, "#request")
		listed, _ := url.ParseQuery(plainText(query))
		try(listed.Get("request")).says(200, "Tool", "!None matches")
	}
	const refund = "POST /charges/{id}/refunds"
	try(refund).says(200, "It depends on the snapshot", "it would be passed", "WAS_LARGE needs the snapshot", "!It would be")
	try(refund, "before", `{"amount": 20}`).says(200, "It would be passed")
	try(refund, "before", "\ufeff{\"amount\": 2000}\r\n").says(200, "It would be held", "before.amount = 2000")
	try(refund, "before", `{"amount": 20`).says(400, "The snapshot is not JSON")
	try("POST /nowhere").says(400, "no upstream is at")
}
