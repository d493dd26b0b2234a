package e2e

import (
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/ledger"
)

func TestPassReplayHoldApproveUndo(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank)

	first := g.Send(pay, small, key, "k1", saga, "s1").Want(201)
	again := g.Send(pay, small, key, "k1", saga, "s1").Want(201)
	equal(t, "the replay", again.Body, first.Body)
	equal(t, "marked as a replay", again.Replayed(), true)

	id := g.Send(pay, large, saga, "s1").WantHeld().CallID()
	up.WantHits(t, "POST /pay", 1)
	g.Approve("alice", id).Want(200)
	equal(t, "the call that ran", g.Send(pay, large, saga, "s1").Want(201).CallID(), id)

	equal(t, "the saga", g.Send("POST /_gateway/sagas/s1/abort?wait=20s", "").Want(200).Get("state"), "compensated")
	refunds := up.WantHits(t, "POST /refunds", 2)
	equal(t, "the first undo", refunds[0].Body, `{"payment":"obj_2"}`)
	equal(t, "the second undo", refunds[1].Body, `{"payment":"obj_1"}`)
	wantEvents(t, g, id, ledger.CallHeld, ledger.CallApproved, ledger.CallSending, ledger.CallSucceeded, ledger.UndoSending, ledger.UndoSucceeded)
}
