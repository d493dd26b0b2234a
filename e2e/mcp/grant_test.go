package mcp

import (
	"strings"
	"testing"

	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

func TestAGrantKeepsToItsSession(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.Grant("alice", r.pay(5000, "", mcp.SessionMeta, "s1").wantHeld(), `{"calls":2,"session":true}`).Want(200)
		r.pay(2000, "", mcp.SessionMeta, "s2").wantHeld()
		r.pay(3000, "", mcp.SessionMeta, "s1").wantID("pay_1", false)
		r.pay(3000, "", mcp.SessionMeta, "s1").wantID("pay_1", true)
		r.pay(6000, "", mcp.SessionMeta, "s1").wantHeld()
		r.pay(4000, "", mcp.SessionMeta, "s1").wantID("pay_2", false)
		r.pay(4500, "", mcp.SessionMeta, "s1").wantHeld()
		r.wantEffects("pay:3000 pay:4000")
	}, "wait: 0s", "wait: 0s, grants: {for: 1h, calls: 5}")
}

func TestAModelIsToldItsCounterOffer(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.Amend("alice", r.pay(5000, "").wantHeld(), `{"body.amount":1500}`).Want(200)
		told := r.pay(5000, "").wantRefusal(refusal.ApprovalRejected, "NOT EXECUTED.")
		r.equal("its changes", string(told.Get("_meta", mcp.ErrorMeta, "call", "amended", "changes")), `{"body.amount":1500}`)
		if !strings.Contains(told.text(), "body.amount set to 1500") {
			r.t.Fatalf("the model is told %q", told.text())
		}
		r.wantEffects("")
		r.pay(1500, "").wantID("pay_1", false)
		r.wantEffects("pay:1500")
	}, "wait: 0s", "wait: 0s, run: on_approval")
}
