package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Code names a way in which a policy may have widened.
type Code string

// The codes. docs/policy.md says what each covers.
const (
	AgentAdded        Code = "AGENT_ADDED"
	AgentChanged      Code = "AGENT_CHANGED"
	AgentAllowed      Code = "AGENT_ALLOWED"
	AnonymousAllowed  Code = "ANONYMOUS_ALLOWED"
	ReviewerAdded     Code = "REVIEWER_ADDED"
	ReviewerWidened   Code = "REVIEWER_WIDENED"
	UpstreamAdded     Code = "UPSTREAM_ADDED"
	UpstreamChanged   Code = "UPSTREAM_CHANGED"
	UpstreamRemoved   Code = "UPSTREAM_REMOVED"
	ToolAdded         Code = "TOOL_ADDED"
	ToolBroadened     Code = "TOOL_BROADENED"
	ToolShadows       Code = "TOOL_SHADOWS"
	ToolRemoved       Code = "TOOL_REMOVED"
	LevelLowered      Code = "LEVEL_LOWERED"
	EffectLowered     Code = "EFFECT_LOWERED"
	ThresholdRaised   Code = "THRESHOLD_RAISED"
	AllowListWidened  Code = "ALLOW_LIST_WIDENED"
	RuleRemoved       Code = "RULE_REMOVED"
	RuleChanged       Code = "RULE_CHANGED"
	ShadowMode        Code = "SHADOW_MODE"
	HoldRemoved       Code = "HOLD_REMOVED"
	QuorumLowered     Code = "QUORUM_LOWERED"
	ApprovalWeakened  Code = "APPROVAL_WEAKENED"
	GrantsWidened     Code = "GRANTS_WIDENED"
	BudgetRemoved     Code = "BUDGET_REMOVED"
	BudgetLoosened    Code = "BUDGET_LOOSENED"
	UndoAdded         Code = "UNDO_ADDED"
	UndoChanged       Code = "UNDO_CHANGED"
	UndoRemoved       Code = "UNDO_REMOVED"
	SafeguardWeakened Code = "SAFEGUARD_WEAKENED"
	SettingChanged    Code = "SETTING_CHANGED"
)

// Widening is one change that could not be proved harmless.
type Widening struct {
	Code Code `json:"code"`
	// Subject is a place in the config, such as tools.charge.
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// report adds a finding about one subject.
type report func(code Code, format string, args ...any)

func compareWidenings(a, b Widening) int {
	return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
}

// others reports each member in which two structs differ, apart from those that
// the caller has judged. It is why a setting that nothing here understands
// cannot change unnoticed.
func (r report) others(code Code, was, now any, judged ...string) {
	if same(was, now) {
		return
	}
	before, after := tree(was), tree(now)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	for _, key := range set(keys) {
		if !slices.Contains(judged, key) && !same(before[key], after[key]) {
			r(code, "%s changed from %s to %s", key, brief(before[key]), brief(after[key]))
		}
	}
}

// gained reports what a list has that it did not have.
func gained[T comparable](r report, code Code, name string, was, now []T) {
	if extra := without(now, was); len(extra) > 0 {
		r(code, "%s gained %s", name, brief(extra))
	}
}

// lost reports what a list no longer has.
func lost[T comparable](r report, code Code, name string, was, now []T) {
	if missing := without(was, now); len(missing) > 0 {
		r(code, "%s lost %s", name, brief(missing))
	}
}

// widened is gained for a list that allows everything when it is nil.
func (r report) widened(code Code, name string, was, now []string) {
	switch {
	case was == nil:
	case now == nil:
		r(code, "the limit to %s %s is gone", name, brief(was))
	default:
		gained(r, code, name, was, now)
	}
}

func rose[T cmp.Ordered](r report, code Code, name string, was, now T) {
	if now > was {
		r(code, "%s rose from %v to %v", name, was, now)
	}
}

func fell[T cmp.Ordered](r report, code Code, name string, was, now T) {
	if now < was {
		r(code, "%s fell from %v to %v", name, was, now)
	}
}

func without[T comparable](list, drop []T) []T {
	dropped := make(map[T]bool, len(drop))
	for _, element := range drop {
		dropped[element] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(element T) bool { return dropped[element] })
}

// brief shows a value in a message.
func brief(value any) string {
	const longest = 200
	text := string(compact(value))
	if text == "null" {
		return "nothing"
	}
	if short := fmt.Sprintf("%.*s", longest, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
