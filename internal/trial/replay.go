package trial

import (
	"cmp"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/budget"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/rules"
)

// Replay judges recorded calls again. It keeps their verdicts, but no bodies.
type Replay struct {
	dryRun DryRun
	calls  []replayed
}

type replayed struct {
	Change
	judged
	// charges are what the call would now take from its budgets.
	charges []rules.Charge
	// chargedAt is when the call went on the budgets; zero if it did not.
	chargedAt time.Time
	// hadNoEffect says that it was sent, or tried, and cost nothing.
	hadNoEffect bool
}

// Change is a recorded call that would now fare differently.
type Change struct {
	Call    call.ID   `json:"call"`
	At      time.Time `json:"created_at"`
	Agent   string    `json:"agent"`
	Summary string    `json:"summary"`
	Was     Ruling    `json:"was"`
	Now     Ruling    `json:"now"`
}

// NewReplay starts a replay under the policy.
func (d DryRun) NewReplay() *Replay { return &Replay{dryRun: d} }

// Add judges one call. Calls may come in any order.
func (r *Replay) Add(rec *call.Call, req *request.Request, before *request.Answer) {
	c := replayed{
		Change:      Change{Call: rec.ID, At: rec.CreatedAt, Agent: rec.Caller.Name(), Summary: rec.Summary, Was: recorded(rec)},
		hadNoEffect: rec.State == call.Failed && !rec.IsHook() || rec.State == call.NotSent,
	}
	if rec.Send != nil && rec.Charged() {
		c.chargedAt = rec.Send.At
	}
	tool, scope, err := r.dryRun.match(req, rec.Caller.Agent, before, rec.MarksSeen.Names())
	if c.err = err; err == nil {
		// A write whose caller sent no key goes upstream under its own id.
		c.tool, c.keyed = tool, rec.Key != "" && rec.Key != string(rec.ID)
		c.twin = rec.Twin
		c.verdict, c.err = tool.Judge(scope)
	}
	r.calls = append(r.calls, c)
}

func recorded(rec *call.Call) Ruling {
	out := Ruling{Verdict: config.Passed, Tool: rec.Tool, Risk: rec.Risk, Reasons: reasons(rec.Reasons)}
	switch h := rec.Hold; {
	case rec.State == call.Denied:
		out.Verdict = config.Denied
	case h != nil && h.Quorum > 0: // a counter-offer that passes is held too, for nobody's approval
		out.Verdict = config.Held
		out.Hold = newTerms(h.Terms())
	case rec.Grant != nil:
		out.Verdict = config.Held // as the policy said, on terms that the call has not kept
	case rec.Shadow && rec.Risk == config.Deny:
		out.Shadowed = config.Denied
	case rec.Shadow:
		out.Shadowed = config.Held
	}
	return out
}

// Changes lists, oldest first, the calls whose verdict, level or approvers differ.
// Budgets fill as the calls go by: a call that passes is charged, and one that
// is held is charged if, and when, it was really sent.
func (r *Replay) Changes() []Change {
	type event struct {
		at     time.Time
		call   *replayed
		isSend bool
	}
	var events []event
	slices.SortFunc(r.calls, func(a, b replayed) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Call, b.Call)) })
	for i := range r.calls {
		c := &r.calls[i]
		if events = append(events, event{at: c.At, call: c}); !c.chargedAt.IsZero() {
			events = append(events, event{at: c.chargedAt, call: c, isSend: true})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })

	var changes []Change
	spent := accounts{}
	for _, e := range events {
		c := e.call
		if !e.isSend {
			decision := c.decide(spent, e.at)
			if c.Now, c.charges = c.ruling(decision), decision.Charges; c.Now.differs(c.Was) {
				changes = append(changes, c.Change)
			}
		}
		if e.isSend && c.Now.Verdict == config.Held || !e.isSend && c.Now.Verdict == config.Passed && !c.hadNoEffect {
			for _, charge := range c.charges {
				spent.of(charge).Charge(budget.Cost(charge.Amount), budget.Until(charge.Budget.Window, e.at), e.at)
			}
		}
	}
	return changes
}

func (o Ruling) differs(other Ruling) bool {
	otherApprovers := o.Hold != nil && other.Hold != nil && !o.Hold.Needs().Same(other.Hold.Needs())
	return o.Verdict != other.Verdict || o.Shadowed != other.Shadowed || o.Risk != other.Risk || otherApprovers
}
