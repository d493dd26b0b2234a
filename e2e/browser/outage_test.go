package browser

import (
	"os"
	"testing"

	"toolgate/internal/dev/gatetest"
)

// loseCharges opens a shop in which five charges and a reservation are unknown. No probe settles them.
func loseCharges(t *testing.T) (g *gatetest.Gateway, ids []string) {
	g, _ = openShop(t, "    redact:", "    reconcile: {request: GET /charges, succeeded: {response.status: {eq: found}}}\n    redact:")
	ids = append(ids, send(g, "POST /shop/reservations", `{"sku":"desk-7"}`, "X-Lose", "it").CallID())
	for amount := 1; amount <= 5; amount++ {
		ids = append(ids, charge(g, amount, "X-Lose", "it").CallID())
	}
	return g, ids
}

func TestAnOutageIsSettledFromTheInboxWithScriptsOff(t *testing.T) {
	g, ids := loseCharges(t)
	b := newTab(t, g)
	b.stopScripts()
	b.open("/")
	b.signIn("alice")
	b.await("outage shop since", "Still going on", "6 calls", "Reserve desk-7")
	b.press("[name=reconcile]")
	b.await("Not settled by this: 1 call. This call's tool has no `reconcile`", "Not settled by this: 5 calls. The probe got no answer")

	b.click("[value=failed]")
	b.fill("details [name=comment]", "Checked in the shop")
	b.press("details .primary")
	b.await("No call was chosen")
	b.click("#pick-" + ids[0])
	b.press("details .primary") // what was typed has been kept
	b.await("You settled 1 call. Outcome: refused.")

	late := send(g, "POST /shop/shipments", `{"order":7}`, "X-Lose", "it").CallID()
	b.click("[name=shown]", "[value=succeeded]")
	b.press("details .primary")
	b.await("You settled 5 calls. Outcome: ran.")
	g.AwaitState("alice", "/calls/"+ids[0], "failed")
	g.AwaitState("alice", "/calls/"+ids[5], "succeeded")
	g.AwaitState("alice", "/calls/"+late, "unknown")
}

func TestATickOnAllDoesNotCoverACallThatArrivesLater(t *testing.T) {
	axe, err := os.ReadFile(os.Getenv("AXE_CORE"))
	need(t, err == nil, "axe.min.js, named by AXE_CORE,")
	g, ids := loseCharges(t)
	charge(g, 250).WantHeld()
	b := signedIn(t, g)
	b.click("[name=shown]", "#pick-"+ids[1])
	send(g, "POST /shop/shipments", `{"order":7}`, "X-Lose", "it")
	b.await("more waiting. Show")
	b.click("#news")
	b.await("All 7 calls")
	b.wantCount("[name=shown]:checked", 0)
	b.wantCount("[name=unknown]:checked", 1)
	b.look(string(axe), "outage")
	b.press("[name=reconcile]")
	b.await("Not settled by this: 1 call.")
	b.look(string(axe), "settled")
}
