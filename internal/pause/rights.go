package pause

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// Request is what a reviewer asks to have paused. All must be said, so that a request with nothing in it stops nothing.
type Request struct {
	Scope
	All     bool
	Comment string
}

// New checks a reviewer's request, and returns the pause that it asks for, without its ID and time.
// It refuses a scope that could match no call: whoever mistypes a name must not think that the agent has stopped.
func New(cfg *config.Config, r approvals.Reviewer, asked Request) (Pause, error) {
	if err := r.MayAct(); err != nil {
		return Pause{}, err
	}
	switch named := asked.Scope != (Scope{}); {
	case asked.All && named:
		return Pause{}, refusal.New(refusal.InvalidRequest, "Nothing was paused. Ask for all calls, or name an agent, tenant, upstream or tool, but not both.")
	case !asked.All && !named:
		return Pause{}, refusal.New(refusal.InvalidRequest, "Nothing was paused. Name an agent, tenant, upstream or tool, or ask for all calls.")
	}
	p := Pause{Scope: asked.Scope, Within: asked.Tenant, Reviewer: r.Name, Comment: asked.Comment}
	if agent := cfg.Agents[asked.Agent]; agent != nil {
		p.Within = agent.Tenant
	}
	if err := checkNames(cfg, r, asked.Scope); err != nil {
		return Pause{}, err
	}
	if asked.Tenant != "" && asked.Tenant != p.Within {
		return Pause{}, refusal.New(refusal.InvalidRequest, "Nothing was paused. The agent %s is not in the tenant %s.", asked.Agent, asked.Tenant)
	}
	if tool := cfg.Tools[asked.Tool]; tool != nil && !allows(asked.Upstream, tool.Upstream) {
		return Pause{}, refusal.New(refusal.InvalidRequest, "Nothing was paused. The tool %s is not at the upstream %s.", asked.Tool, asked.Upstream)
	}
	return p, p.MayChange(r)
}

// Callers lists, by name, the callers that a config has and a reviewer may see.
func Callers(cfg *config.Config, r approvals.Reviewer) (callers []request.Caller) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		callers = append(callers, request.Caller{Agent: name, Tenant: cfg.Agents[name].Tenant})
	}
	if len(callers) == 0 {
		callers = []request.Caller{{}}
	}
	return slices.DeleteFunc(callers, func(c request.Caller) bool { return !r.Sees(c.Tenant) })
}

// checkNames treats another tenant's agents as unknown, so that asking reveals nothing.
func checkNames(cfg *config.Config, r approvals.Reviewer, s Scope) error {
	var agents, tenants []string
	for _, caller := range Callers(cfg, r) {
		if agents = append(agents, caller.Name()); caller.Tenant != "" {
			tenants = append(tenants, caller.Tenant)
		}
	}
	return cmp.Or(
		checkName("agent", s.Agent, agents), checkName("tenant", s.Tenant, tenants),
		checkName("upstream", s.Upstream, slices.Sorted(maps.Keys(cfg.Upstreams))), checkName("tool", s.Tool, slices.Sorted(maps.Keys(cfg.Tools))),
	)
}

func checkName(kind, name string, known []string) error {
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	return refusal.New(refusal.InvalidRequest, "Nothing was paused. There is no %s %.100q%s", kind, name, cmp.Or(config.Suggest(name, known), "."))
}

// SeenBy reports whether the pause can stop calls that a reviewer may see.
func (p Pause) SeenBy(r approvals.Reviewer) bool {
	return r.Sees(p.Within) || p.Within == "" && p.Scope.Agent == ""
}

// MayChange refuses a reviewer who may neither make nor lift the pause.
func (p Pause) MayChange(r approvals.Reviewer) error {
	if !r.Sees(p.Within) {
		return refusal.New(refusal.Forbidden, "This pause covers more than your tenants. You may pause and resume only within %s, by naming an agent or a tenant.", strings.Join(r.Tenants, ", "))
	}
	return r.MayAct()
}
