package console

import (
	"context"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/rules"
)

// Activity is what one agent has done lately.
type Activity struct {
	// Made counts its calls since the time that was asked for.
	Made int
	// Latest are its last few calls, newest first, whatever their age.
	Latest []*call.Call
}

// Activities is what agents have done, as far as the gateway's newest calls show.
type Activities struct {
	// ByAgent is by request.Caller's Name.
	ByAgent map[string]Activity
	// Partial says that there are older calls, and TooMany that some of those should have been counted.
	Partial, TooMany bool
}

// Activities counts each agent's calls since a time, and keeps its latest. Calls have
// no index by agent, so it reads the newest of all, and no more than a page of History does.
func (q *Queries) Activities(ctx context.Context, r approvals.Reviewer, since time.Time, keep int) (Activities, error) {
	found, read := Activities{ByAgent: map[string]Activity{}}, 0
	for rec, err := range records.EachCall(ctx, q.db.Records, "") {
		if err != nil {
			return found, err
		}
		counts := !rec.CreatedAt.Before(since)
		if read++; read > maxExamined {
			found.Partial, found.TooMany = true, counts
			break
		}
		if !r.Sees(rec.Caller.Tenant) {
			continue
		}
		activity := found.ByAgent[rec.Caller.Name()]
		if counts {
			activity.Made++
		}
		if len(activity.Latest) < keep {
			activity.Latest = append(activity.Latest, rec)
		}
		found.ByAgent[rec.Caller.Name()] = activity
	}
	return found, nil
}

// CallsByAgent counts the waiting calls that a reviewer may see, by their need and their agent's name.
func (in *Inbox) CallsByAgent(ctx context.Context, r approvals.Reviewer) (map[Need]map[string]int, error) {
	all, err := in.current(ctx)
	counts := map[Need]map[string]int{NeedsOutcome: {}, NeedsApproval: {}, NeedsSending: {}}
	for _, item := range all.items {
		if item.need != NeedsRepair && r.SeesEach(item.tenants) {
			counts[item.need][item.agent]++
		}
	}
	return counts, err
}

// Spending is where one of an agent's budgets stands.
type Spending struct {
	rules.CallerBudget
	// Spent is empty where no one sum is the agent's, or where the sum has other tenants' calls and the reviewer may not see those.
	Spent string
}

// Budgets returns the budgets of callers that a reviewer may see, in the order of the callers.
func (q *Queries) Budgets(ctx context.Context, r approvals.Reviewer, callers []request.Caller) ([][]Spending, error) {
	all, policy := make([][]Spending, len(callers)), q.db.Setup().Rules
	var ids []string
	var toFill []*Spending
	for i, caller := range callers {
		budgets := policy.BudgetsOf(caller)
		all[i] = make([]Spending, len(budgets))
		for j, b := range budgets {
			all[i][j].CallerBudget = b
			if b.Sharing != rules.PerValue && (b.Sharing != rules.Overall || r.MaySeeAll() == nil) {
				ids, toFill = append(ids, q.db.Digests.AccountID(b.Name, b.Bucket)), append(toFill, &all[i][j])
			}
		}
	}
	accounts, err := records.Accounts.Read(ctx, q.db.Records, ids...)
	for i, account := range accounts {
		toFill[i].Spent = account.Spent(time.Now())
	}
	return all, err
}
