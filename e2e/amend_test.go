package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

func TestACounterOfferRunsOnlyWhenItsAgentSendsIt(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(bank, "wait: 0s", "wait: 0s, run: on_approval"))
		id := g.Send(pay, `{"amount": 9000, "to": "acme"}`, key, "k1").WantHeld().CallID()
		offered := g.Amend("alice", id, `{"body.amount": 1500}`).Want(200).Get("amended.id")
		equal(t, "a double click", g.Amend("alice", id, `{"body.amount": 1500}`).Want(200).Get("amended.id"), offered)
		g.Amend("carol", id, `{"body.amount": 1400}`).WantRefusal(409, refusal.Conflict)
		g.Admin("carol", "POST /calls/"+offered+"/run", "").WantRefusal(409, refusal.Conflict)
		g.Restart()
		equal(t, "the counter-offer", g.Admin("alice", "GET /calls/"+offered, "").Get("[state,hold.run_at]"), `["approved"]`)

		told := g.Send(pay, `{"amount": 9000, "to": "acme"}`, key, "k1").WantRefusal(403, refusal.ApprovalRejected)
		equal(t, "call.amended", told.Get("call.amended"), `{"id":"`+offered+`","changes":{"body.amount":1500}}`)
		equal(t, "the text has the change", strings.Contains(told.Get("detail"), "body.amount set to 1500"), true)
		g.Send(pay, `{"amount":1500,"to":"acme"}`, key, "k1").WantRefusal(422, refusal.IdempotencyMismatch)
		g.Send(pay, `{"amount":1500,"to":"other"}`, key, "k2").WantHeld()
		up.WantHits(t, "", 0)

		equal(t, "the call that ran", g.Send(pay, `{"to":"acme","amount":1500}`, key, "k3").Want(201).CallID(), offered)
		equal(t, "a retry", g.Send(pay, `{"to":"acme","amount":1500}`, key, "k3").Want(201).Replayed(), true)
		hit := up.WantHits(t, "", 1)[0]
		equal(t, "what was sent", hit.Body+hit.Header.Get(key), `{"amount": 1500, "to": "acme"}k3`)
		wantEvents(t, g, id, ledger.CallHeld, ledger.CallRejected)
		wantEvents(t, g, offered, ledger.CallHeld, ledger.CallApproved, ledger.CallJoined, ledger.CallTakenUp, ledger.CallSending, ledger.CallSucceeded)
	})
}

func TestACounterOfferKeepsItsSagaOpen(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank)
	g.Send(pay, small, saga, "s").Want(201)
	offered := g.Amend("alice", g.Send(pay, large, saga, "s").WantHeld().CallID(), `{"body.amount":900}`).Want(200).Get("amended.id")
	equal(t, "the saga", g.Send(pay, large, saga, "s").WantRefusal(403, refusal.ApprovalRejected).Header.Get("Saga-State"), "open")
	equal(t, "the call that ran", g.Send(pay, paying(900), saga, "s").Want(201).CallID(), offered)
	equal(t, "the saga", g.Send("POST /_gateway/sagas/s/complete", "").Want(200).Get("state"), "completed")
	up.WantHits(t, "", 2)
}

func TestACounterOfferIsHeldOnItsOwnVerdictsTerms(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(bank, "high: {wait: 0s}", "high: {wait: 0s}\n  critical: {wait: 0s, run: on_approval}",
		"reason: LARGE}", "reason: LARGE}\n      - {if: {body.amount: {gt: 5000}}, risk: critical, reason: HUGE}"))
	offered := g.Amend("alice", g.Send(pay, large).WantHeld().CallID(), `{"body.amount":6000}`).Want(200).Get("amended.id")
	equal(t, "the counter-offer", g.Admin("alice", "GET /calls/"+offered, "").Get("[state,risk,hold.approvals.#.reviewer]"), `["held","critical",["alice"]]`)
	equal(t, "the hold that the agent joins", g.Send(pay, paying(6000)).WantHeld().CallID(), offered)
	g.Approve("carol", offered).Want(200)
	g.AwaitState("alice", "/calls/"+offered, "succeeded") // the agent has sent it, so on_approval applies
	up.WantHits(t, "", 1)
}

func TestACounterOfferThatCannotBeMadeChangesNothing(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), edited(bank, "match: POST /pay", "match: POST /pay\n    redact: [body.card.number]",
		"reason: LARGE}", "reason: LARGE}\n      - {if: {body.to: {eq: thief}}, risk: deny, reason: THIEF}"))
	const body = `{"amount":2000,"to":"acme","card":{"number":"4242"}}`
	id := g.Send(pay, body).WantHeld().CallID()
	g.Send(pay, strings.Replace(body, "2000", "1999", 1)).WantHeld()
	for changes, c := range map[string]struct {
		status int
		cause  string
	}{
		`{}`: {400, "changes no value"}, `{"body.amount":2e3}`: {400, "changes no value"}, `{"amount":5}`: {400, "body.amount"},
		`{"body.memo":"x"}`: {400, "not in the request"}, `{"body.card.number":"1"}`: {400, "redacted"}, `{"body.card":{}}`: {400, "redacted"},
		`{"header.Accept":"x"}`: {400, "not one value"}, `{"body.to":"thief"}`: {403, "THIEF"}, `{"body.amount":1999}`: {409, "waiting for approval"},
		`{"body.to":"` + strings.Repeat("x", 64<<10) + `"}`: {400, "at most"},
	} {
		if answer := g.Amend("alice", id, changes); answer.Status != c.status || !strings.Contains(answer.Get("detail"), c.cause) {
			t.Errorf("%.40s: got %d %q, want %d and %q", changes, answer.Status, answer.Get("detail"), c.status, c.cause)
		}
	}
	g.Admin("alice", "POST /calls/"+id+"/amend", `{"fingerprint":"stale","changes":{"body.amount":5}}`).WantRefusal(409, refusal.Conflict)
	equal(t, "the calls", g.Admin("alice", "GET /calls", "").Get("items.#.state"), `["held","held"]`)
}

func TestACounterOfferIsJudgedByItsOwnTarget(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		gatetest.JSON(w, 200, `{"frozen":`+map[bool]string{true: "true", false: "false"}[strings.HasSuffix(r.URL.Path, "cold")]+`}`)
	})
	g := gatetest.Start(t, up, edited(bank, "match: POST /pay", "match: POST /pay\n    before: GET /accounts/{{body.to}}",
		"reason: LARGE}", "reason: LARGE}\n      - {if: {before.frozen: {eq: true}}, risk: deny, reason: FROZEN}"))
	const form = "application/x-www-form-urlencoded"
	id := g.Send(pay, "amount=2000&to=acme", "Content-Type", form).WantHeld().CallID()
	g.Amend("alice", id, `{"body.to":"cold"}`).WantRefusal(403, refusal.Denied)
	g.Amend("alice", id, `{"body.to":"a b","body.amount":1500}`).Want(200)
	g.Send(pay, "to=a%20b&amount=1500", "Content-Type", form).Want(200)
	equal(t, "what was sent", up.WantHits(t, "POST", 1)[0].Body, "amount=1500&to=a+b")
}

func TestAnAgentIsToldOnlyOfTheCounterOfferThatStands(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(bank, "match: POST /pay", "match: POST /pay\n    idempotency: {dedupe: 0s}"))
	const body = `{"amount":2000,"to":{"bank":"a"}}`
	retry := func() gatetest.Answer { return g.Send(pay, body, key, "k1").WantRefusal(403, refusal.ApprovalRejected) }
	id := g.Send(pay, body, key, "k1").WantHeld().CallID()
	for _, changes := range []string{`{"body.amount":5,"body.to.bank":"b"}`, `{"body.amount":50}`, `{"body.to":"c"}`} {
		id = g.Amend("alice", id, changes).Want(200).Get("amended.id")
	}
	equal(t, "the offer", retry().Get("call.amended"), `{"id":"`+id+`","changes":{"body.amount":50,"body.to":"c"}}`)
	equal(t, "the call that ran", g.Send(pay, `{"amount":50,"to":"c"}`, key, "k2").Want(201).CallID(), id)
	told := retry()
	if text := told.Get("detail"); told.Get("call.amended.state") != "succeeded" || strings.Contains(text, "may send") || !strings.Contains(text, "has already run") {
		t.Errorf("after it has run, the agent is told %s", told.Body)
	}
	up.WantHits(t, "", 1)
}

func TestAPausedRequestDoesNotTakeUpACounterOffer(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), edited(bank, "wait: 0s", "wait: 0s, run: on_approval"))
	offered := g.Amend("alice", g.Send(pay, large).WantHeld().CallID(), `{"body.amount":1500}`).Want(200).Get("amended.id")
	g.Admin("alice", "POST /pauses", `{"all":true}`).Want(200)
	g.Send(pay, paying(1500)).WantRefusal(423, refusal.Paused)
	equal(t, "the counter-offer", g.Admin("alice", "GET /calls/"+offered, "").Get("[hold.proposed,hold.run_at]"), "[true]")
}

func TestAnAgentIsToldTheLatestCommentOnACounterOffer(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), bank)
	id := g.Send(pay, large, key, "k").WantHeld().CallID()
	for _, step := range []struct{ action, members, comment string }{
		{"amend", `"changes":{"body.amount":800},`, "800 is fine"},
		{"amend", `"changes":{"body.amount":200},`, "only 200"},
		{"reject", "", "fraud, stop"},
	} {
		if step.action == "amend" {
			step.members += fmt.Sprintf(`"fingerprint":%q,`, g.Admin("alice", "GET /calls/"+id, "").Get("fingerprint"))
		}
		id = g.Admin("alice", "POST /calls/"+id+"/"+step.action, fmt.Sprintf(`{%s"comment":%q}`, step.members, step.comment)).Want(200).Get("amended.id")
		_, told, _ := strings.Cut(g.Send(pay, large, key, "k").Get("detail"), "Their comment: ")
		equal(t, "the comment", told, strconv.Quote(step.comment))
	}
}
