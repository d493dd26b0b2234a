package web_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

const desk = `
upstreams: {shop: {url: "${UPSTREAM}", timeout: 1s, breaker: false}}
agents:
  acme-bot: {token: acme-token, tenant: acme}
reviewers:
  alice: {token: alice-token, roles: [finance]}
  carol: {token: carol-token, roles: [finance]}
  dave: {token: dave-token, roles: [legal]}
approvals: {high: {wait: 0s}, critical: {wait: 0s, quorum: 2}}
sagas: {on_stuck: stop}
tools:
  pay: {match: POST /payments, summary: "Pay {{body.n}}", redact: [body.card], undo: {request: POST /refunds, body: {n: "{{body.n}}", to: "{{body.card}}"}}}
  book: {match: POST /bookings, summary: "Book {{body.n}}", undo: "DELETE /bookings/{{body.n}}"}
  mail: {match: POST /mail, summary: "Mail {{body.n}}"}
  wire: {match: POST /wires, summary: "Wire {{body.n}}", risk: high}
  big: {match: POST /big, summary: "Big {{body.n}}", risk: critical}
  sign: {match: POST /sign, risk: high, approval: {roles: [legal]}}
  lose: {match: POST /lose}
  send:
    match: POST /send
    reconcile: {request: GET /sent, succeeded: {response.found: {eq: true}}}
`

// selecting is the inbox's form, with these calls ticked.
func (s scene) selecting(action string, ids ...string) []string {
	fields := []string{"action", action}
	for _, id := range ids {
		fields = append(fields, "call", id+" "+s.Admin("alice", "GET /calls/"+id, "").Get("fingerprint"))
	}
	return fields
}

func (s scene) hold(path string, n int) string { return s.write("acme", path, n).WantHeld().CallID() }

func TestABulkDecisionSaysWhatItDidAndDidNotDo(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	wires, big, rejected := []string{s.hold("/wires", 1), s.hold("/wires", 2)}, s.hold("/big", 3), s.hold("/wires", 4)
	s.Admin("carol", "POST /calls/"+rejected+"/reject", "").Want(200)
	all := s.selecting("approve", append(wires, big, rejected)...)
	sent := s.visit("alice", "/?q=acme&risk=", all...)
	sent.then().says(200, "You approved 2 calls. The sending is up to the agent", "You approved 1 call. That is not enough to run. Still needed: 1 approval.",
		"Not approved: 1 call. This call has been rejected, so it cannot be approved. Wire 4", "Search: acme")
	sent.visit(sent.next()).says(200, "!You approved 2") // as a reload gets it

	s.visit("alice", "/", all...).then().says(200, "You had already approved 3 calls. This changed nothing.", "!You approved 3")
	s.visit("alice", "/", s.selecting("reject", wires[0], big, rejected)...).then().
		says(200, "You revoked the approval of 1 call.", "You rejected 1 call.", "Not rejected: 1 call. This call has already been rejected.")
	s.visit("alice", "/", "action", "approve", "comment", "kept").says(400, "Nothing was done. Select the calls first.")
}

func TestOnlyTheGatewayCanLeaveANoticeAndOnlyForItsOwnPage(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	path := "/calls/" + s.hold("/wires", 1)
	sent := s.visit("alice", path+"/reject", "comment", "no")
	cookie, _, _ := strings.Cut(sent.Header.Get("Set-Cookie"), ";")
	sent.visit("/", "Cookie", cookie).says(200, "!You rejected")
	sent.visit(path, "Cookie", cookie, "Toolgate-Redraw", "1").says(200, "!You rejected")
	sent.visit(path, "Cookie", cookie+"0").says(200, "!You rejected")
	sent.then().says(200, "You rejected this call. Nothing has run, and nothing will.")
	s.visit("alice", path+"/reject", "comment", "no").then().says(200, "You had already rejected this call.")
}

func TestARejectionThatComesTooLateSaysSo(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), strings.Replace(desk, "timeout: 1s", "timeout: 30s", 1))
	letGo := make(chan struct{})
	s.kept.Store("POST /wires", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-letGo }))
	id := s.hold("/wires", 1)
	s.Approve("carol", id).Want(200)
	answer := s.Go("POST /shop/wires", `{"n":1}`, "Gateway-Token", "acme-token")
	s.AwaitState("alice", "/calls/"+id, "sending")
	s.visit("alice", "/calls/"+id+"/reject", "comment", "stop").then().says(200, "already been sent, so it cannot be stopped")
	close(letGo)
	answer().Want(200)
	s.visit("alice", "/calls/"+id).says(200, "It ran.", "Too late to stop it, as it had been sent: a rejection by alice", "!Rejected by")
	s.visit("carol", "/calls/"+id+"/reject", "comment", "").then().says(200, "This call has already run, so it cannot be rejected.", "!is succeeded")
}

func TestNextVisitsEverythingThatNeedsTheReviewer(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	want := []string{"/calls/" + s.write("acme", "/lose", 1).CallID(), "/sagas/stuck", "/calls/" + s.hold("/big", 1)}
	for n := range 7 { // more than a group shows
		want = append(want, "/calls/"+s.hold("/wires", n))
	}
	s.write("acme", "/mail", 1, "Saga-Id", "stuck").Want(200)
	s.Admin("alice", "POST /sagas/stuck/abort", "").Want(200)
	s.AwaitState("alice", "/sagas/stuck", "needs_attention")
	s.hold("/sign", 1)
	s.Approve("alice", s.hold("/big", 2)).Want(200)

	round := func(visit func(path string)) (visited []string) {
		for to := s.visit("alice", "/next").next(); to != "/" && !slices.Contains(visited, to); {
			visited = append(visited, to)
			visit(to)
			to = s.visit("alice", s.visit("alice", to).find(`id="next" href="([^"]*)"`)).next()
		}
		return visited
	}
	if got := round(func(string) {}); !slices.Equal(got, want) {
		t.Errorf("passing them by: visited %q, want %q", got, want)
	}
	everyOther := 0
	if got := round(func(path string) {
		if everyOther++; everyOther%2 == 1 {
			s.Admin("alice", "POST "+path+"/reject", "")
		}
	}); !slices.Equal(got, want) {
		t.Errorf("deciding some: visited %q, want %q", got, want)
	}
	newScene(t, gatetest.SQLite(t), desk).visit("alice", "/next").then().says(200, "Nothing else needs you.")
}

func TestAnUnknownCallSaysWhyAndWhatItsProbesFound(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	s.visit("alice", "/calls/"+s.write("acme", "/lose", 1).CallID()).says(200, "The connection broke after the request had left")
	s.answer("POST /mail", 503, "")
	s.visit("alice", "/calls/"+s.write("acme", "/mail", 1).CallID()).says(200, "The upstream answered 503 Service Unavailable, which shows neither")

	s.kept.Store("POST /send", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	s.answer("GET /sent", 200, `{"found":false}`)
	path := "/calls/" + s.write("acme", "/send", 1).WantRefusal(502, refusal.OutcomeUnknown).CallID()
	s.visit("alice", path).says(200, "It timed out: shop gave no answer within 1 s.", "It changed nothing. It never arrived, or it arrived and had no effect.")
	s.visit("alice", path+"/reconcile", "", "").then().
		says(200, "asked about this call, which settled nothing. It answered 200 OK, which matches none", "The last probe,", "proved nothing")
	s.visit("alice", path+"/resolve", "outcome", "succeeded", "response", `{"id":`).says(400, "The response is not JSON: it ends too soon", "!jsontext")
	s.visit("alice", path+"/resolve", "outcome", "not_sent").then().says(200, "You settled this call. Outcome: no effect.", "Settled as having changed nothing by alice")
	s.visit("alice", path+"/resolve", "outcome", "failed").then().says(200, "This call ended with no effect, so there is nothing to resolve.")
}

func TestASagasPageHasEachUndoAndWhoDidWhat(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		s, saga := newScene(t, backend, desk), []string{"Saga-Id", "trip", "Gateway-Token", "acme-token"}
		s.answer("DELETE /bookings/7", 409, `{"error":"already boarded"}`)
		s.answer("POST /refunds", 422, `{"error":"the card 4242424242424242 is closed"}`)
		s.answer("POST /mail", 400, "")
		s.write("acme", "/bookings", 7, saga...).Want(200)
		paid := s.Send("POST /shop/payments", `{"n":8,"card":"4242424242424242"}`, saga...).Want(200).CallID()
		s.write("acme", "/mail", 9, saga...).Want(400)
		stuck := func() shown {
			s.AwaitState("alice", "/sagas/trip", "needs_attention")
			return s.visit("alice", "/sagas/trip")
		}
		refund := []string{`POST /refunds to shop { "n": 8, "to": "[redacted]" }`, "422 Unprocessable Entity", "the card [redacted] is closed", "!42424242"}
		page := stuck().says(200, append(refund, "Mail 9 was refused, with status 400")...)
		s.visit("alice", "/calls/"+paid).says(200, refund...)
		s.submit(page, "/sagas/trip/retry").then().says(200, "You retried the undo of 1 step.")

		page = stuck()
		s.submit(page, "/sagas/trip/resolve", "comment", "refunded by hand", page.find(`name="(waiting\.[^"]*)"`), "send").then().
			says(200, "You marked 1 step as dealt with.", "It goes on to undo 1 other step.")
		stuck().says(200, "DELETE /bookings/7", "already boarded", "!{{")
		s.Admin("carol", "POST /sagas/trip/resolve", `{"comment":"rang the airline"}`).Want(200)
		history := s.AwaitState("alice", "/sagas/trip", "compensated").Get("history.#.reviewer")
		s.visit("alice", "/sagas/trip").says(200, "alice retried the undo of 1 step", "alice marked 1 step as dealt with", "refunded by hand",
			"carol marked 1 step as dealt with", "rang the airline", "dealt with by a person: alice", "dealt with by a person: carol")
		if history != `["alice","alice","carol"]` {
			t.Errorf("the API's history is %s", history)
		}
	})
}

func TestARetryThatCanSendNothingSaysWhy(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), strings.NewReplacer(`"DELETE /bookings/{{body.n}}"`, "POST /lose", "on_stuck: stop", "on_stuck: continue").Replace(desk))
	s.write("acme", "/bookings", 1, "Saga-Id", "trip").Want(200)
	s.write("acme", "/mail", 1, "Saga-Id", "trip").Want(200)
	s.visit("alice", "/sagas/trip/abort", "", "").then().says(200, "You aborted this saga.", "alice aborted it")
	s.visit("alice", "/sagas/trip/abort", "", "").then().says(200, "This saga had already failed. This changed nothing.")
	s.AwaitState("alice", "/sagas/trip", "needs_attention")
	page := s.visit("alice", "/sagas/trip").says(200, "The connection broke after the request had left")
	s.submit(page, "/sagas/trip/retry").then().says(200, "Nothing was sent.", "the undo may already have run: 1 step",
		"no undo that the config can build: 1 step", "alice asked for a retry, which had nothing that it could send")
	s.up.WantHits(t, "POST /lose", 1)
}

func TestEndingASagaCoversOnlyTheStepsThatWereShown(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	for action, end := range map[string]string{"abort": "compensated", "complete": "completed"} {
		path := "/sagas/" + action
		s.write("acme", "/bookings", len(action), "Saga-Id", action).Want(200)
		page := s.visit("alice", path)
		time.Sleep(2 * time.Millisecond) // a saga's changes are told apart by the millisecond
		s.write("acme", "/bookings", 100+len(action), "Saga-Id", action).Want(200)
		page = s.submit(page, path+"/"+action).then().says(200, "so this request did nothing. Look again.", "It is open")
		s.submit(page, path+"/"+action).then().says(200, "this saga.", "!Look again")
		s.AwaitState("alice", path, end)
		s.submit(page, path+"/"+action).then().says(200, "This changed nothing.")
	}
	s.up.WantHits(t, "DELETE /bookings/105", 1)
	s.up.WantHits(t, "", 6) // four steps, and the undos of two
}

func TestApprovingAPausedCallSaysThatThePauseStopsIt(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	one, other := s.hold("/wires", 1), s.hold("/wires", 2)
	s.visit("alice", "/pauses", "tool", "wire").next()
	s.visit("alice", "/calls/"+one+"/approve", "fingerprint", s.Admin("alice", "GET /calls/"+one, "").Get("fingerprint")).then().
		says(200, "You approved this call. A pause stops the sending", "!up to the agent")
	s.visit("alice", "/", s.selecting("approve", other)...).then().says(200, "You approved 1 call. A pause stops the sending")
	s.up.WantHits(t, "", 0)
}

func TestACallSettledAsHavingChangedNothingMayStillHaveArrived(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	s.kept.Store("POST /wires", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	id := s.hold("/wires", 1)
	s.Approve("alice", id).Want(200)
	s.write("acme", "/wires", 1).WantRefusal(502, refusal.OutcomeUnknown)
	gatetest.Eventually(t, "the send's deadline", func() bool {
		return s.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"not_sent"}`).Status == 200
	})
	s.visit("alice", "/calls/"+id).says(200, "The last try was settled as having changed nothing.", "!did not reach")
	s.up.WantHits(t, "POST /wires", 1)
}

func TestALateRejectionRevokesNoApproval(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	id := s.hold("/wires", 1)
	page, inbox := s.visit("alice", "/calls/"+id), s.visit("alice", "/")
	s.Approve("carol", id).Want(200)
	s.submit(page, "/calls/"+id+"/reject").then().says(200, "nothing was rejected", "Revoke the approval")
	s.submit(inbox, "/", s.selecting("reject", id)...).then().says(200, "Not rejected: 1 call.", "nothing was rejected")
	s.write("acme", "/wires", 1).Want(200)
	s.up.WantHits(t, "POST /wires", 1)
}
