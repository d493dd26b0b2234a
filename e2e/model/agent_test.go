package model

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"toolgate/internal/dev/gatetest"
)

// intent is what an agent asks for. Requests with equal intents are identical.
type intent struct {
	agent *agent
	tool  tool
	args  arguments
	saga  string
}

// request is an intent under an idempotency key, or under none.
type request struct {
	intent
	key string
}

func (r request) String() string {
	return fmt.Sprintf("%s %s, key %s, saga %s", r.tool, r.args, cmp.Or(r.key, "none"), cmp.Or(r.saga, "none"))
}

// answer is what an agent makes of the reply to a tool call, over either protocol.
type answer struct {
	status int
	callID string
	// refusal is the gateway's error code. It is empty if the answer is the upstream's.
	refusal  string
	success  bool
	replayed bool
	// text is all that a model would read.
	text string
}

func (a answer) String() string { return fmt.Sprintf("%d %s %.110s", a.status, a.refusal, a.text) }

var receiptPattern = regexp.MustCompile(`\br\d+\b`)

func (a answer) receipt() string { return receiptPattern.FindString(a.text) }

func readHTTP(reply gatetest.Answer) answer {
	a := answer{status: reply.Status, callID: reply.CallID(), refusal: string(reply.Code()), replayed: reply.Replayed(), text: reply.Body}
	if a.refusal != "" {
		a.text = reply.Get("detail")
	}
	a.success = reply.Status/100 == 2
	return a
}

func readMCP(reply gatetest.Answer) answer {
	result := gjson.Get(reply.Body, "result")
	if !result.Exists() {
		a := readHTTP(reply)
		a.success = false
		return a
	}
	var texts []string
	for _, text := range result.Get("content.#.text").Array() {
		texts = append(texts, text.Str)
	}
	return answer{
		status: reply.Status, callID: reply.CallID(), refusal: result.Get("_meta.gateway/error.code").Str,
		success: !result.Get("isError").Bool(), replayed: result.Get("_meta.gateway/replayed").Bool(), text: strings.Join(texts, " "),
	}
}

// agent speaks for one caller on the agents' listener. Its MCP is written by hand,
// so that it sees the gateway's very bytes, and never retries or follows a redirect by itself.
type agent struct {
	name    string
	session string
	lastID  int
	// saga is the one that its new requests join, if any.
	saga string
}

func (a *agent) http(g *gatetest.Gateway, line, body string, headers ...string) (wait func() gatetest.Answer) {
	return g.Go(line, body, append(headers, "Gateway-Token", a.name+"-token")...)
}

func (a *agent) mcp(g *gatetest.Gateway, members string) (wait func() gatetest.Answer) {
	headers := []string{"Accept", "application/json, text/event-stream"}
	if a.session != "" {
		headers = append(headers, "Mcp-Session-Id", a.session, "Mcp-Protocol-Version", mcpVersion)
	}
	return a.http(g, "POST /mcp", `{"jsonrpc":"2.0",`+members+`}`, headers...)
}

func (a *agent) connect(g *gatetest.Gateway) {
	const hello = `"id":0,"method":"initialize","params":{"protocolVersion":"` + mcpVersion + `","capabilities":{},"clientInfo":{"name":"model","version":"1"}}`
	a.session = a.mcp(g, hello)().Want(http.StatusOK).Header.Get("Mcp-Session-Id")
	a.mcp(g, `"method":"notifications/initialized"`)().Want(http.StatusAccepted)
}

func (a *agent) callTool(g *gatetest.Gateway, name, args string, meta ...string) (wait func() answer) {
	a.lastID++
	reply := a.mcp(g, fmt.Sprintf(`"id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{%s}}`, a.lastID, name, args, strings.Join(meta, ",")))
	return func() answer { return readMCP(reply()) }
}

// pressStop cancels the last tool call, as a client does for its user.
func (a *agent) pressStop(g *gatetest.Gateway) {
	a.mcp(g, fmt.Sprintf(`"method":"notifications/cancelled","params":{"requestId":%d,"reason":"The user pressed Stop"}`, a.lastID))().Want(http.StatusAccepted)
}

func (r request) send(g *gatetest.Gateway) (wait func() answer) {
	var headers, meta []string
	if r.key != "" {
		headers, meta = append(headers, "Idempotency-Key", r.key), append(meta, fmt.Sprintf(`"gateway/idempotency-key":%q`, r.key))
	}
	if r.saga != "" {
		headers, meta = append(headers, "Saga-Id", r.saga), append(meta, fmt.Sprintf(`"gateway/saga":%q`, r.saga))
	}
	if r.tool.protocol == overMCP {
		return r.agent.callTool(g, r.tool.String(), r.args.String(), meta...)
	}
	method, path := r.tool.route()
	reply := r.agent.http(g, method+" /http"+path, r.args.String(), headers...)
	return func() answer { return readHTTP(reply()) }
}
