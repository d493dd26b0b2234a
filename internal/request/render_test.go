package request

import (
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/config"
)

// bodyOf builds a body template from JSON.
func bodyOf(text string) *config.Node {
	r := gjson.Parse(text)
	n := &config.Node{}
	switch value := jsonNode(&r); value.kind {
	case List:
		n.Shape = config.ListShape
		for _, item := range r.Array() {
			n.Items = append(n.Items, *bodyOf(item.Raw))
		}
	case Object:
		n.Shape = config.ObjectShape
		for name, member := range value.children {
			n.Members = append(n.Members, config.Member{Name: name, Value: *bodyOf(string(member.appendJSON(nil)))})
		}
	default:
		kinds := map[Kind]config.ScalarKind{String: config.String, Number: config.Number, Bool: config.Bool, Null: config.Null}
		n.Scalar = config.Scalar{Text: value.text, Kind: kinds[value.kind]}
	}
	return n
}

func lineOf(line string) config.Request {
	return config.Request{Line: config.Source{Text: line}}
}

func renderAfter(t testing.TB, spec config.Request, step *Request, answer string) (Request, error) {
	t.Helper()
	compiled, problems := CompileRequest(spec)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return compiled.Render(&Scope{Input: mustRead(t, step), Answer: &Answer{Status: 200, Body: []byte(answer)}}, step.Header)
}

func TestValuesAreEscapedForThePathAndQuery(t *testing.T) {
	for _, c := range [][3]string{
		{"/orders/{{response.id}}", `21000000`, "/orders/21000000?"},
		{"/orders/{{ response.id }}", `9007199254740993`, "/orders/9007199254740993?"},
		{"/orders/{{response.id}}/x", `"a/b?c#d%;"`, "/orders/a%2Fb%3Fc%23d%25%3B/x?"},
		{"/files/{{response.id...}}", `"a b/c?"`, "/files/a%20b/c%3F?"},
		{"/files/{{response.id...}}", `"/a/b"`, "/files/a/b?"},
		{"{{response.id...}}", `"/orders/1"`, "/orders/1?"},
		{"/é x/a%2Fb?q=is:open {{response.id}}&n=1", `"a&b=c +"`, "/%C3%A9%20x/a%2Fb?q=is:open%20a%26b%3Dc%20%2B&n=1"},
	} {
		got, err := renderAfter(t, lineOf("DELETE "+c[0]), postJSON("{}"), `{"id":`+c[1]+`}`)
		if err != nil || got.Path+"?"+got.Query != c[2] || got.Method != http.MethodDelete || got.Upstream != "shop" || got.Body != nil {
			t.Errorf("%s with %s: got %+v, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestUnusableValuesNameTheFieldAlone(t *testing.T) {
	inBody, inHeader := lineOf("POST /refunds"), lineOf("POST /refunds")
	inBody.Body = bodyOf(`{"charge":"{{response.id}}"}`)
	inHeader.Headers = map[string]config.Secret{"If-Match": config.NewSecret("{{response.id}}")}
	inPath := lineOf("DELETE /orders/{{response.id}}")
	for _, c := range []struct {
		spec          config.Request
		answer, cause string
	}{
		{inPath, `{}`, "missing"}, {inPath, `{"id":null}`, "null"}, {inPath, `{"id":""}`, "empty"}, {inPath, `hush`, "unreadable"},
		{inPath, `{"id":".."}`, `".."`}, {inPath, `{"id":"."}`, `".."`}, {inPath, `{"id":"hush/../x"}`, `".."`},
		{inPath, `{"id":["hush"]}`, "list"},
		{lineOf("DELETE /orders/.{{response.id}}"), `{"id":"."}`, `".."`},
		{lineOf("DELETE /files/{{response.id...}}"), `{"id":"hush/.."}`, `".."`},
		{lineOf("DELETE /files/{{response.id...}}"), `{"id":"/"}`, "empty segment"},
		{lineOf("DELETE {{response.id...}}"), `{"id":"http://hush.test/x"}`, "empty segment"},
		{lineOf("DELETE /rows?id={{response.id}}"), `{"id":""}`, "empty"},
		{inBody, `{}`, "missing"}, {inBody, `{"id":""}`, "empty"},
		{inHeader, `{"id":"hush\r\nX: y"}`, "cannot carry"},
	} {
		got, err := renderAfter(t, c.spec, postJSON("{}"), c.answer)
		if err == nil || !strings.Contains(err.Error(), "response.id") || !strings.Contains(err.Error(), c.cause) ||
			strings.Contains(err.Error(), "hush") || got.Method != "" {
			t.Errorf("%s with %s: got %+v, %v", c.spec.Line.Text, c.answer, got, err)
		}
	}
}

func TestBodyFollowsTheStepsEncoding(t *testing.T) {
	const (
		answer = `{"id":9007199254740993,"note":"\"a\"&b","lines":[{"n":1.50},{"n":2}]}`
		asJSON = `{"charge":9007199254740993,"meta":{"why":"undo \"a\"&b","n":[1.50,2]},"all":[true,null,10]}`
		asForm = "charge=9007199254740993&meta[why]=undo%20%22a%22%26b&meta[n][0]=1.50&meta[n][1]=2&all[0]=true&all[1]=&all[2]=10"
	)
	spec := lineOf("POST /refunds")
	spec.Body = bodyOf(`{"charge":"{{response.id}}","meta":{"why":"undo {{response.note}}","n":"{{response.lines.#.n}}"},"all":[true,null,10]}`)
	overridden := spec
	overridden.Headers = map[string]config.Secret{"content-type": config.NewSecret(jsonType)}
	for _, c := range []struct {
		spec              config.Request
		step              *Request
		contentType, body string
	}{
		{spec, postJSON("{}"), jsonType, asJSON},
		{spec, post("/", "", ""), jsonType, asJSON},
		{spec, post("/", "application/vnd.api+json", "{}"), "application/vnd.api+json", asJSON},
		{spec, post("/", "application/merge-patch+json", "{}"), jsonType, asJSON},
		{spec, postForm("a=1"), formType, asForm},
		{spec, postParts("b0", textPart("a", "1")), formType, asForm},
		{overridden, postForm("a=1"), jsonType, asJSON},
		{config.Request{MCP: "refund", Arguments: spec.Body}, postForm("a=1"), "", asJSON},
		{config.Request{MCP: "refund"}, postJSON("{}"), "", "{}"},
	} {
		got, err := renderAfter(t, c.spec, c.step, answer)
		body := strings.NewReplacer("%5B", "[", "%5D", "]").Replace(string(got.Body))
		if err != nil || body != c.body || got.Header.Get("Content-Type") != c.contentType || got.MCP != c.spec.MCP || got.Method != http.MethodPost {
			t.Errorf("after %v: got %s %v, %v", c.step.Header, body, got.Header, err)
		}
	}

	spec.Body = bodyOf(`{"meta":"{{response}}"}`)
	if got, err := renderAfter(t, spec, postForm("a=1"), `{"a][admin":1}`); err == nil {
		t.Errorf("a key with brackets became %s", got.Body)
	}
}

func TestInheritedHeaders(t *testing.T) {
	step := postJSON(gzipped("{}"), "Content-Encoding", "gzip", "Content-Length", "26", "If-Match", `"1"`, "Mcp-Name", "pay",
		"Stripe-Account", "acct_1", "Authorization", "Bearer x", "X-Reason", "step")
	spec := lineOf("DELETE /x")
	spec.Headers = map[string]config.Secret{"x-reason": config.NewSecret("undo {{status}}")}
	want := http.Header{"Stripe-Account": {"acct_1"}, "Authorization": {"Bearer x"}, "X-Reason": {"undo 200"}}
	if got, err := renderAfter(t, spec, step, ""); err != nil || !reflect.DeepEqual(got.Header, want) {
		t.Errorf("got %v, %v", got.Header, err)
	}

	spec.Upstream = "mail"
	want.Del("Authorization")
	if got, err := renderAfter(t, spec, step, ""); err != nil || got.Upstream != "mail" || !reflect.DeepEqual(got.Header, want) {
		t.Errorf("for another upstream: got %+v, %v", got, err)
	}
}

func TestCompileRequestProblems(t *testing.T) {
	secret, quoted := lineOf("GET /x"), lineOf("POST /x")
	secret.Headers = map[string]config.Secret{"Authorization": config.NewSecret("{{hush")}
	quoted.Body = bodyOf(`"{\"a\":1}"`)
	for want, spec := range map[string]config.Request{
		"needs a method": lineOf("/refunds"), "must start with /": lineOf("POST http://shop.test/refunds"),
		"single braces": lineOf("DELETE /orders/{id}"), "no closing": lineOf("GET /{{body.id"), `".."`: lineOf("GET /a/../b"),
		"must start with body": lineOf("GET /{{id}}"), "several values": lineOf("GET /{{body.ids.#}}"),
		"header Authorization": secret, "as YAML": quoted,
	} {
		spec.Pos = config.Position{File: "gateway.yaml", Line: 7}
		if compiled, problems := CompileRequest(spec); compiled != nil || len(problems) != 1 ||
			!strings.Contains(problems.Error(), want) || strings.Contains(problems.Error(), "hush") {
			t.Errorf("got %v, want %q", problems, want)
		}
	}
}

func TestSummary(t *testing.T) {
	s := &Scope{Input: mustRead(t, post("/?Pin=1", jsonType,
		`{"amount":5.10,"card":{"number":"4242","brand":"visa"},"cards":[{"cvc":"1"}],"Note":"x","n":[1,2,3,4,5,6,7,8,9,10,11,12],`+
			`"long":"`+strings.Repeat("é", 200)+`"}`, "X-Api-Key", "k"))}
	redact := mustFields(t, "body.CARD.number", "body.cards.cvc", "body.pin")
	for text, want := range map[string]string{
		"Charge {{body.amount}} for {{body.order}}":    "Charge 5.10 for (missing)",
		"{{{body.card.brand}}} {{body.note}}":          "{visa} (unreadable)",
		"{{body.card.number}} {{param.card}} {{body}}": "[redacted] [redacted] [redacted]",
		"{{body.cards.#.cvc}} {{body.card.*}}":         "[redacted] [redacted], visa",
		"{{query.Pin}} {{query}} {{header.x-api-key}}": "[redacted] [redacted] [redacted]",
		"{{body.n.#}}":  "1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and 2 more",
		"{{body.long}}": strings.Repeat("é", 100) + "…",
	} {
		if template, err := ParseTemplate(text); err != nil || template.Summary(s, redact) != want {
			t.Errorf("%s: got %q, %v; want %q", text, template.Summary(s, redact), err, want)
		}
	}
}

// Whatever a value holds, it arrives as that one value, or nothing is sent.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"a", "a/b?c=d&e#f", "..", "{{body.x}}", "{{{", "%2e%2e", "\"\\\n", "a;b +"} {
		f.Add(seed)
	}
	spec := lineOf("POST /a/{{response}}/b?q={{response}}")
	spec.Body = bodyOf(`{"v":"{{response}}"}`)
	f.Fuzz(func(t *testing.T, value string) {
		_, _ = CompileRequest(lineOf("GET /" + value))
		if !isText(value) {
			return
		}
		quoted := string(appendQuoted(nil, value))
		for _, step := range []*Request{postJSON("{}"), postForm("a=1")} {
			got, err := renderAfter(t, spec, step, quoted)
			if err != nil {
				if value != "" && !hasDotSegment(value) {
					t.Errorf("%q: %v", value, err)
				}
				return
			}
			in := mustRead(t, &got)
			query, _ := url.ParseQuery(got.Query)
			if !reflect.DeepEqual(in.Segments(), []string{"a", value, "b"}) || !reflect.DeepEqual(query, url.Values{"q": {value}}) ||
				lookedUp(t, &Scope{Input: in}, "body") != `{"v":`+quoted+`}` {
				t.Errorf("%q became %s?%s %s", value, got.Path, got.Query, got.Body)
			}
		}
	})
}
