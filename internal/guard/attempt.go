package guard

import (
	"errors"
	"sync"

	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/upstream"
)

// attempt is one claimed try at sending a call. It outlives the request that
// began it. Its Send and Record are steps 5 and 6 in write.go.
type attempt struct {
	guard *Guard
	setup *active.Setup
	change.Judged
	out *upstream.Request
	// rec is the call as the claim committed it, at version. Nothing changes it.
	rec     *call.Call
	version store.Version

	agent *recipient
	// envelope is nil unless an MCP request is waiting.
	envelope *mcp.Envelope
	// reviewed is mcp.Call's Reviewed.
	reviewed bool
	watchdog *watchdog
}

func newClaim() call.Claim { return call.Claim(store.NewVersion()) }

// newAttempt prepares the request of a call that has just been moved to Sending.
// PreviousCause is why the call was in the state before that.
func (tx *writeTx) newAttempt(rec *call.Call, judged change.Judged, body *records.Body, previousCause call.Cause) *attempt {
	a := &attempt{
		guard: tx.guard, setup: tx.Setup, Judged: judged, out: active.Outgoing(&body.Request, body.Host), rec: rec, version: tx.Version(),
		agent: &recipient{}, reviewed: rec.Hold != nil && previousCause != mcp.InputRequired,
	}
	rec.Describe(&a.Scope)
	if req := tx.req; req != nil {
		a.agent, a.envelope = newRecipient(req.ctx, Reply{Call: rec, Saga: tx.SagaState(rec)}), req.MCP
		if storedEarlier := rec.Hold != nil || rec.Send.Repeat; storedEarlier {
			a.out.Header = judged.Tool.Headers.ForResending(body.Request.Header, req.Request.Header)
		}
	}
	if _, asked := a.out.Header["Accept-Encoding"]; asked && a.readsAnswer() {
		// Ask only for an encoding that the gateway can read.
		coding := "identity"
		if request.AcceptsGzip(a.out.Header) {
			coding = "gzip"
		}
		a.out.Header = request.WithHeader(a.out.Header, "Accept-Encoding", coding)
	}
	return a
}

// readsAnswer reports whether an `outcome` or an undo may read the answer's body.
func (a *attempt) readsAnswer() bool { return a.rec.Saga != "" || a.Tool.ReadsAnswer() }

// sendResult is what came of an attempt: what to record, and what to give the agent.
type sendResult struct {
	change.Result
	// arrival is set for an HTTP answer and toolAnswer for an MCP one. With
	// neither, the upstream did not answer.
	arrival    *arrival
	toolAnswer *request.Answer

	// These are set by answerUnrecorded.
	toldUnknown bool
	unblock     func()
}

// result starts a result that has no answer.
func (a *attempt) result(outcome call.State, cause call.Cause) *sendResult {
	return &sendResult{Result: change.Result{Result: call.Result{Claim: a.rec.Send.Claim, Outcome: outcome, Cause: cause}, SentAs: &a.Judged}}
}

// answered is the result of a whole answer, which has this digest.
func (a *attempt) answered(answer *request.Answer, digest string) *sendResult {
	result := a.result(a.Tool.OutcomeOf(a.Scope, answer), "")
	result.Status, result.Answer, result.AnswerDigest = answer.Status, answer, digest
	return result
}

// unanswered is the result of a send that ended with an error.
func (a *attempt) unanswered(err error) *sendResult {
	a.setup.LogNoAnswer(a.rec.Upstream, err)
	return a.result(outcomeOfError(err))
}

// outcomeOfError says whether a write that ended with an error can have arrived.
func outcomeOfError(err error) (call.State, call.Cause) {
	if errors.Is(err, upstream.ErrNotSent) {
		return call.NotSent, call.Unreachable
	}
	return call.Unknown, call.NoAnswer
}

// Unsent is the result of a claim that the store may or may not have saved. The
// request has been told that the store failed, and is not waiting any more.
func (a *attempt) Unsent() *sendResult {
	a.agent = &recipient{}
	return a.result(call.NotSent, call.OwnerLost)
}

// answerUnrecorded is for a result that the store would not take. The agent must
// not hear a result that a crash could erase, so it is told that the outcome is
// unknown. The store still has the call as sending, which blocks no retry under
// a new key, so this process blocks those itself until the result is in.
func (a *attempt) answerUnrecorded(result *sendResult) {
	if alreadyAnswered := result.unblock != nil; alreadyAnswered {
		return
	}
	result.toldUnknown = a.agent.isListening()
	result.unblock = a.guard.unrecorded.add(a.rec.EffectDigest)
	a.agent.giveUnknown()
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
