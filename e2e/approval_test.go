package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

func TestAHoldSaysSoInEveryPlaceThatClientsLook(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), bank)
		held := g.Send(pay, large).WantHeld()
		link := g.AdminURL() + "/calls/" + held.CallID()
		detail := "NOT EXECUTED. A person must approve this call (LARGE). Send the same request again later; do not change or split it. " +
			"Pass on this link, where a reviewer can decide: " + link
		for path, want := range map[string]string{
			"type": "urn:toolgate:approval_required", "title": "Held for approval", "status": "428",
			"detail": detail, "message": detail, "error.message": detail, "error.type": "gateway_error", "error.code": "approval_required",
			"call.id": held.CallID(), "call.state": "held", "call.risk": "high", "call.reasons": `["LARGE"]`, "call.url": link,
		} {
			equal(t, path, held.Get(path), want)
		}
		equal(t, "its headers", held.Header.Get("Content-Type")+" "+held.Header.Get("X-Should-Retry"), "application/json false")
	})
}

func TestAHoldsLinkFollowsTheConfigAndSignsNobodyIn(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), edited(bank, "reviewers:", "x-reviewers:"))
	held := g.Send(pay, large).WantHeld()
	equal(t, "the link where the operator signs in by one", held.Get("call.url"), g.AdminURL()+"/calls/"+held.CallID())
	equal(t, "its page is open", gatetest.Do(t, gatetest.NewRequest(t, "GET "+held.Get("call.url"), "")).Status == http.StatusOK, false)

	g = gatetest.Start(t, gatetest.NewUpstream(t, nil), bank+`admin: {url: "https://gate.example.com/"}`)
	held = g.Send(pay, large).WantHeld()
	equal(t, "the configured link", held.Get("call.url"), "https://gate.example.com/calls/"+held.CallID())
	g.Admin("alice", "POST /calls/"+held.CallID()+"/reject", "").Want(200)
	equal(t, "a rejection has a link", strings.Contains(g.Send(pay, large).WantRefusal(403, refusal.ApprovalRejected).Body, "gate.example.com"), false)
}

func TestAWaitingAgentMerelySeesASlowAnswer(t *testing.T) {
	t.Parallel()
	for _, run := range []string{"on_retry", "on_approval"} {
		t.Run(run, func(t *testing.T) {
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up := gatetest.NewUpstream(t, nil)
				g := gatetest.StartOn(t, backend, up, edited(bank, "wait: 0s", "wait: 30s, run: "+run))
				answer := g.Go(pay, large)
				g.Approve("alice", g.AwaitCall("alice", call.Held)).Want(200)
				equal(t, "the answer", answer().Want(201).Get("id"), "obj_1")
				equal(t, "marked as a replay", answer().Replayed(), false)
				up.WantHits(t, "", 1)
			})
		})
	}
}

func TestAnApprovalIsSpentOnce(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank)
		id := g.Send(pay, large, key, "k").WantHeld().CallID()
		var approvers sync.WaitGroup
		for _, reviewer := range []string{"alice", "alice", "carol"} {
			approvers.Go(func() { g.Approve(reviewer, id) })
		}
		approvers.Wait()
		up.WantHits(t, "", 0)
		for _, answer := range all(10, func(i int) func() gatetest.Answer { return g.Go(pay, large, key, []string{"k", fmt.Sprint(i)}[i%2]) }) {
			equal(t, "the call", answer.Want(201).CallID(), id)
		}
		g.Restart()
		equal(t, "after a restart", g.Send(pay, large, key, "k").Want(201).Replayed(), true)
		g.Admin("alice", "POST /calls/"+id+"/reject", `{}`).WantRefusal(409, refusal.Conflict)
		up.WantHits(t, "", 1)
	})
}

func TestAnApprovalCoversOnlyTheExactCall(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank+twoAgents)
		const reviewed = `{"amount":2000,"to":"acct_1"}`
		id := g.Send(pay, reviewed, token, "bot-token", "X-Request-Id", "first").WantHeld().CallID()
		g.Admin("alice", "POST /calls/"+id+"/approve", `{"fingerprint":"`+strings.Repeat("0", 64)+`"}`).WantRefusal(409, refusal.Conflict)
		g.Approve("alice", id).Want(200)

		seen := map[string]bool{id: true}
		for _, answer := range []gatetest.Answer{
			g.Send(pay, `{"amount":9000,"to":"acct_1"}`, token, "bot-token"),
			g.Send(pay+"?fast=1", reviewed, token, "bot-token"),
			g.Send(pay, reviewed, token, "other-token"),
			g.Send(pay, reviewed, token, "bot-token", "Stripe-Account", "acct_2"),
			g.Send(pay, reviewed, token, "bot-token", saga, "s"),
		} {
			seen[answer.WantHeld().CallID()] = true
		}
		equal(t, "distinct holds", len(seen), 6)
		up.WantHits(t, "", 0)

		reformatted := gzipped("{\n  \"to\": \"acct_1\",\n  \"amount\": 2e3\n}")
		equal(t, "the call", g.Send(pay, reformatted, token, "bot-token", "Content-Encoding", "gzip", "X-Request-Id", "second").Want(201).CallID(), id)
		hit := up.WantHits(t, "", 1)[0]
		equal(t, "what was sent", hit.Body+hit.Header.Get("Content-Encoding"), reviewed)
		equal(t, "a header of the attempt", hit.Header.Get("X-Request-Id"), "second")
	})
}

func TestIdenticalRequestsMakeOneCard(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(bank, "    undo:", "    idempotency: {dedupe: 0s}\n    undo:"))
		for _, answer := range all(100, func(i int) func() gatetest.Answer {
			if i%2 == 0 {
				return g.Go(pay, large)
			}
			return g.Go(pay, large, key, fmt.Sprint(i))
		}) {
			answer.WantHeld()
		}
		queue := g.Admin("alice", "GET /calls?state=held", "").Want(200)
		equal(t, "cards", queue.Get("items.#"), "1")
		g.Approve("alice", queue.Get("items.0.id")).Want(200)
		g.Send(pay, large).Want(201)
		equal(t, "a key that joined", g.Send(pay, large, key, "99").Want(201).Replayed(), true)
		g.Send(pay, large, key, "new").WantHeld()
		up.WantHits(t, "", 1)
	})
}

func TestQuorumRolesTenantsAndOwners(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, `
upstreams: {bank: {url: "${UPSTREAM}"}}
agents: {bot: {token: bot-token, tenant: acme, owner: owner}}
reviewers:
  alice: {token: alice-token, roles: [finance], tenants: [acme]}
  carol: {token: carol-token, roles: [finance]}
  owner: {token: owner-token, roles: [finance]}
  roleless: {token: roleless-token}
  outsider: {token: outsider-token, roles: [finance], tenants: [umbrella]}
approvals: {critical: {roles: [finance], wait: 0s}}
tools: {pay: {match: POST /pay, risk: critical}}
`)
		id := g.Send(pay, small, token, "bot-token").WantHeld().CallID()
		g.Approve("owner", id).WantRefusal(403, refusal.Forbidden)
		g.Approve("roleless", id).WantRefusal(403, refusal.Forbidden)
		g.Approve("outsider", id).WantRefusal(404, refusal.NotFound)
		g.Approve("bot", id).WantRefusal(401, refusal.Unauthenticated)
		equal(t, "an outsider's queue", g.Admin("outsider", "GET /calls?state=held", "").Get("items.#"), "0")
		for range 2 {
			equal(t, "after one reviewer", g.Approve("alice", id).Want(200).Get("state"), "held")
		}
		g.Send(pay, small, token, "bot-token").WantHeld()
		equal(t, "after two", g.Approve("carol", id).Want(200).Get("state"), "approved")
		g.Send(pay, small, token, "bot-token").Want(201)
		up.WantHits(t, "", 1)
		wantEvents(t, g, id, ledger.CallHeld, ledger.CallVoted, ledger.CallApproved, ledger.CallSending, ledger.CallSucceeded)
	})
}

func TestOnApprovalRunsWithNoRequestAndKeepsTheResultForOne(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(bank, "wait: 0s", "wait: 0s, run: on_approval", "    undo:", "    idempotency: {dedupe: 0s}\n    undo:"))
		id := g.Send(pay, large).WantHeld().CallID()
		g.Approve("alice", id).Want(200)
		g.AwaitState("alice", "/calls/"+id, "succeeded")
		equal(t, "the first identical request", g.Send(pay, large).Want(201).Replayed(), true)

		id = g.Send(pay, large).WantHeld().CallID()
		result := g.Go("GET /_gateway/calls/"+id+"?wait=30s", "")
		g.Approve("alice", id).Want(200)
		equal(t, "the polled result", result().Want(200).Get("result.body.id"), "obj_2")
		g.Send(pay, large).WantHeld()
		up.WantHits(t, "", 2)
	})
}

func TestHoldsThatEndUnsent(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, bank)

		revoked := g.Send(pay, large).WantHeld().CallID()
		g.Approve("alice", revoked).Want(200)
		g.Admin("carol", "POST /calls/"+revoked+"/reject", `{"comment":"wrong account"}`).Want(200)
		answer := g.Send(pay, large, key, "new").WantRefusal(403, refusal.ApprovalRejected)
		equal(t, "the comment reaches the agent", strings.Contains(answer.Get("detail"), "wrong account"), true)
		g.Approve("alice", revoked).WantRefusal(409, refusal.Conflict)

		cancelled := g.Send(pay, `{"amount":3000}`, key, "c").WantHeld().CallID()
		equal(t, "the state", g.Send("DELETE /_gateway/calls/"+cancelled, "").Want(200).Get("state"), "cancelled")
		g.Approve("alice", cancelled).WantRefusal(409, refusal.Conflict)
		g.Send(pay, `{"amount":3000}`, key, "c").WantRefusal(403, refusal.ApprovalExpired)

		g.Edit("wait: 0s", "wait: 0s, expires: 200ms")
		expired := g.Send(pay, `{"amount":4000}`, key, "e").WantHeld().CallID()
		g.AwaitState("alice", "/calls/"+expired, "expired")
		g.Approve("alice", expired).WantRefusal(409, refusal.Conflict)
		g.Send(pay, `{"amount":4000}`, key, "e").WantRefusal(403, refusal.ApprovalExpired)
		g.Send(pay, `{"amount":4000}`).WantHeld()
		up.WantHits(t, "", 0)
	})
}

func TestAChangedPolicyVoidsAnApproval(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string][2]string{
		"quorum":   {"wait: 0s", "wait: 0s, quorum: 2"},
		"approver": {"alice: {token: alice-token}", "dave: {token: dave-token}"},
		"upstream": {`", timeout`, `/v2", timeout`},
		"tool":     {"  pay:", "  payment:"},
		"deny":     {"risk: high", "risk: deny"},
	} {
		t.Run(name, func(t *testing.T) {
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				up := gatetest.NewUpstream(t, nil)
				g := gatetest.StartOn(t, backend, up, bank)
				id := g.Send(pay, large, key, "k").WantHeld().CallID()
				g.Approve("alice", id).Want(200)
				g.Edit(edit[0], edit[1])
				if answer := g.Send(pay, large, key, "k"); answer.CallID() == id || answer.Code() == "" {
					t.Fatalf("got %d from the call %s", answer.Status, answer.CallID())
				}
				g.AwaitState("carol", "/calls/"+id, "cancelled")
				up.WantHits(t, "", 0)
			})
		})
	}
}

func TestAnApprovalSurvivesWhatDoesNotConcernIt(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := scripted(t, 429)
		g := gatetest.StartOn(t, backend, up, bank)
		id := g.Send(pay, large).WantHeld().CallID()
		g.Approve("alice", id).Want(200)
		g.Edit("tools:", "tools:\n  other: {match: POST /other}")
		g.Send(pay, large).Want(429)
		equal(t, "after a 429", g.Admin("alice", "GET /calls/"+id, "").Get("state"), "approved")
		equal(t, "the call", g.Send(pay, large).Want(201).CallID(), id)
		up.WantHits(t, "", 2)
	})
}

func TestRejectingACallInFlightStopsItsReturn(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		release := make(chan struct{})
		up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
			<-release
			w.WriteHeader(http.StatusTooManyRequests)
		})
		g := gatetest.StartOn(t, backend, up, bank)
		id := g.Send(pay, large).WantHeld().CallID()
		g.Approve("alice", id).Want(200)
		answer := g.Go(pay, large)
		awaitHits(t, up, "POST", 1)
		rejection := g.Admin("carol", "POST /calls/"+id+"/reject", `{}`)
		close(release)
		rejection.WantRefusal(409, refusal.Conflict)
		answer().Want(429)
		g.Send(pay, large).WantRefusal(403, refusal.ApprovalRejected)
		up.WantHits(t, "", 1)
	})
}

func TestAReadCanBeHeld(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := scripted(t, 500)
		g := gatetest.StartOn(t, backend, up, bank+"  export: {match: GET /export, risk: high}\n")
		id := g.Send("GET /bank/export.json", "").WantHeld().CallID()
		g.Approve("alice", id).Want(200)
		g.Send("GET /bank/export.json", "").Want(500)
		g.Send("GET /bank/export.json", "").Want(201)
		up.WantHits(t, "GET", 2)
	})
}

func TestPendingHoldsAreBoundedPerCaller(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), bank+twoAgents+"limits: {holds: 5}\n")
		var held []string
		for _, answer := range all(20, func(i int) func() gatetest.Answer {
			return g.Go(pay, fmt.Sprintf(`{"amount":%d}`, 2000+i), token, "bot-token")
		}) {
			if answer.Status == 428 {
				held = append(held, answer.CallID())
			} else if answer.WantRefusal(429, refusal.TooManyHolds).Header.Get("Retry-After") == "" {
				t.Error("no Retry-After")
			}
		}
		equal(t, "holds", len(held), 5)
		g.Send(pay, large, token, "other-token").WantHeld()
		g.Admin("alice", "POST /calls/"+held[0]+"/reject", `{}`).Want(200)
		g.Send(pay, `{"amount":9000}`, token, "bot-token").WantHeld()
	})
}

func TestShadowModeRecordsTheVerdictAndForwards(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, edited(bank, "timeout: 30s", "mode: shadow"))
		id := g.Send(pay, large, key, "k").Want(201).CallID()
		equal(t, "keys still apply", g.Send(pay, large, key, "k").Want(201).Replayed(), true)
		g.Send(pay, `{"amount":1,"amount":2}`).WantRefusal(400, refusal.InvalidRequest)
		up.WantHits(t, "", 1)
		wantEvents(t, g, id, ledger.CallSending, ledger.CallSucceeded)
		for _, entry := range g.Ledger() {
			if entry.Call == id {
				equal(t, "the verdict", fmt.Sprint(entry.Shadow, " ", entry.Risk, entry.Reasons), "true high[LARGE]")
			}
		}
	})
}
