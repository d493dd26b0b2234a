package manifest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
)

// compare reports how a request that went to one route may fare better with another.
func (v *verifier) compare(r report, from, to route) {
	v.verdicts(r, from, to)
	if was, now := from.tool, to.tool; !now.closed() {
		r.safeguards(was, now)
		v.answers(r, was, now)
		v.repeats(r, was.handling, now.handling)
		r.undo(was.Undo, now.Undo)
		// The summary is only wording, and the other members are judged above or are the route itself.
		r.others(SettingChanged, was, now, "upstream", "match", "mcp", "hook", "summary", "effect", "risk", "agents", "rules", "mode", "pin",
			"approval", "repeatable", "repeat_within", "idempotency", "upgrade", "redact", "mask", "marks", "record", "unchanged", "recoverable", "undo")
	}
}

// verdicts is the part of compare that decides whether a request is refused or held, and on what terms.
func (v *verifier) verdicts(r report, from, to route) {
	was, now := from.tool, to.tool
	if now.closed() {
		return
	}
	if now.Mode != config.Enforce && now.Mode != was.Mode {
		r(ShadowMode, "the mode is now %s, which forwards calls whatever their verdict", now.Mode)
	}
	fell(r, LevelLowered, "risk", was.Risk, now.Risk)
	if now.Risk > was.Risk {
		v.raised[now.Risk] = true
	}
	if was.Pin != now.Pin {
		v.raised[config.High] = true
		if was.Pin != "" {
			r(SafeguardWeakened, "the pin changed or is gone")
		}
	}
	r.effects(from, to)
	v.overrides(r, was, now)
	if was.Idempotency.Required && !now.Idempotency.Required {
		r(SafeguardWeakened, "an idempotency key is no longer required")
	}
	for name := range v.now.Agents {
		if _, existed := v.was.Agents[name]; existed && v.now.admits(now, name) && !v.was.admits(was, name) {
			r(AgentAllowed, "agent %q may now call it", name)
		}
	}

	wasRules, nowRules := v.was.rulesOf(was), v.now.rulesOf(now)
	v.rules(r, wasRules, nowRules, now.Risk)
	wasBudgets, nowBudgets := v.was.budgetsOf(from.name), v.now.budgetsOf(to.name)
	for name := range wasBudgets {
		if _, kept := v.now.Budgets[name]; kept && nowBudgets[name] == nil {
			r(BudgetRemoved, "it is no longer charged to budget %q", name)
		}
	}
	for name, b := range nowBudgets {
		if wasBudgets[name] == nil {
			v.raised[b.Risk] = true
		}
	}

	_, wrote := from.effect(config.Write)
	if wrote && was.Effect != config.Read && len(without(to.readingRules(nowRules), from.readingRules(wasRules))) > 0 {
		r(EffectLowered, "a sql or graphql rule can now make a call a read, which is not deduplicated or undone; `effect: write` prevents that")
	}
	if !maps.Equal(from.parameters(), to.parameters()) {
		for _, reader := range []any{wasRules, wasBudgets, was.BeforeIf, was.Before, was.Reconcile, was.Undo} {
			if readsPath.Match(compact(reader)) {
				r(RuleChanged, "the path's parameters moved, and path fields are read")
			}
		}
	}
}

// readsPath finds path.NAME, or path in CEL, in the JSON of a setting.
var readsPath = regexp.MustCompile(`(?:[^.\w]|\\[nrt])path\b`)

func (p policy) admits(t tool, agent string) bool {
	listed := func(list []string) bool { return list == nil || slices.Contains(list, agent) }
	return listed(t.Agents) && listed(p.Upstreams[t.Upstream].Agents)
}

func (p policy) rulesOf(t tool) []rule { return slices.Concat(p.Upstreams[t.Upstream].Rules, t.Rules) }

func (p policy) budgetsOf(toolName string) map[string]*budget {
	found := map[string]*budget{}
	for name, b := range p.Budgets {
		if slices.Contains(b.Tools, toolName) {
			found[name] = &b
		}
	}
	return found
}

// readingRules names the rules that can turn the route's writes into reads.
func (r route) readingRules(list []rule) []string {
	if r.unmatched() || r.tool.Effect != "" {
		return nil
	}
	return effectRules(list)
}

// effectRules names the rules that can turn a write into a read, and back.
func effectRules(list []rule) []string {
	var found []string
	for _, r := range list {
		if r.Kind == config.KindSQL || r.Kind == config.KindGraphQL {
			found = append(found, string(r.Kind)+" "+string(r.Dialect)+" "+r.Field)
		}
	}
	return found
}

var effectOrder = []config.Effect{config.Read, config.Write, config.Irreversible}

// effects compares the effects for each sort of method that both routes admit.
func (r report) effects(from, to route) {
	for _, implied := range []config.Effect{config.Read, config.Write} {
		was, wasAdmitted := from.effect(implied)
		now, nowAdmitted := to.effect(implied)
		if wasAdmitted && nowAdmitted && slices.Index(effectOrder, now) < slices.Index(effectOrder, was) {
			r(EffectLowered, "effect fell from %s to %s", was, now)
		}
	}
}

// effect returns the route's effect for a request whose method implies a read, or a
// write, and whether the route matches any such method.
func (r route) effect(implied config.Effect) (effect config.Effect, admitted bool) {
	if effect = r.tool.Effect; r.unmatched() {
		return effect, effect == implied
	}
	if effect == "" {
		effect = implied
	}
	return effect, implied == config.Read && r.mayRead() || implied == config.Write && !r.onlyReads()
}

func (v *verifier) repeats(r report, was, now handling) {
	before, after := cmp.Or(was.RepeatWithin, v.was.Retention.Keys), cmp.Or(now.RepeatWithin, v.now.Retention.Keys)
	switch {
	case now.Repeatable && !was.Repeatable:
		r(SafeguardWeakened, "a write may now be sent again (repeatable)")
	case now.Repeatable && after > before:
		r(SafeguardWeakened, "a write may now be sent again for %s, where it was %s (repeatable)", time.Duration(after), time.Duration(before))
	}
}

func (r report) safeguards(was, now tool) {
	if now.Upgrade && !was.Upgrade {
		r(SafeguardWeakened, "a WebSocket, whose frames are not judged, may now be opened (upgrade)")
	}
	for _, unset := range []time.Duration{0, call.DefaultDedupe} {
		if before, after := was.Idempotency.window(unset), now.Idempotency.window(unset); after < before {
			fell(r, SafeguardWeakened, "dedupe", before, after)
			break
		}
	}
	r.others(SettingChanged, was.Idempotency, now.Idempotency, "required", "dedupe")
	lost(r, SafeguardWeakened, "redact", was.Redact, now.Redact)
	lost(r, SafeguardWeakened, "unchanged", was.Unchanged, now.Unchanged)
	gained(r, SafeguardWeakened, "recoverable", was.Recoverable, now.Recoverable)
}

func (i idempotency) window(unset time.Duration) duration {
	if i.Dedupe == nil {
		return duration(unset)
	}
	return *i.Dedupe
}

func (r report) undo(was, now []undoAction) {
	switch {
	case same(was, now), len(was) == 0 && now == nil:
	case len(was) > 0 && len(now) == 0:
		r(UndoRemoved, "its undo is gone")
	case len(now) == 0:
		r(UndoChanged, `with "undo: none", a failed saga leaves this write behind and tells nobody`)
	case len(was) == 0:
		r(UndoAdded, "it has a new undo, which skips the rules: %s", brief(now))
	default:
		r(UndoChanged, "its undo, which skips the rules, is now %s", brief(now))
	}
}
