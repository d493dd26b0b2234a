package guard

import (
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/rules"
)

// This file is how a request's work is counted against its caller's share. A request has
// its caller's turn from when it is parsed until it has been identified, and a large one
// through its transactions too. Small ones commit together, which is what makes them fast.

// largeRequest is the size in memory above which a request is large.
const largeRequest = records.PieceSize

// forgetParsed drops all that has been worked out from the request's body, and fetched for it.
func (req *liveRequest) forgetParsed() {
	req.scope, req.snapshot, req.verdict = request.Scope{}, snapshot{}, rules.Verdict{Risk: req.verdict.Risk, Effect: req.verdict.Effect, Marks: req.verdict.Marks}
	req.Lease.Count(req.unparsedSize - req.Lease.Held())
}

// shrinkToWait leaves a request that is to wait for a call with only the bytes that it
// sent, and with one copy of those among all that wait. If it starts over, it is parsed again.
func (req *liveRequest) shrinkToWait(id call.ID) {
	req.forgetParsed()
	if len(req.Request.Body) > largeRequest {
		req.Request.Body = req.Lease.ShareBody(string(id), req.Request.Body)
		req.unparsedSize = req.Lease.Held()
	}
}

// keepTurnIfLarge comes before a transaction, in which a large request may parse its call's stored one.
func (req *liveRequest) keepTurnIfLarge() error {
	if req.large {
		return req.Lease.TakeTurn(req.ctx)
	}
	req.Lease.EndTurn()
	return nil
}

// countSend keeps what a send holds counted until it is over, even if the agent leaves.
func (req *liveRequest) countSend(a *attempt, over <-chan struct{}) {
	if input := a.Scope.Input; input != req.scope.Input { // it was read from the store
		req.Lease.Count(input.Size() + input.Request.Size())
	}
	req.Lease.HoldUntil(over)
}
