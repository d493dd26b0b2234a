package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
)

func TestWhatAnAgentClaimsStaysWithItsCall(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "lose" {
				gatetest.Drop()
			}
			gatetest.JSON(w, http.StatusOK, `{"id":"p1","found":true}`)
		})
		g := gatetest.StartOn(t, backend, up, edited(bank, "match: POST /pay\n",
			"match: POST /pay\n    before: GET /account\n    reconcile: {request: GET /found, succeeded: {response.found: {eq: true}}}\n"))
		claiming := func(session string, more ...string) []string {
			return append(more, "Gateway-User", "Zo%C3%AB-claimed", "Gateway-Intent", "10% off, café claimed", "Gateway-Session", session)
		}
		g.Send("GET /bank/account", "", claiming("claimed-1")...).Want(200)
		held := g.Send(pay, large, claiming("claimed-1", saga, "s")...).WantHeld().CallID()
		g.Approve("alice", held).Want(200)
		equal(t, "a retry that claims otherwise", g.Send(pay, large, claiming("claimed-2", saga, "s")...).Want(200).CallID(), held)
		g.Admin("alice", "POST /sagas/s/abort", "").Want(200)
		g.AwaitState("alice", "/sagas/s", "compensated")
		lost := g.Send(pay+"?lose", small, claiming("claimed-2")...).CallID()
		g.Admin("alice", "POST /calls/"+lost+"/reconcile", "")
		g.AwaitState("alice", "/calls/"+lost, "succeeded")
		g.Send(pay, small).Want(200)

		shown := documented(t, g)("alice", "GET /calls/{id}", held, "")
		equal(t, "the claims", shown.Get("[user,intent,session]"), `["Zoë-claimed","10% off, café claimed","claimed-1"]`)
		for query, want := range map[string]string{"user=Zo%C3%AB-claimed": lost + held, "session=claimed-1": held, "session=claimed": ""} {
			equal(t, query, strings.Join(textsAt(g.Admin("alice", "GET /calls?"+query, ""), "items.#.id"), ""), want)
		}
		up.WantHits(t, "POST /refunds", 1)
		g.Send(pay, small, "Gateway-User", strings.Repeat("claimed", 40)).WantRefusal(400, refusal.InvalidRequest)
		for place, text := range map[string]string{
			"the upstream": fmt.Sprint(up.Hits("")), "the log": g.Log(), "the ledger": fmt.Sprint(storetest.Log(t, g.Store)), "the request": shown.Get("request"),
		} {
			equal(t, "a claim in "+place, strings.Contains(text, "claimed"), false)
		}
	})
}

func TestAClaimThatCannotBeKeptIsRefused(t *testing.T) {
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank)
	twice := g.Request(pay, small, "Gateway-Session", "a")
	twice.Header.Add("Gateway-Session", "b")
	for want, answer := range map[string]gatetest.Answer{
		"Gateway-Intent has 2001 bytes, and may have at most 2000": g.Send(pay, small, "Gateway-Intent", strings.Repeat("x", 2001)),
		"Gateway-Session has 258 bytes":                            g.Send("GET /bank/account", "", "Gateway-Session", strings.Repeat("%C3%A9", 129)),
		"Gateway-User is not UTF-8":                                g.Send(pay, small, "Gateway-User", "Zo\xeb"),
		"two different Gateway-Session":                            gatetest.Do(t, twice),
	} {
		if detail := answer.WantRefusal(400, refusal.InvalidRequest).Get("detail"); !strings.Contains(detail, want) {
			t.Errorf("got %q, want %q", detail, want)
		}
	}
	up.WantHits(t, "", 0)
	g.Send(pay, small, "Gateway-Session", strings.Repeat("%C3%A9", 128), "Gateway-User", "").Want(201)
}
