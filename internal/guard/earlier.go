package guard

import (
	"cmp"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/ledger"
	"toolgate/rules"
)

// This file is how an earlier call answers a request that repeats it.

var errLikeUnknown = refusal.New(refusal.OutcomeUnknown, "A write with this target and body was sent once, with other headers or in another saga, and has no trustworthy answer. "+
	"Do not send this request again: once that write is settled, it would run as a second one. Send the first request unchanged to learn its result, or tell a person.")

// findEarlierCall returns the call that the request is to follow, if there is
// one. A refusal means that the request may neither follow a call nor start one;
// the call, which may then be nil, is the one that the refusal speaks of.
func (tx *writeTx) findEarlierCall() (*call.Call, *refusal.Error) {
	rec, refused := tx.findCallFor(tx.req.identity)
	if tx.req.withTokens == nil || rec != nil && refused == nil {
		return rec, refused
	}
	// Older gateways stored a call with its agent's token in it, and its retry must still find it.
	older, olderRefused := tx.findCallFor(*tx.req.withTokens)
	if refused == nil || older != nil && olderRefused == nil {
		return older, olderRefused
	}
	return rec, refused
}

func (tx *writeTx) findCallFor(identity request.Identity) (*call.Call, *refusal.Error) {
	req := tx.req
	// This must be asked before the store is read. A write leaves the set only
	// after its result is committed, so it is then in one place or the other.
	unrecorded := tx.guard.unrecorded.has(identity.EffectDigest)

	if req.keyID != "" {
		if rec := tx.CallWithKey(req.keyID); rec != nil && !rec.FreesKey() {
			return tx.checkKeyReuse(rec, identity)
		}
	}
	if ids := tx.UnknownWrites(identity.EffectDigest); ids != nil {
		return tx.findAmongUnknown(ids, identity)
	}
	if rec := tx.identicalCall(identity); rec != nil && !tx.readsAfresh(rec) {
		tx.ExpireIfDue(rec)
		switch inWindow := rec.InWindow(tx.Now); {
		case inWindow && !tx.WindowClosed(rec):
			return tx.join(rec)
		case inWindow:
			tx.twin = &call.Twin{Call: rec.ID, Until: rec.JoinsUntil()}
		case rec.Twin != nil && tx.Now.Before(rec.Twin.Until):
			tx.twin = rec.Twin // the call that was held for it has ended, but its time has not
		}
	}
	if unrecorded {
		return nil, call.ErrOutcomeUnknown
	}
	if tx.twin == nil && req.Request.MCP != "" {
		tx.twin = tx.twinUnderOtherRoots()
	}
	return nil, nil
}

// readsAfresh reports whether the request is a read that a grant covers, and whose earlier answer has been
// delivered. That answer is kept only to spare people a second approval, and may be out of date.
func (tx *writeTx) readsAfresh(earlier *call.Call) bool {
	req := tx.req
	return earlier.Effect == config.Read && earlier.State == call.Succeeded && !earlier.Uncollected && req.verdictErr == nil &&
		tx.CoveringGrant(&change.Matched{Tool: req.tool, Scope: req.scope}, req.verdict, req.Attribution.Session) != nil
}

// identicalCall returns the latest call that has that fingerprint, or nil.
func (tx *writeTx) identicalCall(identity request.Identity) *call.Call {
	if rec := tx.CallWithFingerprint(identity.Fingerprint); rec != nil && rec.Parts.SameEnvironment(identity.Parts) {
		return rec
	}
	if rec := tx.CallWithFingerprint(identity.WithoutRoots); rec != nil {
		if body := tx.Head(rec.ID); body != nil && !body.RootsNoted {
			return rec // it was stored before roots counted
		}
	}
	return nil
}

// twinUnderOtherRoots finds a call that would answer the request, but for its client's
// roots. The server may work in those, or ignore them, so only a person can tell
// whether this is a retry.
func (tx *writeTx) twinUnderOtherRoots() *call.Twin {
	switch rec := tx.CallWithFingerprint(tx.req.identity.WithoutRoots); {
	case rec == nil, !rec.InWindow(tx.Now):
	case rec.State == call.Sending:
		return &call.Twin{Call: rec.ID, Until: rec.Send.Deadline.Add(rec.Dedupe)}
	case rec.State == call.Succeeded:
		return &call.Twin{Call: rec.ID, Until: rec.JoinsUntil()}
	}
	return nil
}

// checkKeyReuse lets a request follow the call that has its key only if it is the same request.
func (tx *writeTx) checkKeyReuse(rec *call.Call, identity request.Identity) (*call.Call, *refusal.Error) {
	sameEffect := rec.EffectDigest == identity.EffectDigest
	switch {
	case rec.Fingerprint == identity.Fingerprint, sameEffect && tx.identicalToday(rec, identity):
		return rec, nil
	case sameEffect && rec.State == call.Unknown:
		return rec, errLikeUnknown
	}
	return nil, refusal.New(refusal.IdempotencyMismatch,
		"This idempotency key belongs to the call %s (%s), and this request differs from it in its %s. Send that request unchanged to get its result; use a new key only for a new action.",
		rec.ID, rec.State, cmp.Or(rec.Parts.Differs(identity.Parts), "context"))
}

// identicalToday fingerprints a stored call anew and compares the request with
// that. Other headers may have counted when the call was made, and its
// credentials may have been renewed since. A call that has run answers its key
// whatever roots its client has now.
func (tx *writeTx) identicalToday(rec *call.Call, identity request.Identity) bool {
	body := tx.Body(rec.ID)
	if body == nil {
		return false
	}
	stored := body.Request
	if rec.HasLeft() || !body.RootsNoted {
		stored.Roots = tx.req.Request.Roots
	}
	if mayRenewCredentials(rec) {
		renewal, _ := request.NewRenewal(stored.Header, tx.req.Request.Header)
		renewal.Apply(&stored)
	}
	tool, scope, err := tx.Setup.Read(&stored, rec.Caller)
	if err != nil {
		return false
	}
	today := tx.guard.hasher.Identify(scope.Input, rec.Caller, tx.Setup.Config.Environment, rec.Saga, tool.Headers)
	return today.Fingerprint == identity.Fingerprint
}

// findAmongUnknown is for a request with the same effect as some unknown calls.
// It joins one that it is identical to, and is otherwise refused.
func (tx *writeTx) findAmongUnknown(ids []call.ID, identity request.Identity) (*call.Call, *refusal.Error) {
	var own *call.Call // the refusal may name only the caller's own call
	for _, id := range ids {
		switch rec := tx.Call(id); {
		case rec == nil:
		case rec.Fingerprint == identity.Fingerprint:
			return tx.join(rec)
		case rec.Caller == tx.req.Caller:
			own = rec
		}
	}
	return own, errLikeUnknown
}

// join binds the request's key, if it has one, to a call that it is identical to.
func (tx *writeTx) join(rec *call.Call) (*call.Call, *refusal.Error) {
	const keyAndEntry = 1 << 10
	if tx.req.keyID == "" {
		return rec, nil
	}
	if !tx.takeSpace(keyAndEntry) {
		return nil, errNoSpace
	}
	tx.BindKey(tx.req.keyID, rec)
	tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallJoined}))
	return rec, nil
}

// replay answers from a call that has succeeded or failed.
func (tx *writeTx) replay(rec *call.Call) nextAction {
	if refused := tx.Saga(rec.UndoSaga()).ReplayRefusal(rec.ID); refused != nil {
		return refuse(rec, refused)
	}
	if err := share.TakeToLoad(tx.req.ctx, rec.AnswerSize); err != nil {
		return refuse(rec, refusal.From(err, tx.guard.life.Log))
	}
	first := rec.Uncollected
	tx.Collect(rec)
	answer := tx.Answer(rec.ID)
	if answer == nil || answer.Partial {
		return refuse(rec, call.ErrResultNotKept)
	}
	if !request.AcceptsGzip(tx.req.Request.Header) {
		answer = answer.DecodedIfPossible(int64(tx.Setup.Config.Limits.Body))
		tx.req.Lease.Count(max(answer.Size()-rec.AnswerSize, 0))
	}
	return nextAction{reply: Reply{Call: rec, Answer: answer, Replayed: rec.ID != tx.req.ownCall, First: first}}
}

// repeatIfAllowed sends an unknown call again under its key, if the config says
// that this is harmless and nothing has since turned against the call.
func (tx *writeTx) repeatIfAllowed(rec *call.Call) nextAction {
	stillUnknown := refuse(rec, call.ErrOutcomeUnknown)
	if !tx.Setup.Repeatable(rec, tx.Now) || rec.Dispute != "" || tx.SagaEnded(rec) {
		return stillUnknown
	}
	matched, body, valid := tx.readAgain(rec)
	if !valid {
		return stillUnknown
	}
	verdict, err := matched.Tool.Judge(&matched.Scope)
	if err != nil {
		return stillUnknown
	}
	if decision := tx.decide(matched, rules.Facts{Verdict: verdict, Stored: rec}); decision.Action != rules.Pass {
		return refuseAsDecided(rec, decision)
	}
	if tx.askBreaker(matched, rec.Effect).Refusal != nil || !tx.promiseRoom(rec.Caller, rec.Saga, &matched) {
		return stillUnknown
	}
	return tx.claim(rec, matched, body)
}
