package manifest

import (
	"cmp"
	"regexp"
	"slices"

	"toolgate/config"
)

// This file compares what answers leave behind: marks, masks and recorded reads.

func buildSessions(s config.Sessions) sessions {
	built := sessions{PerAgent: s.Per == config.PerAgent}
	if s.Idle != config.DefaultSessionIdle {
		built.Idle = duration(s.Idle)
	}
	return built
}

func (v *verifier) sessions() {
	r, was, now := v.about("sessions"), v.was.Sessions, v.now.Sessions
	idle := func(s sessions) duration { return cmp.Or(s.Idle, duration(config.DefaultSessionIdle)) }
	fell(r, SafeguardWeakened, "idle", idle(was), idle(now))
	if was.PerAgent && !now.PerAgent {
		r(SafeguardWeakened, "marks now belong to the session that a call names, which the agent chooses")
	}
	if (idle(now) > idle(was) || now.PerAgent && !was.PerAgent) && v.was.needsMissingMark() {
		r(SettingChanged, "calls now see more marks, and a rule may match only while one is missing")
	}
}

// answers reports what a route's answers no longer leave behind, or no longer hide.
func (v *verifier) answers(r report, was, now tool) {
	wasUp, nowUp := v.was.Upstreams[was.Upstream], v.now.Upstreams[now.Upstream]
	lost(r, SafeguardWeakened, "mask", slices.Concat(wasUp.Mask, was.Mask), slices.Concat(nowUp.Mask, now.Mask))
	lost(r, SafeguardWeakened, "marks", slices.Concat(wasUp.Marks, was.Marks), slices.Concat(nowUp.Marks, now.Marks))
	if was.Record && !now.Record {
		r(SafeguardWeakened, "its reads are no longer kept (record)")
	}
	if added := without(v.now.markSources(now), v.was.markSources(was)); len(added) > 0 && v.was.needsMissingMark() {
		r(RuleChanged, "it leaves marks that it did not, and a rule may match only while one is missing")
	}
}

// markSources lists each way in which a tool's calls leave a mark.
func (p policy) markSources(t tool) []string {
	sources := mapSlice(slices.Concat(p.Upstreams[t.Upstream].Marks, t.Marks), func(m config.Mark) string { return string(m) })
	for _, r := range p.rulesOf(t) {
		if len(r.Marks) > 0 {
			sources = append(sources, string(compact(r)))
		}
	}
	return sources
}

// needsMissingMark reports whether a further mark may keep a rule from matching, or a budget from being charged.
// That is so wherever a mark is read in any other way than with `present: true`.
func (p policy) needsMissingMark() bool {
	others := markIsPresent.ReplaceAll(compact(p), nil)
	return readsSession.Match(others)
}

var (
	markIsPresent = regexp.MustCompile(`"field":"session\.marks[^"]*","operator":"present","operands":\[true\]`)
	readsSession  = regexp.MustCompile(`\bsession(\.marks|\[)`)
)
