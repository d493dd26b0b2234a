package e2e

import (
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

const owned = `
upstreams: {bank: {url: "${UPSTREAM}"}}
agents:
  bot: {token: bot-token, owner: olga}
  other: {token: other-token, owner: alice}
reviewers:
  olga: {token: olga-token}
  alice: {token: alice-token, roles: [finance]}
  carol: {token: carol-token}
approvals: {high: {wait: 0s}, critical: {by: owner, wait: 0s}}
tools:
  pay: {match: POST /pay, risk: critical, undo: POST /refunds}
  wire: {match: "POST /wires/{id}", risk: high, agents: [bot], approval: {roles: [finance]}, undo: POST /refunds}
  test_wire: {match: POST /wires/test, risk: critical, undo: POST /refunds}
`

func TestAnOwnerConfirmsAloneAndNobodyElseCan(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up := gatetest.NewUpstream(t, nil)
		g := gatetest.StartOn(t, backend, up, owned)
		id := g.Send(pay, small, token, "bot-token").WantHeld().CallID()
		g.Restart()
		held := g.Admin("carol", "GET /calls/"+id, "")
		equal(t, "the terms", held.Get("hold.by")+" "+held.Get("hold.still_needed"), `owner [{"quorum":1,"by":"owner"}]`)
		g.Approve("carol", id).WantRefusal(403, refusal.Forbidden)
		g.Approve("alice", id).WantRefusal(403, refusal.Forbidden) // she owns another agent
		g.Send(pay, small, token, "bot-token").WantHeld()
		up.WantHits(t, "", 0)

		equal(t, "after the owner", g.Approve("olga", id).Want(200).Get("state"), "approved")
		g.Admin("carol", "POST /calls/"+id+"/run", "").WantRefusal(403, refusal.Forbidden)
		g.Send(pay, small, token, "bot-token").Want(201)
		up.WantHits(t, "", 1)
		wantEvents(t, g, id, ledger.CallHeld, ledger.CallApproved, ledger.CallSending, ledger.CallSucceeded)

		rejected := g.Send(pay, large, token, "bot-token").WantHeld().CallID()
		equal(t, "after another's rejection", g.Admin("carol", "POST /calls/"+rejected+"/reject", "").Want(200).Get("state"), "rejected")
		g.AwaitState("carol", "/sagas/"+g.Admin("carol", "POST /rewinds", naming("", id)).Want(200).Get("id"), "compensated")
		up.WantHits(t, "POST /pay", 1)
		up.WantHits(t, "POST /refunds", 1)
	})
}

func TestAFormerOwnersConfirmationRunsNothing(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, owned)
	confirmed, waiting := g.Send(pay, small, token, "bot-token").CallID(), g.Send(pay, large, token, "bot-token").CallID()
	g.Approve("olga", confirmed).Want(200)
	g.Edit("owner: olga", "owner: carol")
	g.AwaitState("carol", "/calls/"+confirmed, "cancelled")
	again := g.Send(pay, small, token, "bot-token").WantHeld().CallID()
	g.Approve("olga", waiting).WantRefusal(403, refusal.Forbidden)
	g.Approve("carol", waiting).Want(200)
	g.Send(pay, large, token, "bot-token").Want(201)

	g.Edit("by: owner", "quorum: 1")
	g.AwaitState("carol", "/calls/"+again, "cancelled")
	up.WantHits(t, "", 1)
}

func TestALookalikeNeedsTheOwnerAndTheOtherToolsReviewers(t *testing.T) {
	t.Parallel()
	const lookalike = "POST /wires/test.prod"
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(owned, "approval: {roles", "approval: {by: reviewers, quorum: 1, roles", "bank: {url", "bank: {prefix: /, url"))
	id := g.Send(lookalike, small, token, "bot-token").WantHeld().CallID()
	g.Approve("carol", id).WantRefusal(403, refusal.Forbidden)
	equal(t, "after the owner", g.Approve("olga", id).Want(200).Get("hold.still_needed"), `[{"quorum":1,"roles":["finance"]}]`)
	g.Send(lookalike, small, token, "bot-token").WantHeld()
	g.Approve("alice", id).Want(200)
	g.Send(lookalike, small, token, "bot-token").Want(201)
	g.Admin("carol", "POST /rewinds", naming("", id)).WantRefusal(403, refusal.Forbidden)
	up.WantHits(t, "", 1)
}
