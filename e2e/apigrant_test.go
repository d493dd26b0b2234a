package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// grantingShops is twoShops with grants, and with a tool that takes two approvals whatever it is sent.
var grantingShops = edited(twoShops, "{wait: 0s}", "{wait: 0s, grants: {for: 8h, calls: 200}}", "reviewers:", "reviewers:\n  carol: {token: carol-token}") +
	`  save: {upstream: bank, match: PUT /file, risk: high, approval: {quorum: 2}}` + "\n"

// deciding is a body with a held call's fingerprint, and further members.
func deciding(held gatetest.Answer, members string) string {
	return fmt.Sprintf(`{"fingerprint":%q,%s}`, held.Get("call.fingerprint"), members)
}

// statusText is what a page or a terminal says of the call in an answer.
func statusText(t *testing.T, answer gatetest.Answer) string {
	t.Helper()
	var c wire.AdminCall
	if err := json.Unmarshal([]byte(answer.Body), &c); err != nil {
		t.Fatal(err)
	}
	return c.StatusText()
}

func TestGrantsThroughTheAPI(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, grantingShops)
		admin := documented(t, g)
		const preview, approve, show, revoke = "GET /calls/{id}/grant?", "POST /calls/{id}/approve", "GET /calls/{id}", "DELETE /grants/{id}"
		waiting := g.Send(pay, paying(2000), asAgent("acme")...).WantHeld().CallID()
		g.Send(pay, paying(9000), asAgent("acme")...).WantHeld()
		foreign := g.Send(pay, paying(2000), asAgent("globex")...).WantHeld()
		held := g.Send(pay, paying(5000), asAgent("acme")...).WantHeld()

		for query, cause := range map[string]string{
			"for=9h": "at most 8 h", "for=soon": "with a unit", "calls=many": "whole number", "calls=0": "1 call or more", "calls=1&calls=2": "more than once",
			"session=s1": "true or false", "session=true": "no session", "vary=body.memo": "does not have", "call=5": `did you mean "calls"`, "vary=%zz": "cannot be read",
		} {
			if detail := admin("ann", preview+query, held.CallID(), "").WantRefusal(400, refusal.InvalidRequest).Get("detail"); !strings.Contains(detail, cause) {
				t.Errorf("%s: %q does not say %q", query, detail, cause)
			}
		}
		admin("ann", preview, foreign.CallID(), "").WantRefusal(404, refusal.NotFound)
		admin("audrey", preview, held.CallID(), "").WantRefusal(403, refusal.Forbidden)
		seen := admin("ann", preview+"for=1h&calls=&session=false", held.CallID(), "").Want(200)
		equal(t, "the preview", seen.Get("[offer,bounds,would_give,releases]"), `[{"for":"1h0m0s","calls":200},{"for":"8h0m0s","calls":200},true,1]`)
		equal(t, "the grants after a preview", admin("alice", "GET /grants", "", "").Get("items"), "[]")

		admin("audrey", approve, held.CallID(), deciding(held, `"grant":{}`)).WantRefusal(403, refusal.Forbidden)
		approved := admin("ann", approve, held.CallID(), deciding(held, `"grant":`+seen.Get("offer"))).Want(200)
		id := approved.Get("hold.granted")
		equal(t, "the approved call", approved.Get("[grant,hold.approvals.0.offer,hold.approvals.0.by_grant]"), "["+seen.Get("offer")+"]")
		admin("ann", preview, held.CallID(), "").WantRefusal(409, refusal.Conflict)
		use := `{"id":"` + id + `","givers":["ann"]}`
		released := admin("audrey", show, waiting, "")
		equal(t, "the released call", released.Get("[state,grant,hold.granted,hold.approvals.#.[reviewer,by_grant]]"), `["approved",`+use+`,[["ann",true]]]`)
		passed := admin("ann", show, g.Send(pay, paying(3000), asAgent("acme")...).Want(201).CallID(), "")
		equal(t, "the call that passed", passed.Get("[grant,hold]"), "["+use+"]")
		equal(t, "its status", statusText(t, passed), "It ran. A grant from ann stood in for its approval.")
		equal(t, "its calls", admin("ann", "GET /calls?grant="+id, "", "").Get("items.#.id"), fmt.Sprintf("[%q,%q]", passed.Get("id"), waiting))

		other := admin("alice", approve, foreign.CallID(), deciding(foreign, `"grant":{}`)).Want(200).Get("hold.granted")
		equal(t, "an auditor's list", admin("audrey", "GET /grants", "", "").Get("items.#"), "2")
		equal(t, "ann's list", admin("ann", "GET /grants", "", "").Get("items.#.[id,used,covers]"), fmt.Sprintf("[[%q,2,%q]]", id, seen.Get("covers")))
		admin("ann", revoke, other, "").WantRefusal(404, refusal.NotFound)
		admin("audrey", revoke, id, "").WantRefusal(403, refusal.Forbidden)
		equal(t, "the revoked grant", admin("ann", revoke, id, "").Want(200).Get("[used,revoked.reviewer]"), `[2,"ann"]`)
		equal(t, "the released call's status", statusText(t, admin("ann", show, waiting, "")),
			"It did not run: the grant that released it was revoked, or no longer covers it, as when a budget has run out.")
		up.WantHits(t, "", 1)
	})
}

func TestAPreviewSaysThatOthersMustOfferToo(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), grantingShops)
	admin := documented(t, g)
	const preview = "GET /calls/{id}/grant?vary=body.a&vary=body.b,c"
	id := g.Send("PUT /bank/file", `{"a":1,"b,c":2}`, asAgent("acme")...).WantHeld().CallID()
	g.Send("PUT /bank/file", `{"a":3,"b,c":4}`, asAgent("acme")...).WantHeld()
	first := admin("ann", preview, id, "").Want(200)
	equal(t, "the first preview", first.Get("[would_give,releases,offer.vary]"), `[false,0,["body.a","body.b,c"]]`)
	equal(t, "the hold", g.Grant("ann", id, first.Get("offer")).Want(200).Get("[state,hold.granted]"), `["held"]`)
	equal(t, "the second preview", admin("alice", preview, id, "").Want(200).Get("[would_give,releases]"), `[true,1]`)
}

func TestCounterOffersThroughTheAPI(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, twoShops)
	admin := documented(t, g)
	const amend, show, changes = "POST /calls/{id}/amend", "GET /calls/{id}", `"changes":{"body.amount":900,"body.memo":null}`
	held, foreign := g.Send(pay, `{"amount":2000,"memo":"x"}`, asAgent("acme")...).WantHeld(), g.Send(pay, large, asAgent("globex")...).WantHeld()
	admin("ann", amend, foreign.CallID(), deciding(foreign, changes)).WantRefusal(404, refusal.NotFound)
	admin("audrey", amend, held.CallID(), deciding(held, changes)).WantRefusal(403, refusal.Forbidden)

	rejected := admin("ann", amend, held.CallID(), deciding(held, changes)).Want(200)
	equal(t, "the original", rejected.Get("[state,cause,amended.changes]"), `["rejected","amended",{"body.amount":900,"body.memo":null}]`)
	equal(t, "its status", statusText(t, rejected), "It did not run, and will not. Its reviewer offered the agent a changed call in its place.")
	offered := admin("audrey", show, rejected.Get("amended.id"), "")
	equal(t, "the counter-offer", offered.Get("[state,amends,hold.proposed,hold.quorum]"), `["approved","`+held.CallID()+`",true,0]`)
	equal(t, "its status", statusText(t, offered),
		"It has not run. It is a reviewer's counter-offer, and runs only if its agent sends it before the hold expires.")

	ran := admin("ann", show, g.Send(pay, `{"amount":900,"memo":null}`, asAgent("acme")...).Want(201).CallID(), "")
	equal(t, "the call that ran", ran.Get("[amends,hold.proposed]")+statusText(t, ran), `["`+held.CallID()+`"]It ran.`)

	unsent := admin("alice", amend, foreign.CallID(), deciding(foreign, `"changes":{"body.amount":1500}`)).Want(200).Get("amended.id")
	equal(t, "a counter-offer that is taken back", statusText(t, admin("alice", "POST /calls/{id}/reject", unsent, "")),
		"It did not run, and will not. It was a reviewer's counter-offer, and ended before its agent sent it.")
	up.WantHits(t, "", 1)
}
