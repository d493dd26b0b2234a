package guard

import (
	"fmt"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/budget"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/rules"
)

const budgetExceeded = "BUDGET_EXCEEDED"

// price is a verdict once budgets have had their say.
type price struct {
	risk    config.Level
	reasons []call.Reason
	charges []call.Charge
	// overBudget says that only a budget denies the call, for about wait.
	overBudget bool
	wait       time.Duration
}

func (c *change) price(verdict rules.Verdict) price {
	p := price{risk: verdict.Risk, reasons: verdict.Reasons}
	if verdict.Risk == config.Deny {
		return p
	}
	for _, charge := range verdict.Charges {
		b := charge.Budget
		cost := call.Charge{
			Account: c.g.digests.of("budget", b.Name, charge.Bucket).String()[:32],
			Amount:  budget.Cost(charge.Amount),
			Until:   budget.Until(b.Window, c.Now),
		}
		p.charges = append(p.charges, cost)
		wait, fits := c.account(cost.Account).Wait(cost.Amount, b.Limit.Text, c.Now)
		if fits && charge.Amount != nil {
			continue
		}
		message := fmt.Sprintf("This call would exceed the budget %s, of %s in %s.", b.Name, b.Limit.Text, b.Window)
		if charge.Amount == nil {
			message = fmt.Sprintf("The budget %s cannot read this call's amount.", b.Name)
		}
		p.risk = max(p.risk, b.Risk)
		p.reasons = append(slices.Clip(p.reasons), call.Reason{Code: budgetExceeded, Message: message})
		if b.Risk == config.Deny {
			if wait == 0 {
				wait = b.Window // waiting will not help, so do not invite it soon
			}
			p.overBudget, p.wait = true, max(p.wait, wait)
		}
	}
	return p
}

// denial answers a call whose price is Deny.
func (p price) denial(rec *call.Call) step {
	codes, messages := reasonText(&call.Call{Reasons: p.reasons})
	if !p.overBudget {
		return refuse(rec, refusal.Denied, "The policy denies this call (%s).%s Do not retry, reword or split it.", codes, messages)
	}
	refused := refuse(rec, refusal.BudgetExceeded, "There is no room for this call (%s).%s Do not split it.", codes, messages)
	refused.reply.RetryAfter = p.wait
	return refused
}

func (c *change) account(id string) *budget.Account {
	if account := accounts.Get(c.Tx, id); account != nil {
		return account
	}
	return &budget.Account{}
}

// charge takes a call's charges from its budgets, or gives them back, as its
// new state says.
func (c *change) charge(rec *call.Call) {
	for _, cost := range rec.Charges {
		account := c.account(cost.Account)
		if rec.State.Charged() {
			account.Charge(cost.Amount, cost.Until, c.Now)
		} else {
			account.Refund(cost.Amount, cost.Until, c.Now)
		}
		if len(account.Slots) == 0 {
			account = nil
		}
		accounts.Put(c.Tx, cost.Account, account)
	}
}
