package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/budget"
	"toolgate/internal/call"
)

func TestWhatAVerdictMeans(t *testing.T) {
	const (
		limits   = "rules: [{if: {body.amount: {gt: 100}}, risk: high, reason: LARGE}, {if: {body.amount: {gt: 900}}, risk: deny, reason: HUGE}]"
		holding  = "budgets: {hourly: {tools: [pay], sum: body.amount, limit: 500, window: 1h, risk: high}}\n"
		denying  = "budgets: {hourly: {tools: [pay], sum: body.amount, limit: 500, window: 1h, risk: deny}}\n"
		shadowed = limits + ", mode: shadow"
		needsKey = limits + ", idempotency: {required: true}"
	)
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	full := []*budget.Account{{Slots: []budget.Slot{{Until: now.Add(10 * time.Minute), Sum: "499"}}}}
	sameTerms := &call.Call{State: call.Approved, Hold: &approvals.Hold{Quorum: 1, Run: config.OnRetry}}
	otherTerms := &call.Call{State: call.Approved, Hold: &approvals.Hold{Quorum: 2, Run: config.OnRetry}}
	sentAt := func(risk config.Level) *call.Call { return &call.Call{State: call.Unknown, Risk: risk} }

	for name, c := range map[string]struct {
		config string
		amount int
		facts  Facts
		want   string
	}{
		"no rule matches": {pay(limits), 5, Facts{}, "pass low"},
		"a rule matches":  {pay(limits), 200, Facts{}, "hold high LARGE"},
		"a rule denies":   {pay(limits), 999, Facts{}, "deny deny HUGE LARGE, told denied"},
		"a changed tool":  {pay(limits), 5, Facts{ToolDrift: "abc"}, "hold high TOOL_CHANGED"},

		"a missing key":      {pay(needsKey), 5, Facts{}, "refuse , told idempotency_key_required"},
		"a key":              {pay(needsKey), 5, Facts{HasKey: true}, "pass low"},
		"a shadowed hold":    {pay(shadowed), 200, Facts{}, "pass high LARGE, else hold"},
		"a shadowed denial":  {pay(shadowed) + denying, 999, Facts{}, "pass deny HUGE LARGE, else deny"},
		"a shadowed overrun": {pay(shadowed) + denying, 5, Facts{Balances: full}, "pass deny BUDGET_EXCEEDED, else deny, charged"},

		"room in a budget":     {pay(limits) + denying, 1, Facts{Balances: full}, "pass low, charged"},
		"a budget that holds":  {pay(limits) + holding, 5, Facts{Balances: full}, "hold high BUDGET_EXCEEDED, charged"},
		"a budget that denies": {pay(limits) + denying, 5, Facts{Balances: full}, "deny deny BUDGET_EXCEEDED, told budget_exceeded for 10m0s, charged"},
		"more than ever fits":  {pay(limits) + denying, 600, Facts{}, "deny deny LARGE BUDGET_EXCEEDED, told budget_exceeded for 1h0m0s, charged"},

		"approved on today's terms":   {pay(needsKey), 200, Facts{Stored: sameTerms}, "pass high LARGE"},
		"approved on other terms":     {pay(limits), 200, Facts{Stored: otherTerms}, "cancel high LARGE"},
		"approved, and now low":       {pay(limits), 5, Facts{Stored: otherTerms}, "pass low"},
		"approved, and now denied":    {pay(shadowed), 999, Facts{Stored: sameTerms}, "cancel deny HUGE LARGE"},
		"approved past a budget":      {pay(limits) + holding, 200, Facts{Stored: sameTerms, Balances: full}, "pass high LARGE BUDGET_EXCEEDED, charged"},
		"approved, and still no room": {pay(limits) + denying, 200, Facts{Stored: sameTerms, Balances: full}, "refuse deny LARGE BUDGET_EXCEEDED, told budget_exceeded for 10m0s, charged"},

		"a repeat at its first risk": {pay(limits) + denying, 200, Facts{Stored: sentAt(config.High), Balances: full}, "pass high LARGE"},
		"a repeat that is riskier":   {pay(limits), 200, Facts{Stored: sentAt(config.Low)}, "refuse high LARGE, told outcome_unknown"},
	} {
		policy, req := mustCompile(t, c.config), newRequest("POST /pay", fmt.Sprintf(`{"amount":%d}`, c.amount))
		tool, _ := match(t, policy, req)
		c.facts.Verdict, c.facts.Now = judge(t, policy, req), now
		if got := describeDecision(tool.Decide(c.facts)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func describeDecision(d Decision) string {
	text := strings.Join(append([]string{string(d.Action), d.Risk.String()}, call.ReasonCodes(d.Reasons)...), " ")
	if d.Shadowed != "" {
		text += ", else " + string(d.Shadowed)
	}
	if d.Refusal != nil {
		text += ", told " + string(d.Refusal.Code)
	}
	if d.RetryAfter > 0 {
		text += " for " + d.RetryAfter.String()
	}
	if len(d.Charges) > 0 {
		text += ", charged"
	}
	return text
}
