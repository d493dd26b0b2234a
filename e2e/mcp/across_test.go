package mcp

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

const twoServers = `
reviewers:
  alice: {token: alice-token}
approvals:
  high: {wait: 0s, run: on_approval}
sagas: {undo_attempts: 1}
upstreams:
  till: {protocol: mcp, url: "%s", gateway_tools: true}
  bank: {protocol: mcp, url: "%s", unmatched: {write: low}}
tools:
  pay:
    upstream: till
    mcp: pay
    undo: {mcp: refund, arguments: {id: "till/{{body.amount}}"}}
  wire:
    upstream: bank
    mcp: pay
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
    undo: {mcp: refund, arguments: {id: "bank/{{body.amount}}"}}
  look: {upstream: bank, mcp: balance, effect: read}
`

// desktop has one client for each of two servers, which speak different revisions. Only the
// till lists the gateway's tools. They keep one record, which shows the order of their effects.
type desktop struct {
	till, bank *rig
	yaml       string
	tillServer *gatetest.Upstream
}

func startDesktop(t *testing.T, backend gatetest.Backend, tillStyle, bankStyle style, edits ...string) *desktop {
	record := till{dir: t.TempDir()}
	serve := func(s style) (*rig, *gatetest.Upstream) {
		r := &rig{t: t, style: s, till: record, server: record.server(), progress: make(chan string, 10)}
		handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return r.server }, &sdk.StreamableHTTPOptions{Stateless: s == stateless})
		up := gatetest.NewUpstream(t, handler.ServeHTTP)
		t.Cleanup(r.closeServerSessions)
		return r, up
	}
	var d desktop
	var bankServer *gatetest.Upstream
	d.till, d.tillServer = serve(tillStyle)
	d.bank, bankServer = serve(bankStyle)
	d.yaml = strings.NewReplacer(edits...).Replace(fmt.Sprintf(twoServers, d.tillServer.URL, bankServer.URL))
	d.till.Gateway = gatetest.StartOn(t, backend, nil, d.yaml)
	d.bank.Gateway = d.till.Gateway
	return &d
}

// open connects to an upstream of the rig's gateway, with headers as names and values in turn.
func (r *rig) open(upstream string, headers ...string) {
	r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + upstream, HTTPClient: &http.Client{Transport: withHeaders(headers)}, DisableStandaloneSSE: true})
}

type withHeaders []string

func (h withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for i := 0; i < len(h); i += 2 {
		r.Header.Set(h[i], h[i+1])
	}
	return http.DefaultTransport.RoundTrip(r)
}

func onEachDesktop(t *testing.T, test func(*desktop)) {
	t.Parallel()
	for name, pair := range map[string][2]style{"tools in a session": {inSession, stateless}, "tools stateless": {stateless, inSession}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := startDesktop(t, gatetest.SQLite(t), pair[0], pair[1])
			d.till.open("/till")
			d.bank.open("/bank")
			test(d)
		})
	}
}

func (d *desktop) begin() string {
	return regexp.MustCompile(`saga-[\w-]+`).FindString(invoke(d.till, "gateway_begin_saga", arguments{}).text())
}

func (d *desktop) abort(saga string) result {
	return invoke(d.till, "gateway_abort_saga", arguments{"saga": saga})
}

// step pays inside a saga, as a model does. The servers refuse arguments that they do not know.
func (r *rig) step(saga string, amount int, note string) result {
	return invoke(r, "pay", struct {
		payment
		Saga string `json:"gateway_saga"`
	}{payment{Amount: amount, Note: note}, saga})
}

// wantText matches all the text that a model gets against a regular expression.
func (res result) wantText(pattern string) result {
	res.r.t.Helper()
	var blocks []string
	for _, block := range res.Get("content").Members() {
		blocks = append(blocks, block.Get("text").Text())
	}
	if text := strings.Join(blocks, "\n"); res.err != nil || !regexp.MustCompile(pattern).MatchString(text) {
		res.r.t.Fatalf("got %q (error %v), want a match of %q", text, res.err, pattern)
	}
	return res
}

func TestOneCopyOfTheGatewaysToolsRunsASagaAcrossServers(t *testing.T) {
	onEachDesktop(t, func(d *desktop) {
		takesSaga := func(tool mcp.JSON) bool { return tool.Get("inputSchema", "properties", "gateway_saga") != "" }
		if tools := d.bank.tools(); tools["gateway_wait"] != "" || !takesSaga(tools["pay"]) || takesSaga(tools["balance"]) {
			d.bank.t.Fatalf("the bank lists %v", tools)
		}
		saga, otherChat := d.begin(), d.begin()
		d.bank.step(saga, 1, "").wantText(`^\{"id":"pay_1"\}$`).wantID("pay_1", false)
		d.till.step(saga, 2, "")
		d.bank.step(otherChat, 3, "")
		d.bank.pay(4, "").wantText(`^\{"id":"pay_4"\}$`)

		held := d.bank.step(saga, 2000, "").wantText(`call gateway_wait \(a tool of the server till\) with .*/calls/\S+$`).wantHeld()
		d.bank.Approve("alice", held).Want(200)
		invoke(d.till, "gateway_wait", arguments{"call": held}).wantText(`^\{"id":"pay_5"\}\nEXECUTED EARLIER`).wantID("pay_5", true)
		d.bank.step(saga, 3000, "").wantHeld()

		d.abort(saga).wantText(`^The saga is compensated\. .*\nwire: undone \[call \S+ to bank]\npay: undone \[call \S+ to till]\n` +
			`wire: undone \[call ` + held + ` to bank]\nwire: cancelled, so nothing to undo .*\nAny call that is not listed`)
		d.till.wantEffects("pay:1 pay:2 pay:3 pay:4 pay:2000 refund:bank/2000 refund:till/2 refund:bank/1")
	})
}

func TestAModelIsToldThatAStepHasFailedItsSaga(t *testing.T) {
	onEachDesktop(t, func(d *desktop) {
		const failed = `is a step of the saga \S+, which (is being|has been) undone\..* call gateway_abort_saga`
		saga := d.begin()
		d.till.step(saga, 1, "")
		d.bank.step(saga, 2, "decline").wantText(`^the card was declined\n.*` + failed)
		d.abort(saga).wantText(`pay: undone .*\nwire: failed, so nothing to undo`)

		saga = d.begin()
		d.till.step(saga, 3, "")
		held := d.bank.step(saga, 2000, "").wantHeld()
		d.bank.Admin("alice", "POST /calls/"+held+"/reject", "").Want(200)
		invoke(d.till, "gateway_wait", arguments{"call": held}).wantText(failed).wantRefusal(refusal.ApprovalRejected, "NOT EXECUTED")
		d.abort(saga)
		d.till.wantEffects("pay:1 declined refund:till/1 pay:3 refund:till/3")
	})
}

func TestAnAbortReportsWhatItDidNotUndo(t *testing.T) {
	onEachDesktop(t, func(d *desktop) {
		saga := d.begin()
		d.bank.pay(1, "")
		d.abort(saga).wantText("NOTHING WAS UNDONE")

		saga = d.begin()
		d.bank.step(saga, 2, "")
		d.till.step(saga, 3, "")
		invoke(d.bank, "wipe", arguments{"gateway_saga": saga})
		d.tillServer.CloseClientConnections()
		d.tillServer.Listener.Close()
		report := d.abort(saga).wantText(`^The saga is needs_attention\. .*\nwire: undone .*\npay: NOT UNDONE: its undo failed .* to till]\nwipe: NOT UNDONE: its tool has no undo .* to bank]`)
		d.till.equal("isError", string(report.Get("isError")), "true")
		d.till.wantEffects("pay:1 pay:2 pay:3 wipe refund:bank/2")
	})
}

func TestAModelThatMisplacesASagasIdIsToldWhereItGoes(t *testing.T) {
	onEachDesktop(t, func(d *desktop) {
		d.bank.step("", 1, "").wantText(`Outside a saga, leave it out`).wantRefusal(refusal.InvalidRequest, "NOT EXECUTED")
		saga := d.begin()
		d.bank.step(saga, 2, "")
		invoke(d.till, "gateway_abort_saga", arguments{"gateway_saga": saga}).wantText(`did nothing\. .* the argument "saga"`)
		d.till.wantEffects("pay:2")
	})
}

func TestStoppingAWaitWithdrawsACallHeldAtAnotherServer(t *testing.T) {
	onEachDesktop(t, func(d *desktop) {
		held := d.bank.pay(2000, "").wantHeld()
		ctx, stop := context.WithCancel(d.till.t.Context())
		go func() {
			defer stop()
			select {
			case <-d.till.progress:
			case <-ctx.Done():
			}
		}()
		wait := &sdk.CallToolParams{Name: "gateway_wait", Arguments: arguments{"call": held}, Meta: sdk.Meta{"progressToken": "wait"}}
		if out, err := d.till.client.CallTool(ctx, wait); err == nil {
			d.till.t.Fatalf("the wait ended by itself, with %s", mcp.Encode(out))
		}
		d.till.AwaitState("alice", "/calls/"+held, "cancelled")
		d.till.wantEffects("")
	})
}

func TestASagaAcrossServersOutlivesItsGateway(t *testing.T) {
	t.Parallel()
	backend := gatetest.Redis(t)
	d := startDesktop(t, backend, stateless, inSession)
	d.bank.Gateway = gatetest.StartOn(t, backend, nil, d.yaml)
	d.till.open("/till")
	d.bank.open("/bank")
	saga := d.begin()
	d.till.step(saga, 1, "")
	d.bank.step(saga, 2, "")
	d.till.Kill()
	d.till.Restart()
	d.till.open("/till")
	d.abort(saga).wantText("^The saga is compensated")
	d.till.wantEffects("pay:1 pay:2 refund:bank/2 refund:till/1")
}

func TestAnotherCallersSagaIsRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	const remedy = "both must send the token of one agent"
	d := startDesktop(t, gatetest.SQLite(t), inSession, inSession)
	d.till.open("/till")
	d.bank.open("/bank", "Authorization", "Bearer for-the-bank")
	saga := d.begin()
	d.till.step(saga, 1, "")
	d.bank.step(saga, 2, "").wantText(remedy).wantRefusal(refusal.Forbidden, "NOT EXECUTED")
	invoke(d.till, "gateway_wait", arguments{"call": d.bank.pay(2000, "").wantHeld()}).wantText(remedy).wantRefusal(refusal.NotFound, "There is no such call")
	d.till.wantEffects("pay:1")
}

func TestAnAgentWithoutTheGatewaysToolsHearsNothingOfThem(t *testing.T) {
	t.Parallel()
	d := startDesktop(t, gatetest.SQLite(t), inSession, inSession,
		"gateway_tools: true", "gateway_tools: true, agents: [desk]", "upstreams:", "agents: {desk: {token: desk-token}, batch: {token: batch-token}}\nupstreams:")
	for token, want := range map[string]bool{"desk-token": true, "batch-token": false} {
		d.bank.open("/bank", "Gateway-Token", token)
		for what, text := range map[string]mcp.JSON{"the list": d.bank.tools()["pay"], "a hold": d.bank.pay(2000, "").JSON, "a failed step": d.bank.pay(1, "decline", mcp.SagaMeta, token).JSON} {
			if strings.Contains(string(text), "gateway_") != want {
				t.Errorf("with %s, %s is %s", token, what, text)
			}
		}
	}
}

func TestAModelCannotBeginASagaInsideItsConnections(t *testing.T) {
	t.Parallel()
	d := startDesktop(t, gatetest.SQLite(t), inSession, inSession)
	d.till.open("/_gateway/in/run-1/till")
	invoke(d.till, "gateway_begin_saga", arguments{}).wantText(`^No new saga was begun: .* "run-1"`)
	d.till.pay(1, "")
	d.till.step("saga-2", 2, "").wantRefusal(refusal.InvalidRequest, "NOT EXECUTED")
	d.till.wantEffects("pay:1")
}
