package guard

import (
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// This file is how a request's work is counted against its caller's share. A request has
// its caller's turn from when it is parsed until it has been identified, and a large one
// through its transactions too. Small ones commit together, which is what makes them fast.

// largeRequest is the size in memory above which a request is large.
const largeRequest = records.PieceSize

func (req *liveRequest) countParsed(size int64) {
	req.parsedSize += size
	req.Lease.Count(size)
}

// forgetParsed drops all that has been worked out from the request's body, and fetched for it.
func (req *liveRequest) forgetParsed() {
	req.scope, req.snapshot, req.verdict = request.Scope{}, snapshot{}, rules.Verdict{Risk: req.verdict.Risk, Effect: req.verdict.Effect}
	req.countParsed(-req.parsedSize)
}

// shrinkToWait leaves a request that is to wait for a call with only the bytes that it
// sent, and with one copy of those among all that wait. If it starts over, it is parsed again.
func (req *liveRequest) shrinkToWait(id call.ID) {
	req.forgetParsed()
	if len(req.Request.Body) > largeRequest {
		req.Request.Body = req.Lease.ShareBody(string(id), req.Request.Body)
	}
}

// inTurn runs a transaction for a request, which is nil where the gateway acts by itself.
// It leaves the request without its turn.
func (req *liveRequest) inTurn(transact func() error) error {
	switch {
	case req == nil:
	case req.large:
		if err := req.Lease.TakeTurn(req.ctx); err != nil {
			return err
		}
		defer req.Lease.EndTurn()
	default:
		req.Lease.EndTurn()
	}
	return transact()
}

// countSend keeps what a send holds counted until it is over, even if the agent leaves.
func (req *liveRequest) countSend(a *attempt, over <-chan struct{}) {
	if input := a.Scope.Input; input != req.scope.Input { // it was read from the store
		req.Lease.Count(input.Size() + input.Request.Size())
	}
	req.Lease.HoldUntil(over)
}

// countAnswer counts a whole answer, which stays in memory until its agent has read it.
// A replay that there is no room for is refused, since it can be asked for again.
func (g *Guard) countAnswer(req *liveRequest, reply Reply) Reply {
	if !reply.Replayed || reply.First {
		req.Lease.Count(reply.Answer.Size())
	} else if err := req.Lease.Take(reply.Answer.Size()); err != nil {
		return Reply{Call: reply.Call, Saga: reply.Saga, Refusal: refusal.From(err, g.life.Log)}
	}
	return reply
}
