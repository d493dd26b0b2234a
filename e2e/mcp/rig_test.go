package mcp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

const policy = `
reviewers:
  alice: {token: alice-token}
approvals:
  high: {wait: 0s}
upstreams:
  till: {protocol: mcp, TARGET}
  shop: {url: "${UPSTREAM}"}
tools:
  pay:
    upstream: till
    mcp: pay
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
    undo: {mcp: refund, arguments: {id: "{{response.id}}"}}
  wipe: {upstream: till, mcp: wipe, risk: deny}
  look: {upstream: till, mcp: [balance, environment], effect: read}
  order: {upstream: shop, match: POST /orders, undo: "DELETE /orders/{{response.id}}"}
`

// style is one way in which a client and a server can speak.
type style struct {
	version       string
	stdio, inJSON bool
}

var (
	inSession = style{version: "2025-11-25"}
	stateless = style{version: "2026-07-28"}
	overStdio = style{version: "2025-11-25", stdio: true}
	styles    = map[string]style{
		"session": inSession, "stateless": stateless, "stdio": overStdio,
		"stdio stateless": {version: stateless.version, stdio: true},
		"json":            {version: "2025-03-26", inJSON: true},
	}
)

// rig is a client, a gateway, a till and a shop.
type rig struct {
	*gatetest.Gateway
	t        *testing.T
	style    style
	till     till
	server   *sdk.Server
	shop     *gatetest.Upstream
	client   *sdk.ClientSession
	progress chan string
	// options, if set, replaces those of the clients that connect.
	options *sdk.ClientOptions
}

func inEachStyle(t *testing.T, test func(*rig), edits ...string) {
	t.Parallel()
	for name, s := range styles {
		t.Run(name, func(t *testing.T) { test(start(t, s, edits...)) })
	}
}

// start takes pairs of texts to replace in the policy.
func start(t *testing.T, s style, edits ...string) *rig {
	t.Parallel()
	r := &rig{t: t, style: s, till: till{dir: t.TempDir()}, shop: gatetest.NewUpstream(t, nil), progress: make(chan string, 10)}
	target := fmt.Sprintf("command: [%q], env: {%s: %q}", os.Args[0], recordVar, r.till.dir)
	if !s.stdio {
		options := &sdk.StreamableHTTPOptions{Stateless: s == stateless, JSONResponse: s.inJSON}
		up := gatetest.NewUpstream(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return r.server }, options).ServeHTTP)
		r.till.die = up.CloseClientConnections
		r.server, target = r.till.server(), "url: "+up.URL
		t.Cleanup(r.closeServerSessions)
	}
	r.Gateway = gatetest.Start(t, r.shop, strings.Replace(strings.NewReplacer(edits...).Replace(policy), "TARGET", target, 1))
	r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/till"})
	return r
}

// closeServerSessions ends the sessions that clients could not, because a test
// stopped the gateway first. The SDK's server keeps a goroutine for each.
func (r *rig) closeServerSessions() {
	for session := range r.server.Sessions() {
		session.Close()
	}
}

func (r *rig) connect(transport sdk.Transport) {
	client := sdk.NewClient(&sdk.Implementation{Name: "agent", Version: "1"}, cmp.Or(r.options, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) { r.progress <- n.Params.Message },
		ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "accept"}, nil
		},
	}))
	session, err := client.Connect(r.t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: r.style.version})
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { session.Close() })
	r.equal("the revision", session.InitializeResult().ProtocolVersion, r.style.version)
	r.client = session
}

func (r *rig) equal(what, got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (r *rig) wantProgress() {
	r.t.Helper()
	gatetest.Eventually(r.t, "progress", func() bool { return len(r.progress) > 0 })
	r.equal("the progress", <-r.progress, "paying")
}

func (r *rig) wantEffects(want string) {
	r.t.Helper()
	r.equal("the till's record", strings.Join(r.till.effects(), " "), want)
}

// result is a tool's result as JSON, or the error in its place.
type result struct {
	mcp.JSON
	r   *rig
	err error
}

type arguments = map[string]string

// invoke takes the members of _meta as names and values in turn.
func invoke[T any](r *rig, tool string, args T, meta ...string) result {
	params := &sdk.CallToolParams{Name: tool, Arguments: args, Meta: sdk.Meta{}}
	for i := 0; i < len(meta); i += 2 {
		params.Meta[meta[i]] = meta[i+1]
	}
	out, err := r.client.CallTool(r.t.Context(), params)
	return result{JSON: mcp.Encode(out), r: r, err: err}
}

func (r *rig) pay(amount int, note string, meta ...string) result {
	return invoke(r, "pay", payment{Amount: amount, Note: note}, meta...)
}

func (res result) text() string {
	for _, block := range res.Get("content").Members() {
		return block.Get("text").Text()
	}
	return ""
}

func (res result) callID() string { return res.Get("_meta", mcp.ErrorMeta, "call", "id").Text() }

func (res result) replayed() bool { return res.Get("_meta", "gateway/replayed") == "true" }

func (res result) wantID(id string, replayed bool) {
	res.r.t.Helper()
	if res.err != nil || res.Get("structuredContent", "id").Text() != id || res.replayed() != replayed {
		res.r.t.Fatalf("got %s (error %v), want the id %s, replayed %t", res.JSON, res.err, id, replayed)
	}
}

func (res result) wantRefusal(code refusal.Code, lead string) result {
	res.r.t.Helper()
	if res.err != nil || res.Get("_meta", mcp.ErrorMeta, "code").Text() != string(code) || res.Get("isError") != "true" ||
		res.Get("structuredContent") != "" || !strings.HasPrefix(res.text(), lead) {
		res.r.t.Fatalf("got %s (error %v), want %s, starting with %q", res.JSON, res.err, code, lead)
	}
	return res
}

func (res result) wantHeld() string {
	res.r.t.Helper()
	return res.wantRefusal(refusal.ApprovalRequired, "NOT EXECUTED").callID()
}

// tools returns the definitions that the client is given, by name.
func (r *rig) tools() map[string]mcp.JSON {
	found := map[string]mcp.JSON{}
	for tool, err := range r.client.Tools(r.t.Context(), nil) {
		if err != nil {
			r.t.Fatal(err)
		}
		found[tool.Name] = mcp.Encode(tool)
	}
	return found
}
