package trial

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/rules"
)

const shop = `
agents:
  bot: {token: bot-token-0123456789, tenant: acme}
reviewers:
  alice: {token: alice-token-0123456789, roles: [finance]}
  bob: {token: bob-token-0123456789, roles: [finance]}
limits: {body: 100}
upstreams:
  shop: {url: "http://127.0.0.1:9000", headers: {X-Mode: test}}
  named: {url: "http://127.0.0.1:9001", host: api.test, unmatched: {read: deny}}
  own: {url: "http://127.0.0.1:9002", listen: "127.0.0.1:7000", unmatched: {read: high}}
  box: {protocol: mcp, command: [server]}
tools:
  charge:
    upstream: shop
    match: POST /charges
    approval: {quorum: 2, roles: [finance]}
    rules:
      - {if: {body.amount: {gt: 9007199254740992}}, risk: high, reason: LARGE}
      - {if: {header.X-Mode: {eq: live}}, risk: deny, reason: LIVE}
      - {if: {header.X-Account: {ne: "{{agent.tenant}}", optional: true}}, risk: deny, reason: FOREIGN}
  refund: {upstream: shop, match: POST /refunds}
  keyed: {upstream: shop, match: POST /keyed, idempotency: {required: true}}
  watched: {upstream: shop, match: POST /watched, risk: deny, mode: shadow}
  cancel:
    upstream: shop
    match: "DELETE /orders/{id}"
    before: "GET /orders/{{path.id}}"
    rules: [{if: {before.state: {ne: draft}}, risk: high, reason: NOT_A_DRAFT}]
  run: {upstream: box, mcp: run, rules: [{shell: body.command, allow: [ls]}]}
budgets:
  refunds: {tools: [refund], sum: body.amount, limit: 100, window: 1h}
`

func policyOf(t *testing.T, text string) DryRun {
	t.Helper()
	cfg, problems := config.Parse("gateway.yaml", []byte(text), config.Options{})
	compiled, more := rules.Compile(cfg)
	if len(problems)+len(more) > 0 {
		t.Fatal(problems, more)
	}
	return DryRun{Config: cfg, Rules: compiled}
}

func TestVerdicts(t *testing.T) {
	const tests = `tests:
  - {request: POST /shop/charges, body: {amount: 9007199254740992}, expect: passed, tool: charge, reasons: []}
  - {request: POST /shop/charges, body: {amount: 9007199254740993}, expect: held, risk: high, reasons: [LARGE], quorum: 2}
  - {request: post /SHOP//charges/, body: amount=5, expect: passed, tool: charge}
  - {request: POST /charges, upstream: shop, body: ' {"amount": 5}', expect: passed, tool: charge}
  - {request: POST /shop/charges.json, body: {amount: 1e20}, expect: held, quorum: 2}
  - {request: POST /shop/charges, body: amount=5, headers: {content-type: application/xml}, expect: held}
  - {request: POST /shop/charges, body: amount=5, headers: {x-mode: live, x-account: acme}, expect: passed}
  - {request: POST /shop/charges, body: amount=5, headers: {x-account: globex}, expect: denied, reasons: [FOREIGN]}
  - {request: "POST /shop/charges?amount=9", body: amount=5, expect: refused, tool: charge}
  - {request: POST /shop/charges, body: "{", expect: refused}
  - {request: POST /shop/a/../charges, expect: refused}
  - {request: POST /shop/charges, body: {amount: 5, note: [LONG, null, true]}, expect: refused}
  - {request: POST /shop/refunds, body: {amount: 100}, expect: passed}
  - {request: POST /shop/refunds, body: {amount: 100.01}, expect: held, reasons: [BUDGET_EXCEEDED]}
  - {request: POST /shop/refunds, expect: held, reasons: [BUDGET_EXCEEDED]}
  - {request: POST /shop/keyed, expect: refused}
  - {request: POST /shop/keyed, headers: {Idempotency-Key: "1"}, expect: passed}
  - {request: POST /shop/watched, expect: passed, risk: deny}
  - {request: DELETE /shop/orders/a%2Fb, before: {state: draft}, expect: passed, tool: cancel}
  - {request: DELETE /shop/orders/1, before: {state: paid}, expect: held}
  - {request: DELETE /shop/orders/1, expect: held}
  - {request: "GET http://api.test:8080/x", expect: denied}
  - {request: GET /x, headers: {Host: api.test}, expect: denied}
  - {request: "GET http://127.0.0.1:7000/x", expect: held}
  - {mcp: run, arguments: {command: ls}, expect: passed, tool: run}
  - {mcp: run, expect: denied, reasons: [SHELL_INVALID]}
  - {mcp: other, upstream: box, expect: held}
`
	results, problems := policyOf(t, shop+strings.Replace(tests, "LONG", strings.Repeat("x", 100), 1)).Test()
	if len(problems) > 0 || len(results) != strings.Count(tests, "\n")-1 {
		t.Fatalf("%d results, and %v", len(results), problems)
	}
	for _, result := range results {
		if len(result.Failures) > 0 {
			t.Errorf("line %d, %s: %v", result.Line, result.Name, result.Failures)
		}
	}
}

func TestEveryExpectationCanFail(t *testing.T) {
	results, _ := policyOf(t, shop+"tests: [{request: GET /shop/x, expect: held, tool: charge, risk: high, reasons: [B, A], quorum: 2}]").Test()
	const want = "verdict: got passed, want held; tool: got none, want charge; risk: got low, want high; reasons: got none, want A B; quorum: got 0, want 2"
	if got := strings.Join(results[0].Failures, "; "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMistakesInADescription(t *testing.T) {
	policy := policyOf(t, shop)
	for want, req := range map[string]Request{
		"is not a method":                 {Method: "PO ST", Target: "/shop"},
		`"shop/x" is not a path`:          {Method: "GET", Target: "shop/x"},
		`"/shop/%zz" is not a path`:       {Method: "GET", Target: "/shop/%zz"},
		"no upstream is at":               {Method: "GET", Target: "/x"},
		"speaks MCP":                      {Method: "POST", Target: "/box"},
		`upstream "shp" is not`:           {Method: "GET", Target: "/x", Upstream: "shp"},
		`agent "eve" is not configured`:   {Method: "GET", Target: "/shop", Agent: "eve"},
		"protocol is mcp; the config has": {MCP: "run", Upstream: "shop"},
	} {
		if _, err := policy.Judge(req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: error %v, want %q", req, err, want)
		}
	}
}
