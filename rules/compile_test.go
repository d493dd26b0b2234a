package rules

import (
	"strings"
	"testing"

	"toolgate/config"
)

// wantOne checks that there is one problem, on the config's last line.
func wantOne(t *testing.T, text string, got config.Problems, want string) {
	t.Helper()
	line := strings.Count(strings.TrimSuffix(shop+text, "\n"), "\n") + 1
	if len(got) != 1 || got[0].Pos.Line != line || !strings.Contains(got[0].Message, want) {
		t.Errorf("%s\ngot  %v\nwant line %d: %s", text, got, line, want)
	}
}

func TestProblems(t *testing.T) {
	const budget = "budgets:\n  b: {tools: [pay], limit: 1, window: 1h, "
	for _, c := range [][2]string{
		{"tools:\n  a: {match: 'GET /a/{x}'}\n  b: {match: 'GET /A/{y}/'}",
			`pattern "GET /A/{y}/" ties with "GET /a/{x}" of tool a (line 12); make one more specific, or remove it`},
		{"    protocol: mcp\ntools:\n  a: {mcp: x}\n  b: {mcp: X}", "ties with"},
		{"    protocol: mcp\ntools:\n  a: {mcp: '*_a*'}\n  b: {mcp: '*_b*'}", "ties with"},
		{"tools:\n  a: {match: 'GET /a/:id', summary: '{{path.id}}'}", `pattern "GET /a/:id": segment ":id"`},

		{pay("") + budget + `sum: {expr: "body.a > 1"}}`, "it gives a value of type bool, not a number"},
		{pay("") + budget + `sum: {expr: "path.sku"}}`, "not a number or a list of numbers; convert text with double"},
		{pay("") + budget + `if: {response.ok: {eq: true}}}`, "the call has no answer yet"},
		{pay("") + budget + `per: [agent, body.items.#.id]}`, "may have several values"},
		{"    refusal: {body: {error: '{{detial}}'}}", `a refusal has no field "detial"; use one of detail, code, title, status`},
		{"    refusal: {body: [{'{{body.a}}': 1}]}", `a refusal has no field "body.a"`},
		{pay("decode: [header.X-Json]"), "is not a field of the body or the query"},
		{pay("before: [{request: GET /a, if: {before.a: {eq: 1}}}]"), "before.a can never have a value here"},
		{pay("before: [{request: GET /a, if: {call.id: {eq: 1}}}]"), "call.id can never have a value here"},
		{pay("marks: [m], before: [{request: GET /a, if: {session.marks.m: {present: true}}}]"), "marks cannot choose it"},
		{pay("summary: '{{body.a | upper}}'"), `"upper" is no filter`},
		{pay("summary: '{{body.a | money}}'"), "as in {{body.amount | money body.currency}}"},
		{pay("summary: '{{body.a | money UDS}}'"), `"UDS" is no currency`},
		{pay("summary: '{{body.a | money body.items.#.currency}}'"), "may have several values"},
		{pay("summary: '{{body.a | money response.currency}}'"), "response.currency can never have a value here"},
		{pay("undo: {request: POST /refunds, body: {a: '{{body.a | money USD}}'}}"), "works only in a summary"},
		{holdIf(`{body.a: {eq: "{{body.b | money USD}}"}}`), "works only in a summary"},

		{holdIf(`{response.ok: {eq: false}}`), "response.ok can never have a value here: the call has no answer yet"},
		{holdIf(`{any: [{status: {eq: 200}}]}`), "status can never have a value here"},
		{holdIf(`{body.a: {eq: "{{call.id}}"}}`), "call.id can never have a value here"},
		{holdIf(`{path.order: {eq: 1}}`), "no pattern of tool pay has {order}; add it to one"},
		{holdIf(`{path.ID: {eq: 1}}`), `no pattern of tool pay has {ID}; did you mean "id"?`},
		{holdIf(`{before.base: {eq: main}}`), "no snapshot is read for tool pay"},
		{holdIf(`{header.host: {eq: a}}`), "takes that header out"},
		{"    rules: [{if: {path.id: {eq: 1}}, risk: high}]", "no pattern of any tool of this upstream has {id}"},
		{holdIf(`{amount: {gt: 1}}`), "must start with body"},
		{holdIf(`{"body.items.#(a>1).b": {gt: 1}}`), "no queries"},
		{holdIf(`{body.a: {regex: "(?=x)"}}`), "without lookaround"},
		{holdIf(`{body.a: {regex: "({{body.b}}"}}`), "missing closing )"},
		{holdIf(`{body.a: {glob: "a[b"}}`), `write \[`},
		{holdIf(`{body.a: {glob: "[z-a]"}}`), "z-a"},
		{holdIf(`{body.a: {not_glob: "{a,b"}}`), "never closed"},
		{holdIf(`{body.a: {glob: 'a\'}}`), "ends in a backslash"},
		{holdIf(`{body.a: {gt: "about {{body.b}}"}}`), "write a number"},
		{holdIf(`{body.a: {eq: 1e99999}}`), "out of range"},
		{holdIf(`{body.a: {eq: "{{body.b"}}`), "no closing }}"},
		{holdIf(`{body.a: {in: "{{body.b.#}}"}}`), "several values"},

		{holdIf(`{expr: "amount > 1"}`), "undeclared reference to 'amount', at character 1"},
		{holdIf(`{expr: "body.a >"}`), "Syntax error"},
		{holdIf(`{expr: "path.id > 1"}`), "no matching overload"},
		{holdIf(`{expr: "size(body)"}`), "not true or false"},
		{holdIf(`{expr: "body.a.matches('(')"}`), "invalid matches argument"},
		{holdIf(`{expr: "response.ok"}`), "response.ok can never have a value here"},
		{holdIf(`{expr: "agent.nmae == 'a'"}`), "agent.name"},
		{holdIf(`{expr: "header[body.a] == 'a'"}`), "name one header"},

		{pay(`rules: [{sql: body.q, dialect: mysql, levels: {SQL_INSRT: low}}]`), `no finding "SQL_INSRT"; did you mean "SQL_INSERT"?`},
		{pay(`rules: [{shell: body.c, levels: {ANYTHING: low}}]`), "use one of SHELL_DENIED, SHELL_INVALID, SHELL_NOT_ALLOWED"},
		{pay(`rules: [{url: response.u}]`), "can never have a value"},
		{pay(`rules: [{url: body.u, hosts: ["https://a"]}]`), "url rule: hosts entry"},

		{pay(`summary: "{{response.id}}"`), "can never have a value"},
		{pay(`redact: [card]`), "must start with body"},
		{pay(`before: "GET /a/{{before.id}}"`), "can never have a value"},
		{pay(`before: GET /a, unchanged: [body.a]`), "name a field such as before.version"},
		{pay(`undo: "DELETE /a/{{before.id}}"`), "no snapshot"},
		{pay(`outcome: {failed: {response.id: {present: false}}}`), `write expr: "!has(response.id)"`},
		{pay(`reconcile: {request: "GET /a/{{response.id}}", succeeded: {status: {eq: 200}}}`), "can never have a value"},
		{pay(`reconcile: {request: GET /a, succeeded: {status: {eq: 200}}, result: body}`), "result must be one value"},
		{pay("") + budget + "sum: response.amount}", "can never have a value"},
		{pay("") + budget + "per: path.user}", "no pattern of tool pay has {user}"},
		{pay("") + budget + "per: body.to.#}", "several values"},
	} {
		_, problems := compileText(t, c[0])
		wantOne(t, c[0], problems, c[1])
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range [][2]string{
		{holdIf(`{body.a: {gt: 10, lt: 5}}`), "rule HELD can never match: no value of body.a passes all its operators"},
		{holdIf(`{body.a: {gt: 5, lte: 5}}`), "never match"},
		{holdIf(`{body.a: {in: [1, 2], gt: 2}}`), "never match"},
		{holdIf(`{body.a: {present: false, eq: 1}}`), "never match"},
		{holdIf(`{any: [{agent.name: {eq: bto}}, {agent.tenant: {eq: globex}}]}`), "no configured agent"},
		{holdIf(`{expr: "1 > 2"}`), "always false"},
		{budgetOfPay("if: {agent.name: {eq: bto}}"), "budget b is never charged: no configured agent"},
		{pay("risk: critical, rules: [{if: {body.a: {lt: 5}}, risk: low}]"), "rules only raise the risk"},
		{"    agents: [bot]\n" + pay("agents: [other]"), "nobody may call tool pay"},
		{"tools:\n  a: {match: POST /shop/pay}", "matches requests to /shop/shop/pay"},
	} {
		wantOne(t, c[0], mustCompile(t, c[0]).Warnings(), c[1])
	}
	for _, condition := range []string{
		`{body.a: {gte: 5, lte: 5}}`, `{body.a: {in: [1, 3], gt: 2}}`, `{body.a: {gt: "{{body.b}}", lt: 1}}`,
		`{any: [{agent.name: {eq: bto}}, {agent.name: {eq: bot}}]}`, `{expr: "body.a > 2"}`,
	} {
		if got := mustCompile(t, holdIf(condition)).Warnings(); len(got) > 0 {
			t.Errorf("%s: %v", condition, got)
		}
	}
}

// The loader's problems and the compiler's make one report, so the compiler
// must get through whatever is left of a broken config.
func TestCompileSurvivesABrokenConfig(t *testing.T) {
	whole := shop + `    rules: [{if: {query.a: {eq: 1}}, risk: high}]
    outcome: {failed: {response.ok: {eq: false}}}
tools:
  pay:
    upstream: shop
    match: [POST /pay]
    redact: [body.card]
    summary: "Pay {{body.a}}"
    before: GET /a
    unchanged: [before.a]
    rules: [{if: {body.a: {gt: 1}, any: [{expr: "true"}]}, risk: high}, {shell: body.c, levels: {SHELL_INVALID: low}}]
    undo: [{request: POST /b, body: {a: 1}, if: {status: {in: [200]}}}]
    reconcile: {request: GET /c, succeeded: {status: {eq: 200}}, result: response}
budgets:
  b: {tools: [pay], sum: body.a, per: agent, limit: 1, window: 1h}
`
	mustCompile(t, strings.TrimPrefix(whole, shop))
	broken := 0
	for i := range len(whole) {
		if !strings.HasPrefix(whole[i:], ": ") {
			continue
		}
		end := i + 2 + strings.IndexAny(whole[i+2:], ",}\n")
		for _, text := range []string{
			whole[:i] + "x" + whole[i:], whole[:i+2] + "null" + whole[end:], whole[:i+2] + "[[]]" + whole[end:], whole[:i+2] + "x" + whole[end:],
		} {
			cfg, problems := config.Parse("gateway.yaml", []byte(text), config.Options{})
			if cfg != nil && len(problems) > 0 {
				broken++
			}
			_, more := Compile(cfg)
			for _, problem := range more {
				if problem.Pos.Line == 0 {
					t.Errorf("a problem has no position: %v\n%s", problem, text)
				}
			}
		}
	}
	if broken < 100 {
		t.Errorf("only %d broken configs reached the compiler", broken)
	}
}
