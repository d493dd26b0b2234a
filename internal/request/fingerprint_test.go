package request

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
)

var (
	testHasher  = NewHasher([]byte("test key"))
	plainFilter = NewHeaderFilter(nil, nil)
	testCaller  = Caller{Agent: "bot", Tenant: "acme"}
)

func identify(t testing.TB, req *Request) Identity {
	t.Helper()
	return testHasher.Identify(mustRead(t, req), testCaller, "production", "", plainFilter)
}

func TestIdenticalRequests(t *testing.T) {
	for name, pair := range map[string][2]*Request{
		"order and spacing": {postJSON(`{"a":1,"b":[true]}`), postJSON("{ \"b\" : [ true ],\r\n\"\\u0061\":1.0 }\n")},
		"BOM and charset":   {postJSON(`{}`), post("/pay", "Application/Json;charset=UTF-8", bom+`{}`)},
		"gzip and length":   {postJSON(`{}`, "Content-Length", "2"), postJSON(gzipped(`{}`), "Content-Encoding", "gzip", "Content-Length", "26")},
		"form":              {postForm("a=x+y&b[c]=2&l[]=1&l[]=2"), postForm("l%5B%5D=1&b%5Bc%5D=2&&l[]=2&a=x%20y")},
		"query":             {post("/?a=1&b=2&a=3", "", ""), post("/?b=%32&a=1&a=3", "", "")},
		"boundary":          {postParts("b0", textPart("a", "1"), textPart("b", "2")), postParts("other", "name=b\r\n\r\n2", textPart("a", "1"))},
		"MCP":               {{MCP: "pay"}, {MCP: "pay", Body: []byte(" {}"), Header: http.Header{"Content-Type": {jsonType}, "Mcp-Session-Id": {"1"}}}},
		"headers of an attempt": {postJSON(`{}`), postJSON(`{}`, "Idempotency-Key", "1", "Traceparent", "x", "User-Agent", "x", "Accept-Encoding", "gzip",
			"X-Stainless-Retry-Count", "1", "X-Stripe-Client-Telemetry", "x", "X-Forwarded-For", "x", "Last-Event-ID", "1", "Expect", "100-continue")},
	} {
		if a, b := identify(t, pair[0]), identify(t, pair[1]); a != b {
			t.Errorf("%s: they differ in %s", name, a.Parts.Differs(b.Parts))
		}
	}
}

func TestDifferentRequests(t *testing.T) {
	file := func(name, contentType string) *Request {
		return postParts("b0", "name=f; filename="+name+"\r\nContent-Type: "+contentType+"\r\n\r\n1")
	}
	for _, c := range []struct {
		part       string
		a, b       *Request
		sameEffect bool
	}{
		{"upstream", &Request{Upstream: "a"}, &Request{Upstream: "b"}, false},
		{"upstream", &Request{Upstream: "ab", Method: "c"}, &Request{Upstream: "a", Method: "bc"}, false},
		{"method", &Request{Method: http.MethodPut}, &Request{Method: http.MethodPost}, false},
		{"tool", &Request{MCP: "a"}, &Request{MCP: "b"}, false},
		{"path", post("/a/b", "", ""), post("/a%2Fb", "", ""), false},
		{"path", post("/a/b", "", ""), post("/a/%62/", "", ""), true},
		{"query", post("/?a=1&a=2", "", ""), post("/?a=2&a=1", "", ""), false},
		{"query", post("/?a", "", ""), post("/?a=", "", ""), false},
		{"query", post("/?a=1&b=2", "", ""), post("/?a=1%26b=2", "", ""), false},
		{"query", post("/?w=a;b", "", ""), post("/?w=a%3Bb", "", ""), false},
		{"query", post("/?w=%zz", "", ""), post("/?w=%25zz", "", ""), false},
		{"body", postJSON(`9007199254740993`), postJSON(`9007199254740992`), false},
		{"body", postJSON(`1e999999999`), postJSON(`1e999999998`), false},
		{"body", postJSON(`1e99999999999999999999`), postJSON(`1e99999999999999999998`), false},
		{"body", postJSON(`1`), postJSON(`"1"`), false},
		{"body", postJSON(`"1.0"`), postJSON(`"1"`), false},
		{"body", postJSON(`{"a":null}`), postJSON(`{}`), false},
		{"body", postJSON(`{}`), postJSON(``), false},
		{"body", postForm("a[]=1&a[]=2"), postForm("a[]=2&a[]=1"), false},
		{"body", postForm("a[][x]=1&a[][y]=2&a[][x]=3"), postForm("a[][x]=1&a[][x]=3&a[][y]=2"), false},
		{"body", postForm("a[]=1&a[0]=2"), postForm("a[0]=2&a[]=1"), false},
		{"body", postForm("a=bc"), postForm("ab=c"), false},
		{"body", file("a", "text/csv"), file("b", "text/csv"), false},
		{"body", file("a", "text/csv"), file("a", "text/html"), false},
		{"body", post("/", "text/xml", "<a/>"), post("/", "text/xml", "<a />"), false},
		{"body", post("/", "text/xml", "x", "Content-Encoding", "br"), post("/", "text/xml", "x"), false},
		{"headers", postJSON(`{}`), post("/pay", "application/merge-patch+json", `{}`), true},
		{"headers", postJSON(`{}`, "Stripe-Account", "a"), postJSON(`{}`, "Stripe-Account", "b"), true},
		{"headers", postJSON(`{}`, "X-A", "1", "X-A", "2"), postJSON(`{}`, "X-A", "2", "X-A", "1"), true},
		{"headers", postJSON(`x`, "Content-Encoding", "br"), postJSON(`x`, "Content-Encoding", "zstd"), true},
	} {
		a, b := identify(t, c.a), identify(t, c.b)
		if got := a.Parts.Differs(b.Parts); a.Fingerprint == b.Fingerprint || got != c.part || (a.EffectDigest == b.EffectDigest) != c.sameEffect {
			t.Errorf("%+v and %+v: differ in %q, want %q; same effect: %t", c.a, c.b, got, c.part, a.EffectDigest == b.EffectDigest)
		}
	}
}

func TestIdentityCoversTheCallersContext(t *testing.T) {
	in := mustRead(t, postJSON(`{}`))
	base := testHasher.Identify(in, Caller{Credentials: "1"}, "production", "", plainFilter)
	for _, c := range []struct {
		part       string
		id         Identity
		sameEffect bool
	}{
		{"caller", testHasher.Identify(in, Caller{Credentials: "2"}, "production", "", plainFilter), true},
		{"caller", testHasher.Identify(in, Caller{Credentials: "1", Tenant: "acme"}, "production", "", plainFilter), true},
		{"caller", testHasher.Identify(in, Caller{Agent: "1"}, "production", "", plainFilter), false},
		{"environment", testHasher.Identify(in, Caller{Credentials: "1"}, "staging", "", plainFilter), true},
		{"saga", testHasher.Identify(in, Caller{Credentials: "1"}, "production", "order-1", plainFilter), true},
		{"upstream", NewHasher([]byte("other key")).Identify(in, Caller{Credentials: "1"}, "production", "", plainFilter), false},
	} {
		if got := base.Parts.Differs(c.id.Parts); got != c.part || base.Fingerprint == c.id.Fingerprint || (base.EffectDigest == c.id.EffectDigest) != c.sameEffect {
			t.Errorf("differ in %q, want %q; same effect: %t", got, c.part, base.EffectDigest == c.id.EffectDigest)
		}
	}
}

// Stored holds and keys outlive an upgrade, so the encoding must never change.
func TestFingerprintIsStable(t *testing.T) {
	const want = "79696cbf6849eec3fbb113196192b32c020756b596f79ac74b5dc78de77f2260"
	var wg sync.WaitGroup
	in := mustRead(t, post("/pay?b=2&a=1", jsonType, `{"amount":5e3}`, "Stripe-Account", "acct_1"))
	for range 8 {
		wg.Go(func() {
			if got := testHasher.Identify(in, testCaller, "production", "order-1", plainFilter).Fingerprint; got.String() != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
	wg.Wait()
}

func TestHeaderFilter(t *testing.T) {
	f := NewHeaderFilter([]string{"x-nonce", "x-trace-*", "Content-*"}, []string{"user-agent", "X-Trace-Mode", "Idempotency-Key"})
	for name, want := range map[string]bool{
		"X-Nonce": false, "X-Nonce-2": true, "x-trace-id": false, "X-Trace-Mode": true, "User-Agent": true, "Date": false,
		"Idempotency-Key": false, "Content-Type": true, "Content-Encoding": true, "Authorization": true,
	} {
		if f.Counts(name) != want {
			t.Errorf("Counts(%s) = %t", name, !want)
		}
	}
	if got := f.Inherited(http.Header{"Date": {"x"}, "Stripe-Account": {"a"}}); len(got) != 1 || got.Get("Stripe-Account") != "a" {
		t.Errorf("Inherited gave %v", got)
	}

	a, b := mustRead(t, postJSON("{}", "User-Agent", "a")), mustRead(t, postJSON("{}", "User-Agent", "b"))
	if testHasher.Identify(a, testCaller, "", "", f) == testHasher.Identify(b, testCaller, "", "", f) {
		t.Error("a header that a rule reads was left out of the fingerprint")
	}
}

func TestIgnoredHeadersAreDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../docs/fingerprint.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range varying {
		if !strings.Contains(string(doc), "`"+name+"`") {
			t.Errorf("docs/fingerprint.md does not list %s", name)
		}
	}
}

func BenchmarkIdentify(b *testing.B) {
	in := mustRead(b, postJSON(benchmarkBody, "User-Agent", "bench", "Accept", "*/*", "Stripe-Account", "acct_1"))
	b.ReportAllocs()
	for b.Loop() {
		testHasher.Identify(in, testCaller, "production", "", plainFilter)
	}
}
