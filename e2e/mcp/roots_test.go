package mcp

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
)

// asksVar makes the test binary's stdio server a folders that asks for roots in that way.
const asksVar = "FOLDERS_ASKS"

const (
	atStart  = "at the start"
	eachCall = "in each call"
)

// folders is a server that works in its client's first root, or else in a/. Asking at
// the start, it is slow to take the root up, as the official filesystem server is.
func folders(record till, asks string) *sdk.Server {
	var working sync.Map
	ask := func(ctx context.Context, session *sdk.ServerSession) {
		if session.InitializeParams().Capabilities.RootsV2 == nil {
			return
		}
		if list, err := session.ListRoots(ctx, nil); err == nil && len(list.Roots) > 0 {
			time.Sleep(20 * time.Millisecond)
			working.Store(session, strings.TrimPrefix(list.Roots[0].URI, "file:///"))
		}
	}
	s := sdk.NewServer(&sdk.Implementation{Name: "folders", Version: "1"}, &sdk.ServerOptions{
		InitializedHandler: func(ctx context.Context, req *sdk.InitializedRequest) {
			if asks == atStart {
				go ask(context.WithoutCancel(ctx), req.Session)
			}
		},
	})
	for _, name := range []string{"pay", "refund", "balance"} {
		sdk.AddTool(s, &sdk.Tool{Name: name}, func(ctx context.Context, req *sdk.CallToolRequest, p payment) (*sdk.CallToolResult, payment, error) {
			if p.Note == "die" {
				record.die()
			}
			if asks == eachCall {
				ask(ctx, req.Session)
			}
			folder, _ := working.LoadOrStore(req.Session, "a")
			if p.Note != "look" {
				record.record("%s:%s", name, folder)
			}
			return nil, payment{ID: fmt.Sprint(folder)}, nil
		})
	}
	return s
}

// withFolders runs a test against servers of each kind that uses roots.
func withFolders(t *testing.T, test func(*rig), edits ...string) {
	t.Parallel()
	for _, asks := range []string{atStart, eachCall} {
		t.Run("stdio, "+asks, func(t *testing.T) { test(startFolders(t, overStdio, asks, edits...)) })
		t.Run("http, "+asks, func(t *testing.T) { test(startFolders(t, inSession, asks, edits...)) })
	}
}

func startFolders(t *testing.T, s style, asks string, edits ...string) *rig {
	t.Parallel()
	r := &rig{t: t, style: s, till: till{dir: t.TempDir()}, shop: gatetest.NewUpstream(t, nil)}
	target := fmt.Sprintf("command: [%q], env: {%s: %q, %s: %q}", os.Args[0], recordVar, r.till.dir, asksVar, asks)
	if !s.stdio {
		r.server = folders(r.till, asks)
		target = "url: " + gatetest.NewUpstream(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return r.server }, nil).ServeHTTP).URL
		t.Cleanup(r.closeServerSessions)
	}
	r.Gateway = gatetest.Start(t, r.shop, strings.Replace(strings.NewReplacer(edits...).Replace(policy), "TARGET", target, 1))
	r.connectIn("b")
	return r
}

// connectIn connects a client that has one root.
func (r *rig) connectIn(folder string) *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "agent", Version: "1"}, nil)
	client.AddRoots(&sdk.Root{URI: "file:///" + folder})
	session, err := client.Connect(r.t.Context(), &sdk.StreamableClientTransport{Endpoint: r.URL() + "/till"}, &sdk.ClientSessionOptions{ProtocolVersion: r.style.version})
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { session.Close() })
	r.client = session
	return client
}

func (r *rig) awaitFolder(folder string) {
	gatetest.Eventually(r.t, "the server to work in "+folder, func() bool {
		return invoke(r, "balance", payment{Note: "look"}).Get("structuredContent", "id").Text() == folder
	})
}

func TestAnApprovedCallAndItsSnapshotRunInItsClientsRoots(t *testing.T) {
	withFolders(t, func(r *rig) {
		id := r.pay(2000, "").wantHeld()
		r.client.Close()
		r.Restart()
		r.Approve("alice", id).Want(200)
		r.AwaitState("alice", "/calls/"+id, "succeeded")
		r.wantEffects("balance:b balance:b pay:b")
	}, "wait: 0s", "wait: 0s, run: on_approval", "    mcp: pay\n", "    mcp: pay\n    before: {mcp: balance}\n")
}

func TestEachUndoRunsInTheRootsOfItsStep(t *testing.T) {
	withFolders(t, func(r *rig) {
		for i, folder := range []string{"b", "c"} {
			r.connectIn(folder)
			r.awaitFolder(folder)
			r.pay(5+i, "", saga, "s").wantID(folder, false)
			r.client.Close()
		}
		r.Send("POST /_gateway/sagas/s/abort", "").Want(200)
		r.AwaitState("alice", "/sagas/s", "compensated")
		r.wantEffects("pay:b pay:c refund:c refund:b")
	})
}

func TestAnApprovalIsForTheRootsThatTheReviewerSaw(t *testing.T) {
	withFolders(t, func(r *rig) {
		id := r.pay(2000, "").wantHeld()
		if page := pageOf(r.t, r.Gateway, id); !strings.Contains(page, "file:///b") {
			r.t.Errorf("the page does not show the roots:\n%s", page)
		}
		r.Approve("alice", id).Want(200)
		r.connectIn("c")
		if r.pay(2000, "").wantHeld() == id {
			r.t.Error("a call in other roots joined the approved one")
		}
		r.connectIn("b")
		r.awaitFolder("b")
		r.pay(2000, "").wantID("b", false)
		r.wantEffects("pay:b")
	})
}

func TestACallHasTheRootsThatItsClientHasNow(t *testing.T) {
	r := startFolders(t, inSession, eachCall, "wait: 0s", "wait: 0s, run: on_approval")
	client := r.connectIn("b")
	r.pay(5, "", key, "k").wantID("b", false)
	r.pay(5, "", key, "k").wantID("b", true) // though the server asked only in the course of the first
	client.RemoveRoots("file:///b")
	client.AddRoots(&sdk.Root{URI: "file:///c"})
	id := r.pay(2000, "").wantHeld()
	r.Approve("alice", id).Want(200)
	r.AwaitState("alice", "/calls/"+id, "succeeded")
	r.wantEffects("pay:b pay:c")
}

func TestAChangeOfRootsDoesNotLetARetryRunAgain(t *testing.T) {
	r := startFolders(t, inSession, eachCall, "    mcp: pay\n", "    mcp: pay\n    idempotency: {dedupe: 1h}\n")
	r.pay(5, "", key, "k").wantID("b", false)
	r.connectIn("c")
	r.pay(5, "", key, "k").wantID("b", true)
	r.pay(5, "").wantHeld()
	r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/till"})
	r.pay(5, "").wantHeld()
	r.wantEffects("pay:b")
}

func TestAWriteRunsWhereItsUndoDoesThoughItsServerMissedAChange(t *testing.T) {
	r := startFolders(t, inSession, atStart, "    mcp: pay\n", "    mcp: pay\n    before: {mcp: balance, arguments: {note: look}}\n")
	client := r.connectIn("b")
	r.awaitFolder("b")
	client.AddRoots(&sdk.Root{URI: "file:///a2"})
	client.RemoveRoots("file:///b")
	r.pay(5, "", saga, "s").wantID("a2", false)
	r.Send("POST /_gateway/sagas/s/abort?wait=25s", "").Want(200)
	r.wantEffects("pay:a2 refund:a2")

	client.RemoveRoots("file:///a2")
	r.pay(6, "").wantRefusal(refusal.Conflict, "NOT EXECUTED")
}

func TestARestartedProcessGetsTheRootsBeforeItsFirstCall(t *testing.T) {
	r := startFolders(t, overStdio, atStart)
	r.awaitFolder("b")
	r.pay(5, "die").wantRefusal(refusal.OutcomeUnknown, mayHaveRun)
	r.pay(6, "").wantID("b", false)
}

// givesRoots opens a session whose client has the root b/, in raw messages.
func givesRoots(g *gatetest.Gateway) {
	g.Send("POST /till", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"capabilities":{"roots":{}}}}`).Want(200)
	g.Send("POST /till", `{"jsonrpc":"2.0","id":0,"result":{"roots":[{"uri":"file:///b"}]}}`, mcp.SessionHeader, "s").Want(202)
}

func TestACallWhoseRootsAreNotKnownIsNotRunWithoutItsClient(t *testing.T) {
	g, up := scripted(t, inSessionS, "wait: 0s", "wait: 0s, run: on_approval")
	givesRoots(g) // so the server is known to ask
	id := g.Send("POST /till", strings.Replace(payLarge, `"name"`, `"_meta":{"io.modelcontextprotocol/clientCapabilities":{"roots":{}}},"name"`, 1)).CallID()
	g.Approve("alice", id).Want(200)
	gatetest.Eventually(t, "a try", func() bool { return g.Admin("alice", "GET /calls/"+id, "").Get("cause") == "unreachable" })
	if n := callsOf(up, "pay"); n != 0 {
		t.Errorf("it was sent %d times", n)
	}
}

// inSessionS answers as a server that gives every client the session "s".
func inSessionS(w http.ResponseWriter, request mcp.JSON) {
	if w.Header().Set(mcp.SessionHeader, "s"); request.Get("method") == "" {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	paid(w, request)
}

func TestRootsThatTheStoreWouldNotTakeAreNotLost(t *testing.T) {
	g, _ := scripted(t, inSessionS)
	g.Store.Break(func(*store.Change) storetest.Fault { return storetest.Refused })
	givesRoots(g)
	g.Store.Break(func(*store.Change) storetest.Fault { return storetest.None })
	id := g.Send("POST /till", payLarge, mcp.SessionHeader, "s").CallID()
	if page := pageOf(t, g, id); !strings.Contains(page, "file:///b") {
		t.Errorf("the page does not show the roots:\n%s", page)
	}
}
