package e2e

import (
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

func TestAnAgentKeepsItsCallsWhileItsTokenIsReplaced(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+"agents: {bot: {token: old}}\n")
	send := func(header, token string) gatetest.Answer {
		return g.Send(pay, large, header, token, "Idempotency-Key", "k")
	}
	id := send("Gateway-Token", "old").WantHeld().CallID()

	g.Edit("token: old", "token: [new, old]")
	equal(t, "the call under the new token", send("Authorization", "Bearer new").WantHeld().CallID(), id)
	g.Approve("alice", id).Want(200)
	send("Authorization", "Bearer old").Want(201)

	g.Edit("[new, old]", "new")
	send("Gateway-Token", "old").WantRefusal(401, refusal.Unauthenticated)
	equal(t, "replayed", send("Gateway-Token", "new").Want(201).Replayed(), true)
	equal(t, "sent upstream", up.WantHits(t, "POST", 1)[0].Header.Get("Authorization"), "")
}
