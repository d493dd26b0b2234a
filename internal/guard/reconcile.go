package guard

import (
	"context"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// The pause before an unknown call's first probe doubles up to maxProbePause.
const (
	firstProbePause = 250 * time.Millisecond
	maxProbePause   = 10 * time.Minute
)

func (c *change) scheduleProbe(rec *call.Call) {
	rec.ProbeAt = time.Time{}
	if tool := c.policy.Config.Tools[rec.Tool]; tool != nil && tool.Reconcile != nil && rec.Dispute == "" {
		rec.ProbeAt = c.Now.Add(compensate.Backoff(firstProbePause, rec.Probes, maxProbePause))
		if c.Now.Before(rec.Send.Deadline) && rec.Send.Deadline.Before(rec.ProbeAt) {
			rec.ProbeAt = rec.Send.Deadline // the first moment at which not_sent counts
		}
	}
}

// runProbe is the routine of an unknown call that has come due. It first takes
// the time for the probe, so that replicas do not all make it. Only a probe that
// ends lengthens the pause: one that a crash cuts off says nothing of the upstream.
func (g *Guard) runProbe(ctx context.Context, id call.ID) error {
	var due *call.Call
	err := g.update(ctx, func(c *change) error {
		due = nil
		if rec := c.call(id); rec != nil && rec.State == call.Unknown && !rec.ProbeAt.IsZero() && !c.Now.Before(rec.ProbeAt) {
			rec.ProbeAt = c.policy.deadline(rec.Upstream, c.Now).Add(ownerGrace)
			c.save(rec)
			due = rec
		}
		return nil
	})
	if err == nil && due != nil {
		g.work.Go(func() {
			g.logDue(g.probe(g.life, due, ""))
			g.logDue(g.backOff(due))
		})
	}
	return err
}

// backOff sets the next probe of a call that the last has left unknown.
func (g *Guard) backOff(probed *call.Call) error {
	return g.update(g.life, func(c *change) error {
		if rec := c.call(probed.ID); rec != nil && rec.State == call.Unknown && rec.ProbeAt.Equal(probed.ProbeAt) {
			rec.Probes++
			c.scheduleProbe(rec)
			c.save(rec)
		}
		return nil
	})
}

// probe asks the upstream how an unknown call ended, and settles it if the
// answer proves anything.
func (g *Guard) probe(ctx context.Context, unknown *call.Call, reviewer string) error {
	p := g.Policy()
	body, err := bodies.ReadOne(ctx, g.db, string(unknown.ID))
	if err != nil {
		return err
	}
	tool, scope, err := p.scopeOf(unknown, body)
	if err != nil {
		return err
	}
	req, err := tool.Probe(&scope)
	switch {
	case err != nil:
		return refusal.New(refusal.Conflict, "The probe could not be built: %v.", err)
	case req == nil:
		return refusal.New(refusal.Conflict, "This call's tool has no `reconcile`, so a person must resolve it.")
	}
	asked := time.Now()
	if scope.Answer, err = g.fetch(p, req, body.Host, p.deadline(req.Upstream, asked), true); err != nil {
		return refusal.New(refusal.UpstreamUnreachable, "The probe got no answer, which proves nothing.")
	}
	state, answer := tool.Reconcile(&scope)
	if state == call.Unknown || state == call.NotSent && asked.Before(unknown.Send.Deadline) {
		return nil
	}
	return g.update(ctx, func(c *change) error {
		// What the probe saw says nothing of an attempt made since.
		if rec := c.call(unknown.ID); rec != nil && rec.State == call.Unknown && rec.Dispute == "" && rec.Send.Claim == unknown.Send.Claim {
			c.record(callEntry(rec, ledger.Entry{Event: ledger.CallReconciled, Reviewer: reviewer, Status: scope.Answer.Status, Note: string(state)}))
			c.resolve(rec, call.Resolution{Outcome: state}, call.ByProbe, answer)
		}
		return nil
	})
}

// Reconcile probes an unknown call now, and returns it as it then stands.
func (g *Guard) Reconcile(ctx context.Context, r approvals.Reviewer, id call.ID) (*call.Call, error) {
	rec, err := g.Call(ctx, r, id)
	if err != nil {
		return nil, err
	}
	if err := r.MayAct(); err != nil {
		return nil, err
	}
	if rec.State != call.Unknown {
		return nil, refusal.New(refusal.Conflict, "This call is %s, so there is nothing to reconcile.", rec.State)
	}
	if err := g.probe(ctx, rec, r.Name); err != nil {
		return nil, err
	}
	return g.Call(ctx, r, id)
}

// resolve settles an unknown call. Answer, which may be nil, is what retries
// replay and what its undo reads.
func (c *change) resolve(rec *call.Call, resolution call.Resolution, cause call.Cause, answer *request.Answer) {
	resolution.At, resolution.Claim = c.Now, rec.Send.Claim
	rec.Resolution, rec.Dispute, rec.Probes = &resolution, "", 0
	e := ending{state: resolution.Outcome, cause: cause, reviewer: resolution.Reviewer, answer: answer}
	if answer == nil {
		answers.Overwrite(c.Tx, string(rec.ID), nil) // a stored 5xx is not its result
	} else {
		e.status, e.digest = answer.Status, c.g.digests.answer(answer)
	}
	c.conclude(rec, e, nil)
}
