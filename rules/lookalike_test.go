package rules

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/config"
)

// accounts has a tool for any account and one for the account "test", each with further settings.
func accounts(anyAccount, test string) string {
	return "tools:\n  any: {match: 'ANY /accounts/{id}', " + anyAccount + "}\n  test: {match: 'ANY /accounts/test', " + test + "}\n"
}

const lookalikeCall = "POST /accounts/test.prod"

func decide(t *testing.T, policy *Policy, line string) Decision {
	t.Helper()
	tool, _ := match(t, policy, newRequest(line, ""))
	return tool.Decide(Facts{Verdict: judge(t, policy, newRequest(line, ""))})
}

func TestALookalikeAddsItsApprovals(t *testing.T) {
	const finance, support = "1 approval with the role finance", "1 approval with the role support"
	held := func(terms string) string { return "risk: high, approval: {" + terms + "}" }
	const levels = "approvals: {high: {roles: [finance]}, critical: {quorum: 1, roles: [support]}}\n"
	for _, c := range []struct{ text, want string }{
		{accounts(held("roles: [finance]"), held("roles: [support]")), finance + ", and " + support},
		{accounts(held("quorum: 2, roles: [finance]"), held("roles: [support]")), "2 approvals with the role finance, and " + support},
		{accounts(held("quorum: 2"), held("roles: [support]")), "2 approvals, and " + support},
		{accounts(held("quorum: 1"), held("quorum: 2, roles: [finance]")), "2 approvals with the role finance"},
		{accounts(held("quorum: 2, roles: [finance]"), held("quorum: 1")), "2 approvals with the role finance"},
		{accounts(held("roles: [finance, support]"), held("roles: [finance]")), finance},
		{accounts(held("roles: [finance]"), "approval: {roles: [support]}"), finance + ", and " + support},
		// A higher level does not replace the terms of a lower one, nor lift its hold.
		{levels + accounts("risk: high", "risk: critical"), support + ", and " + finance},
		{levels + accounts("risk: low", "risk: critical") + "budgets: {none: {tools: [any], sum: body.amount, limit: 1, window: 1h, risk: high}}\n", support + ", and " + finance},
		{"approvals: {low: {roles: [finance]}}\n" + accounts("risk: low", "risk: medium"), finance},
		{"approvals: {high: {roles: [finance]}}\ntools:\n  test: {match: POST /accounts/test, " + held("roles: [support]") + "}\n", finance + ", and " + support},
	} {
		if d := decide(t, mustCompile(t, c.text), lookalikeCall); d.Action != Hold || d.Terms.Needs().String() != c.want {
			t.Errorf("%sgot %s for %s, want %s", c.text, d.Action, d.Terms.Needs(), c.want)
		}
	}
}

func TestALookalikeRemovesNoTerm(t *testing.T) {
	expires := func(_ *Tool, d Decision) any { return d.Terms.Expires }
	run := func(_ *Tool, d Decision) any { return d.Terms.Run }
	action := func(_ *Tool, d Decision) any { return d.Action }
	for _, c := range []struct {
		strict, lax string
		read        func(*Tool, Decision) any
		want        string
	}{
		{"risk: high, approval: {expires: 5m}", "risk: high, approval: {expires: 9h}", expires, "5m0s"},
		{"risk: high", "risk: high, approval: {run: on_approval}", run, "on_retry"},
		{"risk: high", "risk: high, mode: shadow", action, "hold"},
		{"agents: [other]", "agents: [bot]", action, "deny"},
		{"risk: deny", "effect: read", action, "deny"},
		{"idempotency: {required: true}", "effect: read", action, "refuse"},
		{"upgrade: false", "upgrade: true", func(tool *Tool, _ Decision) any { return tool.MayUpgrade() }, "false"},
		{"redact: [body.card]", "risk: low", func(tool *Tool, _ Decision) any { return tool.Redact }, "[body.card]"},
	} {
		for _, text := range []string{accounts(c.strict, c.lax), accounts(c.lax, c.strict)} {
			policy := mustCompile(t, text)
			tool, _ := match(t, policy, newRequest(lookalikeCall, ""))
			if got := fmt.Sprint(c.read(tool, decide(t, policy, lookalikeCall))); got != c.want {
				t.Errorf("%sgot %s, want %s", text, got, c.want)
			}
		}
	}

	policy := mustCompile(t, "    unmatched: {read: deny, write: low}\ntools:\n  trigger: {match: GET /trigger, effect: write}\n")
	if d := decide(t, policy, "GET /trigger.json"); d.Risk != config.Deny {
		t.Errorf("an unmatched read that looks like a write is %s", d.Risk)
	}
}

func TestALookalikeKeepsAPathSecret(t *testing.T) {
	const reset = "tools:\n  reset: {match: 'POST /reset/{token}/go', redact: [path.token]}\n"
	for _, text := range []string{
		reset,
		reset + "  other: {match: 'POST /reset/{id}/{what}', summary: 'On {{path.id}}', rules: [{if: {path.id: {present: true}}, risk: high}]}\n",
	} {
		policy, req := mustCompile(t, text), newRequest("POST /reset/s3cret/go.json", "")
		tool, scope := match(t, policy, req)
		if shown := fmt.Sprint(tool.Summary(scope), judge(t, policy, req).Reasons); strings.Contains(shown, "s3cret") {
			t.Errorf("%sshows %s", text, shown)
		}
	}
}
