package guard

import (
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// holdsRetryAfter is a guess at how soon reviewers shorten a full queue.
const holdsRetryAfter = 30 * time.Second

// prepareCall takes what a new call needs: room for it and, if it is to be sent now, its breaker's leave.
func (tx *writeTx) prepareCall(matched *change.Matched, body *records.Body, effect config.Effect, decision rules.Decision) (_ nextAction, ready bool) {
	passes := decision.Action == rules.Pass
	if passes && tx.req.stopped() {
		return refuse(nil, errStoppedUnsent), false
	}
	reply := tx.checkRoom(decision)
	if passes && reply.Refusal == nil {
		reply = tx.askBreaker(*matched, effect)
	}
	switch {
	case reply.Refusal != nil:
		return nextAction{reply: reply}, false
	case passes && !tx.promiseRoom(tx.req.Caller, tx.req.Saga, matched):
		return refuse(nil, errNoSpace), false
	case body.Pieces > 0: // they have taken their space
	case len(body.Request.Body) > records.PieceSize:
		return nextAction{needPieces: true}, false
	case !tx.takeSpace(callOverhead + body.Size()):
		return refuse(nil, errNoSpace), false
	}
	return nextAction{}, true
}

// checkRoom returns a reply with a refusal if the request's saga, or its caller's
// queue of holds, cannot take another call.
func (tx *writeTx) checkRoom(decision rules.Decision) Reply {
	cfg, caller := tx.Setup.Config, tx.req.Caller
	if saga := tx.Saga(tx.req.Saga); saga != nil {
		switch refused := saga.CheckNewStep(caller, cfg.Sagas); {
		case refused == nil:
		case refused.Code == refusal.SagaClosed:
			return Reply{Refusal: refused, Saga: saga.State}
		default:
			return Reply{Refusal: refused}
		}
	}
	if decision.Action == rules.Hold && tx.PendingHolds(caller) >= cfg.Limits.Holds {
		return Reply{
			Refusal:    refusal.New(refusal.TooManyHolds, "This caller already has %d calls waiting for approval. Wait until some are decided.", cfg.Limits.Holds),
			RetryAfter: holdsRetryAfter,
		}
	}
	return Reply{}
}

// callOverhead is about what a call takes in the store besides its request and
// answer: its record, its key, their places in indexes, and its ledger entries.
const callOverhead = 2 << 10

var errNoSpace = refusal.New(refusal.StoreUnavailable, "The gateway's store is nearly full, and has no more room for this agent's calls, so it did not act on this request. "+
	"An earlier attempt may have run: send the same request, under the same key, again later, and tell a person.")

// takeSpace is TakeSpace for the request's agent.
func (tx *writeTx) takeSpace(size int64) bool {
	return tx.TakeSpace(tx.req.ctx, tx.req.Caller.Name(), size)
}

// bodyToStore is what is kept of the request of a new call.
func (tx *writeTx) bodyToStore(scope *request.Scope, decision rules.Decision) *records.Body {
	req := tx.req
	body := &records.Body{Request: req.Request, Before: scope.Before, Host: req.Host, ToolDrift: tx.snapshot.toolDrift, RootsNoted: req.Request.MCP != ""}
	if decision.Action == rules.Deny {
		body.TrimDenied()
	} else {
		body.Pieces = tx.ahead.pieces
	}
	return body
}

// createCall stores the request as a call that has no state yet.
func (tx *writeTx) createCall(scope *request.Scope, body *records.Body, verdict rules.Verdict, decision rules.Decision) *call.Call {
	req, id, effect := tx.req, tx.ahead.id, verdict.Effect
	if body.Pieces == 0 {
		id = call.NewID()
	}
	rec := &call.Call{
		ID: id, Caller: req.Caller, Saga: req.Saga, Attribution: req.Attribution, CreatedAt: tx.Now,
		Upstream: req.Request.Upstream, Tool: req.tool.Name, Method: req.Request.Method, Effect: effect,
		Risk: decision.Risk, Reasons: decision.Reasons, Shadow: decision.Shadowed != "",
		Fingerprint: req.identity.Fingerprint, EffectDigest: req.identity.EffectDigest, Parts: req.identity.Parts, Twin: tx.twin,
		MarksSeen: req.marksSeen, MarksLeft: verdict.Marks, Mask: req.tool.Mask.Names(),
	}
	if tool := req.Request.Hook; tool != nil {
		rec.Host = tool.Host
	}
	if decision.Grant != nil {
		rec.Grant = decision.Grant.Use()
	}
	if effect != config.Read && !rec.IsHook() {
		rec.Key = tx.upstreamKey(rec)
		if key := req.tool.KeyToSend(req.Request.Header, rec.Key); req.Request.Header.Get(request.KeyHeader) != key {
			body.Request.Header = request.WithHeader(req.Request.Header, request.KeyHeader, key)
		}
	}
	rec.Describe(scope)
	rec.Summary = req.tool.Summary(scope)
	if intent := &rec.Attribution.Intent; *intent != "" { // lists show it without the request, so it is masked now
		*intent = scope.Quotes(req.tool.Redact).Replace(*intent)
	}
	req.ownCall = rec.ID
	tx.Create(rec, body)
	if decision.Action != rules.Deny {
		tx.bindForRetries(rec, decision.Action == rules.Hold || decision.Grant != nil)
	}
	return rec
}

// upstreamKey chooses the one idempotency key under which a write goes upstream.
func (tx *writeTx) upstreamKey(rec *call.Call) string {
	switch req := tx.req; {
	case req.Key == "":
		return string(rec.ID)
	case len(req.tool.Upstream.InjectedHeaders()) > 0:
		// Agents share the injected account, where their keys could collide.
		return tx.Digests.UpstreamKey(req.Caller, req.Key)
	default:
		return req.Key
	}
}

// bindForRetries lets later requests find a new call: by its key if it has one,
// and by its fingerprint if it needs approval or its tool sets a dedupe window.
func (tx *writeTx) bindForRetries(rec *call.Call, needsApproval bool) {
	if dedupe := tx.req.tool.Handling.Idempotency.Dedupe; dedupe != nil && rec.Effect != config.Read {
		rec.Dedupe = *dedupe
	}
	if tx.req.keyID != "" {
		tx.BindOwnKey(tx.req.keyID, rec)
	}
	if needsApproval || rec.Dedupe > 0 {
		tx.BindFingerprint(rec)
		if withoutRoots := tx.req.identity.WithoutRoots; withoutRoots != rec.Fingerprint {
			tx.BindAlias(withoutRoots, rec)
		}
	}
}
