package guard

import (
	"math"
	"time"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/breaker"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/txn"
)

// This file is where a write meets its breaker: just before it is claimed, and when it has ended.

// askBreaker returns a reply with a refusal if a write may not leave now. Like promiseRoom it
// comes before every claim, and commitOnce gives back what it takes if nothing is claimed.
func (tx *writeTx) askBreaker(matched change.Matched, effect config.Effect) Reply {
	if effect == config.Read {
		return Reply{}
	}
	upstream := matched.Tool.Upstream.Name
	var stop *breaker.Stop
	tx.trial, stop = tx.Setup.Breakers.Admit(upstream, breaker.Circuit{Caller: matched.Scope.Caller, Tool: matched.Tool.Name}, tx.Now)
	if stop == nil {
		return Reply{}
	}
	tx.noteStepStopped(stop.RetryAfter)
	why := "has given no answer to trust to this agent's latest writes to this tool"
	if stop.Unhealthy {
		why = "is failing its health check"
	}
	// An MCP client has no Retry-After header to read.
	return Reply{RetryAfter: stop.RetryAfter, Refusal: refusal.New(refusal.UpstreamUnreachable,
		"The upstream %s %s, so the gateway did not send this write. Send the same request again in %.0f s.", upstream, why, math.Ceil(stop.RetryAfter.Seconds()))}
}

// noteStepStopped keeps the request's saga, if it has one, from timing out while its agent waits as it is told to.
func (tx *writeTx) noteStepStopped(wait time.Duration) {
	if tx.req == nil {
		return
	}
	if saga := tx.Saga(tx.req.Saga); saga.BelongsTo(tx.req.Caller) && saga.State == compensate.Open && !saga.DueAt.IsZero() {
		saga.PutOffTimeout(tx.Now.Add(wait), tx.Setup.Config.Sagas)
		tx.UseReserve()
		tx.SaveSaga(saga, saga.State, "")
	}
}

// withBreakersWait is for a write that has no usable snapshot. If its upstream is
// unreachable and its breaker is open, the agent is told how long to wait.
func (tx *writeTx) withBreakersWait(next nextAction, matched change.Matched, effect config.Effect) nextAction {
	if refused := next.reply.Refusal; refused != nil && refused.Code == refusal.UpstreamUnreachable {
		next.reply.RetryAfter = tx.askBreaker(matched, effect).RetryAfter
		tx.noteStepStopped(next.reply.RetryAfter) // it has been told to come back, whether or not the breaker is open
	}
	return next
}

// tellBreaker counts an attempt's first result. An answer that follows a timeout does not
// count: an upstream that answers every write too late is not well.
func (a *attempt) tellBreaker(result *sendResult) {
	if a.rec.Effect == config.Read {
		return
	}
	a.counted.Do(func() {
		sent := breaker.Sent{To: a.Tool.Upstream, Circuit: breaker.CircuitOf(a.rec), Call: a.rec.ID, Trial: a.trial, Result: result.Result, Status: result.Status}
		result.Streak = a.setup.Breakers.Observe(sent, txn.Now())
	})
}

// askBreakerForUndo returns how long an undo must wait, or else the trial that it is, if any. It heeds
// the store's word on the health read too, since a process that has just started has not made its own.
func askBreakerForUndo(tx *change.Tx, upstream string, circuit breaker.Circuit) (_ *breaker.Trial, wait time.Duration) {
	const whileUnhealthy = 5 * time.Second
	if up := tx.Setup.Config.Upstreams[upstream]; up != nil && up.Breaker.Health != nil {
		if seen := records.Outages.Peek(tx.Tx, upstream); seen != nil && seen[0].IsUnhealthy() {
			return nil, whileUnhealthy
		}
	}
	trial, stop := tx.Setup.Breakers.Admit(upstream, circuit, tx.Now)
	if stop != nil {
		return nil, stop.RetryAfter
	}
	return trial, 0
}

// tellBreaker counts an undo's result, so that an outage does not leave a whole rewind in doubt.
func (a *undoAttempt) tellBreaker(result change.Report) {
	if to := a.setup.Config.Upstreams[a.undo.Request.Upstream]; to != nil {
		sent := breaker.Sent{To: to, Circuit: undoCircuit(a.caller, a.tool), Call: a.task.Call, Trial: a.trial, Result: result.Result, Status: result.Status}
		a.setup.Breakers.Observe(sent, txn.Now())
	}
}

func undoCircuit(caller request.Caller, tool string) breaker.Circuit {
	return breaker.Circuit{Caller: caller, Tool: tool, Undos: true}
}
