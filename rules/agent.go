package rules

import (
	"slices"

	"toolgate/config"
	"toolgate/internal/request"
)

// This file is what can be said of an agent's calls before it makes one.

// allowsAgent reports whether the agents lists of the upstream and the tool let an agent in.
func (t *Tool) allowsAgent(agent string) bool {
	return config.Admits(t.Upstream.Agents, agent) && (t.Config == nil || config.Admits(t.Config.Agents, agent))
}

// Permits is false if every call that the agent made would be denied.
func (t *Tool) Permits(agent string) bool {
	floor := min(t.Upstream.Unmatched.Read, t.Upstream.Unmatched.Write)
	if t.Config != nil {
		floor = t.Config.Risk
	} else if t.Upstream.Protocol == config.MCP {
		floor = t.Upstream.Unmatched.Write
	}
	if floor == config.Deny || !t.allowsAgent(agent) {
		return false
	}
	s := callerScope(t.cfg, agent)
	return !slices.ContainsFunc(t.rules, func(r *rule) bool {
		return r.spec.Risk == config.Deny && onlyOfCaller(r.fields) && r.when.decide(s) != no
	})
}

// PermitsAny reports whether some of the agents may call the tool, and each of its lookalikes.
func (t *Tool) PermitsAny(agents []string) bool {
	return slices.ContainsFunc(agents, t.Permits) &&
		!slices.ContainsFunc(t.lookalikes, func(like lookalike) bool { return !like.tool.PermitsAny(agents) })
}

// Concerns reports whether one of the tool's rules, or of its lookalikes', can match
// a call by any of the agents. One that tests for another tenant cannot.
func (t *Tool) Concerns(spec *config.Rule, agents []string) bool {
	i := slices.IndexFunc(t.rules, func(r *rule) bool { return r.spec == spec })
	if i < 0 {
		return slices.ContainsFunc(t.lookalikes, func(like lookalike) bool { return like.tool.Concerns(spec, agents) })
	}
	return slices.ContainsFunc(agents, func(agent string) bool {
		return t.rules[i].when == nil || t.rules[i].when.decide(callerScope(t.cfg, agent)) != no
	})
}

// callerScope has what is known of an agent's calls before it makes one.
func callerScope(cfg *config.Config, agent string) *request.Scope {
	s := &request.Scope{Caller: request.Caller{Agent: agent}, Environment: cfg.Environment}
	if known := cfg.Agents[agent]; known != nil {
		s.Caller.Tenant = known.Tenant
	}
	return s
}

func onlyOfCaller(fields []request.Field) bool {
	return !slices.ContainsFunc(fields, func(f request.Field) bool {
		return f.Root() != request.RootAgent && f.Root() != request.RootEnvironment
	})
}
