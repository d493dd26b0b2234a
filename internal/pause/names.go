package pause

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// Names are those from which one reviewer may build a Scope, sorted. Another tenant's agents are
// not among them, nor is what only those agents may call, so that asking reveals nothing.
type Names struct {
	Callers                           []request.Caller
	Agents, Tenants, Upstreams, Tools []string
}

// NamesFor returns the names that a config has and a reviewer may see.
func NamesFor(cfg *config.Config, r approvals.Reviewer) (names Names) {
	for caller := range callersOf(cfg) {
		if r.Sees(caller.Tenant) {
			names.Callers = append(names.Callers, caller)
		}
	}
	slices.SortFunc(names.Callers, func(a, b request.Caller) int { return cmp.Compare(a.Agent, b.Agent) })
	tenants := map[string]bool{}
	for _, caller := range names.Callers {
		names.Agents, tenants[caller.Tenant] = append(names.Agents, caller.Name()), true
	}
	delete(tenants, "")
	names.Tenants = slices.Sorted(maps.Keys(tenants))

	hidden := func(s Scope) bool {
		return !slices.ContainsFunc(names.Callers, func(caller request.Caller) bool { return s.isOpenTo(cfg, caller) })
	}
	names.Upstreams = slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Upstreams)), func(name string) bool { return hidden(Scope{Upstream: name}) })
	names.Tools = slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Tools)), func(name string) bool { return hidden(Scope{Tool: name}) })
	return names
}

// Check refuses a scope with any other name, so that a slip of the finger is not taken for
// an agent that has been stopped, or that has done nothing.
func (names Names) Check(s Scope) *refusal.Error {
	check := func(kind, name string, known []string) *refusal.Error {
		if name == "" || slices.Contains(known, name) {
			return nil
		}
		return refusal.New(refusal.InvalidRequest, "There is no %s %.100q%s", kind, name, cmp.Or(config.Suggest(name, known), "."))
	}
	return cmp.Or(check("agent", s.Agent, names.Agents), check("tenant", s.Tenant, names.Tenants),
		check("upstream", s.Upstream, names.Upstreams), check("tool", s.Tool, names.Tools))
}

// callersOf yields a config's agents in no order, or the anonymous caller if it has none.
func callersOf(cfg *config.Config) iter.Seq[request.Caller] {
	return func(yield func(request.Caller) bool) {
		if len(cfg.Agents) == 0 {
			yield(request.Caller{})
		}
		for name, agent := range cfg.Agents {
			if !yield(request.Caller{Agent: name, Tenant: agent.Tenant}) {
				return
			}
		}
	}
}

// isOpenTo reports whether the config lets a caller make any call that is in the scope.
func (s Scope) isOpenTo(cfg *config.Config, caller request.Caller) bool {
	if s.Tool != "" {
		tool := cfg.Tools[s.Tool]
		if tool == nil || !config.Admits(tool.Agents, caller.Agent) || !allows(s.Upstream, tool.Upstream) {
			return false
		}
		s.Upstream = tool.Upstream
	}
	upstream := cfg.Upstreams[s.Upstream]
	return s.Reaches(caller) && (s.Upstream == "" || upstream != nil && config.Admits(upstream.Agents, caller.Agent))
}
