package mcp

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

// The reasons that the TypeScript SDK gives.
const (
	stopped  = "AbortError: This operation was aborted"
	timedOut = "McpError: MCP error -32001: Request timed out"
)

func cancellation(id int, reason string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d,"reason":%q}}`, id, reason)
}

func waitFor(id string) string {
	return `{"jsonrpc":"2.0","id":8,"method":"tools/call","params":{"name":"gateway_wait","arguments":{"call":"` + id + `"}}}`
}

func inSessionNamed(id string) []string { return []string{mcp.SessionHeader, id} }

func paidOrAccepted(w http.ResponseWriter, request mcp.JSON) {
	if request.Get("id") == "" {
		w.WriteHeader(http.StatusAccepted)
	} else {
		paid(w, request)
	}
}

func stateOf(g *gatetest.Gateway, id string) call.State {
	return call.State(g.Admin("alice", "GET /calls/"+id, "").Get("state"))
}

func TestStopWithdrawsTheHoldThatARequestWaitsFor(t *testing.T) {
	stop := func(r *rig) {
		ctx, cancel := context.WithCancel(r.t.Context())
		go r.client.CallTool(ctx, &sdk.CallToolParams{Name: "pay", Arguments: payment{Amount: 2000}}) //nolint:errcheck // it is cancelled
		id := r.AwaitCall("alice", call.Held)
		cancel()
		r.AwaitState("alice", "/calls/"+id, "cancelled")
		r.Approve("alice", id).WantRefusal(409, refusal.Conflict)
		r.wantEffects("")
	}
	edits := []string{"wait: 0s", "wait: 40s, run: on_approval"}
	t.Run("direct", func(t *testing.T) { inEachStyle(t, stop, edits...) })
	t.Run("bridged", func(t *testing.T) { inEachStyle(t, func(r *rig) { r.bridge(); stop(r) }, edits...) })
}

func TestOnlyTheUsersStopOfThatVeryRequestWithdrawsAHold(t *testing.T) {
	g, up := scripted(t, paidOrAccepted, "wait: 0s", "wait: 40s", "upstreams:", "agents: {one: {token: one-token}, two: {token: two-token}}\nupstreams:")
	as := func(agent, session string) []string {
		return append(inSessionNamed(session), "Gateway-Token", agent+"-token")
	}
	waiting := g.Go("POST /till", payLarge, as("one", "s")...)
	id := g.AwaitCall("alice", call.Held)
	g.Send("POST /till", cancellation(7, stopped), as("two", "s")...).Want(202)
	g.Send("POST /till", cancellation(7, stopped), as("one", "another")...).Want(202)
	g.Send("POST /till", cancellation(8, stopped), as("one", "s")...).Want(202)
	g.Send("POST /till", cancellation(7, timedOut), as("one", "s")...).Want(202)
	waiting().WantRefusal(200, refusal.ApprovalRequired)
	for _, reason := range []string{"timed out after 30s", "context deadline exceeded", "TimeoutError: The operation was aborted due to timeout"} {
		g.Send("POST /till", cancellation(7, reason), as("one", "s")...).Want(202)
	}
	g.Approve("alice", id).Want(200)

	// It crosses the answer, and the call is approved but has not left.
	g.Send("POST /till", "["+cancellation(7, stopped)+"]", as("one", "s")...).Want(202)
	if state := stateOf(g, id); state != call.Cancelled || callsOf(up, "pay") != 0 {
		t.Errorf("the call is %s", state)
	}
}

func TestStopReachesAHoldFromAnyReplica(t *testing.T) {
	for name, headers := range map[string][]string{"in a session": inSessionNamed("s"), "with none": nil} {
		t.Run(name, func(t *testing.T) {
			g, _ := scripted(t, paidOrAccepted)
			id := g.Send("POST /till", payLarge, headers...).CallID()
			g.Restart()
			g.Send("POST /till", cancellation(7, stopped), headers...).Want(202)
			if state := stateOf(g, id); state != call.Cancelled {
				t.Errorf("the call is %s", state)
			}
		})
	}
}

func TestStopBeforeTheHoldIsMadeStillWithdrawsIt(t *testing.T) {
	reading, release := make(chan struct{}), make(chan struct{})
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		if toolOf(request) == "balance" {
			close(reading)
			<-release
		}
		paidOrAccepted(w, request)
	}, "wait: 0s", "wait: 40s", "    mcp: pay\n", "    mcp: pay\n    before: {mcp: balance}\n")
	waiting := g.Go("POST /till", payLarge, inSessionNamed("s")...)
	<-reading
	g.Send("POST /till", cancellation(7, stopped), inSessionNamed("s")...).Want(202)
	close(release)
	if answer := waiting(); stateOf(g, answer.CallID()) != call.Cancelled || !strings.Contains(answer.Body, "cancelled") {
		t.Errorf("got %s", answer.Body)
	}
}

func TestStopKeepsBackAWriteThatIsAboutToLeave(t *testing.T) {
	for name, request := range map[string]string{"it passes": paySmall, "it is approved": payLarge} {
		t.Run(name, func(t *testing.T) {
			var slow atomic.Bool
			reading, release := make(chan struct{}), make(chan struct{})
			g, up := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
				if toolOf(request) == "balance" && slow.Swap(false) {
					close(reading)
					<-release
				}
				paidOrAccepted(w, request)
			}, "    mcp: pay\n", "    mcp: pay\n    before: {mcp: balance}\n")
			if request == payLarge {
				g.Approve("alice", g.Send("POST /till", request, inSessionNamed("s")...).CallID()).Want(200)
			}
			slow.Store(true)
			waiting := g.Go("POST /till", request, inSessionNamed("s")...)
			<-reading
			g.Send("POST /till", cancellation(7, stopped), inSessionNamed("s")...)
			close(release)
			answer := waiting()
			if callsOf(up, "pay") != 0 || !strings.Contains(answer.Body, "NOT EXECUTED") || request == payLarge && stateOf(g, answer.CallID()) != call.Cancelled {
				t.Errorf("after %d payments, got %s", callsOf(up, "pay"), answer.Body)
			}
		})
	}
}

func TestStoppingTheWaitForAHoldWithdrawsIt(t *testing.T) {
	for reason, want := range map[string]call.State{stopped: call.Cancelled, timedOut: call.Held} {
		t.Run(reason, func(t *testing.T) {
			g, _ := scripted(t, paidOrAccepted, "protocol: mcp,", "protocol: mcp, gateway_tools: true,")
			id := g.Send("POST /till", payLarge, inSessionNamed("s")...).CallID()
			answered := make(chan gatetest.Answer, 1)
			go func() { answered <- g.Send("POST /till", waitFor(id), inSessionNamed("s")...) }()
			gatetest.Eventually(t, "the wait to end", func() bool {
				g.Send("POST /till", cancellation(8, reason), inSessionNamed("s")...).Want(202)
				return len(answered) > 0
			})
			if state := stateOf(g, id); state != want {
				t.Errorf("the call is %s", state)
			}
		})
	}
}

func TestAStatelessClientStopsByHangingUp(t *testing.T) {
	g, _ := scripted(t, paid, "wait: 0s", "wait: 40s")
	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		if response, err := http.DefaultClient.Do(g.Request("POST /till", payLarge, "Mcp-Protocol-Version", stateless.version).WithContext(ctx)); err == nil {
			response.Body.Close()
		}
	}()
	id := g.AwaitCall("alice", call.Held)
	hangUp()
	g.AwaitState("alice", "/calls/"+id, "cancelled")
}

func TestStopDoesNotCutOffAWriteThatHasLeft(t *testing.T) {
	release := make(chan struct{})
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		if toolOf(request) == "pay" {
			<-release
		}
		paidOrAccepted(w, request)
	})
	waiting := g.Go("POST /till", paySmall, inSessionNamed("s")...)
	id := g.AwaitCall("alice", call.Sending)
	g.Send("POST /till", cancellation(7, stopped), inSessionNamed("s")...).Want(202)
	close(release)
	if answer := waiting(); answer.Get("result.isError") == "true" || stateOf(g, id) != call.Succeeded {
		t.Errorf("got %s", answer.Body)
	}
}
