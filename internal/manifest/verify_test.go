package manifest

import (
	"slices"
	"strings"
	"testing"

	"toolgate/rules"
)

const baseline = `
environment: production
agents:
  bot: {token: bot-token-0123456789, tenant: acme, owner: bob}
  other: {token: other-token-0123456789}
reviewers:
  alice: {password: alice-password-0123, roles: [finance]}
  bob: {password: bob-password-012345, roles: [finance], tenants: [acme]}
  carol: {password: carol-password-0123, roles: [finance]}
  dave: {password: dave-password-01234, auditor: true}
upstreams:
  shop: {url: "http://127.0.0.1:9000", prefix: /}
  admin: {url: "http://127.0.0.1:9000/admin", unmatched: {read: deny, write: deny}}
  files: {protocol: mcp, command: [server, --read-only], listen: "127.0.0.1:7000"}
approvals:
  medium: {quorum: 1}
  critical: {quorum: 2, roles: [finance]}
tools:
  charge:
    upstream: shop
    match: POST /charges
    agents: [bot]
    summary: Charge
    idempotency: {dedupe: 20m}
    rules:
      - {if: {body.amount: {gt: 100}}, risk: high, reason: LARGE}
      - {if: {body.currency: {not_in: [usd, eur]}, body.live: {eq: true}}, risk: deny, reason: CURRENCY}
      - {if: {expr: "body.a > 1"}, risk: high, reason: CEL}
    undo: POST /refunds
  users: {upstream: shop, match: "DELETE /users/{id}", risk: critical, rules: [{if: {path.id: {eq: root}}, risk: deny}]}
  notes: {upstream: shop, match: "PUT /notes/{id}"}
  export: {upstream: shop, match: GET /export, risk: high}
  query: {upstream: shop, match: POST /query, rules: [{sql: body.q, dialect: mysql, tables: [a, b]}]}
  fetch: {upstream: shop, match: POST /fetch, rules: [{url: body.u, hosts: ["*.example.org"]}]}
  run: {upstream: files, mcp: run, rules: [{shell: body.c, allow: [git, ls]}]}
  write: {upstream: files, mcp: "write_*", pin: "sha256:0000000000000000000000000000000000000000000000000000000000000000", rules: [{file: body.p, within: [/work], protect: [/work/.git]}]}
budgets:
  daily: {tools: [charge, notes], sum: body.amount, limit: 1000, window: 24h}
`

func compiled(t testing.TB, text string) *Manifest {
	t.Helper()
	cfg := load(t, text, nil)
	if _, problems := rules.Compile(cfg); len(problems) > 0 {
		t.Fatalf("%v\n%s", problems, text)
	}
	return Build(cfg)
}

func TestVerify(t *testing.T) {
	const (
		tools = "tools:\n  charge"
		large = "      - {if: {body.amount: {gt: 100}}, risk: high, reason: LARGE}\n"
	)
	tool := func(settings string) string { return "tools:\n  added: {" + settings + "}\n  charge" }
	line := func(start string) string {
		_, rest, _ := strings.Cut(baseline, start)
		rest, _, _ = strings.Cut(rest, "\n")
		return start + rest + "\n"
	}
	was := compiled(t, baseline)
	for _, c := range []struct{ old, new, codes string }{
		// Tightening, and changes that alter no verdict.
		{"gt: 100", "gt: 50", ""},
		{"gt: 100", "gte: 1e2", ""},
		{"risk: high, reason: LARGE", "risk: critical, reason: BIG, message: Too much.", ""},
		{"[usd, eur]", "[usd]", ""},
		{", body.live: {eq: true}", "", ""},
		{"{body.amount: {gt: 100}}", "{any: [{body.amount: {gt: 100}}, {body.x: {eq: 1}}]}", ""},
		{large, large + "      - {if: {body.x: {eq: 1}}, risk: deny}\n", ""},
		{large, large + "      - {graphql: body.q}\n", "EFFECT_LOWERED"},
		{"    undo: POST /refunds", "      - {graphql: body.q}\n    effect: write\n    undo: POST /refunds", ""},
		{"summary: Charge", "summary: Pay", ""},
		{"summary: Charge", "approval: {quorum: 2}", ""},
		{"dedupe: 20m", "dedupe: 1h, required: true", ""},
		{"  export:", "  download:", ""},
		{"PUT /notes/{id}", "PUT /Notes/{note}/", ""},
		{"[a, b]}", "[a], levels: {SQL_INSERT: deny}}", ""},
		{"*.example.org", "api.example.org", ""},
		{"[git, ls]", "[git status]", ""},
		{"within: [/work], protect: [", "within: [/work/src], protect: [/work/.env, ", ""},
		{"limit: 1000, window: 24h", "limit: 999.5, window: 2d, risk: deny", ""},
		{"medium: {quorum: 1}", "medium: {quorum: 1, roles: [finance], expires: 5m, wait: 40s}", ""},
		{"prefix: /}", "prefix: /, agents: [bot], unmatched: {write: deny}}", ""},
		{line("  other:"), "", ""},
		{line("  dave:"), "", ""},
		{line("  users:"), "  users: {upstream: shop, match: 'ANY /users/{rest...}', risk: deny}\n", ""},
		{tools, tool("upstream: shop, match: DELETE /users/me, risk: deny"), ""},
		{tools, tool("upstream: shop, match: GET /prices"), ""},
		{tools, tool("upstream: shop, match: POST /payouts, risk: critical"), ""},
		{tools, tool("upstream: files, mcp: write_secret, risk: deny"), ""},

		{"gt: 100", "gt: 100.000000000000000001", "THRESHOLD_RAISED"},
		{"gt: 100", "gt: 100, optional: true", "RULE_CHANGED"},
		{"gt: 100}", "gt: 100}, body.x: {eq: 1}", "RULE_CHANGED"},
		{"body.a > 1", "body.a > 0", "RULE_CHANGED"},
		{"risk: high, reason: LARGE", "risk: medium, reason: LARGE", "LEVEL_LOWERED"},
		{"GET /export, risk: high", "GET /export", "LEVEL_LOWERED"},
		{"prefix: /}", "prefix: /, unmatched: {write: medium}}", "LEVEL_LOWERED"},
		{"[a, b]}", "[a, b], levels: {SQL_INSERT: low}}", "LEVEL_LOWERED"},
		{large, "", "RULE_REMOVED"},
		{"[usd, eur]", "[usd, eur, gbp]", "ALLOW_LIST_WIDENED"},
		{"[a, b]", "[a, c]", "ALLOW_LIST_WIDENED"},
		{", tables: [a, b]", "", "ALLOW_LIST_WIDENED"},
		{"*.example.org", "example.org", "ALLOW_LIST_WIDENED"},
		{"*.example.org", "a.example.org:8443", "ALLOW_LIST_WIDENED"},
		{"[git, ls]", "[gitk, ls]", "ALLOW_LIST_WIDENED"},
		{"[git, ls]", "[git, ls], within: [/work]", "ALLOW_LIST_WIDENED"},
		{"[git, ls]", "[git, ls], preset: coding", "ALLOW_LIST_WIDENED"},
		{"[git, ls]", "[git, ls], deny: [git push]", ""},
		{"within: [/work]", "within: [/work/../etc]", "ALLOW_LIST_WIDENED"},
		{"within: [/work]", "within: [/workspace]", "ALLOW_LIST_WIDENED"},
		{", protect: [/work/.git]", "", "ALLOW_LIST_WIDENED"},
		{"rules: [{file:", "rules: [{graphql: body.q}, {file:", "EFFECT_LOWERED"},
		{`"PUT /notes/{id}"`, `"PUT /notes/{id}", effect: read`, "EFFECT_LOWERED"},
		{"summary: Charge", "mode: shadow", "SHADOW_MODE"},
		{"    agents: [bot]\n", "", "AGENT_ALLOWED"},
		{"agents:\n", "agents:\n  new: {token: new-token-0123456789}\n", "AGENT_ADDED"},
		{", owner: bob", "", "AGENT_CHANGED"},
		{"tenant: acme", "tenant: globex", "AGENT_CHANGED"},
		{"reviewers:\n", "reviewers:\n  erin: {token: erin-token-0123456789}\n", "REVIEWER_ADDED"},
		{", tenants: [acme]", "", "REVIEWER_WIDENED"},
		{", auditor: true", "", "REVIEWER_WIDENED"},
		{"upstreams:\n", "upstreams:\n  new: {url: 'http://127.0.0.1:1'}\n", "UPSTREAM_ADDED"},
		{`9000", prefix`, `9001", prefix`, "UPSTREAM_CHANGED"},
		{", --read-only", "", "UPSTREAM_CHANGED"},
		{line("  admin:"), "", "UPSTREAM_REMOVED"},
		{tools, tool("upstream: shop, match: POST /payouts"), "TOOL_ADDED"},
		{tools, tool("upstream: files, mcp: 'delete_*'"), "TOOL_ADDED"},
		{`"PUT /notes/{id}"`, `"PUT /notes/{id...}"`, "TOOL_BROADENED"},
		{tools, tool("upstream: shop, match: DELETE /users/me, risk: high"), "TOOL_SHADOWS"},
		{tools, tool("upstream: files, mcp: write_file"), "TOOL_SHADOWS"},
		{tools, tool("upstream: shop, match: 'GET /export/{format}'"), "TOOL_SHADOWS"},
		{line("  export:"), "", "TOOL_REMOVED"},
		{`match: "DELETE /users/{id}"`, `match: "DELETE /{id}/{x}"`, "RULE_CHANGED"},
		{"quorum: 2", "quorum: 1", "QUORUM_LOWERED"},
		{"risk: critical,", "risk: critical, approval: {quorum: 1},", "QUORUM_LOWERED"},
		{"quorum: 2, roles: [finance]", "quorum: 2", "APPROVAL_WEAKENED"},
		{"  medium: {quorum: 1}\n", "", "HOLD_REMOVED"},
		{"limit: 1000", "limit: 1001", "BUDGET_LOOSENED"},
		{"window: 24h", "window: 24h, per: agent", "BUDGET_LOOSENED"},
		{"[charge, notes]", "[charge]", "BUDGET_REMOVED"},
		{"budgets:\n" + line("  daily:"), "", "BUDGET_REMOVED"},
		{"    undo: POST /refunds\n", "", "UNDO_REMOVED"},
		{"POST /refunds", "POST /payouts", "UNDO_CHANGED"},
		{`"PUT /notes/{id}"`, `"PUT /notes/{id}", undo: none`, "UNDO_CHANGED"},
		{`"PUT /notes/{id}"`, `"PUT /notes/{id}", undo: DELETE /users/root`, "UNDO_ADDED"},
		{"summary: Charge", "repeatable: true", "SAFEGUARD_WEAKENED"},
		{"dedupe: 20m", "required: true", "SAFEGUARD_WEAKENED"},
		{"sha256:0", "sha256:1", "SAFEGUARD_WEAKENED"},
		{"environment: production", "environment: staging", "SETTING_CHANGED"},
		{"summary: Charge", "outcome: {not_sent: {status: {eq: 500}}}", "SETTING_CHANGED"},
	} {
		t.Run(c.old+" to "+c.new, func(t *testing.T) {
			if !strings.Contains(baseline, c.old) {
				t.Fatal("the baseline lacks the text")
			}
			now := compiled(t, strings.Replace(baseline, c.old, c.new, 1))
			if now.Sum() == was.Sum() {
				t.Error("the sum did not change")
			}
			findings := Verify(was, now).Findings
			if got := set(mapSlice(findings, func(f Widening) string { return string(f.Code) })); !slices.Equal(got, strings.Fields(c.codes)) {
				t.Errorf("got %v, want %q", findings, c.codes)
			}
		})
	}
}

// Each of these looks like tightening, and is not.
func TestVerifySeesThroughApparentTightening(t *testing.T) {
	const head = "reviewers: {a: {token: a-token-0123456789, roles: [x]}, b: {token: b-token-0123456789}}\nupstreams: {shop: {url: 'http://127.0.0.1:9000'}}\n"
	pay := func(settings string) string { return "tools: {pay: {match: POST /pay, " + settings + "}}\n" }
	held := func(condition string) string { return pay("rules: [{if: " + condition + ", risk: high}]") }
	for name, pair := range map[string][2]string{
		"a higher level that is not held":     {"approvals: {low: {}}\n" + pay("risk: low"), "approvals: {low: {}}\n" + pay("risk: medium")},
		"a higher level with laxer approvers": {"approvals: {high: {roles: [x]}}\n" + pay("risk: high"), "approvals: {high: {roles: [x]}}\n" + pay("risk: critical")},
		"an operand that makes text readable": {held("{body.a: {in: [1]}}"), held("{body.a: {in: [1, x]}}")},
		"an operand that makes 8 readable":    {held("{body.a: {in: [x]}}"), held("{body.a: {in: [x, '7']}}")},
		"tests moved onto one element":        {held("{body.a: {gt: 1}, any: [{body.a: {lt: 5}}]}"), held("{body.a: {gt: 1, lt: 5}}")},
		"a list of hosts that opens a port":   {pay("rules: [{url: body.u}]"), pay("rules: [{url: body.u, hosts: ['example.com:8443']}]")},
		"a shorter list with a milder finding": {
			pay("rules: [{graphql: body.q, allow: [a], levels: {GRAPHQL_ALLOWED: deny}}]"), pay("rules: [{graphql: body.q, levels: {GRAPHQL_ALLOWED: deny}}]"),
		},
	} {
		if len(Verify(compiled(t, head+pair[0]), compiled(t, head+pair[1])).Findings) == 0 {
			t.Errorf("%s passes", name)
		}
	}
}

func TestOnlyLongerRepeatsAreAFinding(t *testing.T) {
	with := func(repeatable string) *Manifest {
		return compiled(t, strings.Replace(baseline, "summary: Charge", "repeatable: "+repeatable, 1))
	}
	for change, widens := range map[[2]string]bool{
		{"false", "1h"}: true, {"1h", "2h"}: true, {"1h", "true"}: true, {"true", "48h"}: true,
		{"true", "12h"}: false, {"2h", "1h"}: false, {"1h", "false"}: false,
	} {
		if findings := Verify(with(change[0]), with(change[1])).Findings; (len(findings) > 0) != widens {
			t.Errorf("from %s to %s: got %v", change[0], change[1], findings)
		}
	}
}

func TestOnlyArchivingSoonerIsAFinding(t *testing.T) {
	with := func(ledger string) *Manifest { return compiled(t, baseline+"ledger: {"+ledger+"}\n") }
	const off, month, week, elsewhere = "reads: true", "archive: {dir: a}", "archive: {dir: a, after: 7d}", "archive: {dir: b}"
	for change, widens := range map[[2]string]bool{
		{off, month}: true, {month, week}: true,
		{month, off}: false, {week, month}: false, {month, elsewhere}: false,
	} {
		if findings := Verify(with(change[0]), with(change[1])).Findings; (len(findings) > 0) != widens {
			t.Errorf("from %s to %s: got %v", change[0], change[1], findings)
		}
	}
	if text := string(with(off).JSON()); strings.Contains(text, "archive") {
		t.Errorf("a config that does not archive has another manifest than it had: %s", text)
	}
}

func TestACallRaisedToALevelThatLastsLongerIsAFinding(t *testing.T) {
	was := strings.Replace(baseline, "critical: {quorum: 2,", "critical: {expires: 30d, quorum: 2,", 1)
	now := strings.Replace(was, "GET /export, risk: high", "GET /export, risk: critical", 1)
	if findings := Verify(compiled(t, was), compiled(t, now)).Findings; len(findings) == 0 || findings[0].Code != ApprovalWeakened {
		t.Fatalf("got %v", findings)
	}
}

func TestABudgetsPauseMayBeAddedButNotRemoved(t *testing.T) {
	const text = "upstreams: {a: {url: 'http://127.0.0.1:9'}}\ntools: {t: {match: POST /t}}\nbudgets: {b: {tools: t, limit: 1, window: 1h"
	plain, pausing := compiled(t, text+"}}"), compiled(t, text+", pause: true}}")
	if off := compiled(t, text+", pause: false}}"); off.Sum() != plain.Sum() || strings.Contains(string(plain.JSON()), "pause") {
		t.Errorf("a budget that does not pause has it in its manifest: %s", off.JSON())
	}
	if found := Verify(plain, pausing).Findings; len(found) != 0 {
		t.Errorf("adding it: %v", found)
	}
	if found := Verify(pausing, plain).Findings; len(found) != 1 || found[0].Code != BudgetLoosened {
		t.Errorf("removing it: %v", found)
	}
}

func TestABreakerMayOnlyGrowStricter(t *testing.T) {
	with := func(breaker string) *Manifest {
		return compiled(t, "upstreams: {a: {url: 'http://127.0.0.1:9', breaker: "+breaker+"}}")
	}
	if usual := with("{after: 5}"); usual.Sum() != with("true").Sum() || strings.Contains(string(usual.JSON()), "breaker") {
		t.Errorf("the default breaker is in the manifest: %s", usual.JSON())
	}
	for _, change := range []struct {
		was, now string
		want     Code
	}{
		{"true", "false", SafeguardWeakened},
		{"true", "{after: 6}", SafeguardWeakened},
		{"{after: 4}", "true", SafeguardWeakened},
		{"{health: GET /ok}", "true", SafeguardWeakened},
		{"true", "{health: GET /ok}", SettingChanged},
		{"true", "{after: 4}", ""},
		{"false", "{after: 50}", ""},
	} {
		found := Verify(with(change.was), with(change.now)).Findings
		if len(found) != min(len(change.want), 1) || len(found) > 0 && found[0].Code != change.want {
			t.Errorf("from %s to %s: got %v, want %q", change.was, change.now, found, change.want)
		}
	}
}

func TestABudgetMayOnlyCountMoreCalls(t *testing.T) {
	with := func(settings string) *Manifest {
		return compiled(t, "upstreams: {a: {url: 'http://127.0.0.1:9'}}\ntools: {t: {match: POST /t}, u: {match: POST /u}}\n"+
			"budgets: {b: {limit: 1, window: 1h, "+settings+"}}")
	}
	const inDollars = "tools: t, if: {body.currency: {eq: usd}}"
	for _, c := range []struct {
		was, now string
		widens   bool
	}{
		{inDollars, "tools: t", false}, {"tools: t", inDollars, true}, {inDollars, strings.Replace(inDollars, "usd", "eur", 1), true},
		{"tools: t", "tools: '*'", false}, {"tools: '*'", "tools: t", true},
		{"tools: t, per: agent", "tools: t, per: [agent]", false}, {"tools: t, per: agent", "tools: t, per: [agent, body.to]", true},
		{"tools: t, per: [body.to, agent]", "tools: t, per: [agent, body.to]", false},
		{"tools: t, sum: {expr: body.a}", "tools: t, sum: {expr: body.b}", true},
	} {
		if found := Verify(with(c.was), with(c.now)).Findings; len(found) > 0 != c.widens {
			t.Errorf("from %s to %s: %v", c.was, c.now, found)
		}
	}
}
