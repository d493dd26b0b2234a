package guard

import (
	"context"
	"errors"
	"time"

	"toolgate/approvals"
	"toolgate/internal/active"
	"toolgate/internal/breaker"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/share"
	"toolgate/internal/store"
	"toolgate/ledger"
	"toolgate/rules"
)

// This file is one write, from its verdict to its answer.
//
//	step            function          commits                           a crash after it leaves
//	1  admit        admit             a new call as denied or held      that call
//	2  wait         waitAndFollow     nothing (package review commits   the approval, for the agent's
//	                                  the approval)                     retry or the timer job
//	3  judge again  sendApproved      cancelled, if the approval is     a cancelled call, or one
//	                                  no longer enough                  that is still approved
//	4  claim        claim             the call as sending               a call that becomes unknown
//	5  send         attempt.Send      nothing                           the same: it may have run
//	6  record       attempt.Record    the outcome and the answer        a result for the retry to replay
//	7  answer       attempt.answer    nothing
//
// A write that passes goes from 1 to 4. A held one goes through every step, or
// from 1 to 3 when its agent comes back after the approval. A read comes this
// way too if it is held or denied, has a budget or a snapshot, or is recorded.
// A coding agent's own tool leaves at step 4, for hook.go.
//
// Step 4 shares its transaction with the step before it, so nothing that the
// decision read can have changed by the time the write is claimed. Each
// transaction is run by commitAndSend, in commit.go, which also starts step 5.

// runWrite takes a judged request to its answer.
func (g *Guard) runWrite(req *liveRequest) Reply {
	for {
		if err := req.Lease.TakeTurn(req.ctx); err != nil {
			return g.replyWithError(err)
		}
		g.identify(req)
		next, err := g.commitAndSend(req.ctx, req, req.snapshot, (*writeTx).admit) // step 1, and 3 and 4 if it gets there
		if err != nil {
			return g.replyWithError(err)
		}
		if next.wait {
			next = g.waitAndFollow(req, next) // step 2, and 3 and 4 once it is approved
		}
		if next.attempt != nil {
			// Steps 5 to 7 have begun on a goroutine of their own, since the send must go
			// on, and be recorded, even if the agent leaves or is answered at the deadline.
			req.ownCall, req.sent = next.attempt.rec.ID, true
			return next.attempt.recipient.awaitReply()
		}
		if !next.startOver {
			return next.reply
		}
		if err := g.judge(req); err != nil {
			return g.replyWithError(err)
		}
	}
}

// nextAction is what a transaction has decided. The agent gets its reply, unless
// one of the other fields is set.
type nextAction struct {
	reply Reply
	// wait says that the reply's call is held or queued, or is being sent for
	// another request. The agent gets the reply only if it stays that way.
	wait bool
	// attempt is the send that the transaction has claimed.
	attempt *attempt
	// over is closed once that send has been made and recorded.
	over <-chan struct{}
	// startOver says that the request is to be judged anew: the policy has been
	// reloaded, or the call that it was following will never run.
	startOver bool
	// needSnapshot says that nothing can be decided until the upstream has been read.
	needSnapshot *snapshotTarget
	// needPieces says that the request is to become a call, once its large body has been stored.
	needPieces bool
}

// refuse answers with a refusal, and with the call that it concerns if there is one.
func refuse(rec *call.Call, why *refusal.Error) nextAction {
	return nextAction{reply: Reply{Call: rec, Refusal: why}}
}

func refuseAsDecided(rec *call.Call, decision rules.Decision) nextAction {
	return nextAction{reply: Reply{Call: rec, Refusal: decision.Refusal, RetryAfter: decision.RetryAfter}}
}

// writeTx is a transaction on a write's way.
type writeTx struct {
	*change.Tx
	guard *Guard
	// req is nil where the gateway sends an approved call by itself.
	req      *liveRequest
	snapshot snapshot
	ahead    storedAhead
	// twin is set by findEarlierCall where the request must be held because of an earlier call.
	twin *call.Twin
	// resultRoom is set by promiseRoom, which comes before every claim.
	resultRoom *share.Promise
	// trial is set by askBreaker, for the one write that an open breaker lets through.
	trial *breaker.Trial
}

// decide asks the rules what to do with a call. Every transaction that can claim
// one asks here, so this is where stored facts are read. Whatever it reads, present
// or absent, must be unchanged when the transaction commits, on any replica.
func (tx *writeTx) decide(matched change.Matched, facts rules.Facts) rules.Decision {
	facts.Now, facts.Balances = tx.Now, tx.Balances(facts.Verdict)
	facts.Pause = matched.Tool.PausedBy(tx.Pauses(), matched.Scope.Caller)
	if facts.Stored == nil {
		facts.Grant = tx.CoveringGrant(&matched, facts.Verdict, tx.req.Attribution.Session)
	} else if g := tx.UnrevokedGrant(facts.Stored); g != nil && tx.Setup.Covers(g, matched.Tool, &matched.Scope, facts.Verdict, facts.Stored.Attribution.Session) {
		facts.Grant = g
	}
	return matched.Tool.Decide(facts)
}

// Step 1: admit.

// admit lets an earlier call answer the request if one can, and otherwise starts
// a new one. The earlier call comes first, so that the retry of a write that ran
// is never told that it did not, whatever the policy says by now.
func (tx *writeTx) admit() nextAction {
	if rec := tx.allowedAsCommand(); rec != nil {
		return nextAction{reply: Reply{Call: rec, Allowed: true}}
	}
	earlier, refused := tx.findEarlierCall()
	switch {
	case refused != nil:
		return refuse(earlier, refused)
	case earlier != nil:
		tx.renewCredentials(earlier)
		tx.takeUpCounterOffer(earlier)
		return tx.follow(earlier)
	default:
		return tx.startCall()
	}
}

// follow answers a request from the call that it is identical to, as that call now stands.
func (tx *writeTx) follow(rec *call.Call) nextAction {
	if rec == nil {
		return nextAction{startOver: true}
	}
	tx.ExpireIfDue(rec)
	switch {
	case rec.State == call.Held && tx.PauseOn(rec) != nil:
		return refuse(rec, tx.PauseOn(rec).Refusal())
	case rec.State == call.Held, rec.State == call.Sending:
		return nextAction{wait: true, reply: Reply{Call: rec, Refusal: rec.StatusRefusal()}}
	case rec.State == call.Approved && tx.isQueued(rec):
		return nextAction{wait: true, reply: Reply{Call: rec, Refusal: errQueued}}
	case rec.State == call.Approved:
		return tx.sendApproved(rec)
	case rec.IsHook() && rec.HasLeft():
		return nextAction{startOver: true} // another hook has spent its approval, so this one needs its own
	case rec.State == call.Unknown:
		return tx.repeatIfAllowed(rec)
	case rec.State == call.Succeeded, rec.State == call.Failed:
		return tx.replay(rec)
	case rec.State == call.Denied, rec.FreesKey():
		// It had no effect, and findEarlierCall passes over it, so the request becomes a new call.
		return nextAction{startOver: true}
	default:
		return refuse(rec, rec.StatusRefusal())
	}
}

// startCall makes a new call, and denies it, holds it or claims it.
func (tx *writeTx) startCall() nextAction {
	req := tx.req
	if reloaded := req.setup != tx.Setup; reloaded {
		return nextAction{startOver: true}
	}
	if req.verdictErr != nil {
		return nextAction{reply: tx.guard.replyWithError(req.verdictErr)}
	}
	if req.rootsWithdrawn() {
		return refuse(nil, errRootsWithdrawn)
	}
	matched, facts := change.Matched{Tool: req.tool, Scope: req.scope}, rules.Facts{Verdict: req.verdict, HasKey: req.Key != "", Twin: tx.twin}
	decision := tx.decide(matched, facts)
	// Nothing is read for a call that its own fields rule out: its target may be what the rule protects.
	if mayRun := decision.Action == rules.Pass || decision.Action == rules.Hold; mayRun && needsSnapshot(req.tool) {
		if next, usable := tx.requireSnapshot(nil, matched, req.Host); !usable {
			return tx.withBreakersWait(next, matched, req.verdict.Effect)
		}
		matched.Scope.Before, facts.ToolDrift = tx.snapshot.before, tx.snapshot.toolDrift
		var err error
		if facts.Verdict, err = req.tool.Judge(&matched.Scope); err != nil {
			return nextAction{reply: tx.guard.replyWithError(err)}
		}
		decision = tx.decide(matched, facts)
	}
	if decision.Action == rules.Refuse {
		tx.noteStepPaused()
		return refuseAsDecided(nil, decision)
	}
	body := tx.bodyToStore(&matched.Scope, decision)
	next, ready := tx.prepareCall(&matched, body, facts.Verdict.Effect, decision)
	if decision.PausingBudget != "" && !next.needPieces { // or the run that follows would be refused, and make no call
		tx.PauseForBudget(req.Caller, decision.PausingBudget)
	}
	if !ready {
		return next
	}
	rec := tx.createCall(&matched.Scope, body, facts.Verdict, decision)
	switch decision.Action {
	case rules.Pass:
		if decision.Grant != nil {
			tx.SpendGrant(decision.Grant)
		}
		tx.SetCharges(rec, decision.Charges)
		return tx.claim(rec, matched, body)
	case rules.Hold:
		rec.Hold = approvals.NewHold(decision.Terms, tx.Setup.Target(req.tool.Upstream), tx.Setup.ManifestSum, tx.Now)
		tx.Move(rec, call.Held, "", ledger.Entry{})
		return tx.follow(rec)
	default: // rules.Deny
		tx.Move(rec, call.Denied, "", ledger.Entry{})
		return refuseAsDecided(rec, decision)
	}
}

// Step 2: wait.

// waitAndFollow follows a call each time that it may have changed, until there
// is something other than waiting to do, or the request has waited long enough.
func (g *Guard) waitAndFollow(req *liveRequest, next nextAction) nextAction {
	id := next.reply.Call.ID
	req.shrinkToWait(id)
	w := waiter{guard: g, req: req}
	defer w.close()
	for next.wait && w.waitForChange(next.reply.Call) {
		followed, err := g.commitAndSend(req.ctx, req, snapshot{}, func(tx *writeTx) nextAction { return tx.follow(tx.Call(id)) })
		if err != nil {
			// Another replica may be sending the call, so the agent cannot be told
			// that nothing happened. What was last known of it stands.
			refusal.LogUnexpected(err, g.life.Log)
			continue
		}
		next = followed
	}
	if rec := next.reply.Call; next.wait && rec.State == call.Sending && time.Now().After(rec.Send.Deadline) {
		next.reply.Refusal = call.ErrOutcomeUnknown // its time is up, though the store has taken no word of its end
	}
	return next
}

// Step 3: judge again.

// sendApproved judges an approved call under today's policy, budgets and
// snapshot, and claims it if its approval is still enough. What is sent is the
// stored request that the reviewers read.
func (tx *writeTx) sendApproved(rec *call.Call) nextAction {
	if tx.req.stopped() {
		return refuse(rec, errStoppedUnsent) // attend then withdraws the call
	}
	if p := tx.PauseOn(rec); p != nil {
		return refuse(rec, p.Refusal())
	}
	if rec.Hold.Proposed {
		return refuse(rec, call.ErrNotSentByAgent)
	}
	matched, body, valid := tx.readAgain(rec)
	if !valid {
		return tx.cancel(rec, call.PolicyChanged)
	}
	if needsSnapshot(matched.Tool) {
		if next, usable := tx.requireSnapshot(rec, matched, body.Host); !usable {
			return tx.withBreakersWait(next, matched, rec.Effect)
		}
		if tx.snapshot.differsFromReviewed(matched, body) {
			return tx.cancel(rec, call.TargetChanged)
		}
		matched.Scope.Before = tx.snapshot.before
	}

	decision := tx.decidePending(rec, matched, body)
	switch decision.Action {
	case rules.Pass:
		if reply := tx.askBreaker(matched, rec.Effect); reply.Refusal != nil {
			reply.Call = rec // it stays approved
			return nextAction{reply: reply}
		}
		if !tx.promiseRoom(rec.Caller, rec.Saga, &matched) {
			return refuse(rec, errNoSpace) // it stays approved
		}
		if matched.Tool.ReadsBefore() {
			body.Before = tx.snapshot.before // an undo must restore what the write really replaced
			tx.SaveBody(rec.ID, body)
		}
		tx.SetCharges(rec, decision.Charges)
		return tx.claim(rec, matched, body)
	case rules.Cancel:
		return tx.cancel(rec, call.PolicyChanged)
	default:
		return refuseAsDecided(rec, decision) // not now, but it stays approved
	}
}

// Step 4: claim.

// claim moves a call to Sending under a new claim, which also charges its
// budgets and writes its ledger entry. Every write passes here before it leaves,
// whether it passed, was approved or is a repeat. Of several requests or replicas
// that get here for one call, only one commit wins.
func (tx *writeTx) claim(rec *call.Call, matched change.Matched, body *records.Body) nextAction {
	if rec.IsHook() {
		return tx.allow(rec)
	}
	send := &call.Send{Claim: newClaim(), At: tx.Now, Deadline: tx.Now.Add(matched.Tool.Upstream.Timeout), Address: tx.Setup.Address(rec.Upstream)}
	var cause call.Cause
	if rec.State == call.Unknown {
		send.Repeat, send.At, cause = true, rec.Send.At, call.Repeated
	}
	previousCause := rec.Cause
	rec.Send = send
	tx.Move(rec, call.Sending, cause, ledger.Entry{})
	tx.markWithClaim(rec)
	return nextAction{attempt: tx.newAttempt(rec, matched, body, previousCause)}
}

// Step 5: send.

// Send makes the request, and reads its answer to the end. If the deadline
// passes first, the watchdog records the call as unknown and answers the agent,
// while Send listens a little longer for a late answer.
func (a *attempt) Send(ctx context.Context) *sendResult {
	ctx, cancel := context.WithCancel(a.lease.Metering(ctx, a.rec.Send.Deadline))
	defer cancel()
	a.watchdog = startWatchdog(ctx, cancel, a)
	defer a.watchdog.stop()
	a.out.StartBy = active.StartBy(a.rec.Send.Deadline)
	if a.Scope.Input.Request.MCP != "" {
		return a.sendMCP(ctx)
	}
	return a.sendHTTP(ctx)
}

// Step 6: record.

// Record commits a result and then answers the agent. The end of an answer never
// reaches the agent before that commit, so what it has been told survives a crash.
func (a *attempt) Record(result *sendResult) error {
	result.Delivered = a.recipient.isListening()
	a.tellBreaker(result)
	reply, err := a.commitResult(result)
	if err != nil {
		a.answerUnrecorded(result)
		return err // dispatch calls Record again
	}
	if result.unblockRetries != nil {
		result.unblockRetries()
	}
	a.readAfterWrite(reply.Call, result.Report)
	if result.Cause != call.TimedOut { // or else a late answer may follow
		a.resultRoom.Release()
	}
	a.answer(result, reply)
	return nil
}

// commitResult keeps the body of a large answer only if there is room for it. The outcome
// may use the store's reserve, so a store that has just filled up leaves no write unknown.
func (a *attempt) commitResult(result *sendResult) (reply Reply, err error) {
	defer a.findSpaceFor(result).Stored()
	// No context ends this commit: the write may have run, whoever has left.
	err = a.guard.db.Optimistic(context.Background(), func(tx *change.Tx) error {
		tx.UseReserve()
		reply = Reply{Call: a.rec}
		a.expectCallAsClaimed(tx)
		if rec := tx.Call(a.rec.ID); rec != nil {
			tx.ApplyResult(rec, result.Report)
			if result.agentWasToldUnknown { // by answerUnrecorded, after an earlier try failed
				tx.KeepForRetry(rec)
			}
			reply.Call, reply.Saga = rec, tx.SagaState(rec)
		}
		return nil
	})
	if errors.Is(err, store.ErrFull) && !result.NoRoomForBody && result.Answer.Size() > alwaysKept {
		result.NoRoomForBody = true
		return a.commitResult(result)
	}
	return reply, err
}

// Step 7: answer.

// answer gives the agent a result that has been recorded, unless it has had its
// reply already. From awaitReply, the reply leaves the guard through finishReply.
func (a *attempt) answer(result *sendResult, reply Reply) {
	switch state := reply.Call.State; {
	case result.httpAnswer != nil:
		result.httpAnswer.finish(reply)
		return
	case result.mcpAnswer != nil:
		reply.Answer = result.mcpAnswer
	case state == call.Unknown, state == call.Sending, state == call.Succeeded:
		// This attempt got no answer. It may have run, or another attempt at the
		// same call may be running or have succeeded; the agent's retry will find out.
		reply.Refusal = call.ErrOutcomeUnknown
	case result.Cause == call.Busy:
		reply.Refusal = mcp.ErrBusy
	case result.noToken != nil:
		reply.Refusal = result.noToken
	default:
		reply.Refusal = refusal.New(refusal.UpstreamUnreachable, "The upstream %s could not be reached. Send the same request again later.", a.rec.Upstream)
	}
	a.recipient.give(reply)
}
