package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/internal/txn"
	"toolgate/internal/upstream"
	"toolgate/ledger"
	"toolgate/rules"
)

// planUndo renders a succeeded step's undo and stores it with the outcome, so
// that neither a crash nor a later config changes what is sent. The flight, if
// there is one, saves reading the request again.
func (c *change) planUndo(rec *call.Call, answer *request.Answer, f *flight) {
	step := c.openSaga(rec.Saga, rec.Caller).Step(rec.ID)
	if step.Planned() {
		return
	}
	var tool *rules.Tool
	var scope request.Scope
	var err error
	if f != nil {
		tool, scope = f.tool, f.scope
	} else {
		tool, scope, err = c.policy.scopeOf(rec, bodies.Get(c.Tx, string(rec.ID)))
	}
	if err == nil && (tool.Config == nil || tool.Config.Undo == nil) {
		step.Verdict = compensate.Missing
		return
	}
	var rendered []compensate.Undo
	if err == nil {
		scope.Answer = answer
		rendered, err = tool.Undo(&scope)
	}
	if err != nil {
		step.Verdict, step.Problem = compensate.Unrenderable, err.Error()
		return
	}
	step.Plan(rendered)
	if len(rendered) > 0 {
		undos.Overwrite(c.Tx, string(rec.ID), &rendered)
	}
}

// undoFlight is one attempt to send a compensating request.
type undoFlight struct {
	policy   *Policy
	saga     *compensate.Saga
	task     compensate.Task
	undo     compensate.Undo
	host     string
	claim    call.Claim
	deadline time.Time
}

// runSaga is the routine of a saga that has come due: it times out, sends its
// next undo, or gives up on an undo whose sender is gone.
func (g *Guard) runSaga(ctx context.Context, id string, orphaned bool) error {
	var f *undoFlight
	err := g.update(ctx, func(c *change) error {
		f = nil
		s := sagas.Get(c.Tx, id)
		if s == nil {
			return nil
		}
		if task, action := s.InFlight(); action != nil {
			if orphaned || c.Now.After(action.At) {
				c.landUndo(s, task, action.Claim, ending{state: call.Unknown, cause: call.OwnerLost})
			}
			return nil
		}
		if s.DueAt.IsZero() || c.Now.Before(s.DueAt) {
			return nil
		}
		return c.alterSaga(s, "", func() (err error) {
			if task, ok := s.Advance(c.policy.Config.Sagas, c.Now); ok {
				f, err = c.launchUndo(s, task)
			}
			return err
		})
	})
	switch {
	case f == nil:
	case err == nil:
		g.work.Go(func() { g.settleUndo(f, g.sendUndo(f)) })
	case errors.Is(err, txn.ErrInDoubt):
		g.work.Go(func() { g.settleUndo(f, ending{state: call.NotSent, cause: call.OwnerLost}) })
	}
	return err
}

func (c *change) launchUndo(s *compensate.Saga, task compensate.Task) (*undoFlight, error) {
	rendered := undos.Get(c.Tx, string(task.Call))
	if rendered == nil {
		return nil, fmt.Errorf("the undo of the call %s is missing from the store", task.Call)
	}
	f := &undoFlight{policy: c.policy, saga: s, task: task, undo: (*rendered)[task.Action], claim: newClaim()}
	req := &f.undo.Request
	req.Header = withHeader(req.Header, keyHeader, fmt.Sprintf("%s-undo-%d", task.Call, task.Action))
	if up := c.policy.Config.Upstreams[req.Upstream]; up != nil && up.PreserveHost {
		if body := bodies.Get(c.Tx, string(task.Call)); body != nil {
			f.host = body.Host
		}
	}
	f.deadline = c.policy.deadline(req.Upstream, c.Now)
	s.Begin(task, f.claim, f.deadline)
	c.record(undoEntry(s, task, ledger.Entry{Event: ledger.UndoSending, Upstream: req.Upstream, Method: req.Method}))
	return f, nil
}

func undoEntry(s *compensate.Saga, task compensate.Task, e ledger.Entry) ledger.Entry {
	e.Call, e.Tool = string(task.Call), s.Step(task.Call).Tool
	return sagaEntry(s, e)
}

func (g *Guard) sendUndo(f *undoFlight) ending {
	answer, err := g.fetch(f.policy, &f.undo.Request, f.host, f.deadline, false)
	switch {
	case errors.Is(err, upstream.ErrNotSent):
		return ending{state: call.NotSent, cause: call.Unreachable}
	case err != nil:
		return ending{state: call.Unknown, cause: call.NoAnswer}
	}
	e := ending{state: call.StateForStatus(answer.Status), status: answer.Status, digest: g.digests.answer(answer)}
	if slices.Contains(f.undo.Done, answer.Status) {
		e.state = call.Succeeded
	} else if tool, scope, err := f.policy.scope(&f.undo.Request, f.saga.Caller); err == nil {
		// An undo skips the rules, but it can fail inside a 200 like any write.
		e.state = outcome(tool, scope, answer)
		// With no tool of its own, an answer that its step's tool would not take for success proves nothing.
		stepTool := f.policy.Rules.Tool(f.undo.Request.Upstream, f.saga.Step(f.task.Call).Tool)
		if e.state == call.Succeeded && tool.Config == nil && stepTool != nil && outcome(stepTool, scope, answer) != call.Succeeded {
			e.state = call.Unknown
		}
	}
	return e
}

func (g *Guard) settleUndo(f *undoFlight, e ending) {
	g.persist(func() error {
		return g.update(context.Background(), func(c *change) error {
			if s := sagas.Get(c.Tx, f.saga.ID); s != nil {
				c.landUndo(s, f.task, f.claim, e)
			}
			return nil
		})
	}, func() {})
}

func (c *change) landUndo(s *compensate.Saga, task compensate.Task, claim call.Claim, e ending) {
	_ = c.alterSaga(s, "", func() error {
		if s.Finish(task, claim, e.state, e.status, c.policy.Config.Sagas, c.Now) {
			c.record(undoEntry(s, task, ledger.Entry{Event: ledger.Event("undo." + e.state), Status: e.status, Answer: e.digest, Note: string(e.cause)}))
		}
		return nil
	})
}
