package mcp

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
)

// payHeldOnceMarked edits the policy so that a session with the mark "private" cannot pay unseen.
var payHeldOnceMarked = []string{"{body.amount: {gt: 1000}}", "{session.marks.private: {present: true}}"}

// ordersHeldOnceMarked has the whole till leave that mark, and the shop's orders test for it.
var ordersHeldOnceMarked = []string{
	"protocol: mcp,", "protocol: mcp, marks: [private],",
	"match: POST /orders,", "match: POST /orders, rules: [{if: {session.marks.private: {present: true}}, risk: high, reason: MAY_LEAK}],",
}

const sessionMeta = "gateway/session"

func TestAToolsResultMarksItsSession(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.pay(1, "", sessionMeta, "one").wantID("pay_1", false)
		invoke(r, "balance", payment{}, sessionMeta, "one").wantID("last", false)
		r.pay(2, "", sessionMeta, "one").wantHeld()
		r.pay(3, "", sessionMeta, "other").wantID("pay_2", false)
		r.wantEffects("pay:1 pay:3")
	}, append(payHeldOnceMarked, "effect: read}", "effect: read, marks: [private]}")...)
}

func TestAServersMarksCoverItsResourcesButNotItsLists(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		order := func(session string) int {
			return r.Send("POST /shop/orders", `{"for":"`+session+`"}`, "Gateway-Session", session).Status
		}
		r.tools()
		if status := order("one"); status != 201 {
			r.t.Fatalf("after tools/list, an order got %d", status)
		}
		if _, err := r.client.ReadResource(r.t.Context(), &sdk.ReadResourceParams{URI: "till://terms", Meta: sdk.Meta{sessionMeta: "two"}}); err != nil {
			r.t.Fatal(err)
		}
		if marked, unmarked := order("two"), order("three"); marked == 201 || unmarked != 201 {
			r.t.Fatalf("the reader's order got %d, and another session's %d", marked, unmarked)
		}
		r.shop.WantHits(r.t, "POST /orders", 2)
	}, ordersHeldOnceMarked...)
}

func TestWhatAServerSendsOutsideAToolCallMarksItsReader(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/orders":
			gatetest.JSON(w, http.StatusCreated, "{}")
		case r.Method == http.MethodPost:
			gatetest.JSON(w, http.StatusOK, `{"jsonrpc":"2.0","id":1,"result":{}}`)
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: %s\n\n", r.Header.Get("Last-Event-Id"))
		}
	})
	g := gatetest.Start(t, up, strings.NewReplacer(append(ordersHeldOnceMarked, "TARGET", "url: "+up.URL)...).Replace(policy))
	ask := func(method, session string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{"taskId":"t","_meta":{"gateway/session":"` + session + `"}}}`
	}
	for session, c := range map[string]struct {
		post, onStream string
		want           int
	}{
		"ping":       {post: ask("ping", "ping"), want: 201},
		"task":       {post: ask("tasks/result", "task"), want: 428},
		"completion": {post: ask("completion/complete", "completion"), want: 428},
		"batch":      {post: "[" + ask("ping", "batch") + "," + ask("resources/read", "batch") + "]", want: 428},
		"changed":    {onStream: `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`, want: 201},
		"resumed":    {onStream: `{"jsonrpc":"2.0","id":7,"result":{"content":[]}}`, want: 428},
		"sampling":   {onStream: `{"jsonrpc":"2.0","id":7,"method":"sampling/createMessage"}`, want: 428},
	} {
		if c.post != "" {
			g.Send("POST /till", c.post, "Gateway-Session", "the connection's").Want(200)
		} else if got := g.Send("GET /till", "", "Gateway-Session", session, "Mcp-Session-Id", "s", "Last-Event-Id", c.onStream).Want(200).Body; !strings.Contains(got, c.onStream) {
			t.Errorf("%s: the stream brought %q", session, got)
		}
		if status := g.Send("POST /shop/orders", `{"for":"`+session+`"}`, "Gateway-Session", session).Status; status != c.want {
			t.Errorf("%s: an order then got %d, want %d", session, status, c.want)
		}
	}
	if mixed := g.Send("POST /till", "["+ask("resources/read", "a")+","+ask("ping", "b")+"]"); mixed.Status != 400 {
		t.Errorf("a batch of two sessions got %d: %s", mixed.Status, mixed.Body)
	}
}
