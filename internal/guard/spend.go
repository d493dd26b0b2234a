package guard

import (
	"cmp"
	"context"
	"time"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/txn"
	"toolgate/ledger"
	"toolgate/rules"
)

// runRetry is how long an on_approval call that cannot run yet waits to try again.
const runRetry = 5 * time.Second

// spend judges an approved call again, and sends it if its approval stands.
// The request at hand is nil when the gateway runs the call itself.
func (c *change) spend(rec *call.Call, hand *Incoming, snap snapshot) step {
	body := bodies.Get(c.Tx, string(rec.ID))
	tool, scope, err := c.policy.scopeOf(rec, body)
	if err != nil || !c.sameFooting(rec, tool) {
		return c.cancel(rec, call.PolicyChanged)
	}
	if readsBefore(tool) || pinned(tool) {
		if !snap.taken {
			envelope := cmp.Or(hand, &Incoming{}).MCP
			return step{action: look, snapshot: func() snapshot { return c.g.takeSnapshot(c.policy, tool, &scope, body.Host, envelope) }}
		}
		if snap.blind {
			return refuseBlind(rec)
		}
		if snap.passing && body.Before != nil {
			return refuse(rec, refusal.UpstreamUnreachable, "The call is approved, but the gateway could not read the current state of its target. Send the same request again.")
		}
		reviewed := scope
		scope.Before = snap.answer
		if tool.Changed(&reviewed, &scope) != "" || snap.drift != "" && snap.drift != body.Drift {
			return c.cancel(rec, call.TargetChanged)
		}
	}
	verdict, err := judgeDrifted(tool, &scope, body.Drift)
	if err != nil || verdict.Risk == config.Deny {
		return c.cancel(rec, call.PolicyChanged)
	}
	cost := c.price(verdict)
	if cost.risk == config.Deny {
		return cost.denial(rec) // the approval stands, for when there is room
	}
	if !sameTerms(rec, tool, cost.risk) {
		return c.cancel(rec, call.PolicyChanged)
	}
	if readsBefore(tool) {
		body.Before = snap.answer // an undo restores what the write really replaced
		bodies.Put(c.Tx, string(rec.ID), body)
	}
	rec.Charges, rec.Hold.RunAt = cost.charges, time.Time{}
	return c.launch(rec, tool, scope, body, hand)
}

// sameFooting reports whether a hold still has the tool, target, agent and
// approvers that it had.
func (c *change) sameFooting(rec *call.Call, tool *rules.Tool) bool {
	return rec.ApprovalStillValid(c.policy.Config, tool.Name, c.policy.target(tool.Upstream))
}

// sameTerms reports whether a hold asked for what its risk needs today. One
// that would no longer be held has had more scrutiny than it needs.
func sameTerms(rec *call.Call, tool *rules.Tool, risk config.Level) bool {
	terms, held := tool.Approval(risk)
	return !held || rec.Hold.SameTerms(terms)
}

func (c *change) cancel(rec *call.Call, cause call.Cause) step {
	c.move(rec, call.Cancelled, cause, ledger.Entry{})
	return step{action: readmit}
}

// repeat sends an unknown call again under its key, if the config says that
// this is harmless and nothing has since turned against the call.
func (c *change) repeat(rec *call.Call, hand *Incoming) step {
	if t := c.policy.Rules.Tool(rec.Upstream, rec.Tool); t == nil || !t.Handling.Repeatable || rec.Dispute != "" {
		return outcomeUnknown(rec)
	}
	if rec.Saga != "" && c.sagaState(rec) != compensate.Open {
		return outcomeUnknown(rec)
	}
	body := bodies.Get(c.Tx, string(rec.ID))
	tool, scope, err := c.policy.scopeOf(rec, body)
	if err != nil || tool.Name != rec.Tool || rec.Hold != nil && (rec.Hold.Rejection != nil || !c.sameFooting(rec, tool)) {
		return outcomeUnknown(rec)
	}
	if verdict, err := tool.Judge(&scope); err != nil || verdict.Risk > rec.Risk {
		return outcomeUnknown(rec)
	}
	return c.launch(rec, tool, scope, body, hand)
}

// runHold is the routine of a pending call that has come due: it expires, or
// runs on its approval.
func (g *Guard) runHold(ctx context.Context, id call.ID) error {
	var snap snapshot
	for {
		next, err := g.decide(func(fn func(*txn.Tx) error) error { return g.db.Update(ctx, fn) }, func(c *change) step {
			rec := c.call(id)
			if rec == nil {
				return step{}
			}
			c.expire(rec)
			if rec.State != call.Approved || rec.Hold.RunAt.IsZero() || c.Now.Before(rec.Hold.RunAt) {
				return step{}
			}
			next := c.spend(rec, nil, snap)
			if next.action == respond {
				rec.Hold.RunAt = c.Now.Add(max(runRetry, next.reply.RetryAfter))
				c.save(rec)
			}
			return next
		})
		switch {
		case err != nil:
			return err
		case next.action == look:
			snap = next.snapshot()
			continue
		case next.action == send:
			next.flight.flyAlone()
		}
		return nil
	}
}

// cancelOutdatedHolds takes out of the queue the calls that a new policy would
// not let run, so that nobody approves one in vain. Spending checks again.
func (g *Guard) cancelOutdatedHolds(p *Policy) {
	for _, state := range []call.State{call.Held, call.Approved} {
		for rec, err := range eachCall(g.serving, g.db, state) {
			if err == nil && rec.Hold != nil && rec.Hold.Manifest != p.sum {
				err = g.update(g.serving, func(c *change) error {
					if rec := c.call(rec.ID); rec != nil && rec.State.Pending() && c.outdated(rec) {
						c.cancel(rec, call.PolicyChanged)
					}
					return nil
				})
			}
			if err != nil {
				g.logDue(err)
				return
			}
		}
	}
}

func (c *change) outdated(rec *call.Call) bool {
	body := bodies.Get(c.Tx, string(rec.ID))
	tool, scope, err := c.policy.scopeOf(rec, body)
	if err != nil || !c.sameFooting(rec, tool) {
		return true
	}
	verdict, err := judgeDrifted(tool, &scope, body.Drift)
	if err != nil || verdict.Risk == config.Deny {
		return true
	}
	risk := c.price(verdict).risk
	return risk != config.Deny && !sameTerms(rec, tool, risk)
}
