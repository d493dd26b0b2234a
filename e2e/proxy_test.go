package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// open passes everything.
const open = `
upstreams:
  bank:
    url: "${UPSTREAM}"
    unmatched: {write: low}
reviewers:
  alice: {token: alice-token}
`

// raw sends bytes as they are, and reads one answer.
func raw(t *testing.T, g *gatetest.Gateway, request string) (*http.Response, net.Conn, *bufio.Reader) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL(), "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(gatetest.Patience))
	fmt.Fprint(conn, request)
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		t.Fatal(err)
	}
	return response, conn, reader
}

func rawStatus(t *testing.T, g *gatetest.Gateway, request string) int {
	t.Helper()
	response, _, _ := raw(t, g, request) //nolint:bodyclose // the connection is closed
	return response.StatusCode
}

// awaitHeaderTimeout returns once the gateway's header_timeout has passed, by
// opening a connection, sending nothing, and waiting for the gateway to close it.
func awaitHeaderTimeout(t *testing.T, g *gatetest.Gateway) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL(), "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(gatetest.Patience))
	if _, err := io.Copy(io.Discard, conn); err != nil {
		t.Fatalf("waiting for the gateway to close a silent connection: %v", err)
	}
}

func TestStreamPartsArriveAtOnceAndOutliveTheTimeout(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		line, contentType string
		headers           []string
	}{
		"read":        {"GET /bank/events", "text/event-stream", nil},
		"write":       {"POST /bank/events", "text/event-stream", nil},
		"keyed write": {"POST /bank/events", "text/event-stream", []string{key, "k"}},
		"json lines":  {"POST /bank/events", "application/json", []string{key, "k"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Each event is sent only once the client has read the one before.
			// The buffer lets the test fail, rather than hang, if the stream has been cut.
			next := make(chan string, 1)
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", c.contentType)
				for event, ok := "", true; ok; {
					fmt.Fprint(w, event)
					_ = http.NewResponseController(w).Flush()
					select {
					case event, ok = <-next:
					case <-r.Context().Done():
						return
					}
				}
			})
			g := gatetest.Start(t, up, strings.Replace(open, "unmatched:", "timeout: 2s\n    unmatched:", 1)+"limits: {body_timeout: 1s, header_timeout: 1s}\n")
			response, err := gatetest.Client.Do(g.Request(c.line, "", c.headers...))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			reader, all := bufio.NewReader(response.Body), ""
			for i := range 3 {
				// Each pause outlasts both limits, and the three outlast the upstream's timeout.
				awaitHeaderTimeout(t, g)
				event := fmt.Sprintf("data: %d\n", i)
				next <- event
				line, _ := reader.ReadString('\n')
				equal(t, "the event", line, event)
				all += event
			}
			close(next)
			if _, err := reader.ReadByte(); err != io.EOF {
				t.Fatalf("the stream ended with %v", err)
			}
			if id := response.Header.Get("Gateway-Call-Id"); id != "" {
				equal(t, "the state at the stream's end", g.Admin("alice", "GET /calls/"+id, "").Get("state"), "succeeded")
			}
			if c.headers != nil {
				equal(t, "the replay", g.Send(c.line, "", c.headers...).Want(200).Body, all)
			}
			up.WantHits(t, "", 1)
		})
	}
}

func TestRequestsAndAnswersPassUnchanged(t *testing.T) {
	t.Parallel()
	const page = "<html>not to be sniffed</html>"
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		fmt.Fprint(w, page)
	})
	g := gatetest.Start(t, up, open)
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"} {
		const target = `/a%2Fb/{c}//d/?where=a;b&x=%zz`
		response, _, _ := raw(t, g, method+" /bank"+target+" HTTP/1.1\r\nHost: localhost\r\nConnection: X-Hop\r\nX-Hop: 1\r\nX-Kept: 1\r\nContent-Length: 3\r\n\r\n{ }") //nolint:bodyclose // the connection is closed
		body, _ := io.ReadAll(response.Body)
		equal(t, "the answer", string(body), page)
		equal(t, "its length", response.ContentLength, int64(len(page)))
		equal(t, "its type", response.Header.Get("Content-Type"), "")
		hit := up.WantHits(t, method, 1)[0]
		equal(t, "the target", hit.Line, method+" "+target)
		equal(t, "the body", hit.Body, "{ }")
		equal(t, "an end-to-end header", hit.Header.Get("X-Kept"), "1")
		for _, name := range []string{"Accept-Encoding", "User-Agent", "X-Hop"} {
			equal(t, name, len(hit.Header[name]), 0)
		}
	}
}

func TestAnEscapedSlashIsOneSegment(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+`
  drop: {match: "DELETE /repos/{id}", rules: [{if: {path.id: {eq: a/prod}}, risk: deny}]}
  rows: {match: "DELETE /rows", rules: [{if: {query.where: {blank: true}}, risk: deny}]}
`)
	g.Send("DELETE /bank/repos/a%2Fb", "").Want(201)
	g.Send("DELETE /bank/repos/a%2Fprod", "").WantRefusal(403, refusal.Denied)
	g.Send("DELETE //BANK/Repos//a%2fPROD/", "").WantRefusal(403, refusal.Denied)
	g.Send("DELETE /bank/rows?where=a;b", "").WantRefusal(400, refusal.InvalidRequest)
	equal(t, "a fragment", rawStatus(t, g, "DELETE /bank/rows#?where=1 HTTP/1.1\r\nHost: localhost\r\n\r\n"), 400)
	equal(t, "what arrived", up.WantHits(t, "", 1)[0].Line, "DELETE /repos/a%2Fb")
}

func TestLinksToTheUpstreamAreMappedBack(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.Header.Get("X-To"))
		w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="next"; title="<%[1]s>", <https://docs.example/v1/x>; rel="help"`, r.Header.Get("X-To")))
		w.WriteHeader(http.StatusSeeOther)
	})
	g := gatetest.Start(t, up, strings.Replace(open, "${UPSTREAM}", "${UPSTREAM}/v1", 1))
	for to, want := range map[string]string{
		up.URL + "/v1/a%2Fb?page=2#top": g.URL() + "/bank/a%2Fb?page=2#top",
		g.URL() + "/v1/a":               g.URL() + "/bank/a",
		"/v1/a":                         "/bank/a",
		"/v10/a":                        "/v10/a",
		"next":                          "next",
		"https://other.example/v1/a":    "https://other.example/v1/a",
	} {
		for _, line := range []string{"GET /bank/x", "POST /bank/x"} {
			answer := g.Send(line, "", "X-To", to).Want(303)
			equal(t, "Location", answer.Header.Get("Location"), want)
			equal(t, "Link", answer.Header.Get("Link"), fmt.Sprintf(`<%s>; rel="next"; title="<%s>", <https://docs.example/v1/x>; rel="help"`, want, to))
		}
	}
	inSaga := g.Send("POST /_gateway/in/s1/bank/x", "", "X-To", "/v1/a").Want(303)
	equal(t, "a step's Location", inSaga.Header.Get("Location"), "/_gateway/in/s1/bank/a")
	equal(t, "requests, with no redirect followed", len(up.Hits("")), len(up.Hits("GET /v1/x"))+len(up.Hits("POST /v1/x")))
}

func TestRoutingAndHostHeaders(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, `
hosts: [public.example]
origins: ["https://app.example"]
upstreams:
  root: {url: "${UPSTREAM}/root", prefix: /}
  deep: {url: "${UPSTREAM}/deep", prefix: /a/b}
  named: {url: "${UPSTREAM}/named", host: api.example, preserve_host: true}
  port: {url: "${UPSTREAM}/port", listen: "127.0.0.1:0"}
`)
	g.Send("GET /a/bc", "", "Host", "public.example", "X-Forwarded-For", "203.0.113.9").Want(201)
	own := up.WantHits(t, "GET /root/a/bc", 1)[0]
	equal(t, "Host", "http://"+own.Host, up.URL)
	equal(t, "X-Forwarded-Host", own.Header.Get("X-Forwarded-Host"), "public.example")
	equal(t, "X-Forwarded-For", own.Header.Get("X-Forwarded-For"), "127.0.0.1")

	g.Send("GET /a/b/c", "", "Origin", "https://app.example").Want(201)
	up.WantHits(t, "GET /deep/c", 1)
	g.Send("GET /a/b/c", "", "Host", "API.example:8080").Want(201)
	equal(t, "a preserved Host", up.WantHits(t, "GET /named/a/b/c", 1)[0].Host, "API.example:8080")
	gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.UpstreamURL(g.Config().Upstreams["port"])+"/a/b", "")).Want(201)
	up.WantHits(t, "GET /port/a/b", 1)

	for _, foreign := range [][]string{{"Host", "rebound.example"}, {"Origin", "https://page.example"}, {"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}} {
		g.Send("GET /a", "", foreign...).WantRefusal(403, refusal.Forbidden)
	}
	g.Send("GET /_gateway/nothing", "").WantRefusal(404, refusal.NotFound)
	up.WantHits(t, "", 4)
}

func TestFramingIsAsWithoutTheGateway(t *testing.T) {
	t.Parallel()
	// The slow trailer is sent only once the client has the start of its answer,
	// so the gateway has to pass that answer on as a stream.
	streaming, sendSlowTrailer := context.WithCancel(t.Context())
	defer sendSlowTrailer()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/trailer", "/slow-trailer":
			w.Header().Set("Trailer", "X-Sum")
			fmt.Fprint(w, "body")
			if r.URL.Path == "/slow-trailer" {
				_ = http.NewResponseController(w).Flush()
				<-streaming.Done()
			}
			w.Header().Set("X-Sum", "42")
		default:
			fmt.Fprint(w, "twelve bytes")
		}
	})
	g := gatetest.Start(t, up, open)
	for _, line := range []string{"GET /bank/trailer", "POST /bank/trailer", "POST /bank/trailer", "POST /bank/slow-trailer", "POST /bank/slow-trailer"} {
		request := g.Request(line, "", key, line)
		if line == "POST /bank/slow-trailer" {
			request = request.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotFirstResponseByte: sendSlowTrailer}))
		}
		answer := gatetest.Do(t, request).Want(200)
		equal(t, line+": body and trailer", answer.Body+answer.Trailer.Get("X-Sum"), "body42")
	}
	head := g.Send("HEAD /bank/x", "").Want(200)
	equal(t, "HEAD's length and body", head.Header.Get("Content-Length")+head.Body, "12")
	for range 2 {
		equal(t, "a 204's body", g.Send("DELETE /bank/empty", "", key, "d").Want(204).Body, "")
	}

	equal(t, "a chunked request", rawStatus(t, g, "POST /bank/chunked HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n[\r\n2\r\n1]\r\n0\r\n\r\n"), 200)
	equal(t, "its body", up.WantHits(t, "POST /chunked", 1)[0].Body, "[1]")

	response, conn, reader := raw(t, g, "POST /bank/expect HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n") //nolint:bodyclose // the connection is closed
	equal(t, "the first answer", response.StatusCode, 100)
	fmt.Fprint(conn, "{}")
	line, _ := reader.ReadString('\n')
	equal(t, "the second", line, "HTTP/1.1 200 OK\r\n")
	equal(t, "its body", up.WantHits(t, "POST /expect", 1)[0].Body, "{}")
}

func TestWebSocketsNeedTheirToolsLeave(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			return
		}
		conn, buffer, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		line, _ := buffer.ReadString('\n')
		fmt.Fprint(conn, "echo "+line)
	})
	g := gatetest.Start(t, up, open+"tools:\n  live: {match: GET /live, upgrade: true}\n")
	const upgrade = " HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: "
	equal(t, "without leave", rawStatus(t, g, "GET /bank/other"+upgrade+"websocket\r\n\r\n"), 403)
	up.WantHits(t, "", 0)
	equal(t, "an offer of h2c", rawStatus(t, g, "GET /bank/other"+upgrade+"h2c\r\n\r\n"), 200)

	response, conn, reader := raw(t, g, "GET /bank/live"+upgrade+"websocket\r\n\r\n") //nolint:bodyclose // the connection is closed
	equal(t, "with leave", response.StatusCode, 101)
	fmt.Fprint(conn, "frame\n")
	line, _ := reader.ReadString('\n')
	equal(t, "the echo", line, "echo frame\n")
}

func TestHalfAnAnswerIsBrokenAndNeverReplayed(t *testing.T) {
	t.Parallel()
	for name, header := range map[string][2]string{"sized": {"Content-Length", "100"}, "chunked": {"X-None", ""}, "stream": {"Content-Type", "text/event-stream"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set(header[0], header[1])
				fmt.Fprint(w, `{"half":`)
				_ = http.NewResponseController(w).Flush()
				gatetest.Drop()
			})
			g := gatetest.Start(t, up, open)
			for _, line := range []string{"GET /bank/pay", pay} {
				if answer := g.Send(line, "", key, "k"); answer.Err == nil {
					t.Fatalf("%s seemed whole: %d %s", line, answer.Status, answer.Body)
				}
			}
			g.Send(pay, "", key, "k").WantRefusal(502, refusal.OutcomeUnknown)
			up.WantHits(t, "POST", 1)
		})
	}
}

func TestAWriteIsNotResentOnAWarmConnection(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			gatetest.Drop()
		}
	})
	g := gatetest.Start(t, up, open)
	for line, body := range map[string]string{pay: small, "DELETE /bank/rows/1": ""} {
		for _, warm := range all(8, func(int) func() gatetest.Answer { return g.Go("GET /bank/warm", "") }) {
			warm.Want(200)
		}
		answer := g.Send(line, body, key, line).WantRefusal(502, refusal.OutcomeUnknown)
		equal(t, "the state", answer.Get("call.state"), "unknown")
		up.WantHits(t, strings.Replace(line, "/bank", "", 1), 1)
	}
}

func TestAnUnreachableUpstreamFreesTheKey(t *testing.T) {
	t.Parallel()
	down, up := gatetest.NewUpstream(t, nil), gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, nil, strings.Replace(open, "${UPSTREAM}", refusing(down), 1))
	g.Send("GET /bank/x", "").WantRefusal(503, refusal.UpstreamUnreachable)
	answer := g.Send(pay, small, key, "k").WantRefusal(503, refusal.UpstreamUnreachable)
	equal(t, "the advice", answer.Header.Get("Stripe-Should-Retry"), "true")
	g.Edit(refusing(down), up.URL)
	g.Send(pay, small, key, "k").Want(201)
	up.WantHits(t, "POST", 1)
	down.WantHits(t, "", 0)
}

func TestAReadThatGetsNoAnswerIsRecorded(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, func(http.ResponseWriter, *http.Request) { gatetest.Drop() }), bank)
	g.Send("GET /bank/balance", "").WantRefusal(503, refusal.UpstreamUnreachable)
	equal(t, "the entry's note", g.Admin("alice", "GET /ledger?event=call.read", "").Want(200).Get("note"), "no_answer")
}

func TestAReviewersCookieNeverReachesOrComesFromAnUpstream(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"] = []string{"toolgate_session_1=planted", "cart=2"}
	})
	answer := gatetest.Start(t, up, bank).Send("GET /bank/balance", "", "Cookie", "toolgate_session_1=secret; cart=1").Want(200)
	equal(t, "the upstream's cookies", up.WantHits(t, "", 1)[0].Header.Get("Cookie"), "cart=1")
	equal(t, "the agent's cookies", strings.Join(answer.Header["Set-Cookie"], " "), "cart=2")
}
