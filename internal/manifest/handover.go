package manifest

import (
	"fmt"
	"slices"

	"toolgate/config"
)

// tools finds every pair of routes such that some request went to the first and
// now goes to the second, and compares the two.
func (v *verifier) tools(upstream string) {
	r := v.about("upstreams." + upstream)
	was, wasRead, wasWrite := v.was.routes(r, upstream)
	now, nowRead, nowWrite := v.now.routes(r, upstream)
	v.compare(r.prefixed("for unmatched reads, "), wasRead, nowRead)
	v.compare(r.prefixed("for unmatched writes, "), wasWrite, nowWrite)
	all := func(route) bool { return true }
	if len(without(v.now.writeMakers(upstream, now, all), v.was.writeMakers(upstream, was, all))) > 0 {
		v.raised[nowWrite.tool.Risk] = true
		fell(r, LevelLowered, "the risk of an unmatched GET that now counts as a write", wasRead.tool.Risk, nowWrite.tool.Risk)
	}

	handover := func(from, to route) {
		if !taken(was, from, to) && !taken(now, to, from) {
			v.compare(v.aboutHandover(from, to), from, to)
		}
	}
	var removed []route
	for text, from := range was {
		if to, kept := now[text]; kept {
			v.compare(v.about("tools."+to.name), from, to)
			continue
		}
		removed = append(removed, from)
		for _, to := range append(overlapping(now, from), v.now.floors(now, from, nowRead, nowWrite)...) {
			handover(from, to)
		}
	}
	for text, to := range now {
		_, existed := was[text]
		if !existed {
			for _, from := range append(overlapping(was, to), v.was.floors(was, to, wasRead, wasWrite)...) {
				handover(from, to)
			}
		}
		if !existed || len(removed) > 0 {
			v.lookalikes(was, now, to)
		}
	}
}

// taken reports whether winner can get none of other's requests, because one of
// routes matches all of them and is more specific than winner.
func taken(routes map[string]route, winner, other route) bool {
	for _, rival := range routes {
		if rival.beats(winner) && rival.covers(other) {
			return true
		}
	}
	return false
}

func overlapping(routes map[string]route, with route) []route {
	var found []route
	for _, other := range routes {
		if other.pattern.Overlaps(with.pattern) {
			found = append(found, other)
		}
	}
	return found
}

// floors says which of the two unmatched routes, read and write, would get a route's
// requests if no tool matched them.
func (p policy) floors(routes map[string]route, of, read, write route) []route {
	var found []route
	if of.mayRead() {
		found = append(found, read)
	}
	resembles := of.resembles()
	near := func(other route) bool { return other.pattern.Overlaps(of.pattern) || resembles(other) }
	if !of.onlyReads() || len(p.writeMakers(of.tool.Upstream, routes, near)) > 0 {
		found = append(found, write)
	}
	return found
}

// writeMakers names what can make an unmatched GET a write, and so give it the
// floor for writes: a statement in it, or a tool that it looks like.
func (p policy) writeMakers(upstream string, routes map[string]route, near func(route) bool) []string {
	found := effectRules(p.Upstreams[upstream].Rules)
	for _, other := range routes {
		makers := effectRules(other.tool.Rules)
		if effect, _ := other.effect(config.Read); effect != config.Read {
			makers = append(makers, "effect")
		}
		if len(makers) > 0 && other.mayRead() && near(other) {
			found = append(found, fmt.Sprint(other.text, makers))
		}
	}
	return found
}

// lookalikes checks requests such as /export.json, which are also judged by the tool
// for /export unless their own route is more specific. It compares the route to with
// each old route that may have judged its requests in that way, and no longer does.
func (v *verifier) lookalikes(was, now map[string]route, to route) {
	_, existed := was[to.text]
	resembles := to.resembles()
	for text, from := range was {
		_, kept := now[text]
		outranked := to.beats(from)
		if kept && (existed || !outranked) || existed && outranked || !resembles(from) {
			continue
		}
		r := v.about("tools." + to.name)
		v.verdicts(func(_ Code, format string, args ...any) {
			r(ToolShadows, "a request for %q that a server could take for %q is no longer judged as tool %q: %s", to.text, from.text, from.name, fmt.Sprintf(format, args...))
		}, from, to)
	}
}

// aboutHandover returns the report for requests that moved from one route to
// another. If they changed tools, it replaces each finding's code with one that says
// why they moved, such as TOOL_ADDED or TOOL_REMOVED.
func (v *verifier) aboutHandover(from, to route) report {
	if from.name == to.name {
		return v.about("tools." + to.name)
	}
	before, existed := v.was.Tools[to.name]
	var code Code
	subject, lead := to.name, ""
	switch {
	case to.unmatched():
		code, subject, lead = ToolRemoved, from.name, fmt.Sprintf("%q is now unmatched", from.text)
	case from.unmatched():
		code, lead = ToolAdded, fmt.Sprintf("%q was unmatched", to.text)
		if existed {
			code = ToolBroadened
		}
	case existed && before.has(to.text):
		code, subject, lead = ToolRemoved, from.name, fmt.Sprintf("%q now goes to tool %q", from.text, to.name)
	default:
		code, lead = ToolShadows, fmt.Sprintf("%q takes requests from tool %q", to.text, from.name)
	}
	return func(_ Code, format string, args ...any) {
		v.about("tools."+subject)(code, "%s: %s", lead, fmt.Sprintf(format, args...))
	}
}

func (t tool) has(pattern string) bool {
	return slices.Contains(slices.Concat(t.Match, t.MCP, t.Hook), pattern)
}

// closed reports whether every call of the tool is refused.
func (t tool) closed() bool { return t.Risk == config.Deny && t.Mode == config.Enforce }
