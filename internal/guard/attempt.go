package guard

import (
	"errors"
	"sync"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/breaker"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mask"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/internal/store"
	"toolgate/internal/upstream"
	"toolgate/rules"
)

// attempt is one claimed try at sending a call. It outlives the request that
// began it. Its Send and Record are steps 5 and 6 in write.go.
type attempt struct {
	guard *Guard
	setup *active.Setup
	change.Matched
	out *upstream.Request
	// rec is the call as the claim committed it, at version. Nothing changes it.
	rec     *call.Call
	version store.Version

	recipient *recipient
	// lease is that of the request which began it, if one did.
	lease *share.Lease
	// resultRoom is set aside in the store until the attempt's last result is in.
	resultRoom *share.Promise
	// trial is nil unless an open breaker has let the attempt through, and counted is for telling that breaker.
	trial   *breaker.Trial
	counted sync.Once
	// envelope is nil unless an MCP request is waiting.
	envelope *mcp.Envelope
	// masker is nil unless the call has a mask.
	masker *mask.Masker
	// reviewed marks an approved call at which an MCP server has asked nothing yet.
	// Answers to questions that its request brings are dropped, as no reviewer saw them.
	reviewed bool
	watchdog *watchdog
}

func newClaim() call.Claim { return call.Claim(store.NewVersion()) }

// newAttempt prepares the request of a call that has just been moved to Sending.
// PreviousCause is why the call was in the state before that.
func (tx *writeTx) newAttempt(rec *call.Call, matched change.Matched, body *records.Body, previousCause call.Cause) *attempt {
	a := &attempt{
		guard: tx.guard, setup: tx.Setup, Matched: matched, out: active.Outgoing(&body.Request, body.Host), rec: rec, version: tx.Version(),
		recipient: &recipient{}, resultRoom: tx.resultRoom, trial: tx.trial, reviewed: rec.Hold != nil && previousCause != mcp.InputRequired,
	}
	rec.Describe(&a.Scope)
	if req := tx.req; req != nil {
		a.lease = req.Lease
		a.recipient, a.envelope = newRecipient(req.ctx, Reply{Call: rec, Saga: tx.SagaState(rec)}), tx.guard.relaying(req, rec, req.sessionToSendIn())
		if storedEarlier := rec.Hold != nil || rec.Send.Repeat; storedEarlier {
			a.out.Header = matched.Tool.Headers.ForResending(body.Request.Header, req.Request.Header)
		}
	}
	if a.readsAnswer() {
		a.out.Header = request.WithReadableCoding(a.out.Header)
	}
	a.masker = tx.Setup.Masker(matched.Tool.Mask.AndNamed(rec.Mask))
	a.out.Header = a.masker.Request(a.out.Method, a.out.Header)
	return a
}

// readsAnswer reports whether an `outcome` or an undo may read the answer's body.
func (a *attempt) readsAnswer() bool {
	return a.rec.Saga != "" || a.Tool.HasUndo() || a.Tool.ReadsAnswer()
}

// expectCallAsClaimed gives a transaction a copy of the call as it was claimed. If the
// stored one has changed since, the commit is a conflict and it is read after all.
func (a *attempt) expectCallAsClaimed(tx *change.Tx) {
	if a.rec.Hold == nil { // the copy is shallow, and a transaction may change a Hold in place
		claimed := *a.rec
		records.Calls.ExpectVersion(tx.Tx, string(claimed.ID), &claimed, a.version)
	}
}

// sendResult is what came of an attempt: what to record, and what to give the agent.
type sendResult struct {
	change.Report
	// With neither of these, the upstream did not answer.
	httpAnswer *arrival
	mcpAnswer  *request.Answer
	// noToken says why the request was not sent, if that was for want of a token.
	noToken *refusal.Error

	// These are set by answerUnrecorded.
	agentWasToldUnknown bool
	unblockRetries      func()
}

// result starts a result that has no answer.
func (a *attempt) result(outcome call.State, cause call.Cause) *sendResult {
	report := change.NewReport(a.rec.Send.Claim, outcome, cause)
	report.SentAs, report.ReadBy = &a.Matched, a.readAfterWriteBy(outcome)
	return &sendResult{Report: report}
}

// answered is the result of a whole answer, which has this digest.
func (a *attempt) answered(answer *request.Answer, digest string) *sendResult {
	outcome := a.Tool.OutcomeOf(a.Scope, answer)
	if a.rec.Effect == config.Read {
		outcome = call.StateForRead(outcome, answer.Status)
		// With no approval to save for another try, a recorded read is kept with whatever answer it got.
		if outcome != call.Succeeded && a.Tool.KeepsReads() && a.rec.Hold == nil && a.rec.Grant == nil {
			outcome = call.Failed
		}
	}
	result := a.result(outcome, "")
	result.Status, result.Answer, result.AnswerDigest = answer.Status, answer, digest
	return result
}

// unanswered is the result of a send that ended with an error.
func (a *attempt) unanswered(err error) *sendResult {
	a.setup.LogNoAnswer(a.rec.Upstream, err)
	result := a.result(outcomeOfError(err))
	result.noToken = upstream.NoTokenRefusal(err)
	return result
}

// countsAsNotSent returns the test of upstream.Request.CountsAsNotSent for a call of a tool.
func countsAsNotSent(tool *rules.Tool, scope *request.Scope) func(*request.Answer) bool {
	return func(answer *request.Answer) bool { return tool.OutcomeOf(*scope, answer) == call.NotSent }
}

// outcomeOfError says whether a write that ended with an error can have arrived.
func outcomeOfError(err error) (call.State, call.Cause) {
	switch {
	case !errors.Is(err, upstream.ErrNotSent):
		return call.Unknown, call.NoAnswer
	case errors.Is(err, mcp.ErrBusy):
		return call.NotSent, call.Busy
	case upstream.NoTokenRefusal(err) != nil:
		return call.NotSent, call.NoToken
	default:
		return call.NotSent, call.Unreachable
	}
}

// Unsent is the result of a claim that the store may or may not have saved. The
// request has been told that the store failed, and is not waiting any more.
func (a *attempt) Unsent() *sendResult {
	a.recipient = &recipient{}
	return a.result(call.NotSent, call.OwnerLost)
}

// alwaysKept is the size up to which an answer is kept whole, even if that means waiting for room.
const alwaysKept = 16 << 10

// promiseRoom reports whether there is room for what cannot be refused once a write has
// left: a small answer, a saga step's undo, and the read after it, which is
// taken to be as large as the one before. The room is set aside until they are stored.
func (tx *writeTx) promiseRoom(caller request.Caller, saga string, matched *change.Matched) bool {
	size := int64(alwaysKept)
	if saga != "" {
		size += matched.Tool.QuotedByUndo(&matched.Scope)
	}
	if matched.Tool.UndoIsChecked() {
		size += matched.Scope.Before.Size()
	}
	tx.resultRoom = tx.guard.db.Space.Promise(tx.guard.life.Alive(), caller.Name(), size)
	return tx.resultRoom != nil
}

// findSpaceFor counts an answer against its agent's share of the store, or marks it as having
// no room there. It returns the room that it has set aside for a large one.
func (a *attempt) findSpaceFor(result *sendResult) (room *share.Promise) {
	space, agent := a.guard.db.Space, a.rec.Caller.Name()
	size := records.Storable(result.Answer, int64(a.setup.Config.Limits.Answer)).Size()
	switch {
	case result.NoRoomForBody:
	case size <= alwaysKept:
		space.Add(agent, size)
	default:
		if room = space.Promise(a.guard.life.Alive(), agent, size); room == nil {
			result.NoRoomForBody = true
		} else if a.lease != nil && size > largeRequest {
			a.lease.PaceStoring(int(size))
		}
	}
	return room
}

// answerUnrecorded is for a result that the store would not take. The agent must
// not hear a result that a crash could erase, so it is told that the outcome is
// unknown. The store still has the call as sending, which blocks no retry under
// a new key, so this process blocks those itself until the result is in.
func (a *attempt) answerUnrecorded(result *sendResult) {
	if alreadyAnswered := result.unblockRetries != nil; alreadyAnswered {
		return
	}
	result.agentWasToldUnknown = a.recipient.isListening()
	result.unblockRetries = a.guard.unrecorded.add(a.rec.EffectDigest)
	a.recipient.giveUnknown()
}

// effectSet counts the writes that have each effect digest.
type effectSet struct {
	mu     sync.RWMutex
	counts map[request.Digest]int
}

func (s *effectSet) add(effect request.Digest) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[request.Digest]int{}
	}
	s.counts[effect]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.counts[effect]--; s.counts[effect] == 0 {
			delete(s.counts, effect)
		}
	}
}

func (s *effectSet) has(effect request.Digest) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.counts[effect] > 0
}
