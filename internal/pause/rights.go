package pause

import (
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
	if unknown := NamesFor(cfg, r).Check(asked.Scope); unknown != nil {
		return Pause{}, refusal.New(unknown.Code, "Nothing was paused. %s", unknown.Detail)
	}
	p := Pause{Scope: asked.Scope, Within: asked.Tenant, Reviewer: r.Name, Comment: asked.Comment}.Under(cfg)
	switch agent, tool := cfg.Agents[asked.Agent], cfg.Tools[asked.Tool]; {
	case agent != nil && !allows(asked.Tenant, agent.Tenant):
		return Pause{}, refusal.New(refusal.InvalidRequest, "Nothing was paused. The agent %s is not in the tenant %s.", asked.Agent, asked.Tenant)
	case tool != nil && !allows(asked.Upstream, tool.Upstream):
		return Pause{}, refusal.New(refusal.InvalidRequest, "Nothing was paused. The tool %s is not at the upstream %s.", asked.Tool, asked.Upstream)
	case p.MatchesNothing():
		return Pause{}, refusal.New(refusal.InvalidRequest, "Nothing was paused. The config allows none of %s.", asked.Scope)
	}
	return p.Pause, p.MayChange(r)
}

// Current is a pause as it stands under one config. Since it was made, a reload may
// have moved its agent to another tenant, or renamed what it stops.
type Current struct {
	Pause
	cfg *config.Config
}

// Under returns the pause as it stands under a config.
func (p Pause) Under(cfg *config.Config) Current {
	if agent := cfg.Agents[p.Scope.Agent]; agent != nil && p.Scope.Tenant == "" {
		p.Within = agent.Tenant
	}
	return Current{Pause: p, cfg: cfg}
}

// CanStop reports whether the pause has any call that a caller may make.
func (p Current) CanStop(caller request.Caller) bool { return p.Scope.isOpenTo(p.cfg, caller) }

func (p Current) canStopAnyone(among func(tenant string) bool) bool {
	for caller := range callersOf(p.cfg) {
		if among(caller.Tenant) && p.CanStop(caller) {
			return true
		}
	}
	return false
}

// MatchesNothing reports whether the config allows none of the calls that the pause names.
func (p Current) MatchesNothing() bool { return !p.canStopAnyone(func(string) bool { return true }) }

// SeenBy reports whether the pause is a reviewer's own to lift, or can stop calls that they may see.
func (p Current) SeenBy(r approvals.Reviewer) bool {
	return r.Sees(p.Within) || p.canStopAnyone(r.Sees)
}

// MayChange refuses a reviewer who may neither make nor lift the pause.
func (p Current) MayChange(r approvals.Reviewer) error {
	if !r.Sees(p.Within) {
		return refusal.New(refusal.Forbidden, "This pause covers more than your tenants. You may pause and resume only within %s, by naming an agent or a tenant.", strings.Join(r.Tenants, ", "))
	}
	return r.MayAct()
}
