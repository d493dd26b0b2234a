package mcp

import (
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// payHeldOnceMarked edits the policy so that a session with the mark "private" cannot pay unseen.
var payHeldOnceMarked = []string{"{body.amount: {gt: 1000}}", "{session.marks.private: {present: true}}"}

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
	}, "protocol: mcp,", "protocol: mcp, marks: [private],",
		"match: POST /orders,", "match: POST /orders, rules: [{if: {session.marks.private: {present: true}}, risk: high, reason: MAY_LEAK}],")
}
