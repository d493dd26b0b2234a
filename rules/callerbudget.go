package rules

import (
	"maps"
	"slices"

	"toolgate/config"
	"toolgate/internal/request"
)

// Sharing says whose calls are added up together in a budget.
type Sharing string

// The ways in which a budget is shared.
const (
	PerAgent  Sharing = "agent"
	PerTenant Sharing = "tenant"
	Overall   Sharing = "overall"
	// PerValue has a sum for each value of a field, so no one sum is a caller's.
	PerValue Sharing = "value"
)

// CallerBudget is a budget that a caller's calls can be charged to.
type CallerBudget struct {
	*config.Budget
	Sharing Sharing
	// Bucket is the Charge.Bucket of all the caller's calls, unless Sharing is PerValue.
	Bucket string
}

// BudgetsOf lists, by name, the budgets of the tools that a caller may use.
func (p *Policy) BudgetsOf(caller request.Caller) (budgets []CallerBudget) {
	byName := map[string]*budgetRule{}
	for _, tool := range p.tools {
		if len(tool.budgets) > 0 && tool.allowsAgent(caller.Agent) {
			for _, b := range tool.budgets {
				byName[b.spec.Name] = b
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		b := byName[name]
		found := CallerBudget{Budget: b.spec, Sharing: b.sharing()}
		if found.Sharing != PerValue {
			found.Bucket, _, _ = b.bucketOf(&request.Scope{Caller: caller}) // a caller's own fields are always readable
		}
		budgets = append(budgets, found)
	}
	return budgets
}

func (b *budgetRule) sharing() Sharing {
	sharing := Overall
	for _, f := range b.per {
		switch {
		case f.Root() != request.RootAgent:
			return PerValue
		case f.Name() != "tenant":
			sharing = PerAgent
		case sharing == Overall:
			sharing = PerTenant
		}
	}
	return sharing
}
