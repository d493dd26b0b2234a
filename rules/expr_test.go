package rules

import (
	"strings"
	"testing"
)

func TestExpressions(t *testing.T) {
	const (
		total   = `body.price * body.quantity > 100`
		forced  = `has(body.force) && body.force == true`
		nested  = `body.items.exists(i, has(i.force) && i.force)`
		derived = `body.items.filter(i, true).exists(i, has(i.force) || 'purge' in i)`
		refused = "invalid_request"
	)
	for _, c := range [][4]string{
		{total, "/pay", `{"price":50,"quantity":2}`, "low"},
		{total, "/pay", `{"price":9.99,"quantity":3}`, "low"},
		{total, "/pay", `{"price":99.99,"quantity":3}`, "high"},
		{total, "/pay", `{"price":5e3,"quantity":1.0}`, "high"},

		// Every error counts as a match.
		{total, "/pay", `{"price":1}`, "high"},
		{total, "/pay", `{"price":"1","quantity":1}`, "high"},
		{total, "/pay", `{"price":9223372036854775807,"quantity":2}`, "high"},
		{total, "/pay", `{"price":1e999999999,"quantity":0}`, "high"},
		{`body.flag`, "/pay", `{"flag":0}`, "high"},
		{`body.flag`, "/pay", `{"flag":false}`, "low"},
		{`body.a > 100`, "/pay", `{"a":100.000000000000000001}`, "high"},
		{`body.a > 9007199254740992`, "/pay", `{"a":9007199254740993}`, "high"},
		{`body.a > 9007199254740993`, "/pay", `{"a":9007199254740993}`, "low"},
		{`double(body.a) > 100`, "/pay", `a=5`, "low"},

		// What is ambiguous to an operator is ambiguous here.
		{forced, "/pay", ``, "low"},
		{forced, "/pay", `{"force":false}`, "low"},
		{forced, "/pay", `{"force":null}`, "low"},
		{forced, "/pay", `{"force":"true"}`, "high"},
		{forced, "/pay", `{"force":1}`, "high"},
		{forced, "/pay", `{"Force":true}`, "high"},
		{forced, "/pay?force=true", `{}`, "high"},
		{forced, "/pay", `{"force":false,"Force":true}`, refused},
		{nested, "/pay", `{"items":[{},{"force":false}]}`, "low"},
		{nested, "/pay", `{"items":[{"Force":true}]}`, "high"},
		{nested, "/pay", `{"items":[{"force":false,"Force":true}]}`, refused},
		{derived, "/pay", `{"items":[{"a":1}]}`, "low"},
		{derived, "/pay", `{"items":[{"Force":true}]}`, "high"},
		{derived, "/pay", `{"items":[{"PURGE":true}]}`, "high"},
		{`'force' in body`, "/pay", `{"a":1}`, "low"},
		{`'force' in body`, "/pay", `{"FORCE":1}`, "high"},
		{`'force' in body`, "/pay?force=1", `{}`, "high"},
		{`'force' in body`, "/pay", `["a"]`, "high"},
		{`body.a in [1, 2]`, "/pay", `{"a":3}`, "low"},
		{`body.a in [1, 2]`, "/pay", `{"a":"2"}`, "high"},
		{`body.a != 'x'`, "/pay", `{"a":"x"}`, "low"},

		{`size(body) > 1`, "/pay", ``, "low"},
		{`size(body) > 1 && body.a == 1`, "/pay", `{"a":1,"b":2}`, "high"},
		{`size(query) > 0`, "/pay", ``, "low"},
		{`body[0].a == 1`, "/pay", `[{"a":2}]`, "low"},
		{`body['a.b'] == 1`, "/pay", `{"a.b":2}`, "low"},
		{`body[body.key] == 1`, "/pay", `{"key":"a","a":2}`, "low"},
		{`body[body.key] == 1`, "/pay", `{"key":"a","A":2}`, "high"},
		{`body.tags.exists(k, body.tags[k] == 'x')`, "/pay", `{"tags":{"a":"y"}}`, "low"},
		{`body.paths.exists(path, path.startsWith('/etc'))`, "/pay", `{"paths":["/tmp"]}`, "low"},
		{`body.name.lowerAscii() == 'root'`, "/pay", `{"name":"ROOT"}`, "high"},
		{`path.id != '7' || param.a != 'b' || query.a != 'b'`, "/pay/7?a=b", ``, "low"},
		{`agent.tenant != 'acme' || environment != 'production'`, "/pay", ``, "low"},
		{`header['content-type'] != 'application/json' || 'X-Force' in header`, "/pay", `{}`, "low"},
	} {
		policy := mustCompile(t, holdIf(`{expr: "`+c[0]+`"}`))
		if got := fate(t, policy, newRequest("POST "+c[1], c[2])); got != c[3] {
			t.Errorf("%s on %s %s: got %s, want %s", c[0], c[1], c[2], got, c[3])
		}
	}
}

// Each expression is false of any list, so it matches only by running out of cost.
func TestExpressionsHaveACostLimit(t *testing.T) {
	for _, expr := range []string{
		`body.l.exists(a, body.l.exists(b, a != b))`,
		`body.l.exists(a, a + 1 in body.l)`,
		`body.l.exists(a, body.l != body.l)`,
		`body.l.exists(a, body.s.contains('y'))`,
	} {
		policy := mustCompile(t, holdIf(`{expr: "`+expr+`"}`))
		for n, want := range map[int]string{10: "low", 5000: "high"} {
			body := `{"s":"` + strings.Repeat("x", 10*n) + `","l":[0` + strings.Repeat(",0", n) + `]}`
			if got := fate(t, policy, newRequest("POST /pay", body)); got != want {
				t.Errorf("%s on %d elements: got %s, want %s", expr, n, got, want)
			}
		}
	}
}

func TestExpressionsOnAnswers(t *testing.T) {
	policy := mustCompile(t, pay(`outcome: {failed: {expr: "status == 200 && !has(response.id)"}}`))
	tool, scope := match(t, policy, newRequest("POST /pay", "{}"))
	for body, want := range map[string]bool{`{}`: true, `{"id":1}`: false, `{"ID":1}`: false, ``: false, `<html>`: false} {
		scope.Answer = answer(200, body)
		if _, got := tool.Outcome(scope); got != want {
			t.Errorf("%q: got %v", body, got)
		}
	}
}

func TestExpressionsAreNotGivenHugeValues(t *testing.T) {
	policy := mustCompile(t, holdIf(`{expr: "size(body.l) == 0"}`))
	// The brackets are two of the tokens.
	for n, want := range map[int]string{maxTokens - 2: "low", maxTokens - 1: "high"} {
		if got := fate(t, policy, newRequest("POST /pay", `{"l":[0`+strings.Repeat(",0", n-1)+`]}`)); got != want {
			t.Errorf("%d elements: got %s, want %s", n, got, want)
		}
	}
}
