package config

import (
	"fmt"
	"slices"
	"strings"
)

// Reviewer is a person who may sign in.
type Reviewer struct {
	Name string   `yaml:"-"`
	Pos  Position `yaml:"-"`
	// Password signs in to the pages.
	Password Secret `yaml:"password"`
	// Token is the bearer token for the admin API.
	Token  Secret `yaml:"token"`
	Rights `yaml:",inline"`
}

// Rights are what a reviewer, or a member of a group, may see and decide.
type Rights struct {
	Roles []string `yaml:"roles" config:"empty"`
	// Tenants limits what the reviewer sees. Default: every tenant.
	Tenants []string `yaml:"tenants"`
	// Auditor may read but decide nothing.
	Auditor bool `yaml:"auditor"`
}

func (r *Reviewer) check(d *decoder, n *node) {
	if !n.has("password") && !n.has("token") {
		d.addf(n.line, "reviewer %q cannot sign in; add a password or a token", r.Name)
	}
	holder := fmt.Sprintf("reviewer %q", r.Name)
	d.claimToken(r.Token, n.get("token"), holder)
	d.checkPassword(r.Password, n.get("password"), holder)
	for name, agent := range d.config.Agents {
		if slices.ContainsFunc(agent.Tokens, func(token Secret) bool { return token.text == r.Password.text }) {
			d.rejectf(n.get("password"), "the password of %s is the token of agent %q, which could then approve its own calls; change one", holder, name)
		}
		if agent.Owner != r.Name && strings.EqualFold(agent.Owner, r.Name) {
			d.addf(agent.Pos.Line, "owner %q differs from %s only in letter case, and would not bar their approval; spell both alike", agent.Owner, holder)
		}
	}
}

// HasReviewers reports whether the config says who may sign in. If it does not,
// the printed link does.
func (c *Config) HasReviewers() bool { return len(c.Reviewers) > 0 || c.OIDC != nil }
