package guard

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
	"toolgate/rules"
)

// This file is counter-offers. A reviewer rejects a held call and, in the same commit, holds a changed one in its
// place. That is found by its fingerprint like any other hold, but nothing sends it until its agent has.

// These bound a counter-offer, all of which its agent is told.
const maxChanges, maxChangeBytes = 50, 64 << 10

// Amend rejects the call with that fingerprint, and returns it with its counter-offer. After a refusal it has changed nothing.
func (g *Guard) Amend(ctx context.Context, id call.ID, fingerprint string, changes call.Changes, vote approvals.Vote) (*call.Call, error) {
	edits, err := readChanges(changes)
	if err != nil {
		return nil, err
	}
	next, err := g.commitAndSend(ctx, nil, snapshot{}, func(tx *writeTx) nextAction {
		rec := tx.Call(id)
		if err := mayAmend(tx.Tx, rec, fingerprint, vote.Reviewer); err != nil {
			return nextAction{reply: g.replyWithError(err)}
		}
		if again := rec.Amended; again != nil { // as by a double click
			if rec.Hold.Rejection.Reviewer.Name == vote.Reviewer.Name && reflect.DeepEqual(again.Changes, changes) {
				return nextAction{reply: Reply{Call: rec}}
			}
			return refuse(nil, refusal.New(refusal.Conflict, "This call has already been rejected with a counter-offer, the call %s.", again.ID))
		}
		vote.At = tx.Now
		return tx.amend(ctx, rec, changes, edits, vote)
	})
	switch {
	case err != nil:
		return nil, err
	case next.reply.Refusal != nil:
		return nil, next.reply.Refusal
	}
	return next.reply.Call, nil
}

// readChanges also puts each value on one line, as the agent is told it.
func readChanges(changes call.Changes) (edits []request.Edit, _ error) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		field, err := request.ParseField(name)
		value := changes[name].Clone()
		if value.Compact() != nil {
			return nil, refusal.New(refusal.InvalidRequest, "Nothing was done. The new value of %.100q is not JSON.", name)
		}
		changes[name] = value
		switch size += len(name) + len(changes[name]); {
		case len(changes) > maxChanges || size > maxChangeBytes:
			return nil, refusal.New(refusal.InvalidRequest, "A counter-offer changes at most %d fields, with %d bytes in all. Reject the call with a comment instead.", maxChanges, maxChangeBytes)
		case err != nil:
			return nil, refusal.New(refusal.InvalidRequest, "Nothing was done. %.100q is no field of a request; write one such as body.amount or body.items.0.quantity.", name)
		}
		edits = append(edits, request.Edit{Field: field, Value: changes[name]})
	}
	if edits == nil {
		return nil, errNoChange
	}
	return edits, nil
}

var errNoChange = refusal.New(refusal.InvalidRequest, "Nothing was done, because the counter-offer changes no value. Change one, or approve the call as it is.")

// mayAmend lets a call that has a counter-offer through, for Amend to compare.
func mayAmend(tx *change.Tx, rec *call.Call, fingerprint string, r approvals.Reviewer) error {
	if rec == nil {
		return refusal.NoSuchCall
	}
	if err := r.MayDecide(rec.Caller, rec.Hold); err != nil {
		return err
	}
	switch tx.ExpireIfDue(rec); {
	case fingerprint != rec.Fingerprint.String():
		return refusal.New(refusal.Conflict, "That is not this call's fingerprint. Read the call again, and change what it says.")
	case !rec.State.Pending() && rec.Amended == nil:
		return refusal.New(refusal.Conflict, "This call %s, so no counter-offer can be made.", rec.Phrase())
	}
	return nil
}

// amend judges the changed request as if the agent had sent it, and stores it as a hold.
func (tx *writeTx) amend(ctx context.Context, rec *call.Call, changes call.Changes, edits []request.Edit, vote approvals.Vote) nextAction {
	original, body, valid := tx.readAgain(rec)
	if !valid {
		return refuse(nil, refusal.New(refusal.Conflict, "The policy has changed since this call was held, so no counter-offer can be made."))
	}
	changed, err := tx.edit(original, edits)
	if err != nil {
		return nextAction{reply: tx.guard.replyWithError(err)}
	}
	// The reviewer has seen the original's snapshot, so that is the one against which a later change is found.
	if changed.Scope.Before = body.Before; !sameSnapshotRead(original, changed) {
		changed.Scope.Before = nil
		if verdict, _ := changed.Tool.JudgeAheadOfSnapshot(ctx, &changed.Scope); verdict.Risk != config.Deny { // its target may be what a rule protects
			if next, usable := tx.requireSnapshot(nil, changed, body.Host); !usable {
				return next
			}
			changed.Scope.Before = tx.snapshot.before
		}
	}
	verdict, err := changed.Tool.Judge(&changed.Scope)
	if err != nil {
		return nextAction{reply: tx.guard.replyWithError(err)}
	}
	decision := changed.Tool.Decide(rules.Facts{Verdict: verdict, HasKey: true, ToolDrift: body.ToolDrift, Balances: tx.Balances(verdict), Now: tx.Now})
	if decision.Action == rules.Deny {
		codes, messages := call.ReasonText(decision.Reasons)
		return refuse(nil, refusal.New(decision.Refusal.Code, "Nothing was done, because the policy would deny the changed call (%s).%s", codes, messages))
	}

	tx.req = &liveRequest{
		Incoming: &Incoming{Caller: rec.Caller, Request: *changed.Scope.Input.Request, Host: body.Host, Saga: rec.Saga, Attribution: rec.Attribution},
		ctx:      ctx, setup: tx.Setup, tool: changed.Tool, scope: changed.Scope, verdict: verdict, marksSeen: tx.marksOfStored(rec, original.Tool),
	}
	tx.guard.identify(tx.req)
	if refused := tx.checkIsNew(rec); refused != nil {
		return refuse(nil, refused)
	}
	offeredBody := tx.bodyToStore(&changed.Scope, decision)
	if offeredBody.ToolDrift = body.ToolDrift; !tx.takeSpace(callOverhead + offeredBody.Size()) {
		return refuse(nil, errNoSpace)
	}
	offered := tx.propose(rec, &changed, offeredBody, decision, vote)

	rec.Hold.Rejection, rec.Amended = &vote, &call.Amendment{ID: offered.ID, Changes: changes, Comment: vote.Comment}
	tx.Move(rec, call.Rejected, call.Amended, ledger.Entry{Reviewer: vote.Reviewer.Name})
	tx.RevokeGrantGivenWith(rec)
	return nextAction{reply: Reply{Call: rec}}
}

// edit reads the request that the edits make of a stored one.
func (tx *writeTx) edit(original change.Matched, edits []request.Edit) (changed change.Matched, _ error) {
	for _, e := range edits {
		// This comes first, or the other refusals would tell what a redacted field has in it.
		if e.Field.Redacted(original.Tool.Redact) {
			return changed, refusal.New(refusal.InvalidRequest, "Nothing was done. The field %.100q is redacted, or has a part that is, so it cannot be changed.", e.Field)
		}
	}
	req, err := original.Scope.Input.Edited(edits)
	if bad, ok := errors.AsType[*request.EditError](err); ok {
		return changed, refusal.New(refusal.InvalidRequest, "Nothing was done. The field %.100q %v.", bad.Field, bad.Why)
	}
	changed.Tool, changed.Scope, err = tx.Setup.Read(req, original.Scope.Caller)
	changed.Scope.Marks = original.Scope.Marks
	return changed, err
}

// sameSnapshotRead reports whether two requests for one tool have the same `before` read, or none.
func sameSnapshotRead(a, b change.Matched) bool {
	readA, _ := a.Tool.Before(&a.Scope) // one that cannot be built is nil, and is not made
	readB, _ := b.Tool.Before(&b.Scope)
	if readA == nil || readB == nil {
		return readA == readB
	}
	readA.Header, readB.Header = nil, nil // the same, apart from the length of the call's body
	return reflect.DeepEqual(readA, readB)
}

// checkIsNew refuses a counter-offer whose request another call already answers, or may have carried out.
func (tx *writeTx) checkIsNew(original *call.Call) *refusal.Error {
	switch other := tx.identicalCall(tx.req.identity); {
	case tx.req.identity.Fingerprint == original.Fingerprint:
		return errNoChange
	case tx.UnknownWrites(tx.req.identity.EffectDigest) != nil:
		return refusal.New(refusal.Conflict, "Nothing was done. The agent has already sent a call like the changed one, and its outcome is unknown. Settle that first.")
	case other != nil && other.State != call.Rejected && other.InWindow(tx.Now) && !other.HoldExpired(tx.Now):
		return refusal.New(refusal.Conflict, "Nothing was done. The changed call is the same as the call %s, which %s.", other.ID, other.State.Phrase())
	}
	return nil
}

// propose stores a counter-offer, with its reviewer's approval if its terms allow that.
func (tx *writeTx) propose(original *call.Call, changed *change.Matched, body *records.Body, decision rules.Decision, vote approvals.Vote) *call.Call {
	if decision.Action == rules.Pass { // it needs no approval, and is held only until its agent sends it
		decision.Action, decision.Terms.Approval = rules.Hold, config.Approval{Expires: original.Hold.Expires, Run: config.OnRetry}
	}
	rec, cfg := tx.createCall(&changed.Scope, body, tx.req.verdict, decision), tx.Setup.Config
	rec.Hold = approvals.NewHold(decision.Terms, original.Hold.Target, tx.Setup.ManifestSum, tx.Now)
	rec.Amends, rec.Hold.Proposed = original.ID, true
	voted := vote.Reviewer.MayApprove(cfg, rec.Caller, rec.Hold) == nil
	if voted {
		rec.Hold.Approvals = append(rec.Hold.Approvals, vote)
	}
	tx.Move(rec, call.Held, call.Amended, ledger.Entry{Reviewer: vote.Reviewer.Name})
	switch {
	case rec.Hold.HasQuorum(cfg, rec.Caller):
		rec.Hold.ScheduleRun(tx.Now)
		tx.Move(rec, call.Approved, "", ledger.Entry{Reviewer: vote.Reviewer.Name})
	case voted:
		tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallVoted, Reviewer: vote.Reviewer.Name}))
	}
	return rec
}

// takeUpCounterOffer is for a request that is identical to a call. If that is a counter-offer, it is now the agent's own, under the agent's key.
// A request that a pause turns away changes nothing, since its agent is told to stop.
func (tx *writeTx) takeUpCounterOffer(rec *call.Call) {
	if !rec.State.Pending() || !rec.Hold.Proposed || tx.PauseOn(rec) != nil {
		return
	}
	rec.Hold.Proposed = false
	if rec.State == call.Approved && rec.Hold.Run == config.OnApproval {
		rec.Hold.ScheduleRun(tx.Now)
	}
	if body := tx.Head(rec.ID); body != nil && rec.Effect != config.Read && !rec.IsHook() {
		rec.Key = tx.upstreamKey(rec)
		body.Request.Header = request.WithHeader(body.Request.Header, request.KeyHeader, tx.req.tool.KeyToSend(tx.req.Request.Header, rec.Key))
		tx.SaveBody(rec.ID, body)
	}
	tx.Save(rec)
	tx.Record(change.CallEntry(rec, ledger.Entry{Event: ledger.CallTakenUp}))
}
