package mcp

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

const paySmall = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"pay","arguments":{"amount":5}}}`

var payLarge = strings.Replace(paySmall, "5", "5000", 1)

// pageOf is the text of a call's page.
func pageOf(t *testing.T, g *gatetest.Gateway, id string) string {
	t.Helper()
	page := gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+"/calls/"+id, "", "Authorization", "Bearer alice-token")).Want(200).Body
	return html.UnescapeString(regexp.MustCompile(`(?:<[^>]*>|\s)+`).ReplaceAllString(page, " "))
}

// scripted puts a gateway before a server that answers each request as told.
func scripted(t *testing.T, answer func(w http.ResponseWriter, request mcp.JSON), edits ...string) (*gatetest.Gateway, *gatetest.Upstream) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer(w, mcp.JSON(body))
	})
	return gatetest.Start(t, up, strings.NewReplacer(append(edits, "TARGET", "url: "+up.URL)...).Replace(policy)), up
}

func respond(w http.ResponseWriter, request, result mcp.JSON) {
	gatetest.JSON(w, http.StatusOK, string(mcp.NewResult(request.Get("id"), result)))
}

func paid(w http.ResponseWriter, request mcp.JSON) {
	respond(w, request, `{"content":[{"type":"text","text":"{\"id\":9007199254740993}"}]}`)
}

func TestNoToolCallSlipsPastInDisguise(t *testing.T) {
	g, up := scripted(t, paid)
	for name, c := range map[string]struct {
		line, body string
		headers    []string
		status     int
	}{
		"in a batch":            {body: "[" + paySmall + "]"},
		"beside Method":         {body: `{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call","params":{"name":"wipe"}}`},
		"method twice":          {body: `{"jsonrpc":"2.0","id":1,"method":"ping","\u006dethod":"tools/call","params":{"name":"wipe"}}`},
		"in capitals":           {body: strings.Replace(paySmall, "tools/call", "Tools/Call", 1)},
		"beside Name":           {body: strings.Replace(paySmall, `"name"`, `"Name":"wipe","name"`, 1)},
		"beside Arguments":      {body: strings.Replace(paySmall, `"name"`, `"Arguments":{"amount":5000},"name"`, 1)},
		"with no id":            {body: strings.Replace(paySmall, `"id":7,`, "", 1)},
		"after another message": {body: `{"jsonrpc":"2.0","id":1,"method":"ping"}` + paySmall},
		"under another name":    {body: paySmall, headers: []string{"Mcp-Name", "wipe"}},
		"under another method":  {body: `{"jsonrpc":"2.0","id":1,"method":"ping"}`, headers: []string{"Mcp-Method", "tools/call"}},
		"at another path":       {line: "POST /till/messages", body: paySmall, status: 404},
		"by PUT":                {line: "PUT /till", body: paySmall, status: 405},
	} {
		if c.line == "" {
			c.line, c.status = "POST /till", 400
		}
		if answer := g.Send(c.line, c.body, c.headers...); answer.Status != c.status || answer.Code() != refusal.InvalidRequest {
			t.Errorf("%s: got %d %s", name, answer.Status, answer.Body)
		}
	}
	for _, line := range []string{"GET /till", "GET /till/sse"} {
		if answer := g.Send(line, ""); !strings.Contains(answer.Get("error.message"), "2024-11-05") {
			t.Errorf("%s: got %d %s", line, answer.Status, answer.Body)
		}
	}
	up.WantHits(t, "", 0)
}

func TestACallWithNoHandshakeIsJudgedLikeAnyOther(t *testing.T) {
	g, up := scripted(t, paid)
	for _, amount := range []string{`5000`, `"5,000"`, `5,"Amount":5000`} {
		answer := g.Send("POST /till", strings.Replace(paySmall, "5", amount, 1))
		if answer.Status != 200 || answer.Get("id") != "7" || answer.Get("result.isError") != "true" || answer.Get("result.resultType") != "complete" {
			t.Errorf("%s: got %d %s", amount, answer.Status, answer.Body)
		}
	}
	up.WantHits(t, "", 0)
	g.Send("POST /till", "\uFEFF"+paySmall, "Saga-Id", "s").Want(200)
	if hit := up.WantHits(t, "POST", 1)[0]; !strings.Contains(hit.Body, `"arguments":{"amount":5}`) {
		t.Fatalf("the server got %s", hit.Body)
	}
}

func TestAnAgentThatIsNotListedGetsNothing(t *testing.T) {
	g, up := scripted(t, paid, "protocol: mcp,", "protocol: mcp, agents: [one],", "upstreams:", "agents: {one: {token: one-token}, two: {token: two-token}}\nupstreams:")
	list := `{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"a"}}`
	g.Send("POST /till", list).WantRefusal(401, refusal.Unauthenticated)
	g.Send("POST /till", list, "Gateway-Token", "two-token").WantRefusal(403, refusal.Denied)
	g.Send("POST /till", paySmall, "Gateway-Token", "two-token").WantRefusal(200, refusal.Denied)
	up.WantHits(t, "", 0)
}

func TestHowAnAnswerEndsTheCall(t *testing.T) {
	stream := func(message string) func(http.ResponseWriter, mcp.JSON) {
		return func(w http.ResponseWriter, request mcp.JSON) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, ": hello\r\n\r\ndata: {\"jsonrpc\":\"2.0\",\r\ndata: \"id\":%s,%s}\r\n\r\n", request.Get("id"), message)
		}
	}
	status := func(code int) func(http.ResponseWriter, mcp.JSON) {
		return func(w http.ResponseWriter, _ mcp.JSON) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		answer func(http.ResponseWriter, mcp.JSON)
		status int
		state  call.State
	}{
		"a streamed result":           {stream(`"result":{"content":[]}`), 200, call.Succeeded},
		"a streamed isError":          {stream(`"result":{"isError":true}`), 200, call.Failed},
		"a streamed error":            {stream(`"error":{"code":-32602,"message":"no"}`), 200, call.Failed},
		"a stream with no response":   {stream(`"method":"ping"`), 200, call.Unknown},
		"a result of an unknown type": {stream(`"result":{"resultType":"later"}`), 200, call.Unknown},
		"a 202":                       {status(202), 200, call.Unknown},
		"a 500":                       {status(500), 500, call.Unknown},
		"an expired token":            {status(401), 401, call.NotSent},
		"an ended session":            {status(404), 404, call.NotSent},
	} {
		t.Run(name, func(t *testing.T) {
			g, up := scripted(t, c.answer)
			if answer := g.Send("POST /till", paySmall); answer.Status != c.status {
				t.Fatalf("got %d %s", answer.Status, answer.Body)
			}
			g.AwaitCall("alice", c.state)
			up.WantHits(t, "POST", 1)
		})
	}
}

func TestAToolsOwnErrorIsNotTakenForAnEndedSession(t *testing.T) {
	for state, answersPing := range map[call.State]bool{call.Failed: true, call.NotSent: false} {
		t.Run(string(state), func(t *testing.T) {
			g, up := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
				if answersPing && request.Get("method").Text() == "ping" {
					respond(w, request, "{}")
					return
				}
				gatetest.JSON(w, http.StatusNotFound, string(mcp.NewError(request.Get("id"), -32601, "no")))
			})
			answer := g.Send("POST /till", paySmall, "Mcp-Session-Id", "s")
			if g.AwaitCall("alice", state); (answer.Status == http.StatusOK) != answersPing {
				t.Errorf("the client got %d", answer.Status)
			}
			if hits := up.WantHits(t, "POST", 2); hits[0].Header.Get("Idempotency-Key") == "" || hits[1].Header.Get("Idempotency-Key") != "" {
				t.Error("the key is not on the call alone")
			}
		})
	}
}

func TestAnApprovalCarriesNoAnswersThatNobodyAskedFor(t *testing.T) {
	g, up := scripted(t, paid)
	g.Approve("alice", g.Send("POST /till", payLarge).CallID()).Want(200)
	g.Send("POST /till", strings.Replace(payLarge, `"name"`, `"inputResponses":{"amount":99999},"name"`, 1)).Want(200)
	if body := up.WantHits(t, "POST", 1)[0].Body; strings.Contains(body, "99999") {
		t.Fatalf("the server got %s", body)
	}
}

func TestAnApprovedWriteWaitsForItsSnapshot(t *testing.T) {
	var failing atomic.Bool
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		respond(w, request, mcp.TextResult("{}", failing.Load() && request.Get("params", "name").Text() == "balance"))
	}, "    mcp: pay\n", "    mcp: pay\n    risk: high\n    before: {mcp: balance}\n")
	g.Approve("alice", g.Send("POST /till", paySmall).CallID()).Want(200)
	failing.Store(true)
	g.Send("POST /till", paySmall).WantRefusal(200, refusal.UpstreamUnreachable)
	failing.Store(false)
	g.Send("POST /till", paySmall).Want(200)
}

func TestATaskIsFollowedToItsResult(t *testing.T) {
	var finished atomic.Bool
	var calls atomic.Int32
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		switch request.Get("method").Text() {
		case "tools/call":
			calls.Add(1)
			respond(w, request, `{"task":{"taskId":"t1","status":"working","pollInterval":1}}`)
		case "tasks/get":
			respond(w, request, `{"taskId":"t1","pollInterval":1,"status":`+map[bool]mcp.JSON{false: `"working"`, true: `"completed"`}[finished.Load()]+`}`)
		default:
			paid(w, request)
		}
	})
	first := g.Send("POST /till", paySmall, "Idempotency-Key", "k").Want(200)
	if first.Get("result.task.taskId") != "t1" {
		t.Fatalf("got %s", first.Body)
	}
	g.AwaitState("alice", "/calls/"+first.CallID(), "sending")
	finished.Store(true)
	retry := g.Send("POST /till", strings.Replace(paySmall, "7", `"new"`, 1), "Idempotency-Key", "k").Want(200)
	if retry.Get("id") != "new" || retry.Get("result.content.0.text") != `{"id":9007199254740993}` || calls.Load() != 1 {
		t.Fatalf("after %d calls, got %s", calls.Load(), retry.Body)
	}
}
