package web_test

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

const incident = `
upstreams: {shop: {url: "${UPSTREAM}"}}
agents:
  acme-bot: {token: acme-token, tenant: acme}
  globex-bot: {token: globex-token, tenant: globex}
reviewers:
  alice: {token: alice-token, roles: [finance]}
  insider: {token: insider-token, tenants: [acme]}
  auditor: {token: auditor-token, auditor: true}
approvals: {high: {wait: 0s}}
tools:
  pay:
    match: POST /payments
    summary: "Pay {{body.n}}"
    undo: {request: POST /refunds, body: {n: "{{body.n}}"}}
  mail: {match: POST /mail, summary: "Mail {{body.n}}"}
  wire: {match: POST /wires, risk: high, approval: {run: on_approval}}
  lose: {match: POST /lose}
  secret: {match: POST /globex, agents: [globex-bot]}
  edit:
    match: PUT /notes/{id}
    before: GET /notes/{{path.id}}
    undo: {request: "PUT /notes/{{path.id}}", body: "{{before}}"}
budgets:
  own: {tools: [pay], sum: body.n, limit: 100000, window: 1h, per: agent}
  team: {tools: [pay], limit: 500, window: 1h, per: tenant}
  everyone: {tools: [pay], limit: 900, window: 1h}
  payee: {tools: [pay], limit: 70, window: 1h, per: body.n}
  theirs: {tools: [secret], limit: 5, window: 1h}
`

const callsField = `name="calls" value="([^"]*)"`

// rewind confirms a preview, and returns the rewind's path once it is in a state.
func (s scene) rewind(preview, state string) string {
	path := s.visit("alice", preview, "calls", s.visit("alice", preview).find(callsField), "comment", "refund loop").next()
	s.AwaitState("alice", path, state)
	return path
}

func TestEachReviewerSeesTheAgentsAndButtonsThatAreTheirs(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		s := newScene(t, backend, incident)
		s.write("acme", "/payments", 30).Want(200)
		s.write("acme", "/payments", 40).Want(200)
		held := s.write("acme", "/wires", 1).WantHeld().CallID()
		s.write("acme", "/wires", 2).WantHeld()
		s.write("globex", "/payments", 7).Want(200)

		s.visit("alice", "/agents").says(200, "acme-bot acme 4 calls in the last 20 min · 2 held Stop", "globex-bot globex 1 call in the last 20 min · none held",
			"own 70 of 100000 in", "own 7 of 100000 in", "team 2 of 500 calls", "everyone 3 of 900 calls", "payee up to 70 calls in 1 h Counted for each body.n", "theirs 0 of 5", "Pay 40")
		s.visit("insider", "/agents").says(200, "own 70 of", "everyone up to 900", "!globex", "!theirs", "!secret", "!Pay 7", `!name="all"`)
		s.visit("insider", "/agents?agent=globex-bot").says(404, "There is no agent")
		s.visit("insider", "/pauses", "agent", "globex-bot").says(400, "Nothing was paused")
		s.visit("insider", "/pauses", "tool", "pay", "comment", "kept").says(403, "more than your tenants", "kept")
		s.visit("alice", "/pauses", "all", "on", "tool", "pay").says(400, "not both")
		s.visit("auditor", "/pauses", "agent", "acme-bot").says(403, "An auditor")
		s.visit("alice", "/calls").says(200, "Nothing is paused")

		s.visit("alice", "/pauses", "agent", "globex-bot", "comment", "their secret").next()
		s.visit("alice", "/pauses", "tool", "wire", "comment", "bank is down").next()
		s.write("globex", "/payments", 8).WantRefusal(423, refusal.Paused)
		s.visit("insider", "/ledger").says(200, "Paused: tool wire", "bank is down", "!globex", "!their secret", "!/resume")
		s.visit("auditor", "/agents").says(200, "2 pauses", "their secret", `!action="/pauses`, "!/undo")
		s.visit("alice", "/calls/"+held).says(200, "A pause stops this call", "when the pause is lifted", "!right away")

		own := s.visit("insider", s.visit("insider", "/pauses", "agent", "acme-bot").next()).says(200, "Paused: acme-bot by insider", `!id="stop-`)
		resume := own.find(`action="(/pauses/[^"]*)"`)
		s.visit("auditor", resume, "next", "/").says(403, "An auditor")
		s.write("acme", "/payments", 50).WantRefusal(423, refusal.Paused)
		if next := s.visit("insider", resume, "next", "//elsewhere.example").next(); next != "/" {
			t.Errorf("Resume leads to %s", next)
		}
		s.visit("insider", resume, "next", "/").says(404, "lifted already")
		s.write("acme", "/payments", 50).Want(200)
	})
}

func TestManyAgentsAndPausesMakeSmallPagesThatKeepTheirOrder(t *testing.T) {
	agents := "agents:\n"
	for i := range 45 {
		agents += fmt.Sprintf("  bot-%02d: {token: b%[1]d-token}\n", i)
	}
	s := newScene(t, gatetest.SQLite(t), strings.Replace(incident, "agents:\n", agents, 1))
	s.write("b44", "/mail", 1).Want(200)
	const first = `<h2 id="name-\w+"><a href="/agents\?agent=([^"]*)"`
	open := s.visit("alice", "/agents").says(200, "Page 1 of 3", "!agent=bot-30")
	s.write("b30", "/mail", 1).Want(200)
	s.write("b30", "/mail", 2).Want(200)
	if redrawn, reloaded := s.visit("alice", open.find(`data-self="([^"]*)"`)).find(first), s.visit("alice", "/agents").find(first); redrawn != "bot-44" || reloaded != "bot-30" {
		t.Errorf("the first agent is %s when the page redraws itself, and %s when it is reloaded", redrawn, reloaded)
	}
	s.visit("alice", "/agents?q=+BOT-07").says(200, "bot-07 0 calls", "!agent=bot-08")
	for i := range 12 {
		s.visit("alice", "/pauses", "agent", fmt.Sprintf("bot-%02d", i)).next()
	}
	s.visit("alice", "/").says(200, "12 pauses: bot-11;", "7 more pauses", "!bot-06")
	s.visit("alice", "/pauses").says(200, "Paused: bot-00")
}

func TestWithNoAgentsConfiguredAnonymousCanBeStopped(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), accounts+"budgets: {edits: {tools: [amend], limit: 9, window: 1h, per: agent}}")
	id := s.Send("POST /shop/accounts/1", "{}").WantHeld().CallID()
	s.Approve("alice", id).Want(200)
	s.Send("POST /shop/accounts/1", "{}").Want(200)
	s.visit("alice", "/agents").says(200, "anonymous 1 call in", "edits 1 of 9")
	s.visit("alice", "/undo?agent=anonymous&since=20m").says(200, "Undo 1 call", "anonymous is not paused")
	s.visit("alice", "/pauses", "agent", "anonymous").next()
	s.Send("POST /shop/accounts/2", "{}").WantRefusal(423, refusal.Paused)
}

func TestAConfirmationStartsExactlyWhatWasPreviewed(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		s := newScene(t, backend, incident)
		const preview = "/undo?agent=acme-bot&since=20m"
		s.visit("alice", preview).says(200, "Nothing to undo")
		paid := s.write("acme", "/payments", 1, "Saga-Id", "done").Want(200).CallID()
		s.Send("POST /_gateway/sagas/done/complete", "", "Gateway-Token", "acme-token").Want(200)
		s.write("acme", "/payments", 2).Want(200)
		s.write("acme", "/payments", 3, "Saga-Id", "open").Want(200)
		mailed := s.write("acme", "/mail", 4).Want(200).CallID()
		s.write("acme", "/lose", 5).WantRefusal(502, refusal.OutcomeUnknown)
		s.write("globex", "/payments", 6).Want(200)

		for path, text := range map[string]string{
			"/undo?agent=acme-bto&since=20m": `There is no agent "acme-bto"`, "/undo?since=noon": "cannot be read", "/undo": "Choose the calls",
			"/undo?agnet=acme-bot": "agnet", "/undo?state=held": "Only calls that succeeded", "/undo?since=1h&call=" + paid: "not both",
		} {
			s.visit("alice", path).says(400, text, `!name="calls"`)
		}
		s.visit("insider", "/undo?since=20m").says(200, "Pay 2", "!Pay 6")
		s.visit("alice", s.visit("alice", "/calls?tenant=globex&limit=5").find(`id="undo"[^>]* href="([^"]*)"`)).says(200, "Pay 6", "Undo 1 call")
		s.visit("alice", "/calls").says(200, "!/undo")
		s.visit("auditor", "/calls?tenant=globex").says(200, "!/undo")
		s.visit("auditor", "/calls/"+paid).says(200, "!/undo")
		s.visit("alice", "/calls/"+mailed).says(200, "Its tool has no undo", "!/undo")
		s.visit("alice", "/undo?call="+mailed).says(200, "Nothing here can be undone", `!name="calls"`)
		stale := s.visit("alice", preview).says(200, "Cannot be undone 1 May have run 1 Left out 1 Will be undone 2", "Its tool has no undo", "saga open, which has not ended",
			`POST /refunds to shop { "n": 2 }`, "acme-bot is not paused", "sends 2 requests, and leaves 1 call").find(callsField)
		s.up.WantHits(t, "POST /refunds", 0)

		single := s.rewind(s.visit("alice", "/calls/"+paid).find(`id="undo"[^>]* href="([^"]*)"`), "compensated")
		s.visit("alice", "/calls/"+paid).says(200, "This call: undone", "Rewind made by alice", "refund loop", "!/undo", "!failed")
		s.visit("alice", "/sagas/done").says(200, "asked to undo 1 of its 1 step", "a rewind : undone", "!steps stand")
		s.visit("alice", single).says(200, "Rewind of 1 call from acme-bot (acme)", "Made by alice", "refund loop", "!failed", "!Opened by")

		s.visit("alice", "/pauses", "agent", "acme-bot").next()
		fresh := s.visit("alice", preview, "calls", stale, "comment", "typed").then().
			says(200, "Nothing was undone", "already undone", "Already in a rewind 1", "Undo 1 call", "typed", "!is not paused").find(callsField)
		s.up.WantHits(t, "POST /refunds", 1)
		s.visit("alice", s.visit("alice", "/").find(`action="(/pauses/[^"]*)"`), "next", "/").next()
		s.write("acme", "/payments", 7).Want(200) // after the preview
		path := s.visit("alice", preview, "calls", fresh).next()
		s.AwaitState("alice", path, "needs_attention")
		s.visit("alice", path).says(200, "Left for a person 1 Undone 1", "Mail 4 NOT UNDONE", "Mark as dealt with")
		s.visit("auditor", path).says(200, "Mail 4", "!Mark as dealt with")
		if hits := s.up.WantHits(t, "POST /refunds", 2); !strings.Contains(hits[1].Body, "2") {
			t.Errorf("the second refund is %s", hits[1].Body)
		}

		s.rewind("/undo?tool=pay", "compensated") // of both tenants' calls
		s.visit("alice", "/sagas").says(200, "Rewind of 2 calls from 2 agents Made by alice: refund loop finished", "!anonymous")
		s.visit("insider", s.visit("insider", "/calls?q=Pay+7").find(`href="(/calls/[^"]*)"`)).says(200, "This call: undone", "!refund loop", "!/sagas/rewind")
	})
}

func TestALongRewindComesInPagesAndIsSettledInOneChoice(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), incident+"sagas: {on_stuck: stop}")
	for n := 1; n <= 60; n++ {
		s.write("acme", "/payments", n).Want(200)
	}
	s.write("acme", "/mail", 0).Want(200)
	const preview = "/undo?agent=acme-bot&since=20m"
	all := s.visit("alice", preview).says(200, "Will wait for a person 60", "Pay 36 ", "!Pay 35").find(`class="more" href="([^"]*)"`)
	s.write("acme", "/payments", 61).Want(200)
	s.visit("alice", all+"&page=3").says(200, "Page 3 of 3", "Pay 10 ", "!Pay 11", "Start the rewind") // as of the first page

	path := s.rewind(preview, "needs_attention")
	waiting := s.visit("alice", path).says(200, "Left for a person 1 Still to undo 60 Undone 1", "the undos of 60 calls", "!Pay 35").find(callsField)
	s.visit("alice", path+"/resolve", "calls", waiting).says(400, "The choice for a waiting undo")
	s.up.WantHits(t, "POST /refunds", 1)
	s.visit("alice", path+"/resolve", "calls", waiting, "waiting", "send").next()
	s.AwaitState("alice", path, "compensated")
	s.up.WantHits(t, "POST /refunds", 61)
	s.visit("alice", path+"?show=undone&page=9").says(200, "Undone 61 Dealt with by a person 1", "Page 3 of 3", "Pay 1 ", "!Pay 12")
}

func TestAPageShowsOnlySoManyChangedValuesAndSaysSo(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), incident)
	note := func(value string) string { return "{" + manyKeys(39, value) + `"z":` + value + "}" }
	for _, path := range []string{"/notes/1", "/notes/2", "/notes/3"} {
		s.kept.Store(path, note("1"))
		s.Send("PUT /shop"+path, note("2"), "Gateway-Token", "acme-token").Want(200)
		s.kept.Store(path, note("3"))
	}
	page := s.visit("alice", s.rewind("/undo?since=1h", "needs_attention")).says(200, "Not shown: 20 changed values", "covers 3 calls, and changes that this page does not show")
	if n := strings.Count(page.Body, "When checked"); n != 60 {
		t.Errorf("the page has %d changed values", n)
	}
	s.up.WantHits(t, "PUT", 3)
}

func TestAPauseIsJudgedByTheConfigInForce(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), incident)
	pause := func(reviewer, body string) gatetest.Answer { return s.Admin(reviewer, "POST /pauses", body) }
	if detail := pause("insider", `{"agent":"acme-bot","tool":"secre"}`).WantRefusal(400, refusal.InvalidRequest).Get("detail"); strings.Contains(detail, "secret") {
		t.Errorf("another tenant's tool is suggested: %s", detail)
	}
	pause("alice", `{"agent":"acme-bot","tool":"secret"}`).WantRefusal(400, refusal.InvalidRequest)
	pause("alice", `{"tool":"secret","comment":"their mishap"}`).Want(200)
	s.visit("insider", "/agents").says(200, "Nothing is paused", "!secret", "!their mishap")
	s.visit("alice", "/agents?agent=acme-bot").says(200, "Paused: tool secret", "!class=\"paused", "!without effect")

	s.Edit("  theirs: {tools: [secret], limit: 5, window: 1h}\n", "")
	s.Edit("  secret: {", "  hidden: {")
	s.visit("alice", "/calls").says(200, "1 without effect", "This stops nothing now")
	if s.Admin("alice", "GET /pauses", "").Get("items.0.matches_nothing") != "true" {
		t.Error("the API does not say that the pause matches nothing")
	}

	held := s.write("acme", "/wires", 1).WantHeld()
	moved := pause("insider", `{"agent":"acme-bot"}`).Want(200).Get("id")
	if s.Approve("alice", held.CallID()).Want(200).Get("paused_by") != moved {
		t.Error("the approved call does not name its pause")
	}
	s.visit("alice", "/agents?agent=acme-bot").says(200, "1 approved")
	s.visit("alice", "/calls/"+held.CallID()).says(200, "cannot while it is paused", "!sends it by itself")
	s.Edit("agents:\n  acme-bot: {token: acme-token, tenant: acme}", "agents:\n  acme-bot: {token: acme-token, tenant: globex}\n  other: {token: other-token, tenant: acme}")
	s.Admin("insider", "DELETE /pauses/"+moved, "").WantRefusal(404, refusal.NotFound)
	s.write("acme", "/payments", 1).WantRefusal(423, refusal.Paused)
}

func TestAConfirmationIsForThePolicyPreviewedAndSaysWhatItLeftOut(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), incident)
	const preview = "/undo?agent=acme-bot&since=20m"
	s.write("acme", "/payments", 1).Want(200)
	s.write("acme", "/payments", 2, "Saga-Id", "open").Want(200)
	s.write("acme", "/lose", 3).WantRefusal(502, refusal.OutcomeUnknown)
	stale := s.visit("alice", preview).says(200, "It leaves out 2 calls that may still stand", "See its saga")
	s.Edit("POST /refunds", "POST /credits")
	fresh := s.submit(stale, preview).then().says(200, "The config has changed since the preview", "POST /credits")

	path := s.submit(fresh, preview).next()
	if again := s.submit(fresh, preview).next(); again != path {
		t.Errorf("a second tap leads to %s, and the first to %s", again, path)
	}
	s.AwaitState("alice", path, "compensated")
	s.up.WantHits(t, "POST /credits", 1)
	s.up.WantHits(t, "POST /refunds", 0)
	s.write("acme", "/payments", 4).Want(200)
	leftOut := s.visit("alice", path).says(200, "This rewind left out 2 calls").find(`id="left-out" href="([^"]*)"`)
	s.visit("alice", leftOut).says(200, "May have run 1 Left out 1 Already in a rewind 1", "!Pay 4")
	s.Admin("alice", "GET /rewinds/candidates?agent=&since=20m", "").WantRefusal(400, refusal.InvalidRequest)
}

func TestLeaveToResendIsForWhatThePageShowed(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), strings.Replace(incident, "POST /refunds", "POST /lose", 1))
	path := s.rewind("/undo?call="+s.write("acme", "/payments", 1).Want(200).CallID(), "needs_attention")
	page := s.visit("alice", path)
	s.submit(page, path+"/retry", "resend_unknown", "on").next()
	s.AwaitState("alice", path, "needs_attention")
	s.submit(page, path+"/retry", "resend_unknown", "on").then().says(200, "changed since your page was drawn")
	s.submit(page, path+"/resolve").then().says(200, "changed since your page was drawn")
	s.up.WantHits(t, "POST /lose", 2)
}
