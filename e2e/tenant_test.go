package e2e

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

// In twoTenants, every name that belongs to the other tenant has "globex" in it.
const twoTenants = `
upstreams:
  shop: {url: "${UPSTREAM}"}
  globex-crm: {url: "${UPSTREAM}", prefix: /crm, agents: [globex-bot]}
  globex-files: {url: "${UPSTREAM}", prefix: /files, protocol: mcp, agents: [globex-bot]}
agents:
  acme-bot: {token: acme-token, tenant: acme}
  globex-bot: {token: other-token, tenant: globex}
reviewers:
  ann: {token: ann-token, tenants: [acme]}
  root: {token: root-token}
approvals: {high: {wait: 0s}}
budgets: {globex-daily: {tools: [globex-payroll], limit: 5, window: 1h}}
tools:
  pay:
    upstream: shop
    match: POST /pay/{id}
    undo: none
    rules:
      - {if: {path.id: {eq: house}}, risk: high, reason: HOUSE}
      - {if: {agent.tenant: {eq: globex}, body.amount: {gt: 1}}, risk: high, reason: GLOBEX_LIMIT}
  globex-payroll:
    upstream: shop
    match: POST /pay/staff
    agents: [globex-bot]
    summary: Pay the staff of globex
    undo: none
    rules: [{if: {body.globex_grade: {gt: 3}}, risk: high, reason: GLOBEX_SENIOR, message: Ask globex.}]
`

func wantNothingOfGlobex(t *testing.T, what, text string) {
	t.Helper()
	if at := strings.Index(strings.ToLower(text), "globex"); at >= 0 {
		t.Errorf("%s shows the other tenant: %q", what, text[max(0, at-100):min(len(text), at+100)])
	}
}

func publicKey(t *testing.T, g *gatetest.Gateway) *ledger.Key {
	t.Helper()
	secrets, err := vault.SecretsOf(g.Config())
	if err != nil {
		t.Fatal(err)
	}
	keys, err := vault.Open(t.Context(), g.Store, secrets)
	if err != nil {
		t.Fatal(err)
	}
	public, err := ledger.ParseKey(ledger.NewSigner(keys.Key(vault.Signing)).PublicKey())
	if err != nil {
		t.Fatal(err)
	}
	return public
}

func TestATenantsPackHasOnlyTheManifestsHashAndVerifies(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), twoTenants)
	g.Send("POST /shop/pay/1", small, "Gateway-Token", "acme-token").Want(201)
	g.Send("POST /shop/pay/1", small, "Gateway-Token", "other-token").WantHeld()
	pack := g.Admin("ann", "GET /ledger", "").Want(200)
	wantNothingOfGlobex(t, "the pack", pack.Body)
	wantText(t, pack, g.Admin("root", "GET /manifest", "").Get("sha256"))
	wantText(t, g.Admin("root", "GET /ledger?agent=acme-bot", ""), "globex-payroll")

	report, err := ledger.VerifyExport(t.Context(), strings.NewReader(pack.Body), ledger.VerifyOptions{Key: publicKey(t, g)})
	if err != nil || !report.Valid || report.Entries != 2 || !strings.Contains(report.Message, "only by its manifest's hash") {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestThePolicyBoxShowsATenantOnlyWhatItsAgentsCanCall(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), twoTenants)
	try := func(reviewer, request, body string) gatetest.Answer {
		return page(t, g, reviewer, "POST /policy", url.Values{"agent": {"acme-bot"}, "request": {request}, "body": {body}}.Encode())
	}
	for _, c := range []struct{ request, body, want string }{
		{"POST /shop/pay/house", small, "<bdi>HOUSE</bdi></strong> matches"},
		{"POST /shop/pay/1", small, "<bdi>HOUSE</bdi></strong> does not match"},
		{"POST /shop/pay/staff", small, "is-denied"},
		{"POST /shop/pay/staff.json", small, "is-denied"},
		{"POST /shop/pay/staff?x=;", small, "none of your agents"},
		{"POST /crm/contacts", small, "is-denied"},
		{"POST /crm/contacts", "{", "is-refused"},
		{"POST /files", small, "the config has shop."},
		{"POST /nowhere", small, "the config has shop."},
		{"nowhere read_file", "", "the config has shop."},
		{"shop read_file", "", "the config has none."},
	} {
		answer := try("ann", c.request, c.body)
		wantText(t, answer, c.want)
		wantNothingOfGlobex(t, c.request, answer.Body)
	}
	wantText(t, try("root", "POST /shop/pay/staff", small), "Pay the staff of globex")
}

func TestAListsCursorNamesNoOtherTenantsSaga(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), twoTenants)
	for _, id := range []string{"acme-1", "globex-merger", "acme-2"} {
		token := map[bool]string{true: "acme-token", false: "other-token"}[strings.HasPrefix(id, "acme")]
		g.Send("POST /shop/pay/1", `{"amount":1}`, "Gateway-Token", token, saga, id).Want(201)
		// Sagas are listed by the millisecond in which they began.
		began := time.Now()
		gatetest.Eventually(t, "the next millisecond", func() bool { return time.Since(began) > time.Millisecond })
	}
	first := g.Admin("ann", "GET /sagas?limit=1", "").Want(200)
	cursor, _ := base64.RawURLEncoding.DecodeString(first.Get("next"))
	wantNothingOfGlobex(t, "the cursor", string(cursor))
	second := g.Admin("ann", "GET /sagas?limit=1&cursor="+first.Get("next"), "").Want(200)
	equal(t, "the pages", first.Get("items.0.id")+" "+second.Get("items.0.id")+second.Get("next"), "acme-2 acme-1")
	wantInvalid(t, g.Admin("ann", "GET /calls?cursor="+first.Get("next"), ""), "not one that this list gave out")

	equal(t, "another's saga, beside none", g.Admin("ann", "GET /calls?saga=globex-merger&cursor=x", "").Body, g.Admin("ann", "GET /calls?saga=none&cursor=x", "").Body)
}
