package manifest

import (
	"fmt"
	"strings"
	"testing"
)

// withTerms is a config whose one tool has these settings. Its agent has an owner, unless owner is empty.
func withTerms(levels, tool, owner string) string {
	return fmt.Sprintf(`
agents: {bot: {token: bot-token-0123456789, %s}}
reviewers: {a: {token: a-token-0123456789}, b: {token: b-token-0123456789}, c: {token: c-token-0123456789}}
upstreams: {shop: {url: "http://127.0.0.1:9000", unmatched: {write: deny}}}
approvals: {%s}
tools: {pay: {match: POST /pay, %s}}
`, owner, levels, tool)
}

func codesBetween(t *testing.T, was, now string) string {
	t.Helper()
	var codes []string
	for _, finding := range Verify(compiled(t, was), compiled(t, now)).Findings {
		codes = append(codes, string(finding.Code))
	}
	return strings.Join(set(codes), " ")
}

func TestGrantsAndOwnersWidenAndTakingThemAwayDoesNot(t *testing.T) {
	const (
		hour, day, more = "grants: {for: 1h, calls: 5}", "grants: {for: 1d, calls: 5}", "grants: {for: 1h, calls: 6}"
		owner, high     = "by: owner", "risk: high"
		grants, weaker  = "GRANTS_WIDENED", "APPROVAL_WEAKENED"
	)
	level := func(terms string) string {
		return withTerms("high: {"+terms+"}, critical: {"+hour+"}", high, "owner: a")
	}
	override := func(level, terms string) string {
		return withTerms("high: {"+level+"}, critical: {"+hour+"}", high+", approval: {"+terms+"}", "owner: a")
	}
	for _, c := range []struct{ narrow, wide, want string }{
		{level(""), level(hour), grants},
		{level(hour), level(day), grants},
		{level(hour), level(more), grants},
		{level(""), override("", hour), grants},
		{level(hour), override(hour, day), grants},
		{override(hour, "grants: none"), level(hour), grants},
		{override(day, hour), level(day), grants},
		{level(""), level(owner), weaker},
		{level("quorum: 2"), level(owner), weaker},
		{level("quorum: 2"), override("quorum: 2", owner), weaker},
		{override(owner, "by: reviewers"), level(owner), weaker},
	} {
		if got := codesBetween(t, c.narrow, c.wide); got != c.want {
			t.Errorf("got %q, want %q, from%sto%s", got, c.want, c.narrow, c.wide)
		}
		if got := codesBetween(t, c.wide, c.narrow); got != "" {
			t.Errorf("got %q for narrowing from%sto%s", got, c.wide, c.narrow)
		}
	}

	for levels, want := range map[string]string{
		"medium: {}, high: {" + hour + "}":            grants,
		"medium: {" + day + "}, high: {" + hour + "}": "",
		"high: {" + hour + ", by: owner}":             "", // the call used to pass
		"medium: {}, high: {by: owner}":               weaker,
		"medium: {by: owner}, high: {by: reviewers}":  "",
	} {
		for _, raised := range []string{high, "risk: medium, rules: [{if: {body.n: {gt: 1}}, risk: high}]"} {
			if got := codesBetween(t, withTerms(levels, "risk: medium", "owner: a"), withTerms(levels, raised, "owner: a")); got != want {
				t.Errorf("under %s, moving to %s: got %q, want %q", levels, raised, got, want)
			}
		}
	}
}

func TestANewOwnerWidensWhereOwnersConfirm(t *testing.T) {
	for _, c := range []struct{ levels, tool, was, want string }{
		{"", "risk: high", "", ""},
		{"medium: {by: owner}", "risk: high", "", "AGENT_CHANGED"},
		{"", "approval: {by: owner}", "", "AGENT_CHANGED"},
		{"high: {by: owner}", "risk: high", "owner: a", "AGENT_CHANGED"},
	} {
		if got := codesBetween(t, withTerms(c.levels, c.tool, c.was), withTerms(c.levels, c.tool, "owner: b")); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWritingTheDefaultsOnALevelChangesNoBaseline(t *testing.T) {
	plain, spelt := compiled(t, withTerms("", "", "")), compiled(t, withTerms("high: {by: reviewers, grants: none}", "", ""))
	if text := string(spelt.canonical); plain.Sum() != spelt.Sum() || strings.Contains(text, `"by"`) || strings.Contains(text, `"grants"`) {
		t.Errorf("the manifest is %s", text)
	}
}
