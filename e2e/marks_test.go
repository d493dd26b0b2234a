package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

const helpdesk = `
upstreams:
  desk: {url: "${UPSTREAM}"}
  crm: {url: "${UPSTREAM}"}
  mail: {url: "${UPSTREAM}"}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s, run: on_retry}}
tools:
  ticket: {upstream: desk, match: "GET /tickets/{id}", marks: [untrusted]}
  take-ticket: {upstream: desk, match: POST /next, marks: [untrusted]}
  customer: {upstream: crm, match: "GET /customers/{id}", marks: [private]}
  search:
    upstream: crm
    match: GET /search
    rules: [{if: {query.in: {eq: customers}}, marks: [private]}]
  email:
    upstream: mail
    match: POST /emails
    idempotency: {dedupe: 0s}
    rules:
      - if: {session.marks.untrusted: {present: true}, session.marks.private: {present: true}}
        risk: high
        reason: MAY_LEAK
`

const (
	readTicket   = "GET /desk/tickets/7"
	readCustomer = "GET /crm/customers/42"
	sendEmail    = "POST /mail/emails"
)

// chat is an agent's session. The one with no name sends no Gateway-Session.
type chat struct {
	*gatetest.Gateway
	name string
}

func (c chat) do(line, body string, headers ...string) gatetest.Answer {
	if c.name != "" {
		headers = append(headers, "Gateway-Session", c.name)
	}
	return c.Send(line, body, headers...)
}

func (c chat) read(lines ...string) {
	for _, line := range lines {
		c.do(line, "").Want(201)
	}
}

func (c chat) email() gatetest.Answer {
	return c.do(sendEmail, fmt.Sprintf(`{"text":"from %s"}`, c.name))
}

func markEntries(g *gatetest.Gateway) string {
	var found []string
	for _, e := range g.Ledger() {
		if e.Event == ledger.SessionMarked || e.Event == ledger.AgentMarked {
			found = append(found, fmt.Sprintf("%s %s %s", e.Event, e.Tool, e.Note))
		}
	}
	return strings.Join(found, "; ")
}

func TestASendIsHeldOnceItsSessionHasReadBoth(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, helpdesk)
		one, other := chat{g, "one"}, chat{g, "other"}
		one.read(readTicket, readTicket)
		other.read(readCustomer)
		one.email().Want(201)
		other.email().Want(201)

		one.read(readCustomer)
		g.Kill()
		g.Restart()
		held := one.email().WantHeld()
		other.email().Want(201)
		up.WantHits(t, "POST /emails", 3)

		seen := g.Admin("alice", "GET /calls/"+held.CallID(), "")
		equal(t, "the marks", seen.Get("marks.#.name"), `["private","untrusted"]`)
		equal(t, "what left them", seen.Get("marks.#.left_by.#.summary"), `[["GET /customers/42"],["GET /tickets/7"]]`)
		wantText(t, page(t, g, "alice", "GET /calls/"+held.CallID(), ""), "GET /tickets/7")
		if told := held.Body + one.do("GET /_gateway/calls/"+held.CallID(), "").Want(200).Body; strings.Contains(told, "/tickets/7") {
			t.Errorf("the agent is told of other calls: %s", told)
		}
		equal(t, "the ledger", markEntries(g), "session.marked ticket untrusted; session.marked customer private; session.marked customer private")

		g.Approve("alice", held.CallID()).Want(200)
		one.email().Want(201)
		one.email().WantHeld()
		up.WantHits(t, "POST /emails", 4)
	})
}

func TestLeavingOutTheSessionShedsNoMark(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), helpdesk)
	chat{g, "one"}.read(readTicket)
	chat{g, "two"}.read(readCustomer)
	chat{g, ""}.email().WantHeld()
	chat{g, "three"}.email().Want(201)

	chat{g, ""}.read(readCustomer)
	id := chat{g, "one"}.email().WantHeld().CallID()
	equal(t, "whose they are", g.Admin("alice", "GET /calls/"+id, "").Get("marks.#.left_by.0.shared"), "[true]")
	chat{g, "three"}.email().Want(201)
}

func TestPerAgentIgnoresTheSessionButNotTheAgent(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), helpdesk+"sessions: {per: agent}\nagents: {a: {token: a-token}, b: {token: b-token}}\n")
	as := func(agent, session, line string) gatetest.Answer {
		return chat{g, session}.do(line, "", "Gateway-Token", agent+"-token")
	}
	as("a", "one", readTicket).Want(201)
	as("a", "two", readCustomer).Want(201)
	as("a", "three", sendEmail).WantHeld()
	as("b", "three", sendEmail).Want(201)
}

func TestMarksEndWhenTheirSessionIsIdle(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), helpdesk+"sessions: {idle: 200ms}\n")
	one := chat{g, "one"}
	one.read(readTicket, readCustomer)
	equal(t, "the ledger", markEntries(g), "session.marked ticket untrusted; session.marked customer private")
	// A call with no session sees the session's marks, and does not renew them.
	tries := 0
	gatetest.Eventually(t, "an email that passes", func() bool {
		tries++
		return g.Send(sendEmail, fmt.Sprintf(`{"try":%d}`, tries)).Status == 201
	})
	one.do(sendEmail, "{}").Want(201)
}

func TestEveryWayToAnAnswerMarksItsReader(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/gone") {
			gatetest.JSON(w, http.StatusNotFound, `{"error":"a stranger's words"}`)
			return
		}
		gatetest.JSON(w, http.StatusCreated, "{}")
	})
	g := gatetest.Start(t, up, helpdesk)
	taken := chat{g, "taker"}.do("POST /desk/next", "{}", key, "k").Want(201).CallID()
	for name, read := range map[string]func(chat){
		"taker":     func(chat) {},
		"replay":    func(c chat) { equal(t, "replayed", c.do("POST /desk/next", "{}", key, "k").Replayed(), true) },
		"poll":      func(c chat) { c.do("GET /_gateway/calls/"+taken, "").Want(200) },
		"lookalike": func(c chat) { c.read("GET /desk/Tickets/7/") },
		"head":      func(c chat) { c.read("HEAD /desk/tickets/7") },
		"error":     func(c chat) { c.do("GET /desk/tickets/gone", "").Want(404) },
	} {
		t.Run(name, func(t *testing.T) {
			c := chat{g, name}
			c.read(readCustomer)
			read(c)
			equal(t, "the email's fate", c.email().Code(), refusal.ApprovalRequired)
		})
	}
	up.WantHits(t, "POST /next", 1)
}

func TestARuleMarksOnlyWhereItMatches(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), helpdesk)
	one := chat{g, "one"}
	one.read(readTicket, "GET /crm/search?in=articles")
	one.email().Want(201)
	one.read("GET /crm/search?in=customers")
	one.email().WantHeld()
}

func TestACallThatGetsNoAnswerLeavesNoMark(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), edited(helpdesk, "marks: [private]}\n", "marks: [private], risk: high}\n"))
	one := chat{g, "one"}
	one.read(readTicket)
	id := one.do(readCustomer, "").WantHeld().CallID()
	one.do("GET /_gateway/calls/"+id, "").Want(200)
	one.email().Want(201)
	g.Approve("alice", id).Want(200)
	one.read(readCustomer)
	one.email().WantHeld()
}

func TestAStreamIsMarkedBeforeItsFirstByte(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	defer close(finish)
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusCreated)
		if strings.HasPrefix(r.URL.Path, "/tickets") {
			fmt.Fprint(w, "x")
			_ = http.NewResponseController(w).Flush()
			<-finish
		}
	})
	g := gatetest.Start(t, up, helpdesk)
	one := chat{g, "one"}
	one.read(readCustomer)
	stream, err := http.DefaultClient.Do(g.Request(readTicket, "", "Gateway-Session", "one"))
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	if _, err := io.ReadFull(stream.Body, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	one.email().WantHeld()
}

func TestAnAnswerIsWithheldIfItsMarkCannotBeStored(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, helpdesk)
	one := chat{g, "one"}
	g.Store.Break(func(change *store.Change) storetest.Fault {
		if hasEntry(change, ledger.SessionMarked) {
			return storetest.Lost
		}
		return storetest.None
	})
	if body := one.do(readTicket, "").WantRefusal(503, refusal.StoreUnavailable).Body; strings.Contains(body, "obj_") {
		t.Errorf("the answer got out: %s", body)
	}
	one.do("POST /desk/next", "{}").WantRefusal(503, refusal.StoreUnavailable)
	up.WantHits(t, "POST", 0)

	g.Store.Break(nil)
	one.read(readTicket, readCustomer)
	one.email().WantHeld()
}

func TestMarksHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := threeReplicas(t, gatetest.Redis(t), up, helpdesk)
	for i := range 30 {
		name := fmt.Sprint("chat-", i)
		chat{g[(i+2)%3], name}.email().Want(201) // so that this replica has seen the session with no marks
		for _, answer := range all(2, func(n int) func() gatetest.Answer {
			return g[(i+n)%3].Go([]string{readTicket, readCustomer}[n], "", "Gateway-Session", name)
		}) {
			answer.Want(201)
		}
		chat{g[(i+2)%3], name}.email().WantHeld()
	}
	up.WantHits(t, "POST /emails", 30)
}

func TestAnApprovalDoesNotCoverMarksThatNowDenyTheCall(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(helpdesk, "        risk: high\n", "        risk: deny\n", "POST /emails\n", "POST /emails\n    risk: high\n"))
	one := chat{g, "one"}
	id := one.email().WantHeld().CallID()
	one.read(readTicket, readCustomer)
	g.Approve("alice", id).Want(200)
	one.email().WantRefusal(403, refusal.Denied)
	up.WantHits(t, "POST /emails", 0)
}

func TestARecordedReadIsKeptAndNeverReplayed(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(helpdesk, "marks: [private]}\n", "marks: [private], record: true, redact: [query.pin]}\n"))
	one := chat{g, "one"}
	first, second := one.do(readCustomer+"?pin=9876", "").Want(201), one.do(readCustomer+"?pin=9876", "").Want(201)
	if first.CallID() == "" || first.CallID() == second.CallID() || second.Replayed() {
		t.Fatalf("the reads are the calls %q and %q", first.CallID(), second.CallID())
	}
	up.WantHits(t, "GET /customers/42", 2)
	kept := g.Admin("alice", "GET /calls/"+first.CallID(), "")
	equal(t, "the record", kept.Get("[state,effect,session,request.line]"), `["succeeded","read","one","GET /customers/42"]`)

	one.read(readTicket)
	held := g.Admin("alice", "GET /calls/"+one.email().WantHeld().CallID(), "")
	equal(t, "the calls behind the mark", held.Get("marks.0.left_by.#.call"), fmt.Sprintf("[%q,%q]", first.CallID(), second.CallID()))
	if strings.Contains(kept.Body+held.Body+fmt.Sprint(g.Ledger()), "9876") {
		t.Errorf("a redacted value is shown: %s %s", kept.Body, held.Body)
	}
}

func TestAGrantOpensNoWayOutForWhatWasRead(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(helpdesk, "run: on_retry", "run: on_retry, grants: {for: 1h, calls: 20}",
		"        reason: MAY_LEAK\n", "        reason: MAY_LEAK\n      - {if: {body.urgent: {present: true}}, risk: high, reason: URGENT}\n"))
	one := chat{g, "one"}
	g.Grant("alice", one.do(sendEmail, `{"urgent":true,"to":"a"}`).WantHeld().CallID(), `{}`).Want(200)
	one.do(sendEmail, `{"urgent":true,"to":"b"}`).Want(201)
	one.read(readTicket, readCustomer)
	one.do(sendEmail, `{"urgent":true,"to":"c"}`).WantHeld()

	g.Grant("alice", one.do(sendEmail, `{"to":"boss","text":"1"}`).WantHeld().CallID(), `{"vary":["body.text"]}`).Want(200)
	one.do(sendEmail, `{"to":"boss","text":"2"}`).Want(201)
	one.do(sendEmail, `{"to":"stranger","text":"2"}`).WantHeld()
	up.WantHits(t, "POST /emails", 2)
}

func TestARecordedReadThatWentWrongSaysWhatHappened(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/lost") {
			gatetest.Drop()
		}
		gatetest.JSON(w, http.StatusInternalServerError, `{"error":"half a record"}`)
	})
	g := gatetest.Start(t, up, edited(helpdesk, "marks: [private]}\n", "marks: [private], record: true}\n"))
	g.Send(readCustomer, "").Want(500)
	broken := g.Admin("alice", "GET /calls/"+g.Send(readCustomer, "").Want(500).CallID(), "")
	equal(t, "the record", broken.Get("[state,result.json.error]"), `["failed","half a record"]`)
	up.WantHits(t, "GET /customers/42", 2)
	wantText(t, page(t, g, "alice", "GET /calls/"+g.Send("GET /crm/customers/lost", "").WantRefusal(503, refusal.UpstreamUnreachable).CallID(), ""), "may have reached the upstream")
}

func TestAnAnonymousAgentKeepsItsMarksAcrossCredentials(t *testing.T) {
	t.Parallel()
	one := chat{gatetest.Start(t, gatetest.NewUpstream(t, nil), helpdesk), "one"}
	one.do(readTicket, "", "Authorization", "Bearer for-the-desk").Want(201)
	one.do(readCustomer, "", "Cookie", "for=the-crm").Want(201)
	one.do(sendEmail, "{}", "Authorization", "Bearer for-the-mail").WantHeld()
}

func TestAnApprovedCallIsJudgedWithTheMarksOfWhoeverAsksForIt(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(helpdesk, "        risk: high\n", "        risk: deny\n", "POST /emails\n", "POST /emails\n    risk: high\n"))
	g.Approve("alice", chat{g, "clean"}.do(sendEmail, "{}").WantHeld().CallID()).Want(200)
	marked := chat{g, "marked"}
	marked.read(readTicket, readCustomer)
	marked.do(sendEmail, "{}").WantRefusal(403, refusal.Denied)
	up.WantHits(t, "POST /emails", 0)
}

func TestACallThatTheGatewaySendsLeavesTheMarksOfItsLastJudging(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), edited(helpdesk, "run: on_retry", "run: on_approval",
		"POST /next, marks: [untrusted]", "POST /next, risk: high, rules: [{if: {session.marks.private: {present: true}}, marks: [untrusted]}]"))
	one := chat{g, "one"}
	id := one.do("POST /desk/next", "{}").WantHeld().CallID()
	one.read(readCustomer)
	g.Approve("alice", id).Want(200)
	equal(t, "the poll", one.do("GET /_gateway/calls/"+id+"?wait=1m", "").Get("state"), "succeeded")
	one.email().WantHeld()
}

func TestWhatLeftAMarkIsNotQuotedPastRetention(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), helpdesk+"retention: {keys: 1s, bodies: 1s}\n")
	one := chat{g, "one"}
	one.read(readCustomer)
	id := one.email().Want(201).CallID()
	gatetest.Eventually(t, "the end of the summary", func() bool {
		return g.Admin("alice", "GET /calls/"+id, "").Get("marks.0.left_by.0.[tool,summary]") == `["customer"]`
	})
}
