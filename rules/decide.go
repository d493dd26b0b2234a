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
	"toolgate/internal/grant"
	"toolgate/internal/pause"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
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
	// Twin is an identical call that has just run, and no longer answers for this one.
	Twin *call.Twin
	// Balances has what has been spent so far for each of the verdict's charges,
	// in their order. Nil stands for nothing spent.
	Balances []*budget.Account
	Now      time.Time
	// Pause is one that stops the call, if Tool.PausedBy finds any.
	Pause *pause.Pause
	// Grant is one that covers the verdict's reasons, if there is any. For a stored call it can only be the one that released it.
	Grant *grant.Cover

	// Stored is the call, where one that exists is judged again: because it is held
	// or approved, or because it is unknown and is to be repeated. It is nil for a new request.
	Stored *call.Call
}

// Action is what is to be done with a call.
type Action string

const (
	// Pass sends it. For a call that was held, it means that the hold's approval is enough.
	Pass Action = "pass"
	// Hold stores a new call as held, to wait for approval.
	Hold Action = "hold"
	// Deny stores a new call as denied, which is final and fails its saga.
	Deny Action = "deny"
	// Cancel ends the hold of a call that today's policy would deny, or hold on other terms.
	Cancel Action = "cancel"
	// Refuse means "not now". It turns the request away and changes nothing: no call
	// is made, and a stored one keeps its state and its approval. Shadow mode does not soften it.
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
	Terms approvals.Terms
	// Grant is set where a Pass would have been a Hold without it. A new call uses up one of its count.
	Grant *grant.Cover

	// Charges are what the call takes from its budgets if it is sent.
	Charges []Charge
	// Fits says, for each of the verdict's charges, whether its budget has room.
	Fits []bool
	// PausingBudget names one with `pause: true` that the call would exceed. A new call then pauses its agent.
	PausingBudget string

	// Refusal is what the agent is told of a Deny or a Refuse.
	Refusal *refusal.Error
	// RetryAfter is how long a budget that has no room is expected to stay that way.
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
	case f.Stored != nil && f.Stored.State == call.Unknown:
		return d.forRepeat(t, f)
	case f.Pause != nil:
		return Decision{Action: Refuse, Refusal: f.Pause.Refusal()}
	case f.Stored == nil:
		return d.forNewCall(t, f)
	default:
		return d.forPendingCall(t, f)
	}
}

// PausedBy returns a pause that stops a caller's request for this tool, or for one
// that a server may take the request for. It returns nil if none does.
func (t *Tool) PausedBy(pauses *pause.Set, caller request.Caller) *pause.Pause {
	found := pauses.Stopping(caller, t.Upstream.Name, t.Name)
	for _, like := range t.lookalikes {
		found = cmp.Or(found, pauses.Stopping(caller, t.Upstream.Name, like.tool.Name))
	}
	return found
}

func (d Decision) forNewCall(t *Tool, f Facts) Decision {
	if t.Handling.Idempotency.Required && !f.HasKey && f.Verdict.Effect != config.Read {
		return Decision{Action: Refuse, Refusal: errKeyRequired}
	}
	d.applyBudgets(t, f)
	if f.Twin != nil && d.Risk != config.Deny {
		d.holdForTwin(t, f.Twin)
	}
	terms, needsApproval := t.termsFor(f.Verdict, d)
	switch {
	case d.Risk == config.Deny:
		d.Action, d.Refusal = Deny, call.DenialFor(d.Reasons, t.Upstream.Protocol == config.Hook)
		if deniedByBudget := f.Verdict.Risk != config.Deny; deniedByBudget {
			d.Refusal = noRoom(d.Reasons)
		}
	case needsApproval && d.covered(f):
		d.Action, d.Grant = Pass, f.Grant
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

// covered reports whether a grant stands in for the call's approval. None covers a reason that other facts have added to the verdict's.
func (d Decision) covered(f Facts) bool {
	return f.Grant != nil && len(d.Reasons) == len(f.Verdict.Reasons)
}

// forPendingCall is for a call that is held or approved.
func (d Decision) forPendingCall(t *Tool, f Facts) Decision {
	d.applyBudgets(t, f)
	terms, needsApproval := t.termsFor(f.Verdict, d)
	switch {
	case f.Verdict.Risk == config.Deny:
		d.Action = Cancel
	case d.Risk == config.Deny:
		d.Action, d.Refusal = Refuse, noRoom(d.Reasons) // only a budget denies it, and that may have room later
	case needsApproval && !f.Stored.Hold.SameTerms(terms), needsApproval && f.Stored.Grant != nil && !d.covered(f):
		d.Action = Cancel
	case needsApproval && f.Stored.IsHook() && hasNewReason(f.Verdict, f.Stored):
		d.Action = Cancel // what a command does depends on files that its reviewer has not seen, and that a marked session may have written
	default:
		// If it would no longer be held at all, it has had more review than it needs.
		d.Action = Pass
	}
	return d
}

// forRepeat lets an unknown call go again unless it is paused, is now riskier than when it
// was let through, has lost the grant that covered it, or looks like a call of a tool that may not be repeated. It asks
// no budget, since the call is still charged for its first send.
func (d Decision) forRepeat(t *Tool, f Facts) Decision {
	unsafe := func(like lookalike) bool { return !like.tool.MayRepeat(f.Stored.Send.At, f.Now) }
	grantGone := f.Stored.Grant != nil && f.Grant == nil
	if f.Pause != nil || d.Risk > f.Stored.Risk || grantGone || slices.ContainsFunc(t.lookalikes, unsafe) {
		d.Action, d.Refusal = Refuse, call.ErrOutcomeUnknown
	} else {
		d.Action = Pass
	}
	return d
}

// holdForTwin makes sure that a person sees the call. One that is held anyway keeps its risk, and so its terms.
func (d *Decision) holdForTwin(t *Tool, twin *call.Twin) {
	risk := config.High
	if _, held := t.Approval(d.Risk); held {
		risk = d.Risk
	}
	d.raise(risk, call.Reason{
		Code: "RAN_BEFORE", Message: "An identical call ran a short while ago, but the agent has made other writes since, or has other MCP roots. This one would run again.",
		Evidence: []call.Evidence{{Field: "call", Value: string(twin.Call)}},
	})
}

func (d *Decision) raise(risk config.Level, reason call.Reason) {
	d.Risk = max(d.Risk, risk)
	d.Reasons = append(slices.Clip(d.Reasons), reason)
}

// applyBudgets gives the call the risk of each budget that has no room for it.
// A call that its rules deny is charged nothing, and needs no further reason.
func (d *Decision) applyBudgets(t *Tool, f Facts) {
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
			message = fmt.Sprintf("The budget %s %s.", b.Name, charge.Problem)
		} else if b.Pause && t.Handling.Mode != config.Shadow {
			d.PausingBudget = b.Name
		}
		d.raise(b.Risk, call.Reason{Code: "BUDGET_EXCEEDED", Message: message})
		if b.Risk == config.Deny {
			// With no wait after which it would fit, a whole window discourages retries.
			d.RetryAfter = max(d.RetryAfter, cmp.Or(wait, b.Window))
		}
	}
}

func noRoom(reasons []call.Reason) *refusal.Error {
	codes, messages := call.ReasonText(reasons)
	return refusal.New(refusal.BudgetExceeded, "There is no room for this call (%s).%s Do not split it.", codes, messages)
}
