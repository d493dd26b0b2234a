package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

func TestAnAgentsTokensAreNeitherSentNorKept(t *testing.T) {
	t.Parallel()
	const current, old = "c41d07be34a55b1c8e6a0d3f", "7e02b9a6-d3f7-4a55-9f2c"
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+"agents: {bot: {token: ["+current+", "+old+"]}}\n")
	send := func(token string) gatetest.Answer {
		return g.Send(pay+"?access_token="+token+"&x=1", gzipped(`{"token":"`+token+`","amount":2000}`),
			"Content-Encoding", "gzip", "Gateway-Token", current, "X-Api-Key", token)
	}
	id := send(old).WantHeld().CallID()
	equal(t, "the call of a retry with the other token", send(current).WantHeld().CallID(), id)
	shown := g.Admin("alice", "GET /calls/"+id, "").Want(200).Body
	g.Approve("alice", id).Want(200)
	send(old).Want(201)
	hit := up.WantHits(t, "", 1)[0]
	equal(t, "what was sent", hit.Line+" "+hit.Body, `POST /pay?x=1 {"amount":2000}`)

	for _, answer := range []gatetest.Answer{
		g.Send(pay, `{"amount":5,"note":"use `+old+`"}`, "Gateway-Token", current),
		g.Send("GET /bank/bot"+old+"/me", "", "Gateway-Token", current),
		g.Send(pay, small, "Gateway-Token", current, "Gateway-Intent", "pay with "+old),
		g.Send(pay, small, "Gateway-Token", current, saga, old),
	} {
		wantAdvice(t, answer.WantRefusal(400, refusal.InvalidRequest), "own gateway token")
		shown += answer.Body
	}
	up.WantHits(t, "", 1)
	if all := fmt.Sprint(shown, hit.Header, g.Ledger(), g.Log()); strings.Contains(all, old) || strings.Contains(all, current) {
		t.Errorf("a token is in %s", all)
	}
}

// While the value is not yet among the agent's tokens, a call is stored with it, as older gateways stored every token.
func TestACallThatWasStoredWithItsTokenAnswersItsRetry(t *testing.T) {
	t.Parallel()
	const token = "c41d07be34a55b1c8e6a0d3f"
	for name, c := range map[string]struct {
		query, member string
		headers       []string
	}{
		"body":   {member: `"token":"` + token + `",`},
		"query":  {query: "?api_key=" + token},
		"header": {headers: []string{"X-Api-Key", token}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/lost" {
					gatetest.Drop()
				}
			})
			g := gatetest.Start(t, up, bank+`
  lost: {match: POST /lost}
  deduped: {match: POST /deduped, idempotency: {dedupe: 10m}}
agents: {bot: {token: first}}
`)
			send := func(path string, amount int, more ...string) gatetest.Answer {
				return g.Send("POST /bank/"+path+c.query, fmt.Sprintf(`{%s"amount":%d}`, c.member, amount), slices.Concat(c.headers, more, []string{"Gateway-Token", "first"})...)
			}
			lost := send("lost", 1).WantRefusal(502, refusal.OutcomeUnknown).CallID()
			held := send("pay", 2000).WantHeld().CallID()
			send("pay", 1, key, "k").Want(200)
			send("deduped", 1).Want(200)

			g.Edit("token: first", "token: [first, "+token+"]")
			equal(t, "the unknown call", send("lost", 1).WantRefusal(502, refusal.OutcomeUnknown).CallID(), lost)
			equal(t, "the held call", send("pay", 2000).WantHeld().CallID(), held)
			equal(t, "replayed by key", send("pay", 1, key, "k").Replayed(), true)
			equal(t, "replayed in its window", send("deduped", 1).Replayed(), true)
			send("pay", 2, key, "k").WantRefusal(422, refusal.IdempotencyMismatch)
			up.WantHits(t, "", 3)
		})
	}
}

func TestANextLinkBuiltFromForwardedHeadersWorks(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		path := r.Header.Get("X-Forwarded-Prefix") + r.URL.Path + "?page=2"
		w.Header().Set("Location", path)
		w.Header().Set("Content-Location", "http://"+r.Host+path)
		fmt.Fprint(w, "http://"+r.Header.Get("X-Forwarded-Host")+path)
	})
	g := gatetest.Start(t, up, `
upstreams:
  crm: {url: "${UPSTREAM}", forward_prefix: true}
  root: {url: "${UPSTREAM}", forward_prefix: true, prefix: /}
  same: {url: "${UPSTREAM}/v1", forward_prefix: true, prefix: /v1}
  ends: {url: "${UPSTREAM}/v2", forward_prefix: true, prefix: /ends/v2}
  other: {url: "${UPSTREAM}/v3", forward_prefix: true}
  unasked: {url: "${UPSTREAM}"}
approvals: {high: {wait: 0s}}
`)
	for _, base := range []string{"", "/_gateway/in/s1"} {
		for _, path := range []string{"/crm/items", "/crm/crm/items", "/items", "/v1/items", "/ends/v2/items", "/other/items", "/unasked/items"} {
			answer, next := g.Send("GET "+base+path, "", "X-Forwarded-Prefix", "/forged").Want(200), base+path+"?page=2"
			equal(t, "Location", answer.Header.Get("Location"), next)
			equal(t, "Content-Location", answer.Header.Get("Content-Location"), g.URL()+next)
			if path != "/other/items" { // no prefix can take /v3 out of a link
				equal(t, "the link in the body", answer.Body, g.URL()+next)
			}
		}
	}
	id := g.Send("POST /crm/items", small, "X-Forwarded-Prefix", "/a").WantHeld().CallID()
	equal(t, "the call of a retry", g.Send("POST /crm/items", small, "X-Forwarded-Prefix", "/b").WantHeld().CallID(), id)
}

func TestAnUpstreamsOwnPathThatStartsLikeItsPrefixIsMapped(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Location", "/files/7") })
	g := gatetest.Start(t, up, `upstreams: {files: {url: "${UPSTREAM}", unmatched: {write: low}}}`)
	location := func(line string) string { return g.Send(line, "").Header.Get("Location") }
	equal(t, "a write's", location("POST /files/upload"), "/files/files/7")
	equal(t, "a read's, at such a path", location("GET /files/files/latest"), "/files/files/7")
	g.Edit("unmatched:", "forward_prefix: false, unmatched:")
	equal(t, "any read's, with forward_prefix off", location("GET /files/latest"), "/files/files/7")
	for _, hit := range up.WantHits(t, "", 3) {
		equal(t, "X-Forwarded-Prefix", hit.Header.Get("X-Forwarded-Prefix"), "")
	}
}

func TestLinksInAnyHeaderAreMappedBack(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(r.Header.Get("X-Name"), r.Header.Get("X-Value"))
	})
	g := gatetest.Start(t, up, `upstreams: {orders: {url: "${UPSTREAM}", forward_prefix: false}}`)
	fill := strings.NewReplacer("UP", up.URL, "GATEWAY", g.URL()+"/orders").Replace
	for _, c := range [][3]string{
		{"Operation-Location", "UP/ops/1?a=1,2", "GATEWAY/ops/1?a=1,2"},
		{"Azure-AsyncOperation", "UP/ops/1", "GATEWAY/ops/1"},
		{"X-Pagination", `{"next":"UP/a?p=2","last":"UP/a?p=9"}`, `{"next":"GATEWAY/a?p=2","last":"GATEWAY/a?p=9"}`},
		{"Refresh", "5; url=UP/done", "5; url=GATEWAY/done"},
		{"Refresh", "0;URL='/done'", "0;URL='/orders/done'"},
		{"Location", "/orders/7", "/orders/orders/7"},
		{"Location", "UP/orders/7", "GATEWAY/orders/7"},
		{"Refresh", "5"},
		{"X-Next-Page", "/a?page=2"},
		{"X-Amz-Website-Redirect-Location", "/index.html"},
		{"X-Docs", "https://docs.example/a"},
		{"Access-Control-Allow-Origin", "UP"},
		{"WWW-Authenticate", `Bearer realm="UP/token"`},
		{"X-Amz-Meta-Url", "UP/a"},
	} {
		name, sent, want := c[0], c[1], c[2]
		if want == "" {
			want = sent
		}
		equal(t, name, g.Send("GET /orders/x", "", "X-Name", name, "X-Value", fill(sent)).Header.Get(name), fill(want))
	}
}

func TestJSONLinesPassOnlyWhereNothingReadsTheBody(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+`
  bulk: {match: POST /_bulk}
  redacted: {match: POST /redacted, redact: [body.card]}
  counted: {match: POST /counted}
  either: {match: POST /either, rules: [{if: {param.amount: {gt: 1000}}, risk: high}]}
  queried: {match: POST /queried, rules: [{if: {query.amount: {gt: 1000}}, risk: high}]}
budgets:
  daily: {tools: [counted], sum: body.amount, limit: 100, window: 24h}
`)
	const lines = small + "\r\n\n" + large + "\n"
	g.Send("POST /bank/_bulk", lines, key, "k").Want(201)
	equal(t, "a retry is replayed", g.Send("POST /bank/_bulk", lines, key, "k").Replayed(), true)
	g.Send("POST /bank/_bulk", " "+lines, key, "k").WantRefusal(422, refusal.IdempotencyMismatch)

	for _, path := range []string{"pay", "redacted", "counted", "either"} {
		wantAdvice(t, g.Send("POST /bank/"+path, lines).WantRefusal(400, refusal.InvalidRequest), "one to a line")
	}
	g.Send("POST /bank/queried?amount=1", lines).WantHeld()
	for body, cause := range map[string]string{
		lines + `{"a":`:              "line 4",
		lines + `{"a":1,"a":2}`:      "twice",
		small + small:                "more follows",
		`{"_method":"PUT"}` + "\n{}": "_method",
		"\n \n":                      "not valid JSON",
	} {
		wantAdvice(t, g.Send("POST /bank/_bulk", body).WantRefusal(400, refusal.InvalidRequest), cause)
	}
	equal(t, "what was sent", up.WantHits(t, "", 1)[0].Body, lines)
}

func TestAPostThatStandsForAGetIsJudgedAsBoth(t *testing.T) {
	t.Parallel()
	const override = "X-HTTP-Method-Override"
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, 200, `{"id":"1","ssn":"078-05-1120"}`) })
	g := gatetest.Start(t, up, `
upstreams:
  google: {url: "${UPSTREAM}", method_override: true, unmatched: {read: deny}, ignore_headers: [X-*]}
  strict: {url: "${UPSTREAM}"}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}}
tools:
  get:
    upstream: google
    match: [GET /search, GET /get-only, GET /write]
    rules: [{if: {query.q: {eq: secret}}, risk: deny}]
    mask: [response.ssn]
    redact: [query]
  post: {upstream: google, match: [POST /search, POST /post-only], effect: read}
  write: {upstream: google, match: POST /write, before: GET /snapshot}
  undoable: {upstream: google, match: POST /undoable, undo: {request: POST /undo}}
`)
	long := func(target, query string, headers ...string) gatetest.Answer {
		return g.Send("POST "+target, query, append(headers, contentType, form, override, "GET")...)
	}
	wantAdvice(t, long("/strict/search", "q=a").WantRefusal(400, refusal.InvalidRequest), "method_override: true")
	long("/google/search", "q=secret").WantRefusal(403, refusal.Denied)
	long("/google/search?q=secret", "x=1").WantRefusal(403, refusal.Denied)
	long("/google/search?q=a", "q=secret").WantRefusal(400, refusal.InvalidRequest)
	long("/google/post-only", "q=a").WantRefusal(403, refusal.Denied)
	g.Send("POST /google/search?q=secret", "", override, "GET").WantRefusal(403, refusal.Denied)
	wantAdvice(t, g.Send("POST /google/search", "q=secret", override, "GET", contentType, "text/plain").WantRefusal(400, refusal.InvalidRequest), "not a form")
	g.Send("POST /google/search", "", override, "DELETE").WantRefusal(400, refusal.InvalidRequest)
	g.Send("PUT /google/search", "", override, "GET").WantRefusal(400, refusal.InvalidRequest)
	g.Send("POST /google/search", "", override, "GET", "X-HTTP-Method", "DELETE").WantRefusal(400, refusal.InvalidRequest)
	up.WantHits(t, "", 0)

	read := long("/google/search", "q=a").Want(200)
	hit := up.WantHits(t, "POST /search", 1)[0]
	equal(t, "what was sent", hit.Header.Get(override)+" "+hit.Body, "GET q=a")

	id := long("/google/get-only", "q=private").WantHeld().CallID()
	if g.Send("POST /google/get-only", "q=private", contentType, form).WantHeld().CallID() == id {
		t.Error("the plain POST joined the call of the one that stands for a GET")
	}
	shown := g.Admin("alice", "GET /calls/"+id, "").Want(200).Body
	g.Approve("alice", id).Want(200)
	ran := long("/google/get-only", "q=private").Want(200)
	if all := read.Body + ran.Body + g.Send("GET /_gateway/calls/"+id, "").Want(200).Body; strings.Contains(all, "078-05") || strings.Contains(shown, "private") {
		t.Errorf("the GET's mask or redaction is missing from %s %s", all, shown)
	}

	long("/google/write", "q=a").Want(200)
	equal(t, "the snapshot's override", up.WantHits(t, "GET /snapshot", 1)[0].Header.Get(override), "")
	wantAdvice(t, long("/google/undoable", "q=a").WantRefusal(400, refusal.InvalidRequest), "has an undo")
}

func TestAQuotedKeyStaysQuoted(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+`
  probed:
    match: POST /probed
    reconcile: {request: "GET /probed?key={{call.key}}", succeeded: {status: {eq: 200}}}
`)
	sentKey := func(line string, n int) string { return up.WantHits(t, line, n)[n-1].Header.Get(key) }
	g.Send(pay, small, key, `"a\"b"`, saga, "s1").Want(201)
	equal(t, "a retry with the key bare is replayed", g.Send(pay, small, key, `a"b`, saga, "s1").Replayed(), true)
	equal(t, "the key", sentKey("POST /pay", 1), `"a\"b"`)
	g.Send("POST /_gateway/sagas/s1/abort?wait=20s", "").Want(200)
	equal(t, "the undo's key is quoted", strings.Count(sentKey("POST /refunds", 1), `"`), 2)

	g.Approve("alice", g.Send(pay, large, key, `"held"`).WantHeld().CallID()).Want(200)
	g.Send(pay, large, key, "held").Want(201)
	equal(t, "a held call's key", sentKey("POST /pay", 2), `"held"`)

	g.Send("POST /bank/probed", small, key, `"probed"`).Want(201)
	equal(t, "a key that a probe looks for", sentKey("POST /probed", 1), "probed")

	g.Edit("timeout: 30s", "headers: {X-Api-Key: shared}")
	g.Send(pay, small, key, `"digested"`).Want(201)
	if got := sentKey("POST /pay", 3); strings.Count(got, `"`) != 2 || strings.Contains(got, "digested") {
		t.Errorf("under a shared account the key is %s, want a quoted digest", got)
	}
}
