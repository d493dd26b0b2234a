package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/budget"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
)

// Facts are all that bears on whether a call may run. Anything else that is to
// stop or release calls belongs here too: serving, reloading, explain, test and
// replay then agree on it, because they all ask Decide.
type Facts struct {
	Verdict Verdict
	// HasKey says that the request carries an idempotency key.
	HasKey bool
	// ToolDrift is the digest of an MCP tool's definition, if that is not the pinned one.
	ToolDrift string
	// Balances has what has been spent so far for each of the verdict's charges,
	// in their order. Nil stands for nothing spent.
	Balances []*budget.Account
	Now      time.Time

	// Hold is set where the call is already held, and is being judged again.
	Hold *approvals.Hold
	// SentAtRisk is set where the call has an unknown outcome, and is to be sent
	// again. It is the risk at which the call was let through.
	SentAtRisk config.Level
}

// Action is what is to be done with a call.
type Action string

const (
	// Pass sends it. For a call that is already held, it means that the hold's
	// approval is enough.
	Pass Action = "pass"
	// Hold makes it wait for approval.
	Hold Action = "hold"
	// Deny does not send it. A call that is already held keeps its approval,
	// for when its budgets have room again.
	Deny Action = "deny"
	// Cancel ends the hold of a call that today's policy would deny, or hold on other terms.
	Cancel Action = "cancel"
	// Refuse turns the request away without making a call of it.
	Refuse Action = "refuse"
)

// Decision is what a verdict means for one call at one moment.
type Decision struct {
	Action Action
	// Shadowed is the Hold or Deny that shadow mode has turned into a Pass.
	Shadowed Action
	// Risk and Reasons are the verdict's, with what the other facts add.
	Risk    config.Level
	Reasons []call.Reason
	// Terms are those of the approval that a Hold needs.
	Terms config.Approval

	// Charges are what the call takes from its budgets if it is sent.
	Charges []Charge
	// Fits says, for each of the verdict's charges, whether its budget has room.
	Fits []bool

	// Refusal is what the agent is told of a Deny or a Refuse.
	Refusal *refusal.Error
	// RetryAfter is how long a denial by a budget is expected to last.
	RetryAfter time.Duration
}

var errKeyRequired = refusal.New(refusal.IdempotencyKeyRequired,
	"This tool needs an Idempotency-Key header. Send a new unique value for each action, and the same one when you retry it.")

// Decide says what is to be done with a call of this tool. It is the only place
// where a verdict becomes an action.
func (t *Tool) Decide(f Facts) Decision {
	d := Decision{Risk: f.Verdict.Risk, Reasons: f.Verdict.Reasons}
	if f.ToolDrift != "" {
		d.raise(config.High, call.Reason{
			Code: "TOOL_CHANGED", Message: "The server now describes this tool differently from when it was pinned.",
			Evidence: []call.Evidence{{Field: "pin", Value: f.ToolDrift}},
		})
	}
	switch {
	case f.SentAtRisk != 0:
		return d.forRepeat(f)
	case f.Hold != nil:
		return d.forHeldCall(t, f)
	default:
		return d.forNewCall(t, f)
	}
}

func (d Decision) forNewCall(t *Tool, f Facts) Decision {
	if t.Handling.Idempotency.Required && !f.HasKey && f.Verdict.Effect != config.Read {
		return Decision{Action: Refuse, Refusal: errKeyRequired}
	}
	d.applyBudgets(f)
	terms, needsApproval := t.Approval(d.Risk)
	switch {
	case d.Risk == config.Deny:
		d.deny(f)
	case needsApproval:
		d.Action, d.Terms = Hold, terms
	default:
		d.Action = Pass
	}
	if t.Handling.Mode == config.Shadow && d.Action != Pass {
		d.Action, d.Shadowed, d.Refusal, d.RetryAfter = Pass, d.Action, nil, 0
	}
	return d
}

func (d Decision) forHeldCall(t *Tool, f Facts) Decision {
	d.applyBudgets(f)
	terms, needsApproval := t.Approval(d.Risk)
	switch {
	case f.Verdict.Risk == config.Deny:
		d.Action = Cancel
	case d.Risk == config.Deny:
		d.deny(f)
	case needsApproval && !f.Hold.SameTerms(terms):
		d.Action = Cancel
	default:
		// If it would no longer be held at all, it has had more review than it needs.
		d.Action = Pass
	}
	return d
}

// forRepeat asks no budget, since an unknown call is still charged for its first send.
func (d Decision) forRepeat(f Facts) Decision {
	if d.Risk > f.SentAtRisk {
		d.Action, d.Refusal = Deny, call.ErrOutcomeUnknown
	} else {
		d.Action = Pass
	}
	return d
}

func (d *Decision) raise(risk config.Level, reason call.Reason) {
	d.Risk = max(d.Risk, risk)
	d.Reasons = append(slices.Clip(d.Reasons), reason)
}

// applyBudgets gives the call the risk of each budget that has no room for it.
// A call that its rules deny is charged nothing, and needs no further reason.
func (d *Decision) applyBudgets(f Facts) {
	deniedByRules := f.Verdict.Risk == config.Deny
	if !deniedByRules {
		d.Charges = f.Verdict.Charges
	}
	for i, charge := range f.Verdict.Charges {
		b, spent := charge.Budget, &budget.Account{}
		if f.Balances != nil {
			spent = f.Balances[i]
		}
		wait, fits := spent.Wait(budget.Cost(charge.Amount), b.Limit.Text, f.Now)
		fits = fits && charge.Amount != nil
		d.Fits = append(d.Fits, fits)
		if fits || deniedByRules {
			continue
		}
		message := fmt.Sprintf("This call would exceed the budget %s, of %s in %s.", b.Name, b.Limit.Text, b.Window)
		if charge.Amount == nil {
			message = fmt.Sprintf("The budget %s cannot read this call's amount.", b.Name)
		}
		d.raise(b.Risk, call.Reason{Code: "BUDGET_EXCEEDED", Message: message})
		if b.Risk == config.Deny {
			// With no wait after which it would fit, a whole window discourages retries.
			d.RetryAfter = max(d.RetryAfter, cmp.Or(wait, b.Window))
		}
	}
}

func (d *Decision) deny(f Facts) {
	d.Action, d.Refusal = Deny, call.DenialFor(d.Reasons)
	if byBudget := f.Verdict.Risk != config.Deny; byBudget {
		codes, messages := call.ReasonText(d.Reasons)
		d.Refusal = refusal.New(refusal.BudgetExceeded, "There is no room for this call (%s).%s Do not split it.", codes, messages)
	}
}
