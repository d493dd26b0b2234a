package guard

import (
	"context"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/ledger"
	"toolgate/rules"
)

// This file is how a held call is judged again, and what happens to it while no
// request is waiting on it.

// readAgain reads a stored call's request under today's setup. It reports false
// if that is no longer a call of the same tool or, for one that was held, if its
// approval is no longer valid.
func (tx *writeTx) readAgain(rec *call.Call) (_ change.Matched, _ *records.Body, valid bool) {
	body := tx.Body(rec.ID)
	tool, scope, err := tx.Setup.ReadStored(rec, body)
	valid = err == nil && tool.Name == rec.Tool &&
		(rec.Hold == nil || rec.ApprovalStillValid(tx.Setup.Config, tx.Setup.Target(tool.Upstream)))
	if valid {
		scope.Marks = tx.marksOfStored(rec, tool).Names()
	}
	return change.Matched{Tool: tool, Scope: scope}, body, valid
}

// decidePending asks today's rules and budgets about a call that is held or approved.
func (tx *writeTx) decidePending(rec *call.Call, matched change.Matched, body *records.Body) rules.Decision {
	verdict, err := matched.Tool.Judge(&matched.Scope)
	if err != nil {
		return rules.Decision{Action: rules.Cancel}
	}
	rec.MarksLeft = rules.UniteMarks(rec.MarksLeft, verdict.Marks) // stored with the call's next move
	return tx.decide(matched, rules.Facts{Verdict: verdict, Stored: rec, ToolDrift: body.ToolDrift})
}

// cancel ends a hold that can no longer run. A request that was following it starts over.
func (tx *writeTx) cancel(rec *call.Call, cause call.Cause) nextAction {
	if tx.LeftToOthers(rec.Policy, nil) {
		return refuse(rec, change.ErrLeftToOthers)
	}
	if rec.Grant != nil && cause == call.PolicyChanged {
		cause = call.GrantEnded
	}
	tx.Move(rec, call.Cancelled, cause, ledger.Entry{})
	return nextAction{startOver: true}
}

// runAgainAfter is how long a call that the gateway is to send, and cannot yet, waits to try again.
const runAgainAfter = 5 * time.Second

// runApproved sends an approved call under `run: on_approval` or at a reviewer's
// word, unless a request has sent it first. It joins write.go at step 3, and returns
// when the send is over.
func (g *Guard) runApproved(ctx context.Context, id string) error {
	sent, err := g.commitAndSend(ctx, nil, snapshot{}, func(tx *writeTx) nextAction {
		rec := tx.Call(call.ID(id))
		if rec == nil {
			return nextAction{}
		}
		if tx.ExpireIfDue(rec); rec.State != call.Approved || !rec.Hold.RunIsDue(tx.Now) {
			return nextAction{}
		}
		// The policy that held it may cancel it too.
		if tx.LeftToOthers(rec.Policy, func() bool { return rec.Hold.Manifest == tx.Setup.ManifestSum || tx.policyLetsRun(rec) }) {
			return nextAction{}
		}
		if !tx.takeGrantsTurn(rec) {
			return nextAction{}
		}
		next := tx.sendApproved(rec)
		if next.reply.Refusal != nil {
			rec.Hold.RunAt = tx.Now.Add(max(runAgainAfter, next.reply.RetryAfter))
			tx.Save(rec)
			tx.UseReserve() // a full store may be the reason
		}
		return next
	})
	if sent.over != nil {
		<-sent.over
	}
	return err
}

// CancelOutdatedHolds cancels the held calls that the policy in force would not let run,
// so that nobody approves one in vain. Safety does not rest on it, since
// sendApproved makes the same checks.
func (g *Guard) CancelOutdatedHolds(ctx context.Context) error {
	for _, state := range []call.State{call.Held, call.Approved} {
		for rec, err := range records.EachCall(ctx, g.db.Records, state) {
			if err == nil && rec.Hold.Manifest != g.db.Setup().ManifestSum {
				_, err = g.commitAndSend(ctx, nil, snapshot{}, func(tx *writeTx) nextAction { return tx.cancelIfOutdated(tx.Call(rec.ID)) })
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (tx *writeTx) cancelIfOutdated(rec *call.Call) nextAction {
	if rec == nil || !rec.State.Pending() || tx.policyLetsRun(rec) {
		return nextAction{}
	}
	return tx.cancel(rec, call.PolicyChanged)
}

// policyLetsRun reports whether a held call could run on its approval under the policy in force.
func (tx *writeTx) policyLetsRun(rec *call.Call) bool {
	matched, body, valid := tx.readAgain(rec)
	return valid && tx.decidePending(rec, matched, body).Action != rules.Cancel
}
