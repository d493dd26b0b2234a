package rules

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
)

// Each row gives a test on body.v, and values of v, split by " | ", that it
// matches and that it does not. "-" leaves v out.
func TestOperators(t *testing.T) {
	const notNumbers = `"5,000" | "NaN" | "Infinity" | "" | "0x10" | true | {}`
	const missing = `- | null | []`
	for _, c := range []struct{ test, matches, passes string }{
		{`gt: 100`, `101 | "5000" | 5e3 | 100.000000000000000001 | [1,5000] | [1,null] | [[5000]] | 1e999999999 | ` + missing + " | " + notNumbers,
			`100 | 100.0 | 1e2 | "100" | -5000 | 0 | [1,2]`},
		{`gt: 100, optional: true`, `101 | [null,101] | ` + notNumbers, `100 | [1,null] | ` + missing},
		{`gt: "100"`, `101`, `99`},
		{`gt: 9007199254740992`, `9007199254740993`, `9007199254740992`},
		{`gte: 0.1`, `0.1 | 0.10 | 1 | ` + missing + " | " + notNumbers, `0.09999999999999999999`},
		{`lt: 0`, `-1 | "-0.01" | ` + missing + " | " + notNumbers, `0 | -0 | 1`},
		{`lte: 0`, `0 | -0.0 | -1 | ` + missing + " | " + notNumbers, `1e-30`},
		{`gt: 1, lt: 5`, `2 | ` + missing, `1 | 5`},
		{`eq: 5000`, `5000 | 5e3 | "5000.00" | [1,5000] | ` + notNumbers, `5001 | "1" | ` + missing},
		{`eq: true`, `true | "true" | "TRUE" | 1 | 0 | "yes" | {}`, `false | "false" | ` + missing},
		{`eq: false`, `false | "false" | 0`, `true | ` + missing},
		{`eq: main`, `"main" | "MAIN" | ["dev","main"] | {}`, `"dev" | "main2" | "" | ` + missing},
		{`eq: "7"`, `"7" | 7 | 7.0`, `"8" | "x"`},
		{`ne: usd`, `"eur" | "USD" | "" | ["usd","eur"] | {} | 1 | ` + missing, `"usd" | ["usd"]`},
		{`ne: usd, optional: true`, `"eur" | {}`, `"usd" | ` + missing},
		{`ne: 5`, `6 | "x"`, `5 | 5.0 | "5"`},
		{`ne: true`, `false | 1 | "yes" | ` + missing, `true | "true"`},
		{`in: [0123, NO]`, `"0123" | "no" | {}`, `"123" | "false" | ` + missing},
		{`in: [1, 2]`, `1 | "2" | 2.0 | "x"`, `3 | ` + missing},
		{`in: [1, all]`, `1 | "ALL" | {}`, `"some"`},
		{`not_in: [usd, eur]`, `"gbp" | "USD" | {} | ["usd","gbp"] | ` + missing, `"usd" | ["eur","usd"]`},
		{`not_in: [1, all]`, `2 | "some" | {}`, `1 | 1.0 | "all"`},
		{`glob: "release/*"`, `"release/1" | "Release/A" | "release/" | "release/a\nb" | {}`, `"release/1/2" | "x/release/1" | ` + missing},
		{`glob: ["**/.env", "*.{pem,key}"]`, `".env" | "/a/b/.ENV" | "a.key"`, `"a/b.key" | "a.env"`},
		{`glob: "/etc/**"`, `"/etc/a/b" | "/etc/" | "/etc"`, `"/etcetera"`},
		{`glob: "https://evil.example**"`, `"https://evil.example/a/b" | "https://evil.example"`, `"https://good.example"`},
		{`glob: 'v[0-9]?\*'`, `"v1a*"`, `"vxa*" | "v1ab" | "v1/*"`},
		{`not_glob: ["*@example.com"]`, `"a@evil.test" | "a@EXAMPLE.com" | "a/b@example.com" | "a@example.com\n" | "a@exampleXcom" | {} | ` + missing,
			`"a@example.com"`},
		{`not_glob: "a[!b]c"`, `"abc" | "a/c"`, `"axc"`},
		{`regex: "^rm +-"`, `"rm  -rf" | {}`, `"RM -rf" | "ls" | ` + missing},
		{`contains: secret`, `"a SECRET b" | ["x","secrets"] | {}`, `"secre" | ` + missing},
		{`contains: 42`, `"a42" | 1425`, `"a4"`},
		{`longer_than: 3`, `"abcd" | "éé" | 1234 | {} | ` + missing, `"abc" | "" | ["abc","def"]`},
		{`present: true`, `0 | false | "" | {} | [1]`, missing},
		{`present: false`, missing, `0 | "" | {}`},
		{`blank: true`, `"" | " \t\n" | "\u00a0" | ["a",""] | {} | ` + missing, `"a" | 0 | false`},
		{`blank: false`, `"a" | 0 | {}`, `"" | " " | ` + missing},
		{`ne: "{{agent.tenant}}"`, `"globex" | "ACME" | ` + missing, `"acme"`},
		{`glob: "{{agent.tenant}}/*"`, `"acme/a"`, `"globex/a"`},
		{`in: ["{{agent.name}}", "{{environment}}"]`, `"bot" | "production"`, `"other"`},
	} {
		t.Run(c.test, func(t *testing.T) {
			policy := mustCompile(t, holdIf("{body.v: {"+c.test+"}}"))
			for want, values := range map[string]string{"high": c.matches, "low": c.passes} {
				for value := range strings.SplitSeq(values, " | ") {
					body := `{"v":` + value + `}`
					if value == "-" {
						body = `{}`
					}
					if got := fate(t, policy, newRequest("POST /pay", body)); got != want {
						t.Errorf("%s: got %s, want %s", body, got, want)
					}
				}
			}
			for name, unreadable := range map[string][]string{
				"in another case": {"POST /pay", `{"V":1}`, "application/json"},
				"in the query":    {"POST /pay?v=1", `{}`, "application/json"},
				"in XML":          {"POST /pay", `<v>1</v>`, "application/xml"},
			} {
				req := newRequest(unreadable[0], unreadable[1], "Content-Type: "+unreadable[2])
				if got := fate(t, policy, req); got != "high" {
					t.Errorf("a field %s: got %s, want high", name, got)
				}
			}
		})
	}
}

func TestFieldsAndBodies(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write([]byte("amount=5000")); err != nil || w.Close() != nil {
		t.Fatal("gzip failed")
	}
	const (
		amount  = `{body.amount: {gt: 1000, optional: true}}`
		items   = `{body.items.#.amount: {gt: 1000}}`
		force   = `{body.force: {eq: true}}`
		refused = "invalid_request"
		form    = "Content-Type: application/x-www-form-urlencoded"
	)
	for _, c := range []struct {
		condition, target, body, want string
		headers                       []string
	}{
		{amount, "/pay", `{"amount":1,"Amount":5000}`, refused, nil},
		{amount, "/pay", `{"amount":1,"\u0061mount":5000}`, refused, nil},
		{amount, "/pay", `amount=1&amount=5000`, refused, nil},
		{amount, "/pay?amount=5000", `{"amount":1}`, refused, nil},
		{amount, "/pay", `{"amount":5000}`, refused, []string{form}},
		{amount, "/pay", `{"amount":1,"note":1,"Note":2}`, "low", nil},
		{amount, "/pay", `amount=5`, "low", nil},
		{amount, "/pay", `amount=5000`, "high", nil},
		{amount, "/pay", "\uFEFFamount=5000", "high", nil},
		{amount, "/pay", "\uFEFF{\"amount\":5000}", "high", []string{"Content-Type: application/json"}},
		{amount, "/pay", `amount=5000`, "high", []string{form + "; charset=UTF-8"}},
		{amount, "/pay", zipped.String(), "high", []string{"Content-Encoding: gzip"}},
		{items, "/pay", `{"items":[{"amount":1},{"amount":2}]}`, "low", nil},
		{items, "/pay", `{"items":[{"amount":1},{}]}`, "high", nil},
		{items, "/pay", `{"items":[]}`, "high", nil},
		{items, "/pay", `{"items":{"a":{"amount":1}}}`, "high", nil},
		{items, "/pay", `items[0][amount]=1&items[1][amount]=2`, "low", nil},
		{items, "/pay", `items[1][amount]=5000`, "high", nil},
		{`{body.limits.*: {gt: 5}}`, "/pay", `{"limits":{"a":1,"b":6}}`, "high", nil},
		{`{body.limits.*: {gt: 5}}`, "/pay", `{"limits":{"a":1,"b":2}}`, "low", nil},
		{force, "/pay", `{"Force":true}`, "high", nil},
		{force, "/pay", `force=1`, "high", nil},
		{force, "/pay", `force=false`, "low", nil},
		{`{query.where: {present: true}}`, "/pay?where=a;b", ``, refused, nil},
		{`{param.force: {eq: true}}`, "/pay?force=true", `{}`, "high", nil},
		{`{param.force: {eq: true}}`, "/pay?force=false", `{}`, "low", nil},
		{`{path.id: {eq: 7}}`, "/pay/%37", ``, "high", nil},
		{`{path.id: {eq: 7}}`, "/pay/8", ``, "low", nil},
		{`{header.x-mode: {eq: live}}`, "/pay", ``, "high", []string{"X-Mode: Live"}},
		{`{agent.name: {eq: bot}, environment: {eq: production}}`, "/pay", ``, "high", nil},
		{`{agent.name: {eq: bot}, environment: {eq: test}}`, "/pay", ``, "low", nil},
		{`{any: [{body.a: {eq: 1}}, {body.b: {eq: 1}}]}`, "/pay", `{"b":1}`, "high", nil},
		{`{any: [{body.a: {eq: 1}}, {body.b: {eq: 1}}]}`, "/pay", `{"b":2}`, "low", nil},
		{`{body.c: {eq: 1}, any: [{body.a: {eq: 1}}]}`, "/pay", `{"a":1}`, "low", nil},

		// A refusal does not depend on the order of conditions.
		{`{body.a: {eq: 1}, body.b: {eq: 1}}`, "/pay", `{"a":2,"b":1,"B":2}`, refused, nil},
		{`{any: [{body.a: {eq: 1}}, {body.b: {eq: 1}}]}`, "/pay", `{"a":1,"b":1,"B":2}`, refused, nil},

		// An operand that cannot be read is no reason to pass.
		{`{body.a: {gt: "{{body.max}}"}}`, "/pay", `{"a":5,"max":"10"}`, "low", nil},
		{`{body.a: {gt: "{{body.max}}"}}`, "/pay", `{"a":50,"max":10}`, "high", nil},
		{`{body.a: {gt: "{{body.max}}"}}`, "/pay", `{"a":5,"max":"ten"}`, "high", nil},
		{`{body.a: {eq: "{{body.b}}"}}`, "/pay", `{"a":5}`, "high", nil},
		{`{body.a: {eq: "{{body.b}}"}}`, "/pay", `{"a":5,"b":5.0}`, "high", nil},
		{`{body.a: {ne: "{{body.b}}"}}`, "/pay", `{"a":5,"b":5,"B":6}`, refused, nil},

		// What a template brings into a glob or a regex is plain text.
		{`{body.a: {not_glob: "{{body.b}}/*"}}`, "/pay", `{"a":"x/1","b":"*"}`, "high", nil},
		{`{body.a: {not_glob: "{{body.b}}/*"}}`, "/pay", `{"a":"*/1","b":"*"}`, "low", nil},
		{`{body.a: {regex: "^{{body.b}}$"}}`, "/pay", `{"a":"x","b":"."}`, "low", nil},
		{`{body.a: {regex: "^{{body.b}}$"}}`, "/pay", `{"a":"(","b":"("}`, "high", nil},
	} {
		policy := mustCompile(t, holdIf(c.condition))
		if got := fate(t, policy, newRequest("POST "+c.target, c.body, c.headers...)); got != c.want {
			t.Errorf("%s on %s %q: got %s, want %s", c.condition, c.target, c.body, got, c.want)
		}
	}
}
