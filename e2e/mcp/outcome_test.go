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

const mayHaveRun = "MAY HAVE BEEN EXECUTED"

func rpcError(code int, message string) mcp.JSON {
	return mcp.NewError("0", mcp.Code(code), message)
}

func toolError(text string) mcp.JSON { return mcp.NewResult("0", mcp.TextResult(text, true)) }

func answerWith(w http.ResponseWriter, request, response mcp.JSON) {
	gatetest.JSON(w, http.StatusOK, string(response.With(request.Get("id"), "id")))
}

func toolOf(request mcp.JSON) string { return request.Get("params", "name").Text() }

// callsOf counts the calls of a tool that reached a scripted server.
func callsOf(up *gatetest.Upstream, tool string) (n int) {
	for _, hit := range up.Hits("POST") {
		if toolOf(mcp.JSON(hit.Body)) == tool {
			n++
		}
	}
	return n
}

func TestAnErrorIsAFailureOnlyIfItShowsARefusal(t *testing.T) {
	for name, c := range map[string]struct {
		response mcp.JSON
		state    call.State
	}{
		"bad arguments":              {rpcError(-32602, "server's words"), call.Failed},
		"a tool's own error":         {toolError("server's words"), call.Failed},
		"an internal error":          {rpcError(-32603, "server's words"), call.Unknown},
		"a timeout":                  {rpcError(-32001, "server's words"), call.Unknown},
		"an application's code":      {rpcError(7, "server's words"), call.Unknown},
		"bad output, as a result":    {toolError("MCP error -32602: Output validation error: server's words"), call.Unknown},
		"bad output, as an error":    {rpcError(-32602, "MCP error -32602: Invalid tools/call result: server's words"), call.Unknown},
		"no output at all":           {toolError("Cannot use 'in' operator to search for 'content' in server's words"), call.Unknown},
		"a page, as a result":        {toolError("MCP error -32042: server's words"), call.NotSent},
		"a page for the user to see": {rpcError(-32042, "server's words"), call.NotSent},
	} {
		t.Run(name, func(t *testing.T) {
			g, up := scripted(t, func(w http.ResponseWriter, request mcp.JSON) { answerWith(w, request, c.response) })
			first := g.Send("POST /till", paySmall, "Idempotency-Key", "k").Want(200)
			g.AwaitState("alice", "/calls/"+first.CallID(), string(c.state))
			if first.Get("error.code") != string(c.response.Get("error", "code")) || !strings.Contains(first.Body, "server's words") ||
				strings.Contains(first.Body, mayHaveRun) != (c.state == call.Unknown) {
				t.Errorf("the model is told %s", first.Body)
			}
			retry := g.Send("POST /till", paySmall, "Idempotency-Key", "k")
			if want := map[bool]int{true: 2, false: 1}[c.state == call.NotSent]; callsOf(up, "pay") != want {
				t.Errorf("the tool was called %d times, and the retry got %s", callsOf(up, "pay"), retry.Body)
			}
		})
	}
}

func TestTheGoSDKsCheckOfTheOutputLeavesTheCallUnknown(t *testing.T) {
	r := start(t, inSession)
	sdk.AddTool(r.server, &sdk.Tool{Name: "pay", OutputSchema: map[string]any{"type": "object", "required": []string{"receipt"}}},
		func(ctx context.Context, req *sdk.CallToolRequest, p payment) (*sdk.CallToolResult, payment, error) {
			return r.till.pay(ctx, req, p)
		})
	if res := r.pay(5, ""); !strings.Contains(fmt.Sprint(res.err), "validating tool output") || !strings.Contains(fmt.Sprint(res.err), mayHaveRun) {
		t.Errorf("got %s, error %v", res.JSON, res.err)
	}
	r.pay(5, "").wantRefusal(refusal.OutcomeUnknown, mayHaveRun)
	r.wantEffects("pay:5")
}

func TestAnOutcomeConditionOverridesTheTable(t *testing.T) {
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) { answerWith(w, request, rpcError(-32603, "declined")) },
		"    mcp: pay\n", "    mcp: pay\n    outcome: {failed: {status: {eq: 400}, response.message: {eq: declined}}}\n")
	if answer := g.Send("POST /till", paySmall); answer.Get("error.message") != "declined" {
		t.Errorf("got %s", answer.Body)
	}
	g.AwaitCall("alice", call.Failed)
}

func TestAServerThatBreaksIsNotTakenToHaveFailed(t *testing.T) {
	g, _ := scripted(t, func(w http.ResponseWriter, _ mcp.JSON) { http.Error(w, "server's words", http.StatusBadGateway) })
	answer := g.Send("POST /till", paySmall).Want(http.StatusBadGateway)
	if text := answer.Get("error.message"); answer.Get("id") != "7" || !strings.Contains(text, "server's words") || !strings.Contains(text, mayHaveRun) {
		t.Errorf("got %s", answer.Body)
	}
}

func TestABrokenHandlerIsNotTakenForAnEndedSession(t *testing.T) {
	for name, answer := range map[string]func(request mcp.JSON) mcp.JSON{
		"every error is the same": func(request mcp.JSON) mcp.JSON { return mcp.NewError(request.Get("id"), mcp.InternalError, "broken") },
		"the error has no id":     func(mcp.JSON) mcp.JSON { return mcp.NewError("", mcp.InternalError, "broken") },
		"every error has one code": func(request mcp.JSON) mcp.JSON {
			return mcp.NewError(request.Get("id"), -32000, "cannot do "+request.Get("method").Text())
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) { gatetest.JSON(w, 400, string(answer(request))) })
			if state := stateOf(g, g.Send("POST /till", paySmall, inSessionNamed("s")...).CallID()); state != call.Unknown {
				t.Errorf("the call is %s", state)
			}
		})
	}
}

func TestANullResultProvesNothing(t *testing.T) {
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) { respond(w, request, "null") })
	if state := stateOf(g, g.Send("POST /till", paySmall).CallID()); state != call.Unknown {
		t.Errorf("the call is %s", state)
	}
}

func TestACallThatNeedsMoreScopeRunsWhenItIsMadeAgain(t *testing.T) {
	var granted atomic.Bool
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		if granted.Swap(true) {
			paid(w, request)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="pay"`)
		gatetest.JSON(w, http.StatusForbidden, string(mcp.NewError(request.Get("id"), mcp.InvalidRequest, "no")))
	})
	if first := g.Send("POST /till", paySmall, "Idempotency-Key", "k").Want(403); !strings.Contains(first.Header.Get("WWW-Authenticate"), `scope="pay"`) {
		t.Errorf("the client got %v", first.Header)
	}
	g.AwaitState("alice", "/calls/"+g.Send("POST /till", paySmall, "Idempotency-Key", "k").Want(200).CallID(), "succeeded")
}

func TestAnUndoThatBreaksMayHaveRun(t *testing.T) {
	g, up := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		if toolOf(request) == "refund" {
			answerWith(w, request, rpcError(-32603, "no"))
		} else {
			paid(w, request)
		}
	})
	g.Send("POST /till", paySmall, "Saga-Id", "s").Want(200)
	g.Send("POST /_gateway/sagas/s/abort", "").Want(200)
	g.AwaitState("alice", "/sagas/s", "needs_attention")
	if undo := g.Admin("alice", "GET /sagas/s", "").Get("steps.0.undo"); undo != "unknown" || callsOf(up, "refund") != 1 {
		t.Errorf("after %d refunds, the undo is %s", callsOf(up, "refund"), undo)
	}
}

func TestAProbeThatBreaksProvesNothing(t *testing.T) {
	var probes atomic.Int32
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		switch {
		case toolOf(request) == "pay":
			w.WriteHeader(http.StatusBadGateway)
		case toolOf(request) == "balance" && probes.Add(1) == 1:
			answerWith(w, request, rpcError(-32603, "no"))
		default:
			paid(w, request)
		}
	}, "    mcp: pay\n", "    mcp: pay\n    reconcile: {mcp: balance, succeeded: {status: {eq: 200}}, failed: {status: {eq: 400}}}\n")
	g.AwaitState("alice", "/calls/"+g.Send("POST /till", paySmall).CallID(), "succeeded")
}

func TestATaskThatEndsBadlyFailedOnlyIfItsToolSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		status string
		result mcp.JSON
		state  call.State
	}{
		"a tool's own error": {"failed", toolError("declined"), call.Failed},
		"an internal error":  {"failed", rpcError(-32603, "no"), call.Unknown},
		"a lost result":      {"failed", rpcError(-32602, "Task not found"), call.Unknown},
		"cancelled":          {"cancelled", toolError("cancelled"), call.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
				switch request.Get("method").Text() {
				case "tools/call":
					respond(w, request, `{"task":{"taskId":"t1","status":"working","pollInterval":1}}`)
				case "tasks/get":
					respond(w, request, `{"taskId":"t1","status":`+mcp.Encode(c.status)+`}`)
				default:
					answerWith(w, request, c.result)
				}
			})
			g.AwaitState("alice", "/calls/"+g.Send("POST /till", paySmall).CallID(), string(c.state))
		})
	}
}

func TestAReplaySaysInItsTextThatItIsOne(t *testing.T) {
	r := start(t, inSession)
	for note, lead := range map[string]string{"": "EXECUTED EARLIER", "decline": "FAILED EARLIER"} {
		first, again := r.pay(5, note, key, "k"+note), r.pay(5, note, key, "k"+note)
		said := strings.TrimPrefix(string(again.Get("content")), strings.TrimSuffix(string(first.Get("content")), "]"))
		if !strings.HasPrefix(said, `,{"type":"text","text":"`+lead) || !strings.Contains(said, " ago") || !again.replayed() ||
			again.Get("structuredContent") != first.Get("structuredContent") {
			t.Errorf("after %s, the replay is %s", first.JSON, again.JSON)
		}
	}
	r.pay(5, "malformed", key, "error")
	if text := fmt.Sprint(r.pay(5, "malformed", key, "error").err); !strings.Contains(text, "no such currency") || !strings.Contains(text, "FAILED EARLIER") {
		t.Errorf("the replayed error is %s", text)
	}
}

func TestAResultThatNobodyHasHadSaysSo(t *testing.T) {
	r := start(t, inSession, "TARGET", "gateway_tools: true, TARGET", "wait: 0s", "wait: 0s, run: on_approval")
	for i, fetch := range []func(id string) result{
		func(string) result { return r.pay(2000, "") },
		func(id string) result { return invoke(r, "gateway_wait", arguments{"call": id}) },
	} {
		id := r.pay(2000+i, "").wantHeld()
		r.Approve("alice", id).Want(200)
		r.AwaitState("alice", "/calls/"+id, "succeeded")
		for _, want := range []string{"the first time", "may have changed"} {
			if said := string(fetch(id).Get("content")); !strings.Contains(said, want) || !strings.Contains(said, "earlier call") {
				t.Errorf("%s lacks %q", said, want)
			}
		}
	}
}

func TestWaitingForACallThatBrokeGivesTheServersError(t *testing.T) {
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		answerWith(w, request, rpcError(-32603, "server's words"))
	},
		"protocol: mcp,", "protocol: mcp, gateway_tools: true,")
	text := g.Send("POST /till", waitFor(g.Send("POST /till", paySmall).CallID())).Get("error.message")
	if !strings.Contains(text, "server's words") || !strings.Contains(text, mayHaveRun) {
		t.Errorf("got %q", text)
	}
}
