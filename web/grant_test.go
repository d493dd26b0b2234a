package web_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const grantDesk = `
upstreams: {shop: {url: "${UPSTREAM}"}}
agents: {acme-bot: {token: acme-token, tenant: acme}}
reviewers:
  alice: {token: alice-token}
  carol: {token: carol-token}
  outsider: {token: outsider-token, tenants: [globex]}
  auditor: {token: auditor-token, auditor: true}
approvals:
  high: {wait: 0s, grants: {for: 8h, calls: 200}}
  critical: {wait: 0s, quorum: 2, grants: {for: 30m, calls: 5}}
tools:
  pay:
    match: POST /pay
    summary: "Pay {{body.n}}"
    rules:
      - {if: {body.n: {gt: 100}}, risk: high, reason: LARGE}
      - {if: {body.n: {gt: 5000}}, risk: critical, reason: HUGE}
      - {if: {body.n: {gt: 50000}}, risk: deny, reason: OVER}
  note: {match: POST /notes, risk: high, redact: [body.secret]}
  mail: {match: POST /mail, rules: [{if: {body.to: {ne: boss}}, risk: high, reason: OUTSIDE}]}
  wire: {match: POST /wires, risk: high, approval: {grants: none}}
`

// ask has acme's agent send a call that is held, and returns its id.
func (s scene) ask(path, body string, headers ...string) string {
	s.t.Helper()
	return s.Send("POST /shop"+path, body, append(headers, "Gateway-Token", "acme-token")...).WantHeld().CallID()
}

func (s scene) wantState(id, state string) {
	s.t.Helper()
	if got := s.Admin("alice", "GET /calls/"+id, "").Get("state"); got != state {
		s.t.Fatalf("the call is %s, want %s", got, state)
	}
}

func (s scene) liveGrant() string { return s.Admin("alice", "GET /grants", "").Get("items.0.id") }

func TestAGrantIsOfferedOnlyWhereOneCanBeGiven(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	page := s.visit("alice", "/calls/"+s.hold("/pay", 500)).says(200, "Time, up to 8h", "Calls, up to 200", "!Only in this session", "!may vary", `!id="give"`, "!releases")
	if f := s.formOf("alice", page); f.values.Get("grant.for") != "1h" || f.values.Get("grant.calls") != "20" || f.values.Has("grant") {
		t.Errorf("the form starts with %v", f.values)
	}
	s.open("alice", s.hold("/pay", 6000)).preview("For 30 min, up to 5 more")
	s.open("alice", s.ask("/notes", `{"text":"a"}`, "Gateway-Session", "s1")).preview("in the approved call’s session", "Fields that may vary body.text")
	s.visit("alice", "/calls/"+s.ask("/mail", `{}`)).says(200, "No grant can be given with this call, because OUTSIDE comes from a field that is missing", "!grant-wanted")
	s.visit("alice", "/calls/"+s.hold("/wires", 1)).says(200, "!No grant", "!grant-wanted")
	s.visit("auditor", "/calls/"+s.hold("/pay", 500)).says(200, "!No grant", "!grant-wanted", "!counter-offer")
}

func TestNoTermsAreGivenWhoseSentenceWasNotShown(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	id := s.hold("/pay", 500)
	shown := func() decisionForm {
		return s.open("alice", id).with("comment", "fine by me").preview("For 1 h, up to 20 more")
	}

	shown().press("approve").says(400, "You ticked a grant, which that button does not give", "fine by me", "For 1 h")
	shown().edit("body.n", "400").press("give").says(400, "You changed body.n")
	shown().edit("body.n", "400").press("amend").says(400, "You ticked a grant")
	unticked := shown()
	unticked.values.Del("grant")
	unticked.press("give").says(400, "the grant is not ticked")
	for _, c := range [][3]string{{"grant.for", "9h", "at most 8 h"}, {"grant.for", "", "with a unit"}, {"grant.calls", "", "whole number"}, {"grant.calls", "0", "1 call or more"}, {"grant.calls", "201", "at most 200"}} {
		if again := s.formOf("alice", shown().with(c[0], c[1]).press("give").says(400, c[2], `!id="give"`)); again.values.Get(c[0]) != c[1] {
			t.Errorf("%s came back as %q, want %q", c[0], again.values.Get(c[0]), c[1])
		}
	}
	wider := shown().with("grant.calls", "200").press("give").says(400, "no longer the one that your page described", "up to 200 more")
	s.wantState(id, "held")

	f := s.formOf("alice", wider)
	f.press("give").then().says(200, "You approved this call.", "The grant was given. It released 0 waiting calls.", "With the offer of a grant: 200 calls within 1 h.")
	f.press("give").then().says(200, "You had already approved this call.")
	if listed := s.Admin("alice", "GET /grants", ""); listed.Get("items.#") != "1" || listed.Get("items.0.calls") != "200" {
		t.Errorf("the grants are %s", listed.Body)
	}
}

func TestAGrantTakesAnOfferFromTheWholeQuorum(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	offer := func(id string) {
		s.open("alice", id).with("grant.calls", "2").preview("Your offer is not enough.", "Approve and offer this grant").press("give").then().says(200, "No grant is given yet.")
	}
	plain, granted := s.hold("/pay", 6000), s.hold("/pay", 7000)
	offer(plain)
	s.open("carol", plain).press("approve").then().says(200, "No grant was given", "!A grant was given")
	if id := s.liveGrant(); id != "" {
		t.Fatalf("plain Approve gave the grant %s", id)
	}
	offer(granted)
	s.open("carol", granted).preview("is given only if you offer one too", "up to 2 more", "Approve and give this grant").press("give").then().says(200, "The grant was given.")
	s.visit("carol", "/grants").says(200, "alice, carol", "0 of 2 calls")

	late := s.hold("/pay", 8000)
	s.Approve("alice", late).Want(200)
	s.visit("carol", "/calls/"+late).says(200, "it has been approved without one", "!grant-wanted")
}

func TestPagesTellWhatAGrantDid(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	released, unsent, wider, approved := s.hold("/pay", 300), s.hold("/pay", 301), s.hold("/pay", 900), s.hold("/pay", 500)
	s.open("alice", approved).preview("Right now it would release 2 other waiting calls").press("give").then().says(200, "It released 2 waiting calls.",
		"A grant was given with this approval.", "It also revokes the grant that was given with it.")
	s.write("acme", "/pay", 300).Want(200)
	passed, id := s.write("acme", "/pay", 200).Want(200).CallID(), s.liveGrant()
	s.write("acme", "/pay", 5).Want(200)

	s.visit("alice", "/calls/"+passed).says(200, "passed under a grant, so no one reviewed it", "!Approved by").follow("See the grant").says(200, "3 of 20 calls", "Time left")
	s.visit("alice", "/calls/"+released).says(200, "A grant released this call", "A grant stood in for alice, who did not review this call", "!Approved by")
	s.visit("alice", "/agents").follow("1 live grant").says(200, "body.n up to 500").follow("3 of 20 calls").
		says(200, "Pay 200", "under a grant", "Pay 300", "Pay 301", "released by a grant", "!Pay 500", "!Pay 900", "!>Pay 5<")
	s.visit("alice", "/calls").says(200, "approved with a grant")
	s.visit("alice", "/overview").says(200, "Held 4 Approved 1 Rejected 0 By a grant 2 Undecided 1")
	s.visit("alice", "/calls?decision=granted").says(200, "Pay 300", "Pay 301", "!Pay 200", "!Pay 500")

	s.visit("auditor", "/grants").says(200, "3 of 20 calls", "!Revoke")
	s.visit("auditor", "/grants/"+id+"/revoke", "", "").says(403)
	s.visit("outsider", "/grants").says(200, "No live grants")
	s.visit("outsider", "/calls?grant="+id).says(200, "!Pay")
	s.visit("outsider", "/events?grants="+id).says(404)
	s.visit("outsider", "/grants/"+id).says(404)
	s.visit("outsider", "/grants/"+id+"/revoke", "", "").says(404)

	s.visit("carol", "/grants/"+id+"/revoke", "", "").then().says(200, "You revoked the grant. It had admitted 3 calls.", "It was revoked by carol.", "!Time left", "!/revoke")
	s.visit("alice", "/grants/"+id+"/revoke", "", "").then().says(200, "had already been revoked")
	s.visit("alice", "/calls/"+unsent).says(200, "It did not run", "It was revoked by carol.")
	s.visit("alice", "/calls/"+approved).says(200, "It was revoked by carol.", "!It also revokes")
	s.visit("alice", "/ledger").says(200, "A grant from alice, for up to 20 calls until", "Under a grant from alice.", "The grant from alice admits no more calls.")

	s.Grant("alice", wider, `{}`).Want(200)
	s.visit("alice", "/calls/"+wider+"/reject", "", "").then().says(200, "The grant that came with its approval is revoked too.")
	s.visit("alice", "/grants").says(200, "No live grants")
	s.up.WantHits(t, "", 3)
}

func TestTheNavigationHasGrantsWhileAnyCanBeGivenOrIsLive(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	s.visit("alice", "/").follow("Grants").says(200, "No live grants")
	s.Grant("alice", s.hold("/pay", 500), `{}`).Want(200)
	s.Edit(", grants: {for: 8h, calls: 200}", "")
	s.Edit(", grants: {for: 30m, calls: 5}", "")
	s.visit("alice", "/").follow("Grants").says(200, "It covers nothing now. The tool's rules, terms or upstream have changed")
	s.visit("outsider", "/").says(200, "!/grants")
	s.Admin("alice", "DELETE /grants/"+s.liveGrant(), "").Want(200)
	s.visit("alice", "/").says(200, "!/grants")
}

func TestHostileTextStaysTextInGrantsAndCounterOffers(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	const short = `"'><x-evil onevil=1>%s` + "\u202e" // a sentence spells out only a short value
	s.open("alice", s.ask("/mail", fmt.Sprintf(`{"to":%q}`, short))).with("grant", "on").press("preview").says(200, "give this grant").staysText("a value in a sentence", 2)

	field := "body." + short
	note := func(n int) string {
		return s.ask("/notes", fmt.Sprintf(`{%q:%q,"n":%d}`, short, strings.TrimSuffix(hostile, "\u202e"), n), "Gateway-Session", url.PathEscape(hostile))
	}
	f := s.open("alice", note(1)).with("grant.vary", key(field))
	s.visit("alice", "/calls/"+f.values.Get("held")+"/grant?"+f.values.Encode()).staysText("a fetched sentence", 1)
	f.with("grant", "on").press("preview").staysText("a field that may vary", 4)
	f.preview().press("give").then().says(200, "The grant was given.").staysText("an offer", 4)
	s.visit("alice", "/grants").staysText("a grant", 2)
	s.visit("alice", "/grants?agent="+url.QueryEscape(hostile)).staysText("an agent's grants", 1)

	f = s.open("alice", note(2)).edit(field, "\n"+hostile)
	f.with("grant.for", hostile, "grant", "on").press("approve").staysText("refused terms", 3)
	f.values.Del("grant")
	f.press("approve").staysText("a refused approval", 3)
	f.press("amend").then().says(200, "Rejected with a counter-offer").staysText("the changes", 5)
}

func TestACallsPageShowsWhatCameBeforeItInItsSession(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	var ids []string
	for n := 11; n <= 18; n++ {
		ids = append(ids, s.write("acme", "/pay", n, "Gateway-Session", "s&1").CallID())
		s.write("acme", "/pay", n+10, "Gateway-Session", "other")
	}
	s.visit("alice", "/calls/"+ids[0]).says(200, "!Earlier in this session")
	s.visit("alice", "/calls/"+ids[2]).says(200, "Earlier in this session", "Pay 11", "Pay 12", "!Pay 14", "!Pay 2", "!All of the session")
	s.visit("alice", "/calls/"+ids[7]).says(200, "Pay 17", "Pay 13", "!Pay 12").follow("All of the session’s calls").says(200, "Pay 11", "!Pay 2")
}
