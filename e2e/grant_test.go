package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// granting is bank with grants, and with a tool that is held whatever it is sent.
var granting = edited(bank, "high: {wait: 0s}", "high: {wait: 0s, grants: {for: 8h, calls: 200}}") +
	`  note: {match: "PUT /notes/{name}", risk: high, redact: [body.secret]}` + "\n"

const session = "Gateway-Session"

func paying(n int) string { return fmt.Sprintf(`{"amount":%d}`, n) }

// grantFor has a payment of 5,000 held, and approves it with a grant, whose ID it returns. The payment is not sent.
func grantFor(t *testing.T, g *gatetest.Gateway, offer string) string {
	t.Helper()
	g.Grant("alice", g.Send(pay, paying(5000)).WantHeld().CallID(), offer).Want(200)
	return g.Admin("alice", "GET /grants", "").Want(200).Get("items.0.id")
}

func TestAGrantCoversNoWiderCallsAndIsOnRecord(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, granting)
		id := grantFor(t, g, `{"for":"1h","calls":3}`)
		g.Restart()
		covered := g.Send(pay, `{"amount":4000,"to":"anyone"}`).Want(201)
		equal(t, "a retry is a replay", g.Send(pay, `{"amount":4000,"to":"anyone"}`, key, "other").Want(201).Replayed(), true)
		g.Send(pay, paying(5001)).WantHeld()
		g.Send(pay, `{"amount":"lots"}`).WantHeld()
		g.Send(pay, `{}`).WantHeld()
		g.Send(pay, small).Want(201)
		g.Send(pay, `{"amount":4000,"to":"anyone"}`).WantHeld() // it ran before, and another write has since

		listed := g.Admin("alice", "GET /grants", "")
		equal(t, "its use", listed.Get("items.0.used"), "1")
		equal(t, "its sentence", listed.Get("items.0.covers"),
			"For 1 h, up to 3 more pay calls from anonymous need no approval if they would be held only for LARGE (body.amount up to 5000), whatever their other fields say.")
		g.Send(pay, paying(1001)).Want(201)
		g.Send(pay, paying(1002)).Want(201)
		g.Send(pay, paying(1003)).WantHeld()
		equal(t, "the live grants", g.Admin("alice", "GET /grants", "").Get("items.#"), "0")
		up.WantHits(t, "", 4)

		wantEvents(t, g, covered.CallID(), ledger.CallSending, ledger.CallSucceeded, ledger.CallJoined)
		for _, e := range g.Ledger() {
			if e.Call == covered.CallID() || e.Event == ledger.GrantGiven {
				equal(t, "the grant in "+string(e.Event), e.Grant+strings.Join(e.Givers, ","), id+"alice")
			}
		}
	})
}

func TestAGrantForAFloorKeepsAllButWhatMayVary(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, granting)
	const note = "PUT /bank/notes/a"
	id := g.Send(note, `{"text":"one","secret":"hunter22"}`, session, "s1").WantHeld().CallID()
	g.Grant("alice", id, `{"session":true,"vary":["body.text"]}`).Want(200)
	g.Send(note, `{"secret":"hunter22", "text":"two"}`, session, "s1").Want(201)
	g.Send(note, `{"text":"3","secret":"hunter22"}`, session, "s2").WantHeld()
	g.Send(note, `{"text":"4","secret":"hunter22"}`).WantHeld()
	g.Send(note, `{"text":"5","secret":"hunter23"}`, session, "s1").WantHeld()
	g.Send(note, `{"text":"6","secret":"hunter22","public":true}`, session, "s1").WantHeld()
	g.Send(note+"?force=1", `{"text":"7","secret":"hunter22"}`, session, "s1").WantHeld()
	g.Send(note, `{"text":"8","secret":"hunter22"}`, session, "s1", "On-Behalf-Of", "root").WantHeld()
	g.Send("PUT /bank/notes/b", `{"text":"9","secret":"hunter22"}`, session, "s1").WantHeld()
	up.WantHits(t, "", 1)
}

func TestAGrantThatCannotBeGivenApprovesNothing(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), granting)
	held := g.Send(pay, large).WantHeld()
	id := held.CallID()
	for offer, cause := range map[string]string{
		`{"for":"9h"}`: "at most 8 h", `{"for":"0s"}`: "with a unit", `{"for":"soon"}`: "with a unit", `{"for":3600}`: "a string",
		`{"calls":201}`: "at most 200", `{"calls":0}`: "1 call or more", `{"calls":"5"}`: "whole number",
		`{"session":true}`: "no session", `{"vary":["body.memo"]}`: "does not have", `{"vary":["body.*"]}`: "no # or *", `{"vary":["amount"]}`: "body.content",
		`{"call":5}`: "it takes for, calls",
	} {
		if detail := g.Grant("alice", id, offer).WantRefusal(400, refusal.InvalidRequest).Get("detail"); !strings.Contains(detail, cause) {
			t.Errorf("%s: %q does not say %q", offer, detail, cause)
		}
	}
	g.Grant("alice", g.Send(pay, `{}`).WantHeld().CallID(), `{}`).WantRefusal(400, refusal.InvalidRequest)
	g.Edit(", grants: {for: 8h, calls: 200}", "")
	g.Grant("alice", id, `{}`).WantRefusal(400, refusal.InvalidRequest)
	equal(t, "the call", stateOf(g, held), "held")
}

func TestAGrantTakesTheWholeQuorumAndItsNarrowestTerms(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), edited(granting, "wait: 0s,", "wait: 0s, quorum: 2,"))
	live := func() gatetest.Answer { return g.Admin("alice", "GET /grants", "") }
	half := g.Send(pay, large).WantHeld().CallID()
	g.Approve("alice", half).Want(200)
	equal(t, "the call", g.Grant("carol", half, `{}`).Want(200).Get("state"), "approved")

	id := g.Send("PUT /bank/notes/a", `{"a":{"x":1,"y":2},"b":3}`, session, "s").WantHeld().CallID()
	g.Grant("alice", id, `{"for":"1h","calls":9,"vary":["body.a","body.b"]}`).Want(200)
	g.Grant("alice", id, `{"calls":10}`).WantRefusal(409, refusal.Conflict)
	equal(t, "the grants so far", live().Get("items.#"), "0")
	for range 2 { // as by a double click
		g.Grant("carol", id, `{"for":"2h","calls":4,"session":true,"vary":["body.a.x"]}`).Want(200)
	}
	equal(t, "the grant", live().Get("items.#.[calls,session,vary,givers]"), `[[4,"s",["body.a.x"],["alice","carol"]]]`)
	equal(t, "its time", strings.HasPrefix(live().Get("items.0.covers"), "For 1 h,"), true)
}

func TestAGrantReleasesTheOldestHoldsThatItCovers(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, granting)
	var holds []gatetest.Answer
	for _, n := range []int{9000, 2001, 2002, 2003} {
		holds = append(holds, g.Send(pay, paying(n)).WantHeld())
	}
	g.Grant("alice", g.Send(pay, paying(5000)).WantHeld().CallID(), `{"calls":2}`).Want(200)
	for i, want := range []string{"held", "approved", "approved", "held"} {
		equal(t, fmt.Sprint("hold ", i), string(stateOf(g, holds[i])), want)
	}
	g.Send(pay, paying(2001)).Want(201)

	// Revoking a grant that is used up still stops what it has released.
	id := g.Ledger()[slices.IndexFunc(g.Ledger(), func(e ledger.Entry) bool { return e.Event == ledger.GrantGiven })].Grant
	equal(t, "its use", g.Admin("carol", "DELETE /grants/"+id, "").Want(200).Get("used"), "2")
	g.Admin("carol", "DELETE /grants/"+id, "").WantRefusal(404, refusal.NotFound)
	equal(t, "the released hold", g.Admin("alice", "GET /calls/"+holds[2].CallID(), "").Get("cause"), "grant_ended")
	g.Send(pay, paying(2002)).WantHeld()
	up.WantHits(t, "", 1)
}

func TestBudgetsPausesAndDenialsStillApplyUnderAGrant(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(granting, "reason: LARGE}", "reason: LARGE}\n      - {if: {body.to: {eq: thief}}, risk: deny, reason: THIEF}")+
		"budgets:\n  daily: {tools: [pay], sum: body.amount, limit: 6000, window: 24h, risk: high}\n")
	g.Send(pay, paying(4000)).WantHeld()
	g.Send(pay, paying(4001)).WantHeld()
	grantFor(t, g, `{}`)
	g.Send(pay, paying(4000)).Want(201)
	g.Send(pay, paying(4001)).WantHeld() // it was released while the budget had room
	g.Send(pay, paying(3000)).WantHeld()
	g.Send(pay, `{"amount":1500,"to":"thief"}`).WantRefusal(403, refusal.Denied)
	g.Admin("alice", "POST /pauses", `{"all":true}`).Want(200)
	g.Send(pay, paying(1500)).WantRefusal(423, refusal.Paused)
	equal(t, "its use", g.Admin("alice", "GET /grants", "").Get("items.0.used"), "2")
	up.WantHits(t, "", 1)
}

func TestAGrantLapsesWithWhatItRestsOn(t *testing.T) {
	for name, c := range map[string]struct {
		old, replacement string
		stands           bool
	}{
		"a rule":       {old: "gt: 1000", replacement: "gt: 1100"},
		"its terms":    {old: "wait: 0s,", replacement: "wait: 0s, expires: 2h,"},
		"its giver":    {old: "alice: {token: alice-token}", replacement: "alice: {token: alice-token, auditor: true}"},
		"its upstream": {old: "timeout: 30s", replacement: "preserve_host: true"},
		"another tool": {old: "risk: high, redact", replacement: "risk: deny, redact", stands: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := gatetest.Start(t, gatetest.NewUpstream(t, nil), granting)
			grantFor(t, g, `{}`)
			g.Edit(c.old, c.replacement)
			equal(t, "it covers", g.Send(pay, large).Status == 201, c.stands)
			equal(t, "it is listed as lapsed", g.Admin("alice", "GET /grants", "").Get("items.0.lapsed") == "", c.stands)
		})
	}
}

func TestAGrantEndsWithItsTimeOrItsApproval(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, granting)
	id := g.Send(pay, paying(5000)).WantHeld().CallID()
	g.Grant("alice", id, `{}`).Want(200)
	g.Admin("alice", "POST /calls/"+id+"/reject", `{}`).Want(200)
	g.Grant("alice", g.Send(pay, large).WantHeld().CallID(), `{"for":"50ms"}`).Want(200)
	gatetest.Eventually(t, "the grant's end", func() bool { return g.Admin("alice", "GET /grants", "").Get("items.#") == "0" })
	g.Send(pay, paying(1500)).WantHeld()
	up.WantHits(t, "", 0)
}

func TestAGrantOfNCallsAdmitsExactlyNAcrossReplicas(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := threeReplicas(t, gatetest.Redis(t), up, granting)
	grantFor(t, g[0], `{"calls":40}`)
	statuses := map[int]int{}
	for _, answer := range all(90, func(i int) func() gatetest.Answer { return g[i%3].Go(pay, paying(2000+i)) }) {
		statuses[answer.Status]++
	}
	equal(t, "the answers", fmt.Sprint(statuses), "map[201:40 428:50]")
	up.WantHits(t, "", 40)
}

func TestNoReplicaAdmitsACallAfterARevocation(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := threeReplicas(t, gatetest.Redis(t), up, edited(granting, "calls: 200", "calls: 100000"))
	id := grantFor(t, g[0], `{}`)
	var revoked atomic.Bool
	var writers sync.WaitGroup
	for w := range 9 {
		writers.Go(func() {
			for i := 0; ; i++ {
				begunAfter := revoked.Load()
				answer := g[w%3].Send(pay, fmt.Sprintf(`{"amount":2000,"n":"%d-%d"}`, w, i))
				if answer.Status != 428 && (begunAfter || answer.Status != 201) {
					t.Errorf("a call was answered %d; begun after the revocation: %t", answer.Status, begunAfter)
				}
				if begunAfter || answer.Status != 201 {
					return
				}
			}
		})
	}
	gatetest.Eventually(t, "some covered calls", func() bool { return len(up.Hits("")) > 50 })
	used := g[1].Admin("carol", "DELETE /grants/"+id, "").Get("used")
	revoked.Store(true)
	writers.Wait()
	equal(t, "the writes upstream", fmt.Sprint(len(up.Hits(""))), used)
}

func TestWhatAGrantOwesToWaitingCallsOutlivesACrash(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, granting)
		// Only the reviewer's own commit goes through, as if the gateway died just after it.
		onlyUntil := func(event ledger.Event) {
			var seen atomic.Bool
			g.Store.Break(func(change *store.Change) storetest.Fault {
				if hasEntry(change, event) {
					seen.Store(true)
				} else if seen.Load() {
					return storetest.Refused
				}
				return storetest.None
			})
		}
		waiting := g.Send(pay, large).WantHeld()
		onlyUntil(ledger.GrantGiven)
		id := grantFor(t, g, `{}`)
		equal(t, "the hold", stateOf(g, waiting), "held")
		g.Kill()
		g.Restart()
		g.AwaitState("alice", "/calls/"+waiting.CallID(), "approved")

		onlyUntil(ledger.GrantRevoked)
		g.Admin("alice", "DELETE /grants/"+id, "").Want(200)
		equal(t, "the released hold", stateOf(g, waiting), "approved")
		g.Store.Break(nil)
		g.Send(pay, large).WantHeld()
		equal(t, "the released hold", stateOf(g, waiting), "cancelled")
		up.WantHits(t, "", 0)
	})
}

func TestAnUnknownCallIsNotRepeatedOnceItsGrantIsRevoked(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(http.ResponseWriter, *http.Request) { gatetest.Drop() })
	g := gatetest.Start(t, up, edited(granting, "timeout: 30s", "timeout: 30s, repeatable: true"))
	id := grantFor(t, g, `{"calls":1}`)
	for range 2 {
		g.Send(pay, large, key, "k").WantRefusal(502, refusal.OutcomeUnknown)
	}
	g.Admin("alice", "DELETE /grants/"+id, "").Want(200)
	g.Send(pay, large, key, "k").WantRefusal(502, refusal.OutcomeUnknown)
	up.WantHits(t, "", 2)
}

func TestAGrantIsDeletedInTime(t *testing.T) {
	t.Parallel()
	g, stored := startCounted(t, gatetest.SQLite(t), gatetest.NewUpstream(t, nil), edited(granting, "wait: 0s,", "wait: 0s, expires: 3s,",
		"match: POST /pay", "match: POST /pay\n    idempotency: {dedupe: 100ms}")+briefRetention)
	grantFor(t, g, `{"for":"3s"}`)
	g.Send(pay, large).Want(201)
	stored.awaitEmpty(t)
}

func TestTheGatewaySendsAGrantsCallsInTheAgentsOrder(t *testing.T) {
	t.Parallel()
	var atOnce atomic.Int32
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		if atOnce.Add(1) > 1 {
			t.Error("two of them were sent at once")
		}
		time.Sleep(20 * time.Millisecond)
		atOnce.Add(-1)
	})
	g := threeReplicas(t, gatetest.Redis(t), up, edited(granting, "wait: 0s,", "wait: 0s, run: on_approval,"))
	var drafts, ids []string
	for i := range 8 {
		drafts = append(drafts, fmt.Sprintf(`{"text":"draft %d"}`, i))
		ids = append(ids, g[0].Send("PUT /bank/notes/a", drafts[i]).WantHeld().CallID())
	}
	g[1].Grant("alice", ids[4], `{"vary":["body.text"]}`).Want(200)
	g[2].AwaitState("alice", "/calls/"+ids[7], "succeeded")
	for i, hit := range up.WantHits(t, "", len(drafts)) {
		equal(t, "the next write", hit.Body, drafts[i])
	}
}

func TestARequestDoesNotOvertakeTheCallsThatAGrantHasReleased(t *testing.T) {
	t.Parallel()
	arrived, proceed := make(chan struct{}, 3), make(chan struct{})
	up := gatetest.NewUpstream(t, func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-proceed
	})
	g := threeReplicas(t, gatetest.Redis(t), up, edited(granting, "wait: 0s,", "wait: 0s, run: on_approval,"))
	const put = "PUT /bank/notes/a"
	drafts, last := []string{`{"text":"1"}`, `{"text":"2"}`, `{"text":"3"}`}, ""
	for _, draft := range drafts {
		last = g[0].Send(put, draft).WantHeld().CallID()
	}
	g[1].Grant("alice", last, `{"vary":["body.text"]}`).Want(200)
	<-arrived
	early := g[2].Send(put, drafts[2])
	close(proceed)
	if text := early.WantRefusal(409, refusal.InFlight).Get("detail"); !strings.HasPrefix(text, "NOT EXECUTED YET") {
		t.Errorf("the agent is told %q", text)
	}
	g[2].AwaitState("alice", "/calls/"+last, "succeeded")
	equal(t, "the call that answers", g[2].Send(put, drafts[2]).Want(200).CallID(), last)
	for i, hit := range up.WantHits(t, "", len(drafts)) {
		equal(t, "the next write", hit.Body, drafts[i])
	}
}

func TestAReadUnderAGrantIsSentAfresh(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), granting+"  peek: {match: GET /secrets, risk: high}\n")
	g.Grant("alice", g.Send("GET /bank/secrets", "").WantHeld().CallID(), `{"calls":2}`).Want(200)
	for _, want := range []string{"obj_1", "obj_2", "obj_3"} {
		equal(t, "the answer", g.Send("GET /bank/secrets", "").Want(201).Get("id"), want)
	}
}

func TestAGrantsSentenceNamesItsLimits(t *testing.T) {
	for _, c := range []struct{ rules, body, want string }{
		{"[{if: {body.items.#.n: {gt: 5}}, risk: high, reason: MANY}]", `{"items":[{"n":1},{"n":9}]}`, "MANY (body.items.#.n up to 9 in at most 1 value), whatever"},
		{`[{if: {body.n: {gt: "{{body.max}}"}}, risk: high, reason: OVER}]`, `{"n":9,"max":5}`, "OVER (body.n up to 9 against the same threshold), whatever"},
		{"[{if: {body.n: {gt: 1}}, risk: medium, reason: SOME}, {if: {body.n: {gt: 5}}, risk: high, reason: MANY}]", `{"n":9}`, "and are not of medium risk."},
		{"[{if: {body.pin: {ne: x}}, risk: high, reason: PIN}], redact: [body.pin]", `{"pin":"1234"}`, "PIN (body.pin as approved), whatever"},
		{"[{if: {body.n: {lt: 0}}, risk: high, reason: MINUS}], risk: high", `{"n":-2}`, "are the same as the approved call, and would be held for MINUS (body.n down to -2) alone"},
	} {
		g := gatetest.Start(t, gatetest.NewUpstream(t, nil), edited(granting, "approvals:", "approvals:\n  medium: {wait: 0s}")+"  try: {match: POST /try, rules: "+c.rules+"}\n")
		g.Grant("alice", g.Send("POST /bank/try", c.body).WantHeld().CallID(), `{}`).Want(200)
		if got := g.Admin("alice", "GET /grants", "").Get("items.0.covers"); !strings.Contains(got, c.want) {
			t.Errorf("%q does not say %q", got, c.want)
		}
	}
}
