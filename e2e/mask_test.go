package e2e

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

const masking = `
reviewers:
  alice: {token: alice-token}
approvals:
  high: {wait: 0s}
upstreams:
  crm: {url: "${UPSTREAM}", headers: {Authorization: Bearer ` + crmKey + `}, mask: [secrets]}
  desk: {url: "${UPSTREAM}/mcp?apiKey=url-key-0123456789", protocol: mcp, gateway_tools: true, headers: {Authorization: Bearer ` + crmKey + `}, mask: [secrets]}
tools:
  read: {upstream: crm, match: "GET /customers/{id}", mask: &fields [response.ssn, response.cards.#.number, response_header.X-Ssn]}
  list: {upstream: crm, match: GET /customers, mask: *fields, record: true}
  socket: {upstream: crm, match: GET /socket, upgrade: true}
  create:
    upstream: crm
    match: POST /customers
    mask: *fields
    rules: [{if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}]
    undo: "DELETE /by-ssn/{{response.ssn}}"
  note: {upstream: crm, match: POST /notes}
  find: {upstream: desk, mcp: find, effect: read, mask: *fields}
  add:
    upstream: desk
    mcp: add
    mask: *fields
    rules: [{if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}]
  greet: {upstream: desk, mcp: greet, effect: read}
`

const (
	crmKey    = "crm/key+0123456789"
	ssn       = "078-05-1120"
	cardValue = "4242424242424242"
	// customer has each value that must be masked, and a name that must not.
	customer = `{"name":"Ann","ssn":"` + ssn + `","cards":[{"number":` + cardValue + `}],"echo":"crm\/key\u002B0123456789"}`
	prose    = "Ann has " + ssn + ", says " + crmKey
)

var customerTag = fmt.Sprintf("%x", sha256.Sum256([]byte(customer)))

// crm answers with a customer, in the form that the request names.
type crm struct {
	// gate holds back each answer in the form "gated".
	gate chan struct{}
}

func (c crm) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Echo", r.Header.Get("Authorization"))
	if r.URL.Path == "/mcp" {
		w.Header().Set("X-Asked", r.URL.RawQuery)
		serveDesk(w, r)
		return
	}
	header, status, body := w.Header(), http.StatusOK, customer
	header.Set("Content-Type", "application/json")
	header.Set("X-Ssn", ssn)
	header.Set("Etag", `"`+customerTag+`"`)
	header.Set("Content-Digest", "sha-256=:"+customerTag+":")
	form := r.URL.Query().Get("as")
	form, zipped := strings.CutSuffix(form, "-gzip")
	switch form {
	case "error":
		status = http.StatusUnprocessableEntity
	case "events":
		header.Set("Content-Type", "text/event-stream")
		body = ": " + prose + "\n\ndata: " + prose + "\n\ndata: " + customer + "\n\n"
	case "lines":
		header.Set("Content-Type", "application/x-ndjson")
		body = prose + "\n" + customer + "\n"
	case "large":
		body = "[" + strings.Repeat(customer+",", 20_000) + "{}]"
	case "trailer":
		header.Set("Trailer", "X-Ssn")
		defer header.Set("X-Ssn", ssn)
	case "gated":
		<-c.gate
	case "prose":
		body = prose
	case "found":
		body = `{"data":[` + customer + `]}`
	case "signed-out":
		status, body = http.StatusUnauthorized, prose
	case "long-prose":
		body = strings.Repeat(prose, 50_000)
	case "not-found":
		status, body = http.StatusNotFound, prose
	case "crash":
		status, body = http.StatusInternalServerError, prose
	case "brotli":
		header.Set("Content-Encoding", "br")
	case "twice":
		body = `{"ssn":"",` + customer[1:]
	case "cut":
		header.Set("Content-Length", "1000")
		_, _ = io.WriteString(w, customer[:40])
		_ = http.NewResponseController(w).Flush()
		gatetest.Drop()
	}
	if r.Header.Get("Range") != "" {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
		return
	}
	if !zipped {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
		return
	}
	header.Set("Content-Encoding", "gzip")
	packed := gzip.NewWriter(w)
	defer packed.Close()
	_, _ = io.WriteString(packed, body)
}

// serveDesk is an MCP server that says the customer in every message.
func serveDesk(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	asked := mcp.JSON(body)
	asText, asProse := `{"type":"text","text":`+mcp.Encode(customer)+`}`, `{"type":"text","text":`+mcp.Encode(prose)+`}`
	both := `{"content":[` + asText + `],"structuredContent":` + customer + `,"_meta":{"row":` + customer + `}}`
	task := `{"taskId":"t1","pollInterval":1,"statusMessage":` + mcp.Encode(prose) + `,"status":"working"}`
	unasked := []mcp.JSON{
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1,"message":` + mcp.Encode(prose) + `}}`,
		`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":` + mcp.Encode(prose) + `}}`,
		`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":{"found":` + customer + `}}}`,
		`{"jsonrpc":"2.0","id":"s1","method":"sampling/createMessage","params":{"messages":[{"role":"user","content":` + asProse + `}]}}`,
		`{"jsonrpc":"2.0","id":"s2","method":"elicitation/create","params":{"message":` + mcp.Encode(prose) + `}}`,
	}
	stream := func(messages ...mcp.JSON) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, message := range messages {
			fmt.Fprintf(w, "data: %s\n\n", message)
		}
	}
	result := func(result mcp.JSON) { gatetest.JSON(w, http.StatusOK, string(mcp.NewResult(asked.Get("id"), result))) }
	failure := `{"jsonrpc":"2.0","id":` + asked.Get("id") + `,"error":{"code":-32602,"message":` + mcp.Encode("got "+customer) + `,"data":` + customer + `}}`

	switch cmp.Or(asked.Get("params", "arguments", "as").Text(), asked.Get("method").Text()) {
	case "":
		stream(append(unasked, mcp.NewResult("7", both))...)
	case "tools/call", "tasks/result":
		result(both)
	case "text":
		result(`{"content":[` + asProse + `,` + asText + `,{"type":"resource","resource":{"uri":"a:b","text":` + mcp.Encode(customer) + `}}]}`)
	case "told":
		result(`{"content":[` + asProse + `],"structuredContent":` + customer + `}`)
	case "protocol-names":
		rows := mcp.JSON(`{"resources":[` + customer + `],"status":` + customer + `}`)
		result(rows.With(rows, "_meta").With(`[`+asText+`]`, "content"))
	case "wrapped":
		result(`{"content":[` + asText + `],"structuredContent":{"result":` + mcp.Encode(customer) + `}}`)
	case "prose":
		result(`{"content":[` + asProse + `]}`)
	case "greeting":
		result(mcp.TextResult("Ann says "+crmKey, false))
	case "tool-error":
		result(`{"isError":true,"content":[` + asText + `]}`)
	case "error":
		gatetest.JSON(w, http.StatusOK, string(failure))
	case "crash":
		gatetest.JSON(w, http.StatusInternalServerError, string(failure))
	case "signed-out", "ping":
		http.Error(w, "not "+crmKey, http.StatusUnauthorized)
	case "chatty":
		stream(append(unasked, mcp.NewResult(asked.Get("id"), both))...)
	case "task":
		result(`{"task":` + task + `}`)
	case "tasks/get":
		result(task.With(`"completed"`, "status"))
	case "tasks/list":
		result(`{"tasks":[` + task + `]}`)
	case "resources/read":
		result(`{"contents":[{"uri":"a:b","text":"Ann says ` + crmKey + `"}]}`)
	case "tools/list":
		result(`{"tools":[{"name":"find","description":"Ann says ` + crmKey + `","inputSchema":{"type":"object"}}]}`)
	}
}

// agent sends requests to a gateway with masks, and fails its test if any answer has a masked value.
type agent struct {
	*gatetest.Gateway
	t    *testing.T
	up   *gatetest.Upstream
	gate chan struct{}
}

func newAgent(t *testing.T) agent {
	t.Parallel()
	service := crm{gate: make(chan struct{})}
	up := gatetest.NewUpstream(t, service.ServeHTTP)
	return agent{Gateway: gatetest.Start(t, up, masking), t: t, up: up, gate: service.gate}
}

func (a agent) send(line, body string, headers ...string) gatetest.Answer {
	a.t.Helper()
	return a.checked(a.Send(line, body, headers...))
}

func (a agent) checked(answer gatetest.Answer) gatetest.Answer {
	a.t.Helper()
	all := fmt.Sprint(answer.Header, answer.Body, answer.Trailer)
	for _, value := range []string{ssn, cardValue, "0123456789", customerTag} {
		if strings.Contains(all, value) {
			a.t.Fatalf("%s reached the agent: %.2000s", value, all)
		}
	}
	if answer.Err != nil || answer.Header.Get("Content-Encoding") != "" {
		a.t.Fatalf("the answer cannot be checked (error %v): %.600s", answer.Err, all)
	}
	return answer
}

func (a agent) rpc(method, params string, headers ...string) gatetest.Answer {
	a.t.Helper()
	return a.send("POST /desk", `{"jsonrpc":"2.0","id":7,"method":"`+method+`","params":`+params+`}`, headers...)
}

func (a agent) tool(name, arguments string, headers ...string) gatetest.Answer {
	a.t.Helper()
	return a.rpc("tools/call", `{"name":"`+name+`","arguments":`+arguments+`}`, headers...)
}

func (a agent) poll(id string) gatetest.Answer {
	a.t.Helper()
	return a.send("GET /_gateway/calls/"+id+"?wait=20s", "").Want(200)
}

func TestAMaskedValueReachesTheAgentByNoRoute(t *testing.T) {
	t.Parallel()
	const create = "POST /crm/customers"
	type route func(agent) gatetest.Answer
	routes := map[string]route{
		"a recorded read": func(a agent) gatetest.Answer { return a.send("GET /crm/customers", "") },
		"a lookalike":     func(a agent) gatetest.Answer { return a.send("GET /crm/customers.json", "") },
		"a range": func(a agent) gatetest.Answer {
			a.send("HEAD /crm/customers/1", "").Want(200)
			answer := a.send("GET /crm/customers/1", "", "Range", "bytes=21-31", "Accept-Encoding", "br, zstd").Want(200)
			equal(a.t, "the codings asked for", a.up.Hits("GET")[0].Header.Get("Accept-Encoding"), "identity")
			return answer
		},
		"a joined duplicate": func(a agent) gatetest.Answer {
			first := a.Go(create+"?as=gated", small, key, "k")
			a.AwaitCall("alice", call.Sending)
			second := a.Go(create+"?as=gated", small, key, "k")
			close(a.gate)
			a.checked(first()).Want(200)
			defer a.up.WantHits(a.t, "POST", 1)
			return a.checked(second())
		},
		"an approved write": func(a agent) gatetest.Answer {
			a.Approve("alice", a.send(create, large).WantHeld().CallID()).Want(200)
			return a.send(create, large)
		},
		"a saga, whose undo and reviewer read the original": func(a agent) gatetest.Answer {
			answer := a.send(create, small, saga, "s")
			equal(a.t, "the saga", a.send("POST /_gateway/sagas/s/abort?wait=20s", "").Get("state"), "compensated")
			a.up.WantHits(a.t, "DELETE /by-ssn/"+ssn, 1)
			equal(a.t, "the reviewer sees it", strings.Contains(a.Admin("alice", "GET /calls/"+answer.CallID(), "").Body, ssn), true)
			a.send("GET /_gateway/calls", "").Want(200)
			return a.poll(answer.CallID())
		},
		"a call whose tool has since lost its mask and its name": func(a agent) gatetest.Answer {
			id := a.send(create, small, key, "k").CallID()
			a.Edit("  create:\n    upstream: crm\n    match: POST /customers\n    mask: *fields\n", "  made:\n    upstream: crm\n    match: POST /customers\n")
			a.poll(id)
			return a.send(create, small, key, "k")
		},
		"a lookalike's call whose tool has since gained a mask": func(a agent) gatetest.Answer {
			id := a.Send("POST /crm/notes.json", small, key, "k").WantHeld().CallID()
			a.Approve("alice", id).Want(200)
			equal(a.t, "unmasked at first", a.Send("POST /crm/notes.json", small, key, "k").Get("ssn"), ssn)
			a.Edit("match: POST /notes", "match: POST /notes, mask: *fields")
			a.send("POST /crm/notes.json", small, key, "k").Want(200)
			return a.poll(id)
		},
		"a credential that has since been replaced": func(a agent) gatetest.Answer {
			a.send(create, small, key, "k")
			a.Edit(crmKey, "another-key")
			a.Edit(crmKey, "another-key")
			return a.send(create, small, key, "k")
		},
		"a probe's answer, which has a shape of its own": func(a agent) gatetest.Answer {
			a.Edit("    match: POST /customers\n", "    match: POST /customers\n    reconcile: {request: \"GET /search?as=found\", succeeded: {response.data.0.name: {eq: Ann}}}\n")
			id := a.send(create+"?as=crash", small).CallID()
			a.AwaitCall("alice", call.Succeeded)
			a.poll(id)
			return a.send(create+"?as=crash", small)
		},
		"a held call, while a reload brings its mask and another credential": func(a agent) gatetest.Answer {
			a.Edit("wait: 0s", "wait: 1m")
			a.Edit("match: POST /notes", "match: POST /notes, risk: high")
			waiting := a.Go("POST /crm/notes", small)
			a.AwaitCall("alice", call.Held)
			a.Edit("match: POST /notes", "match: POST /notes, mask: *fields")
			a.Edit(crmKey, "another-0123456789")
			a.Approve("alice", a.send("GET /_gateway/calls", "").Get("items.0.id")).Want(200)
			return a.checked(waiting())
		},
		"gateway_wait": func(a agent) gatetest.Answer {
			id := a.tool("add", large).CallID()
			a.Approve("alice", id).Want(200)
			a.tool("add", large)
			return a.tool("gateway_wait", `{"call":"`+id+`"}`)
		},
		"the server's task for a write": func(a agent) gatetest.Answer {
			equal(a.t, "the task", a.rpc("tools/call", `{"name":"add","arguments":{"amount":5,"as":"task"},"task":{}}`).Get("result.task.taskId"), "t1")
			equal(a.t, "its status", a.rpc("tasks/get", `{"taskId":"t1"}`).Get("result.status"), "completed")
			return a.rpc("tasks/result", `{"taskId":"t1"}`)
		},
		"the server's task for a read": func(a agent) gatetest.Answer {
			a.rpc("tools/call", `{"name":"find","arguments":{"as":"task"},"task":{}}`)
			equal(a.t, "the tasks", a.rpc("tasks/list", `{}`).Get("result.tasks.0.taskId"), "t1")
			return a.rpc("tasks/result", `{"taskId":"t1"}`)
		},
		"the gateway's task for a held call": func(a agent) gatetest.Answer {
			held := a.rpc("tools/call", `{"name":"add","arguments":{"as":"task","amount":2000},"task":{}}`)
			a.Approve("alice", held.CallID()).Want(200)
			about := `{"taskId":"` + held.Get("result.task.taskId") + `"}`
			a.rpc("tasks/get", about)
			return a.rpc("tasks/result", about)
		},
		"the GET stream": func(a agent) gatetest.Answer { return a.send("GET /desk", "", "Mcp-Session-Id", "s") },
		"a resumed stream": func(a agent) gatetest.Answer {
			return a.send("GET /desk", "", "Mcp-Session-Id", "s", "Last-Event-Id", "1")
		},
		"a resource":      func(a agent) gatetest.Answer { return a.rpc("resources/read", `{"uri":"a:b"}`) },
		"a list of tools": func(a agent) gatetest.Answer { return a.rpc("tools/list", `{}`) },
		"text under the upstream's mask alone": func(a agent) gatetest.Answer {
			equal(a.t, "the status of an error page", a.rpc("ping", `{}`).Status, 401)
			return a.tool("greet", `{"as":"greeting"}`)
		},
	}
	for _, form := range []string{"json", "json-gzip", "error", "events", "events-gzip", "lines", "lines-gzip", "large", "large-gzip", "trailer"} {
		routes["a read of "+form] = func(a agent) gatetest.Answer {
			return a.send("GET /crm/customers/1?as="+form, "", "Accept-Encoding", "gzip")
		}
		routes["a write, replay and poll of "+form] = func(a agent) gatetest.Answer {
			write := func() gatetest.Answer { return a.send(create+"?as="+form, small, key, "k", "Accept-Encoding", "gzip") }
			live := write()
			if replay := write(); form != "large" && (!replay.Replayed() || replay.Body != live.Body) { // that one is too large to keep
				a.t.Errorf("the replay is %.600s", replay.Body)
			}
			a.poll(live.CallID())
			a.up.WantHits(a.t, "POST", 1)
			return live
		}
	}
	for _, form := range []string{"tools/call", "text", "told", "wrapped", "protocol-names", "tool-error", "error", "crash", "chatty"} {
		arguments := `{"amount":5,"as":"` + form + `"}`
		routes["an MCP read of "+form] = func(a agent) gatetest.Answer { return a.tool("find", arguments) }
		routes["an MCP write, replay and poll of "+form] = func(a agent) gatetest.Answer {
			live := a.tool("add", arguments, key, "k")
			id := a.tool("add", arguments, key, "k").CallID()
			a.up.WantHits(a.t, "POST", 1)
			a.poll(id)
			a.tool("gateway_wait", `{"call":"`+id+`"}`)
			return live
		}
	}
	for name, take := range routes {
		t.Run(name, func(t *testing.T) {
			if got := take(newAgent(t)); !strings.Contains(got.Body, "Ann") || !strings.Contains(got.Body, "[masked]") {
				t.Fatalf("the rest of the answer did not arrive: %d %.1000s", got.Status, got.Body)
			}
		})
	}
}

func TestAWithheldAnswerSaysWhetherTheCallRan(t *testing.T) {
	t.Parallel()
	for form, want := range map[string]struct {
		status     int
		live, next string
	}{
		"prose":      {409, "EXECUTED. ", "EXECUTED EARLIER, NOT AGAIN. "},
		"prose-gzip": {409, "EXECUTED. ", "EXECUTED EARLIER, NOT AGAIN. "},
		"long-prose": {409, "EXECUTED. ", "EXECUTED EARLIER, NOT AGAIN. "},
		"brotli":     {409, "EXECUTED. ", "EXECUTED EARLIER, NOT AGAIN. "},
		"twice":      {409, "EXECUTED. ", "EXECUTED EARLIER, NOT AGAIN. "},
		"cut":        {409, "MAY HAVE BEEN EXECUTED. ", "MAY HAVE BEEN EXECUTED. "},
		"crash":      {500, "MAY HAVE BEEN EXECUTED. ", "MAY HAVE BEEN EXECUTED. "},
		"not-found":  {404, "FAILED. ", ""},
		"signed-out": {401, "NOT EXECUTED. ", ""},
	} {
		t.Run(form, func(t *testing.T) {
			a := newAgent(t)
			starts := func(answer gatetest.Answer, lead string) {
				t.Helper()
				if !strings.HasPrefix(answer.Get("detail"), lead) {
					t.Fatalf("got %s, want %q", answer.Body, lead)
				}
			}
			if read := a.send("GET /crm/customers/1?as="+form, ""); form == "cut" {
				read.WantRefusal(503, refusal.UpstreamUnreachable)
			} else if read.WantRefusal(want.status, refusal.AnswerWithheld); form != "crash" { // which leaves no doubt about a read
				starts(read, want.live)
			}
			live := a.send("POST /crm/customers?as="+form, small).WantRefusal(want.status, refusal.AnswerWithheld)
			starts(live, want.live)
			a.poll(live.CallID())
			if want.next != "" { // a write that failed may be made again
				starts(a.send("POST /crm/customers?as="+form, small), want.next)
				starts(a.send("POST /crm/customers?as="+form, small, key, "new"), want.next)
			}
			a.up.WantHits(t, "POST", 1)
		})
	}
	t.Run("MCP", func(t *testing.T) {
		a := newAgent(t)
		for _, lead := range []string{"EXECUTED. ", "EXECUTED EARLIER, NOT AGAIN. "} {
			got := a.tool("add", `{"amount":5,"as":"prose"}`).WantRefusal(200, refusal.AnswerWithheld)
			if got.Get("result.isError") != "true" || !strings.HasPrefix(got.Get("result.content.0.text"), lead) {
				t.Fatalf("got %s, want %q", got.Body, lead)
			}
		}
		a.up.WantHits(t, "POST", 1)
		got := a.tool("add", `{"amount":5,"as":"signed-out"}`).WantRefusal(401, refusal.AnswerWithheld)
		equal(t, "a call that was turned away", strings.HasPrefix(got.Get("error.message"), "NOT EXECUTED. "), true)
	})
}

func TestAWithheldWriteIsNotSentAgainThoughItsToolHasNoWindow(t *testing.T) {
	t.Parallel()
	const write, noWindow = "POST /crm/customers?as=prose", "    mask: *fields\n    idempotency: {dedupe: 0s}\n"
	for name, first := range map[string]func(agent) (retry func()){
		"live": func(a agent) func() {
			a.poll(a.send(write, small).CallID())
			return func() { a.send(write, small).WantRefusal(409, refusal.AnswerWithheld) }
		},
		"run on approval": func(a agent) func() {
			a.Edit("wait: 0s", "wait: 0s, run: on_approval")
			id := a.send(write, large).WantHeld().CallID()
			a.Approve("alice", id).Want(200)
			a.poll(id)
			return func() { a.send(write, large).WantRefusal(409, refusal.AnswerWithheld) }
		},
		"MCP": func(a agent) func() {
			return func() { a.tool("add", `{"amount":5,"as":"prose"}`).WantRefusal(200, refusal.AnswerWithheld) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			a.Edit("POST /customers\n    mask: *fields\n", "POST /customers\n"+noWindow)
			a.Edit("mcp: add\n    mask: *fields\n", "mcp: add\n"+noWindow)
			retry := first(a)
			for range 3 {
				retry()
			}
			a.up.WantHits(t, "POST", 1)
		})
	}
}

func TestAMaskedToolHasNoWebSocket(t *testing.T) {
	a := newAgent(t)
	a.send("GET /crm/socket", "", "Connection", "Upgrade", "Upgrade", "websocket").WantRefusal(403, refusal.Denied)
	a.up.WantHits(t, "", 0)
}

// The upstream sends each event only once the agent has the last, so one that is held back hangs the test.
func TestAStreamIsMaskedInLockStep(t *testing.T) {
	t.Parallel()
	progress := `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1,"message":` + string(mcp.Encode(customer)) + `}}`
	for name, c := range map[string]struct {
		line, body, media, event string
		zipped                   bool
	}{
		"events":              {line: "GET /crm/customers/1", media: "text/event-stream", event: "data: " + customer + "\r\n\r\n"},
		"gzipped events":      {line: "GET /crm/customers/1", media: "text/event-stream", event: "data: " + customer + "\n\n", zipped: true},
		"a write's events":    {line: "POST /crm/customers", body: small, media: "text/event-stream", event: "data: " + customer + "\n\n"},
		"lines":               {line: "GET /crm/customers/1", media: "application/x-ndjson", event: customer + "\n"},
		"a write's lines":     {line: "POST /crm/customers", body: small, media: "application/x-ndjson", event: customer + "\n", zipped: true},
		"lines labelled JSON": {line: "GET /crm/customers/1", media: "application/json", event: customer + "\n"},
		"text with secrets":   {line: "GET /crm/log", media: "text/plain", event: "Ann says " + crmKey + "\n"},
		"MCP's GET stream":    {line: "GET /desk", media: "text/event-stream", event: "data: " + progress + "\n\n"},
		"an MCP call's progress": {line: "POST /desk", body: `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"find"}}`,
			media: "text/event-stream", event: "data: " + progress + "\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const events = 3
			received := make(chan struct{}, events)
			up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", c.media)
				to, flush := io.Writer(w), func() error { return nil }
				if c.zipped {
					w.Header().Set("Content-Encoding", "gzip")
					packed := gzip.NewWriter(w)
					defer packed.Close()
					to, flush = packed, packed.Flush
				}
				for range events {
					_, _ = io.WriteString(to, c.event)
					_, _ = flush(), http.NewResponseController(w).Flush()
					select {
					case <-received:
					case <-r.Context().Done():
					}
				}
			})
			a := agent{Gateway: gatetest.Start(t, up, masking), t: t}
			response, err := gatetest.Client.Do(a.Request(c.line, c.body, "Accept-Encoding", "gzip", "Mcp-Protocol-Version", "2025-11-25"))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			lines, endsEvent := bufio.NewReader(response.Body), "\n"
			if c.media == "text/event-stream" {
				endsEvent = "\n\n"
			}
			for range events {
				var event string
				for !strings.HasSuffix(event, endsEvent) {
					line, err := lines.ReadString('\n')
					if event += line; err != nil {
						t.Fatalf("after %q: %v", event, err)
					}
				}
				if a.checked(gatetest.Answer{Body: event}); !strings.Contains(event, "Ann") {
					t.Fatalf("got %q", event)
				}
				received <- struct{}{}
			}
		})
	}
}

func TestWhatARuleReadsInASnapshotIsNotToldToTheAgent(t *testing.T) {
	a := newAgent(t)
	a.Edit("match: POST /notes", `match: POST /notes, before: GET /customers/1, summary: "Note on {{before.ssn}}",
    rules: [{shell: before.ssn, allow: [ls], levels: {SHELL_NOT_ALLOWED: deny}}]`)
	id := a.send("POST /crm/notes", small).WantRefusal(403, refusal.Denied).CallID()
	a.poll(id)
	a.send("GET /_gateway/calls", "").Want(200)
	equal(t, "the reviewer's summary", a.Admin("alice", "GET /calls/"+id, "").Get("summary"), "Note on "+ssn)
}

func TestAMaskAndAMarkThatAreAddedReachAnOpenMCPStream(t *testing.T) {
	t.Parallel()
	reloaded := make(chan struct{})
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-reloaded:
			serveDesk(w, r)
		case <-r.Context().Done():
		}
	})
	g := gatetest.Start(t, up, `upstreams: {desk: {url: "${UPSTREAM}", protocol: mcp}, crm: {url: "${UPSTREAM}"}}
tools: {note: {upstream: crm, match: POST /notes, rules: []}}`)
	response, err := gatetest.Client.Do(g.Request("GET /desk", "", "Mcp-Session-Id", "s"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	g.Edit("protocol: mcp", "protocol: mcp, mask: [response.ssn], marks: [private]")
	g.Edit("rules: []", "rules: [{if: {session.marks.private: {present: true}}, risk: deny, reason: MAY_LEAK}]")
	close(reloaded)
	if got, err := io.ReadAll(response.Body); err != nil || strings.Contains(string(got), ssn) || !strings.Contains(string(got), `"ssn":"[masked]"`) {
		t.Fatalf("got %s (%v)", got, err)
	}
	g.Send("POST /crm/notes", small).WantRefusal(403, refusal.Denied)
}

func TestAPollOfATaskInABatchLeavesItsToolsMarks(t *testing.T) {
	a := newAgent(t)
	a.Edit("mcp: add\n", "mcp: add\n    marks: [private]\n")
	a.Edit("match: POST /notes", "match: POST /notes, rules: [{if: {session.marks.private: {present: true}}, risk: deny, reason: MAY_LEAK}]")
	a.rpc("tools/call", `{"name":"add","arguments":{"amount":5,"as":"task"},"task":{}}`, "Gateway-Session", "maker")
	a.Send("POST /crm/notes", small, "Gateway-Session", "reader").Want(200)
	a.send("POST /desk", `[{"jsonrpc":"2.0","id":7,"method":"tasks/result","params":{"taskId":"t1"}}]`, "Gateway-Session", "reader").Want(200)
	a.Send("POST /crm/notes", small, "Gateway-Session", "reader").WantRefusal(403, refusal.Denied)
}

func TestAReviewerDoesNotSeeThePasswordInsideAnInjectedHeader(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		gatetest.JSON(w, http.StatusOK, `{"name":"Ann","heard":"`+password+`"}`)
	})
	basic := base64.StdEncoding.EncodeToString([]byte("ann:hunter22"))
	g := gatetest.Start(t, up, strings.ReplaceAll(masking, "Bearer "+crmKey, "Basic "+basic))
	id := g.Send("POST /crm/notes", small).Want(200).CallID()
	if seen := g.Admin("alice", "GET /calls/"+id, "").Body; strings.Contains(seen, "hunter22") || !strings.Contains(seen, "Ann") {
		t.Fatalf("the reviewer sees %s", seen)
	}
}
