package guard

import (
	"context"
	"time"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/ledger"
	"toolgate/rules"
)

// ending is how an attempt ended.
type ending struct {
	state    call.State
	cause    call.Cause
	reviewer string
	status   int
	// answer is nil where there was no whole one.
	answer *request.Answer
	digest string
	// collected says that the agent receives this result.
	collected bool
}

// outcome is what an answer says of the write that caused it.
func outcome(tool *rules.Tool, scope request.Scope, answer *request.Answer) call.State {
	scope.Answer = answer
	if state, ok := tool.Outcome(&scope); ok {
		return state
	}
	state := call.StateForStatus(answer.Status)
	if state == call.Succeeded && answer.Partial && tool.ReadsAnswer() {
		return call.Unknown // the part that would tell was too large to read
	}
	return state
}

// persist keeps trying to commit an outcome until the guard closes. It calls
// failed after the first try that does not succeed.
func (g *Guard) persist(commit func() error, failed func()) bool {
	for try := 0; ; try++ {
		err := commit()
		if err == nil {
			return true
		}
		if try == 0 {
			g.log.Error().Err(err).Msg("an outcome could not be recorded; trying until it is")
			failed()
		}
		select {
		case <-g.life.Done():
			return false
		case <-time.After(compensate.Backoff(50*time.Millisecond, try, time.Second)):
		}
	}
}

// settle commits how the flight ended, and returns the reply as it then stands.
// If that fails, the agent is told that the outcome is unknown.
func (f *flight) settle(e ending) (reply Reply, ok bool) {
	var toldUnknown bool
	unblock := func() {}
	defer func() { unblock() }()
	ok = f.g.persist(func() error {
		e.collected = f.attended()
		return f.g.db.Optimistic(context.Background(), f.g.inChange(func(c *change) error {
			if f.call.Hold == nil {
				calls.ExpectVersion(c.Tx, string(f.call.ID), new(*f.call), f.version)
			}
			reply = Reply{Call: f.call}
			if rec := c.call(f.call.ID); rec != nil {
				c.land(rec, f.call.Send.Claim, e, f)
				if toldUnknown {
					c.keepForRetry(rec)
				}
				reply.Call, reply.Saga = rec, c.sagaState(rec)
			}
			return nil
		}))
	}, func() {
		toldUnknown = f.attended()
		unblock = f.g.unrecorded.add(f.call.EffectDigest)
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.stream != nil {
			f.stream.writer.CloseWithError(errUnrecorded)
			f.stream = nil
		}
		f.replyLocked(outcomeUnknown(f.call).reply)
	})
	return reply, ok
}

// keepForRetry lets an agent that was told that the outcome is unknown, only
// because the store was failing, find the result under any key or none.
func (c *change) keepForRetry(rec *call.Call) {
	if rec.State != call.Succeeded && rec.State != call.Failed {
		return
	}
	rec.Uncollected = true
	c.save(rec)
	if other := c.bound(&fingerprints, short(rec.Fingerprint)); other == nil || other.State.Final() {
		c.bind(&fingerprints, short(rec.Fingerprint), rec)
	}
}

// land applies the ending of the attempt with that claim, however late it is.
// Applying it twice changes nothing. The flight is nil if its owner is gone.
func (c *change) land(rec *call.Call, claim call.Claim, e ending, f *flight) {
	if rec.Send == nil {
		return
	}
	if rec.Effect == config.Read && e.state == call.Unknown {
		e.state = call.NotSent // a read is never unknown
	}
	current := rec.Send.Claim == claim
	open := rec.State == call.Sending || rec.State == call.Unknown
	switch {
	case current && rec.State == call.Sending:
		if rec.Dispute != "" || rec.Send.Repeat && e.state != call.Succeeded {
			e.state = call.Unknown
		}
		c.conclude(rec, e, f)
	case e.state == call.Unknown, rec.Dispute != "":
	case rec.Resolution != nil && rec.Resolution.Claim == claim:
		if (e.state == call.Succeeded) != (rec.Resolution.Outcome == call.Succeeded) {
			c.dispute(rec, e)
		}
	case open && rec.Send.Repeat && e.state == call.Succeeded, open && current && !rec.Send.Repeat:
		e.cause = call.LateAnswer
		c.conclude(rec, e, f)
	case e.state == call.Succeeded && !current && (rec.State != call.Succeeded || !rec.Send.Repeat):
		// Later attempts have replaced this one, on the belief that it had no effect.
		c.dispute(rec, e)
	}
}

// conclude moves a call that was sending or unknown to its outcome.
func (c *change) conclude(rec *call.Call, e ending, f *flight) {
	to := e.state
	if to == call.NotSent && rec.Hold != nil {
		to = rec.Unspent(c.Now)
		if to == call.Approved && rec.Saga != "" && c.sagaState(rec) != compensate.Open {
			to, e.cause = call.Cancelled, call.SagaEnded
		}
	}
	rec.Status, rec.Uncollected = e.status, !e.collected
	if e.answer != nil && e.state != call.NotSent && rec.Dispute == "" {
		answers.Overwrite(c.Tx, string(rec.ID), storable(e.answer, int64(c.policy.Config.Limits.Answer)))
	}
	how := ledger.Entry{Reviewer: e.reviewer, Status: e.status, Answer: e.digest}
	if to != e.state {
		// The ledger says what became of the send, then what became of the hold.
		how.Event, how.Note = ledger.CallNotSent, string(e.cause)
		c.record(callEntry(rec, how))
		how = ledger.Entry{}
	}
	c.move(rec, to, e.cause, how)
	if to == call.Succeeded && rec.Saga != "" {
		c.planUndo(rec, e.answer, f)
	}
}

// dispute puts a call back before a person, because its upstream has answered
// after all, and contradicts the way it was resolved.
func (c *change) dispute(rec *call.Call, e ending) {
	rec.Dispute, rec.Status = e.state, e.status
	var answer *request.Answer
	if e.answer != nil {
		answer = storable(e.answer, int64(c.policy.Config.Limits.Answer))
	}
	answers.Overwrite(c.Tx, string(rec.ID), answer)
	c.record(callEntry(rec, ledger.Entry{Event: ledger.CallDisputed, Status: e.status, Answer: e.digest, Note: string(e.state)}))
	if rec.State == call.Sending {
		c.save(rec) // it becomes unknown when the newer attempt lands
		return
	}
	c.move(rec, call.Unknown, call.Disputed, ledger.Entry{})
}
