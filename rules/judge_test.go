package rules

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"toolgate/internal/call"
)

func TestFloorsEffectsAndReasons(t *testing.T) {
	policy := mustCompile(t, `    rules: [{if: {query.force: {eq: true}}, risk: critical, reason: FORCE}]
tools:
  list: {match: GET /orders}
  search: {match: POST /search, effect: read}
  trigger: {match: GET /trigger, effect: write}
  wipe: {match: DELETE /orders, effect: irreversible}
  mail: {match: POST /mail, effect: irreversible, risk: medium}
  close: {match: POST /close, risk: critical}
  theirs: {match: POST /theirs, agents: [other]}
  pay:
    match: POST /pay
    risk: medium
    rules:
      - {if: {body.amount: {gt: 100}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: 1000}}, risk: deny, reason: HUGE}
      - {if: {body.amount: {eq: 7}}, risk: low, reason: LUCKY}
      - {if: {body.fee: {present: true}}, risk: high, reason: LARGE}
`)
	for _, c := range [][3]string{
		{"GET /orders", "", "low read"},
		{"HEAD /orders", "", "low read"},
		{"POST /search", "", "low read"},
		{"GET /trigger", "", "low write"},
		{"DELETE /orders", "", "high irreversible IRREVERSIBLE"},
		{"POST /mail", "", "medium irreversible TOOL_RISK"},
		{"POST /close", "", "critical write TOOL_RISK"},
		{"POST /theirs", "", "deny write AGENT_NOT_ALLOWED"},
		{"GET /other", "", "low read"},
		{"OPTIONS /other", "", "high write UNMATCHED_WRITE"},
		{"get /other", "", "high write UNMATCHED_WRITE"},
		{"GET /other?force=true", "", "critical read FORCE"},
		{"GET /orders?force=true", "", "critical read FORCE"},
		{"POST /pay", `{"amount":5}`, "medium write TOOL_RISK"},
		{"POST /pay", `{"amount":7}`, "medium write TOOL_RISK LUCKY"},
		{"POST /pay", `{"amount":500,"fee":1}`, "high write LARGE"},
		{"POST /pay?force=true", `{"amount":5000}`, "deny write HUGE FORCE LARGE"},
	} {
		if got := brief(judge(t, policy, newRequest(c[0], c[1]))); got != c[2] {
			t.Errorf("%s %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
	held := mustCompile(t, "approvals:\n  low: {quorum: 1}\n")
	if got := brief(judge(t, held, newRequest("GET /x", ""))); got != "low read UNMATCHED_READ" {
		t.Errorf("a call held at low: got %q", got)
	}
}

func TestAgentListsBothApply(t *testing.T) {
	policy := mustCompile(t, "    agents: [other]\n"+pay("agents: [bot, other]"))
	for _, line := range []string{"POST /pay", "GET /unmatched"} {
		tool, _ := match(t, policy, newRequest(line, ""))
		if got := fate(t, policy, newRequest(line, "")); got != "deny" || tool.Permits("bot") || tool.Permits("") || !tool.Permits("other") {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func TestPermits(t *testing.T) {
	for settings, want := range map[string]bool{
		"risk: critical":  true,
		"risk: deny":      false,
		"agents: [other]": false,
		"rules: [{if: {agent.name: {eq: bot}}, risk: deny, reason: R}]":                              false,
		"rules: [{if: {agent.tenant: {eq: acme}, environment: {ne: test}}, risk: deny, reason: R}]":  false,
		"rules: [{if: {agent.name: {eq: bot}}, risk: high, reason: R}]":                              true,
		"rules: [{if: {agent.name: {eq: other}}, risk: deny, reason: R}]":                            true,
		"rules: [{if: {agent.name: {eq: bot}, body.a: {gt: 1}}, risk: deny, reason: R}]":             true,
		"rules: [{if: {agent.name: {ne: '{{body.owner}}'}}, risk: deny, reason: R}]":                 true,
		"rules: [{if: {expr: \"agent.name == 'bot' && environment != ''\"}, risk: deny, reason: R}]": false,
	} {
		if got := mustCompile(t, pay(settings)).Tool("shop", "pay").Permits("bot"); got != want {
			t.Errorf("%s: got %v", settings, got)
		}
	}
}

func TestEvidence(t *testing.T) {
	evidence := func(condition, body string) []call.Evidence {
		policy := mustCompile(t, pay("redact: [body.card, body.items.#.pin], rules: [{if: "+condition+", risk: high, reason: R}]"))
		return judge(t, policy, newRequest("POST /pay", body)).Reasons[0].Evidence
	}
	for _, c := range [][3]string{
		{`{body.lines.#.n: {gt: 1}}`, `{"lines":[{"n":1},{"n":5e3},{}]}`, "[{body.lines.1.n 5e3} {body.lines.2.n (missing)}]"},
		{`{body.n: {gt: 1, lt: 5}}`, `{"n":2}`, "[{body.n 2}]"},
		{`{any: [{body.a: {eq: 1}, body.b: {eq: 1}}, {body.c: {eq: 1}}]}`, `{"a":1,"c":1}`, "[{body.c 1}]"},
		{`{body.card.number: {glob: "4*"}}`, `{"card":{"number":"4242"}}`, "[{body.card.number [redacted]}]"},
		{`{body.items.0.pin: {present: true}}`, `{"items":[{"pin":4242}]}`, "[{body.items.0.pin [redacted]}]"},
	} {
		if got := fmt.Sprint(evidence(c[0], c[1])); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
	const body = `{"card":{"number":"4242"},"items":[{"pin":4242}]}`
	for _, condition := range []string{
		`{body.items: {gt: 1}}`, `{body.*: {gt: 1}}`, `{param.card: {gt: 1}}`, `{body.CARD.number: {gt: 1}}`,
		`{expr: "body.card.number != '' && size(body.items) > 0 && body.items[0].pin > 1"}`,
	} {
		if got := evidence(condition, body); len(got) == 0 || strings.Contains(fmt.Sprint(got), "4242") {
			t.Errorf("%s: got %v", condition, got)
		}
	}
	long := strings.Repeat("é", 5000)
	got := evidence(`{body.*: {ne: x}}`, `{"`+long+`":["`+long+`"`+strings.Repeat(",1", 1000)+`]}`)
	if len(got) != maxEvidence || len(got[0].Value) > 2*maxShown+3 || len(got[0].Field) > 2*maxShown+3 {
		t.Errorf("%d values, the first of %d and %d bytes", len(got), len(got[0].Field), len(got[0].Value))
	}
}

func TestExplain(t *testing.T) {
	policy := mustCompile(t, `tools:
  pay:
    match: POST /pay
    rules:
      - {if: {body.amount: {gt: 100}}, risk: high, reason: LARGE, message: Too much.}
      - {if: {body.currency: {ne: usd}}, risk: deny, reason: CURRENCY}
`)
	req := newRequest("POST /pay", `{"amount":500,"currency":"usd"}`)
	tool, scope := match(t, policy, req)
	verdict, traces, err := tool.Explain(scope)
	if err != nil || !reflect.DeepEqual(verdict, judge(t, policy, req)) || verdict.Reasons[0].Message != "Too much." {
		t.Fatalf("got %+v, %v", verdict, err)
	}
	got, want := "", "15 if LARGE high true [{body.amount 500}]\n16 if CURRENCY deny false [{body.currency usd}]\n"
	for _, trace := range traces {
		got += fmt.Sprintln(trace.Rule.Pos.Line, trace.Rule.Kind, trace.Code, trace.Risk, trace.Matches, trace.Read)
	}
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestHeadersThatAreReadAlwaysCount(t *testing.T) {
	const budget = "budgets:\n  b: {tools: [pay], limit: 1, window: 1h, "
	for text, want := range map[string]bool{
		holdIf(`{header.x-other: {eq: a}}`):                                      false,
		holdIf(`{any: [{header.user-agent: {eq: a}}]}`):                          true,
		holdIf(`{body.a: {eq: "{{header.User-Agent}}"}}`):                        true,
		holdIf(`{expr: "header['user-agent'] == 'a'"}`):                          true,
		holdIf(`{expr: "'User-Agent' in header"}`):                               true,
		pay("rules: [{shell: header.User-Agent, allow: [ls]}]"):                  true,
		pay("") + budget + "per: header.User-Agent}\n":                           true,
		pay("") + budget + "sum: header.User-Agent}\n":                           true,
		"    rules: [{if: {header.User-Agent: {eq: a}}, risk: high, reason: R}]": true,
	} {
		tool, _ := match(t, mustCompile(t, text), newRequest("POST /pay", ""))
		if got := tool.Headers.Counts("User-Agent"); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestSummary(t *testing.T) {
	policy := mustCompile(t, pay(`redact: [body.card.number], summary: "Pay {{body.amount}} for {{body.order}} with {{body.card.number}}"`)+
		"  plain: {match: PUT /plain}\n  secret: {match: 'PUT /keys/{key}', redact: [path.key]}\n")
	for _, c := range [][3]string{
		{"POST /pay", `{"amount":10.50,"card":{"number":"4242"}}`, "Pay 10.50 for (missing) with [redacted]"},
		{"PUT /plain?token=x", "", "PUT /plain"},
		{"PUT /keys/4242", "", "secret"},
		{"DELETE /other/a%2Fb", "", "DELETE /other/a%2Fb"},
		{"MCP write_file", "{}", "write_file"},
	} {
		tool, scope := match(t, policy, newRequest(c[0], c[1]))
		if got := tool.Summary(scope); got != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
	}
}

func TestAToolsOwnRiskNamesTheToolAndSaysThatArgumentsDoNotMatter(t *testing.T) {
	for risk, want := range map[string]string{
		"high": "The policy gives the tool pay high risk, whatever its arguments.",
		"deny": "The policy denies the tool pay, whatever its arguments.",
	} {
		if got := judge(t, mustCompile(t, pay("risk: "+risk)), newRequest("POST /pay", "{}")).Reasons[0]; got.Code != "TOOL_RISK" || got.Message != want {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
