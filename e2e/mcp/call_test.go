package mcp

import (
	"maps"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

const (
	key  = mcp.KeyMeta
	saga = mcp.SagaMeta
)

func TestWhatIsHarmlessPasses(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.pay(5, "").wantID("pay_1", false)
		invoke(r, "balance", payment{}).wantID("last", false)
		terms, err := r.client.ReadResource(r.t.Context(), &sdk.ReadResourceParams{URI: "till://terms"})
		if err != nil {
			r.t.Fatal(err)
		}
		r.equal("the resource", terms.Contents[0].Text, "no refunds")
		r.equal("the tools", strings.Join(slices.Sorted(maps.Keys(r.tools())), " "), "balance environment pay refund")
		invoke(r, "wipe", payment{}).wantRefusal(refusal.Denied, "NOT EXECUTED")
		invoke(r, "refund", payment{ID: "unmatched"}).wantHeld()
		r.wantEffects("pay:5")
	})
}

func TestAHeldCallRunsOnceItIsApproved(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		id := r.pay(2000, "").wantHeld()
		r.equal("the second try's call", r.pay(2000, "", "progressToken", "another").wantHeld(), id)
		r.Approve("alice", id).Want(200)
		r.pay(9000, "").wantHeld()
		r.wantEffects("")
		r.pay(2000, "").wantID("pay_1", false)
		r.pay(2000, "").wantID("pay_1", true)
		r.wantEffects("pay:2000")
	})
}

func TestAWaitingClientSeesOnlyASlowAnswer(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		answered := make(chan result)
		go func() { answered <- r.pay(2000, "") }()
		r.Approve("alice", r.AwaitCall("alice", call.Held)).Want(200)
		(<-answered).wantID("pay_1", false)
		r.wantEffects("pay:2000")
	}, "wait: 0s", "wait: 40s")
}

func TestAnApprovedCallRunsAfterItsAgentHasGone(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		id := r.pay(2000, "").wantHeld()
		r.client.Close()
		r.Approve("alice", id).Want(200)
		r.AwaitState("alice", "/calls/"+id, "succeeded")
		r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/till"})
		r.pay(2000, "").wantID("pay_1", true)
		r.wantEffects("pay:2000")
	}, "wait: 0s", "wait: 0s, run: on_approval")
}

func TestARejectionReachesTheModel(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.Admin("alice", "POST /calls/"+r.pay(2000, "").wantHeld()+"/reject", `{"comment":"wrong payee"}`).Want(200)
		if text := r.pay(2000, "").wantRefusal(refusal.ApprovalRejected, "NOT EXECUTED").text(); !strings.Contains(text, "wrong payee") {
			r.t.Fatalf("the comment is missing from %q", text)
		}
		r.wantEffects("")
	})
}

func TestAKeyReplaysSuccessAndFailure(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.pay(5, "", key, "a").wantID("pay_1", false)
		r.pay(5, "", key, "a", "progressToken", "new").wantID("pay_1", true)
		r.pay(6, "", key, "a").wantRefusal(refusal.IdempotencyMismatch, "NOT EXECUTED")
		for _, replayed := range []bool{false, true} {
			if res := r.pay(5, "decline", key, "b"); res.text() != "the card was declined" || res.replayed() != replayed {
				r.t.Fatalf("got %s", res.JSON)
			}
			if res := r.pay(5, "malformed", key, "c"); res.err == nil || !strings.Contains(res.err.Error(), "no such currency") {
				r.t.Fatalf("got %s, error %v", res.JSON, res.err)
			}
		}
		r.wantEffects("pay:5 declined malformed")
		r.equal("failed calls", r.Admin("alice", "GET /calls?state=failed", "").Get("items.#"), "2")
	})
}

func TestALostAnswerIsUnknownUntilAPersonSaysOtherwise(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		id := r.pay(5, "die").wantRefusal(refusal.OutcomeUnknown, "MAY HAVE BEEN EXECUTED").callID()
		r.pay(5, "die", key, "fresh").wantRefusal(refusal.OutcomeUnknown, "MAY HAVE BEEN EXECUTED")
		r.Admin("alice", "POST /calls/"+id+"/resolve", `{"outcome":"succeeded","response":{"id":"found"}}`).Want(200)
		r.pay(5, "die").wantID("found", true)
		r.pay(6, "").wantID("pay_2", false) // a stdio server has been started again
		r.wantEffects("pay:5 pay:6")
	})
}

func TestAProbeSettlesALostAnswer(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.AwaitState("alice", "/calls/"+r.pay(5, "die").callID(), "succeeded")
		r.pay(5, "die").wantID("last", true)
		r.wantEffects("pay:5")
	}, "    mcp: pay\n", "    mcp: pay\n    reconcile: {mcp: balance, succeeded: {response.amount: {eq: 1}}}\n")
}

func TestASagaOfToolsAndRequestsIsUndoneWithoutItsAgent(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.pay(5, "", saga, "s1").wantID("pay_1", false)
		r.Send("POST /shop/orders", "{}", "Saga-Id", "s1").Want(201)
		r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/_gateway/in/s1/till"})
		r.pay(6, "").wantID("pay_2", false)
		r.pay(7, "decline")
		r.client.Close()
		r.AwaitState("alice", "/sagas/s1", "compensated")
		r.wantEffects("pay:5 pay:6 declined refund:pay_2 refund:pay_1")
		r.shop.WantHits(r.t, "DELETE /orders/obj_1", 1)
	})
}

func TestAQuestionInTheMiddleNeedsNoSecondApproval(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.Approve("alice", r.pay(2000, "ask").wantHeld()).Want(200)
		r.pay(2000, "ask").wantID("pay_1", false)
		r.pay(2000, "ask").wantID("pay_1", true)
		r.wantEffects("pay:2000")
	})
}

func TestProgressArrives(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.pay(5, "", "progressToken", "p").wantID("pay_1", false)
		r.wantProgress()
	})
}

func TestAnAnswerTooLargeToKeepIsGivenOnce(t *testing.T) {
	r := start(t, inSession, "upstreams:", "limits: {answer: 40}\nupstreams:")
	r.pay(5, "", key, "a").wantID("pay_1", false)
	r.pay(5, "", key, "a").wantRefusal(refusal.ResultNotKept, "EXECUTED EARLIER")
	r.wantEffects("pay:5")
}
