package rules

import (
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"testing"

	"toolgate/internal/request"
)

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// holding returns requests that have a text as the field p, in each way of sending one.
func holding(text string) map[string]*request.Request {
	multipart := "--b\r\nContent-Disposition: form-data; name=\"p\"\r\n\r\n" + text + "\r\n--b--\r\n"
	return map[string]*request.Request{
		"JSON":      newRequest("POST /pay", `{"p":`+quoted(text)+`}`),
		"form":      newRequest("POST /pay", "p="+url.QueryEscape(text)),
		"multipart": newRequest("POST /pay", multipart, "Content-Type: multipart/form-data; boundary=b"),
		"lookalike": newRequest("POST /pay.json", `{"p":`+quoted(text)+`}`),
	}
}

func TestRulesSeeIntoDecodedText(t *testing.T) {
	const unmatchedPass = "    unmatched: {write: low}\n"
	for rule, doubt := range map[string]string{
		"{if: {body.p.#.host: {eq: evil.example}}, risk: high}":                                                 "high",
		`{expr: "body.p.exists(b, b.host == 'evil.example')", risk: high}`:                                      "high",
		`{expr: "size(body) > 0 && body.p[0].host != 'ok.example'", risk: high}`:                                "high",
		"{url: body.p.#.url, hosts: [ok.example], levels: {URL_HOST_NOT_ALLOWED: high, URL_INVALID: critical}}": "critical",
	} {
		policy := mustCompile(t, unmatchedPass+pay("decode: [body.p], rules: ["+rule+"]"))
		const good = `[{"host":"ok.example","url":"https://ok.example/"}]`
		for text, want := range map[string]string{
			good: "low", " \n" + good + " ": "low",
			`[{"host":"\u0065vil.example","url":"https://evil.example/"}]`:              "high",
			`[{"host":"evil.example","host":"ok.example","url":"https://ok.example/"}]`: doubt,
			`[{"HOST":"evil.example","URL":"https://evil.example/"}]`:                   doubt,
			`[{host:'ok.example'}]`: doubt, good + "[]": doubt, good[:20]: doubt, "\ufeff" + good: doubt, quoted(good): doubt, " ": doubt,
			strings.Repeat("[", 200) + strings.Repeat("]", 200): doubt,
		} {
			for way, req := range holding(text) {
				if got := fate(t, policy, req); got != want {
					t.Errorf("%s on %.60s as %s: got %s, want %s", rule, text, way, got, want)
				}
			}
		}
		if got := fate(t, policy, newRequest("POST /pay", `{"p":`+good+`}`)); got != "low" {
			t.Errorf("%s on a list that is no text: got %s", rule, got)
		}
		twice := "p=" + url.QueryEscape(good)
		for _, req := range []*request.Request{newRequest("POST /pay", twice+"&"+twice), newRequest("POST /pay?"+twice, twice)} {
			if got := fate(t, policy, req); got != "invalid_request" {
				t.Errorf("%s on a text that is sent twice: got %s", rule, got)
			}
		}
	}
}

func TestDecodeReachesQueriesListsAndTextsInTexts(t *testing.T) {
	for _, c := range []struct{ decode, field, line, body string }{
		{"query.q", "query.q.n", "POST /pay?q=%7B%22n%22:7%7D", ""},
		{"param.q", "param.q.n", "POST /pay?q=%7B%22n%22:7%7D", ""},
		{"param.q", "param.q.n", "POST /pay", `{"q":"{\"n\":7}"}`},
		{"body.calls.#.args", "body.calls.1.args.n", "POST /pay", `{"calls":[{"args":"oops"},{"args":"{\"n\":7}"}]}`},
		{"body.a.b, body.a", "body.a.b.n", "POST /pay", `{"a":` + quoted(`{"b":`+quoted(`{"n":7}`)+`}`) + `}`},
	} {
		policy := mustCompile(t, pay("decode: ["+c.decode+"], summary: '{{"+c.field+"}}'"))
		if tool, scope := match(t, policy, newRequest(c.line, c.body)); tool.Summary(scope) != "7" {
			t.Errorf("%s: got %s", c.field, tool.Summary(scope))
		}
	}
}

func TestAFieldInDecodedTextIsRedacted(t *testing.T) {
	policy := mustCompile(t, pay("decode: [body.p], redact: [body.p.card], summary: '{{body.p}} {{body.p.card}} {{body}}'"))
	for text, siblingShown := range map[string]bool{`{"card":"4242-4242","to":"ann"}`: true, `{"card":"4242-4242","to":"ann"`: false} {
		for way, req := range holding(text) {
			tool, scope := match(t, policy, req)
			var body strings.Builder
			if err := scope.Input.View(tool.Redact).WriteBody(&body); err != nil {
				t.Fatal(err)
			}
			shown := body.String() + tool.Summary(scope) + scope.Quotes(tool.Redact).Replace("the upstream got "+text)
			if strings.Contains(shown, "4242") || strings.Contains(body.String(), "ann") != siblingShown {
				t.Errorf("%s as %s is shown as %s", text, way, shown)
			}
		}
	}
}

func TestAnEditInDecodedTextLeavesTheRestOfItAsItWasSpelled(t *testing.T) {
	policy := mustCompile(t, pay("decode: [body.p, body.p.inner]"))
	const text = `{"n": 9000, "to":"\u0061nn", "inner":"{\"m\": 1}"}`
	for _, c := range []struct {
		edits map[string]string
		want  string
	}{
		{map[string]string{"body.p.n": "15"}, strings.Replace(text, "9000", "15", 1)},
		{map[string]string{"body.p.n": "[1]", "body.p.inner.m": `"x"`}, `{"n": [1], "to":"\u0061nn", "inner":"{\"m\": \"x\"}"}`},
		{map[string]string{"body.p": `{"n":1}`}, `{"n":1}`},
		{map[string]string{"body.p": `"[2]"`}, `[2]`},
		{map[string]string{"body.p.other": "1"}, "not in the request"},
		{map[string]string{"body.p.N": "1"}, "servers read differently"},
		{map[string]string{"body.p.n": "1", "body.p": `"{}"`}, "lies inside another field"},
	} {
		var edits []request.Edit
		for field, value := range c.edits {
			edits = append(edits, request.Edit{Field: fixedField(field), Value: []byte(value)})
		}
		for way, req := range holding(text) {
			if way == "lookalike" {
				continue // only the tool that matches decodes for more than its rules
			}
			_, scope := match(t, policy, req)
			edited, err := scope.Input.Edited(edits)
			if refused, ok := errors.AsType[*request.EditError](err); ok && strings.Contains(refused.Error(), c.want) {
				continue
			}
			if err != nil || string(edited.Body) != string(holding(c.want)[way].Body) {
				t.Errorf("%v as %s: got %+v, %v", c.edits, way, edited, err)
			}
		}
	}
}

func TestATextUnderAnotherSpellingOfItsNameIsNotOverlooked(t *testing.T) {
	large, small := url.QueryEscape(`{"n":9}`), url.QueryEscape(`{"n":1}`)
	for _, field := range []string{"body.a.b.n", "body.a.b.*"} {
		policy := mustCompile(t, pay("decode: [body.a.b], rules: [{if: {"+field+": {eq: 9}}, risk: high}]"))
		for body, want := range map[string]string{
			"a[b]=" + small: "low", "a[b]=" + large: "high", "other=1": "low",
			"a.b=" + large: "high", `{"a.b":"{\"n\":9}"}`: "high", "a[b]=" + small + "&a.b=" + large: "invalid_request",
		} {
			if got := fate(t, policy, newRequest("POST /pay", body)); got != want {
				t.Errorf("%s in %s: got %s, want %s", field, body, got, want)
			}
		}
	}
}

func TestAnAnswerThatQuotesARedactedPartOfATextIsMasked(t *testing.T) {
	policy := mustCompile(t, pay("decode: [body.p], redact: [body.p.card]"))
	for way, req := range holding(`{"card":"4242-4242"}`) {
		tool, scope := match(t, policy, req)
		if got := scope.Quotes(tool.Redact).Replace("Charged 4242-4242."); got != "Charged [redacted]." {
			t.Errorf("%s: got %s", way, got)
		}
	}
}
