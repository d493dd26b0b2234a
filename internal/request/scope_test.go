package request

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"toolgate/internal/display"
	"toolgate/internal/refusal"
)

func mustFields(t testing.TB, texts ...string) []Field {
	t.Helper()
	fields := make([]Field, len(texts))
	for i, text := range texts {
		var err error
		if fields[i], err = ParseField(text); err != nil {
			t.Fatal(err)
		}
	}
	return fields
}

// lookedUp describes a field's values as JSON, "missing" and "unreadable", or gives the refusal.
func lookedUp(t *testing.T, s *Scope, field string) string {
	t.Helper()
	values, err := s.Lookup(mustFields(t, field)[0])
	if err != nil {
		wantRefusal(t, err, refusal.InvalidRequest, "")
		return err.Error()
	}
	var words []string
	for _, v := range values {
		if v.JSON() == nil {
			words = append(words, strings.Trim(v.Show(nil), "()"))
		} else {
			words = append(words, string(v.JSON()))
		}
	}
	return strings.Join(words, " ")
}

type lookupCase struct {
	req         *Request
	field, want string
}

func checkLookups(t *testing.T, matches func(got, want string) bool, cases []lookupCase) {
	t.Helper()
	for _, c := range cases {
		if got := lookedUp(t, &Scope{Input: mustRead(t, c.req)}, c.field); !matches(got, c.want) {
			t.Errorf("%s of ?%s %.100q:\n got %s\nwant %s", c.field, c.req.Query, c.req.Body, got, c.want)
		}
	}
}

// manyMembers opens an object, and leaves room for one more member.
func manyMembers(n int) string {
	text := "{"
	for i := range n {
		text += fmt.Sprintf(`"m%d":0,`, i)
	}
	return text
}

func equalText(got, want string) bool { return got == want }

func TestBodiesReadAlikeHoweverTheyAreSent(t *testing.T) {
	const clean = `{"amount":"5000"}`
	var cases []lookupCase
	for _, req := range []*Request{
		postJSON(clean), postJSON(bom + clean), postJSON("\r\n " + clean + "\r\n"), postJSON(`{"\u0061mount":"\u0035000"}`),
		post("/", "Application/JSON; charset=UTF-8", clean), post("/", "application/problem+json", clean),
		post("/", "text/plain; charset=ISO-8859-1", clean), post("/", "", clean),
		postJSON(gzipped(bom+clean), "Content-Encoding", "GZIP"), postJSON(clean, "Content-Encoding", "identity"),
		postForm("amount=5000"), postForm(bom + "amount=5000"), postForm("&%61mount=5%3000&note=100%"),
		post("/", formType+"; charset=UTF-8", "amount=5000"), postForm(gzipped("amount=5000"), "Content-Encoding", "gzip"),
		postParts("b0", "name=f; filename=f\r\n\r\n\x00", textPart("amount", "5000")),
		post("/?where=a;b", jsonType, clean),
		{MCP: "pay", Header: http.Header{"Content-Type": {"text/xml"}, "Content-Encoding": {"gzip"}}, Body: []byte(clean)},
	} {
		cases = append(cases, lookupCase{req, "body.amount", `"5000"`})
	}
	checkLookups(t, equalText, cases)
}

func TestLookupInRequests(t *testing.T) {
	checkLookups(t, equalText, []lookupCase{
		{postJSON(`{"a":{"b":[1,9007199254740993.0]}}`), "body.a.b.1", "9007199254740993.0"},
		{postJSON(`{"a":[1]}`), "body.a.999999999999999999999", "missing"},
		{postJSON(`{"a":{"0":true}}`), "body.a.0", "true"},
		{postJSON(`{"a":[5000]}`), "body.a", "[5000]"},
		{postJSON(`{"a":null}`), "body.a", "null"},
		{postJSON(manyMembers(1000) + `"a":1}`), "body.a", "1"},
		{postJSON(`{"a":null}`), "body.a.b", "missing"},
		{postJSON(""), "body.a", "missing"},
		{postJSON(`{"a.b":1,"#":2}`), `body.a\.b`, "1"},
		{postJSON(`{"a.b":1,"#":2}`), `body.\#`, "2"},
		{postJSON(`{"items":[{"amount":1},{},null,7]}`), "body.items.#.amount", "1 missing missing unreadable"},
		{postJSON(`{"items":[]}`), "body.items.#.amount", "missing"},
		{postJSON(`{"m":{"x":[1,2],"y":[3]}}`), "body.m.*.#", "1 2 3"},
		{postJSON(`{"a":1,"b":1,"B":2}`), "body.a", "1"},
		{post("/?page=1", jsonType, `{"a":1}`), "body.*", "1"},
		{post("/?page=1", jsonType, `{"a":1}`), "param.*", `1 "1"`},
		{post("/?a=1", jsonType, `[1]`), "query.a", `"1"`},
		{post("/?a=1", "image/png", "\x89"), "query.a", `"1"`},
		{post("/?a=1", jsonType, `{}`), "param.a", `"1"`},
		{post("/?b=1", jsonType, `{"a":1}`), "param.a", "1"},
		{post("/?f[id][]=1&f[id][]=x+y", "", ""), "query.f.id.#", `"1" "x y"`},
		{post("/?force", "", ""), "query.force", `""`},
		{postJSON("", "X-Tenant", "acme"), "header.x-tenant", `"acme"`},
		{postJSON(""), "header.x-tenant", "missing"},

		{postForm("a[b]=1&a[c][]=2&a[c][]=3&d[1]=y&d[0]=x"), "body", `{"a":{"b":"1","c":["2","3"]},"d":["x","y"]}`},
		{postForm("lines[1][amount]=5000"), "body.lines.#.amount", `"5000"`},
		{postForm("a[999999999]=1&a[99999999999999999999]=2"), "body.a", `["1","2"]`},
		{postForm("a[1]=y&a[0]=x"), "body.a.0", `"x"`},
		{postForm("meta[12]=x"), "body.meta.*", `"x"`},
		{postForm("meta="), "body.meta.x", "missing"},
		{postForm("tag=1&tag=2&a=3"), "body.a", `"3"`},
		{postParts("b0", textPart("a[]", "1"), textPart("a[]", "2")), "body.a.#", `"1" "2"`},
	})
}

func TestFieldsThatServersMightReadAreUnreadable(t *testing.T) {
	checkLookups(t, equalText, slices.Collect(func(yield func(lookupCase) bool) {
		for field, requests := range map[string][]*Request{
			"body.force": {
				postJSON(`{"Force":true}`), postJSON(`[{"force":true}]`), postJSON(`"force"`), post("/?force=1", jsonType, "{}"),
				post("/?FORCE=1", "", ""), post("/?x=1;force=1", "", ""), post("/", "text/xml", "<force/>"), post("/", "", "force=1"),
				post("/", "text/plain", `{"force":true,}`), post("/", jsonType+"; charset=utf-7", "{}"), post("/", "a b", "{}"),
				post("/", formType+"; charset=iso-8859-1", "force=%C3%A9"), postJSON("{}", "Content-Encoding", "br"),
				postForm("[force]=1"), postForm("force]=1"), postForm("+force=1"), postForm("force%00x=1"),
				postForm("x=1;force=1"), postForm("force=1;x"), postForm("force=%zz"), postForm("force=%ff"),
				postParts("b0", "name=force; filename=f\r\n\r\n1"),
				postParts("b0", "name=force\r\nContent-Transfer-Encoding: base64\r\n\r\nMQ=="),
				postParts("b0", "name=force\r\nContent-Type: text/plain; charset=utf-16\r\n\r\n1"),
				postParts("b0", textPart("_charset_", "utf-7")),
				postParts("b0", textPart("x", "1\n--b0\nContent-Disposition: form-data; name=force\n\n1")),
				withBody(postParts("b0", textPart("x", "1")), func(s string) string { return s + "more" }),
			},
			"query.force":      {postJSON(`{"force":true}`), postForm("Force=1"), post("/", "", "force=1"), postForm("x", "Content-Encoding", "br")},
			"param.force":      {post("/?force=0", "text/xml", "<force/>")},
			"body.card.number": {postForm("card.number=1"), postJSON(`{"Card":{"number":1}}`), postJSON(`{"card":"{\"number\":1}"}`)},
			"body.a.#":         {postJSON(`{"a":{"x":1}}`), postJSON(`{"a":1}`), postJSON(`{"a":[0` + strings.Repeat(",0", maxValues) + `]}`)},
			"body.a.0":         {postForm("a[1]=x"), postForm("a[0]=x&a[]=y")},
			"body.a":           {postForm("a[]=1&a[]=%ff")},
			"header.X-Mode":    {postJSON("", "X_Mode", "live")},
		} {
			for _, req := range requests {
				if !yield(lookupCase{req, field, "unreadable"}) {
					return
				}
			}
		}
	}))
}

func TestFieldsSentTwiceAreRefused(t *testing.T) {
	const twice, both = "more than once, or in two spellings", "both the query and the body"
	checkLookups(t, strings.Contains, []lookupCase{
		{postJSON(`{"amount":1,"Amount":5000}`), "body.amount", twice},
		{postJSON(`{"AMOUNT":1,"Amount":5000}`), "body.amount", twice},
		{postJSON(`{"sum":1,"ſum":5000}`), "body.sum", twice},
		{postJSON(`{"a":[{"b":1},{"b":1,"B":2}]}`), "body.a.#.b", twice},
		{postJSON(`{"a":{"b":1},"a.b":2}`), "body.a.b", twice},
		{postForm("amount=1&amount=5000"), "body.amount", twice},
		{postForm("amount=1&amount[]=5000"), "body.amount", twice},
		{postForm("amount=1&[amount]=5000"), "body.amount", twice},
		{postForm("amount=1&x=;amount=5000"), "body.amount", twice},
		{postForm("a[b]=1&a[]=2"), "body.a.b", twice},
		{postForm("a[b]=1&a[b]=2"), "body", twice},
		{postForm("a=&b=&c=&d=&e=&f=&g=&h=&i=&j=1&j=2"), "body.j", twice},
		{postParts("b0", textPart("a", "1"), textPart("a", "2")), "body.a", twice},
		{post("/?a=1&a=2", "", ""), "query.a", twice},
		{postJSON("", "X-Mode", "a", "X-Mode", "b"), "header.X-Mode", twice},
		{postJSON("", "X-Mode", "a", "X_Mode", "b"), "header.X-Mode", twice},
		{post("/?amount=5000", jsonType, `{"amount":1}`), "body.amount", both},
		{post("/?amount=5000", jsonType, `{"amount":null}`), "param.amount", both},
		{post("/?amount=1", formType, "Amount=5000"), "query.amount", both},
		{postForm(` {"amount":5000}`), "body.amount", "labelled as a form"},
		{postForm(`{"amount":5000,"x":"&amount=1&"}`), "param.amount", "labelled as a form"},
		{postForm(`[{"amount":5000}]`), "body.#.amount", "labelled as a form"},
		{post("/rows?where=a;b", "", ""), "query.other", "semicolon"},
		{post("/rows?where=%", "", ""), "param.other", "no escape"},
	})
}

func TestLookupBeyondTheRequest(t *testing.T) {
	s := &Scope{
		Params: map[string]string{"id": "a/b"}, Caller: Caller{Agent: "bot"}, Environment: "production",
		CallID: "c1", Key: "k1", SentAt: time.Date(2030, 1, 2, 4, 4, 5, 6, time.FixedZone("", 3600)),
		Answer: &Answer{Status: 201, Body: []byte(gzipped(`{"id":7,"ID":8,"Ok":true}`)),
			Header: http.Header{"Content-Encoding": {"gzip"}, "Content-Type": {"text/html"}, "Location": {"/x"}, "Link": {"a", "b"}}},
	}
	check := func(wants map[string]string) {
		t.Helper()
		for field, want := range wants {
			if got := lookedUp(t, s, field); got != want {
				t.Errorf("%s: got %s, want %s", field, got, want)
			}
		}
	}
	check(map[string]string{
		"path.id": `"a/b"`, "path.name": "missing", "agent.name": `"bot"`, "agent.tenant": "missing", "environment": `"production"`,
		"call.id": `"c1"`, "call.key": `"k1"`, "call.sent_at": `"2030-01-02T03:04:05Z"`, "status": "201",
		"response.id": "7", "response.ok": "unreadable", "response.x": "missing", "before.id": "unreadable",
		"response_header.location": `"/x"`, "response_header.link": "unreadable",
	})
	s.Before, s.Answer = s.Answer, &Answer{Status: 200, Partial: true}
	check(map[string]string{"before.id": "7", "response.id": "unreadable", "response_text": "unreadable", "status": "200"})
	s.Answer = &Answer{Body: []byte("ok=1&id=2&id=3"), Header: http.Header{"Content-Type": {formType}}}
	check(map[string]string{"response.ok": `"1"`, "response.id": "unreadable", "response_text": `"ok=1&id=2&id=3"`})
	s.Answer = &Answer{Body: []byte("done")}
	check(map[string]string{"response.id": "unreadable", "response_text": `"done"`})
	s.Answer = nil
	check(map[string]string{"response": "unreadable", "status": "unreadable", "response_header.link": "unreadable"})
}

func TestValuesKnowTheirConcreteField(t *testing.T) {
	s := &Scope{Input: mustRead(t, postJSON(`{"m":{"a.b":[{"to":["x","y"]},{}],"c":[]}}`))}
	values, _ := s.Lookup(mustFields(t, "body.m.*.#.to")[0])
	var got []string
	for _, v := range append(values, slices.Collect(values[0].Elements())...) {
		got = append(got, v.Field())
	}
	want := []string{`body.m.a\.b.0.to`, `body.m.a\.b.1.to`, "body.m.c.#.to", `body.m.a\.b.0.to.0`, `body.m.a\.b.0.to.1`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestValueConversions(t *testing.T) {
	value := func(text string) Value {
		values, _ := (&Scope{Input: mustRead(t, postJSON(text))}).Lookup(mustFields(t, "body")[0])
		return values[0]
	}
	for text, want := range map[string]string{
		`5000`: "5000", `"5000"`: "5000", `5e3`: "5000", `"-0.10E+1"`: "-1", `9007199254740993`: "9007199254740993", `-0.0`: "0",
		`"5,000"`: "", `"NaN"`: "", `"010"`: "", `" 1"`: "", `"1e"`: "", `"1e+-1"`: "", `"1."`: "", `[5000]`: "", `null`: "", `true`: "",
		`1e999999999`: "", `1e-999999999`: "", "1e" + strings.Repeat("9", 1<<20): "", strings.Repeat("7", 1<<20): "",
	} {
		got := ""
		if d, ok := value(text).Decimal(); ok {
			got = d.Text('f')
		}
		if got != want {
			t.Errorf("Decimal of %.40s: got %q, want %q", text, got, want)
		}
	}
	for text, want := range map[string]string{`true`: "true true", `"false"`: "false true", `1`: "false false", `"True"`: "false false"} {
		if got := fmt.Sprint(value(text).Bool()); got != want {
			t.Errorf("Bool of %s: got %s, want %s", text, got, want)
		}
	}
	if !value(`{"a":1.0,"b":"\u0078"}`).Equal(value(`{"b":"x","a":1}`)) || value(`1`).Equal(value(`"1"`)) || value(`[1]`).Equal(value(`[2]`)) {
		t.Error("Equal must ignore spelling, and nothing else")
	}
}

func FuzzForm(f *testing.F) {
	for _, seed := range []string{"a=1&b[]=2&b[]=3", "a[1][x]=1&a[0]", "[]=&]&=;%", "a[999999999999]=1&a[b]=%ff", "{", "[1]"} {
		f.Add(seed)
	}
	fields := mustFields(f, "body", "query", "param.*.#", "body.a.0")
	f.Fuzz(func(t *testing.T, text string) {
		in, err := Read(post("/?"+text, formType, text), Limits{})
		if err != nil {
			return
		}
		identify(t, in.Request)
		in.View(fields[2:]).Layout(display.ForTerminal, ample, ample)
		for _, field := range fields {
			values, _ := (&Scope{Input: in}).Lookup(field)
			for _, v := range values {
				if text := v.JSON(); text != nil {
					if _, err := readJSON(text, 1000); err != nil {
						t.Errorf("%s gave %s: %v", field, text, err)
					}
				}
			}
		}
	})
}

// benchmarkBody is about 1 KB.
var benchmarkBody = `{"amount":4200,"currency":"usd","order":"order-1234","capture":true,` +
	`"customer":{"id":"cus_123","email":"buyer@example.com","address":{"line1":"1 Main Street","city":"Springfield","country":"US"}},` +
	`"items":[` + strings.Repeat(`{"sku":"sku-0001","name":"A thing that is for sale","quantity":2,"amount":350.5},`, 7) + `{"amount":1}],` +
	`"description":"` + strings.Repeat("lorem ipsum ", 16) + `"}`

func BenchmarkReadAndLookUpFiveFields(b *testing.B) {
	req := postJSON(benchmarkBody)
	fields := mustFields(b, "body.amount", "body.currency", "body.customer.address.country", "body.items.#.amount", "body.force")
	b.ReportAllocs()
	for b.Loop() {
		in, err := Read(req, Limits{})
		if err != nil {
			b.Fatal(err)
		}
		s := Scope{Input: in}
		for _, f := range fields {
			if _, err := s.Lookup(f); err != nil {
				b.Fatal(err)
			}
		}
	}
}
