package guard

import (
	"context"
	"fmt"
	"time"

	"toolgate/compensate"
	"toolgate/internal/active"
	"toolgate/internal/breaker"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/dispatch"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/schedule"
	"toolgate/ledger"
)

// sagaTimer is the job of a saga that has come due: an open one times out, and a
// failed one sends its next undo. Package compensate decides which.
type sagaTimer struct {
	db   *change.DB
	life *schedule.Lifetime
	// undos runs each try of an undo, from its check until its result is recorded.
	undos *schedule.Pool
}

// turn is what one try of an undo needs before it can be claimed.
type turn struct {
	// peer names the pool's workers, one of which must make the try.
	peer string
	// owner is the step's agent.
	owner string
	// read is nil if the undo is not checked.
	read *targetRead
}

// targetRead is the read with which one try of an undo is checked.
type targetRead struct {
	caller  request.Caller
	request *request.Request
	host    string
	// task and sagaUpdatedAt name the try. If the saga has moved on, the read is too old.
	task          compensate.Task
	sagaUpdatedAt time.Time
	answer        *request.Answer
}

func (j sagaTimer) run(ctx context.Context, id string) error {
	if j.undos.Queued(id) {
		return nil
	}
	return j.runAt(ctx, id, "")
}

// runAt is run for one of a peer's workers, or for the lane if peer is empty. An
// undo that it cannot try itself is queued for the right peer.
func (j sagaTimer) runAt(ctx context.Context, id, peer string) error {
	needed, err := j.advance(ctx, id, turn{peer: peer})
	if err == nil && needed != nil && needed.peer == peer {
		// An error leaves no answer, which the check takes for a failed read.
		needed.read.answer, _ = j.db.Setup().FetchRead(ctx, needed.read.caller, needed.read.request, needed.read.host)
		needed, err = j.advance(ctx, id, *needed)
	}
	if err == nil && needed != nil {
		j.undos.Offer(needed.peer, needed.owner, id, func(ctx context.Context, id string) error { return j.runAt(ctx, id, needed.peer) })
	}
	return err
}

// advance takes a saga one step on, in one transaction, and waits for the undo
// that this claims. If the undo needs another turn than the given one, it changes
// nothing and returns that: a transaction must not wait on the network.
func (j sagaTimer) advance(ctx context.Context, id string, given turn) (needed *turn, err error) {
	var trial *breaker.Trial // of the last run
	done, err := dispatch.Run(ctx, j.life, j.db.Update, func(tx *change.Tx) (claimed *undoAttempt, err error) {
		trial.Release()
		needed, trial = nil, nil
		saga := tx.Saga(id)
		if saga == nil || !saga.IsDue(tx.Now) {
			return nil, nil
		}
		if saga.InFlight() != nil {
			return nil, nil // the end of that undo makes the saga due again
		}
		if tx.LeftToOthers(saga.Policy, nil) {
			return nil, schedule.ErrLeftToOthers
		}
		tx.UseReserve() // a saga has only so many tries, and cannot be deleted until it has ended
		was := saga.State
		if was == compensate.Open {
			saga.PutOffTimeout(lastPaused(tx, saga), tx.Setup.Config.Sagas)
		}
		if task, ok := saga.Advance(tx.Setup.Config.Sagas, tx.Now); ok {
			if rec := tx.Call(task.Call); rec != nil && tx.CallIsLeftToOthers(rec) {
				err = handOver(saga, rec.Policy, tx.Now)
			} else if saga.Rewind != nil && rec != nil && !tx.Setup.AddressIsAsSent(rec) {
				saga.HoldBack(task, "the address or the environment of its upstream has changed since the call ran", tx.Now)
				tx.Record(change.UndoEntry(saga, task, ledger.Entry{Event: ledger.UndoNotSent, Note: "address_changed"}))
			} else if claimed, needed, err = j.checkAndClaim(tx, saga, task, given); needed != nil {
				return nil, nil
			} else if claimed != nil {
				trial = claimed.trial
			}
		}
		tx.SaveSaga(saga, was, "")
		return claimed, err
	})
	if done != nil {
		<-done
	}
	trial.Release() // if nothing was sent
	return needed, err
}

// handOver gives a saga to the policy of the step that is to be undone next, whose replicas
// would otherwise leave it alone. Its new due time makes them look at it again.
func handOver(saga *compensate.Saga, to call.PolicyID, now time.Time) error {
	if saga.Policy == to {
		return schedule.ErrLeftToOthers
	}
	saga.Policy, saga.DueAt = to, now.Add(time.Millisecond)
	return nil
}

// checkAndClaim claims an undo, unless it needs another turn, or its breaker or its check holds it back.
func (j sagaTimer) checkAndClaim(tx *change.Tx, saga *compensate.Saga, task compensate.Task, given turn) (claimed *undoAttempt, needed *turn, err error) {
	undos := records.Undos.Get(tx.Tx, string(task.Call))
	if undos == nil {
		return nil, nil, fmt.Errorf("the undo of the call %s is missing from the store", task.Call)
	}
	undo, check := (*undos)[task.Action], tx.PrepareCheck(saga, task, *undos)
	peer, caller := peerFor(&undo, check), saga.CallerOf(task.Call)
	trial, wait := askBreakerForUndo(tx, undo.Request.Upstream, undoCircuit(caller, saga.Step(task.Call).Tool))
	if wait > 0 {
		saga.PutOffUndo(undo.Request.Upstream, tx.Now.Add(wait))
		return nil, nil, nil
	}
	defer func() {
		if claimed == nil {
			trial.Release()
		}
	}()
	if read := given.read; check != nil && (read == nil || read.task != task || !read.sagaUpdatedAt.Equal(saga.UpdatedAt)) {
		read = &targetRead{caller: caller, request: check.Read, host: hostFor(tx, task.Call, check.Read), task: task, sagaUpdatedAt: saga.UpdatedAt}
		return nil, &turn{peer: peer, owner: caller.Name(), read: read}, nil
	}
	if given.peer != peer {
		return nil, &turn{peer: peer, owner: caller.Name()}, nil
	}
	if check != nil && !tx.ApplyCheck(saga, check, given.read.answer) {
		return nil, nil, nil
	}
	claimed = j.claimUndo(tx, saga, task, undo)
	claimed.trial = trial
	return claimed, nil, nil
}

// peerFor names the upstream of an undo. If its check reads another, the pair has
// workers of its own: one worker must do both, or the read would grow old in a
// queue, and neither upstream may keep the other's workers waiting.
func peerFor(undo *compensate.Undo, check *compensate.Check) string {
	if check != nil && check.Read.Upstream != undo.Request.Upstream {
		return check.Read.Upstream + " then " + undo.Request.Upstream
	}
	return undo.Request.Upstream
}

func (j sagaTimer) claimUndo(tx *change.Tx, saga *compensate.Saga, task compensate.Task, undo compensate.Undo) *undoAttempt {
	a := &undoAttempt{db: j.db, setup: tx.Setup, saga: saga.ID, caller: saga.CallerOf(task.Call), tool: saga.Step(task.Call).Tool, task: task, undo: undo, claim: newClaim()}
	req := &a.undo.Request
	req.Header = request.WithHeader(req.Header, request.KeyHeader, keyFor(tx, task.Call, req, saga.Key(task)))
	a.host, a.deadline = hostFor(tx, task.Call, req), tx.Setup.Deadline(req.Upstream, tx.Now)
	saga.Begin(task, a.claim, a.deadline)
	entry := ledger.Entry{Event: ledger.UndoSending, Upstream: req.Upstream, Method: req.Method}
	if saga.Step(task.Call).Unchecked {
		entry.Note = "unchecked"
	}
	tx.Record(change.UndoEntry(saga, task, entry))
	return a
}

// keyFor spells an undo's key as its upstream was given the call's own, quoted or bare.
func keyFor(tx *change.Tx, id call.ID, req *request.Request, key string) string {
	if body := tx.Head(id); body != nil && body.Request.Upstream == req.Upstream {
		return request.SpellKeyLike(body.Request.Header, key)
	}
	return key
}

// hostFor is the host that a call's agent addressed, if the request's upstream wants it.
func hostFor(tx *change.Tx, id call.ID, req *request.Request) string {
	if up := tx.Setup.Config.Upstreams[req.Upstream]; up != nil && up.PreserveHost {
		if body := tx.Head(id); body != nil {
			return body.Host
		}
	}
	return ""
}

// undoAttempt is one claimed try at sending a compensating request.
type undoAttempt struct {
	db     *change.DB
	setup  *active.Setup
	saga   string
	caller request.Caller
	// tool is that of the step.
	tool     string
	task     compensate.Task
	undo     compensate.Undo
	host     string
	claim    call.Claim
	deadline time.Time
	// trial is nil unless an open breaker has let the attempt through.
	trial *breaker.Trial
}

func (a *undoAttempt) result(outcome call.State, cause call.Cause) change.Report {
	return change.NewReport(a.claim, outcome, cause)
}

func (a *undoAttempt) Unsent() change.Report { return a.result(call.NotSent, call.OwnerLost) }

func (a *undoAttempt) Send(ctx context.Context) (result change.Report) {
	defer func() { a.tellBreaker(result) }()
	outcomeOf := func(answer *request.Answer) call.State {
		return a.undo.Outcome(a.setup.Rules, a.caller, a.tool, answer)
	}
	answer, err := a.setup.FetchWrite(ctx, a.caller, &a.undo.Request, a.host, a.deadline,
		func(head *request.Answer) bool { return a.undo.RedirectMayFollowWork(a.setup.Rules, a.caller, head) },
		func(answer *request.Answer) bool { return outcomeOf(answer) == call.NotSent })
	if err != nil {
		return a.result(outcomeOfError(err))
	}
	result = a.result(outcomeOf(answer), "")
	result.Status, result.Answer, result.AnswerDigest = answer.Status, answer, a.db.Digests.Answer(answer)
	return result
}

func (a *undoAttempt) Record(result change.Report) error {
	// No context ends this commit: the undo may have run.
	return a.db.Update(context.Background(), func(tx *change.Tx) error {
		if saga := tx.Saga(a.saga); saga != nil {
			tx.ApplyUndoResult(saga, a.task, result)
		}
		return nil
	})
}

func (j lostSends) endUndo(ctx context.Context, id string) error {
	return j.db.Update(ctx, func(tx *change.Tx) error {
		if saga := tx.Saga(id); saga != nil {
			if flight := saga.InFlight(); flight != nil && (j.soleProcess || tx.Now.After(flight.Deadline)) {
				if tx.LeftToOthers(saga.Policy, nil) {
					return schedule.ErrLeftToOthers
				}
				tx.ApplyUndoResult(saga, flight.Task, lostReport(flight.Claim))
			}
		}
		return nil
	})
}
