package approvals

import (
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// Origin is how a reviewer is known to the gateway. Votes, sessions and the
// ledger keep it, so its values never change.
type Origin string

const (
	// FromConfig is a reviewer who is named in the config.
	FromConfig Origin = "config"
	// FromPassword is the session of such a reviewer, begun with their password.
	// Their votes say FromConfig, as they do when they use their token.
	FromPassword Origin = "password"
	// FromLink is the one reviewer of a gateway with none configured, who signs
	// in by the printed link, has every role, and confirms for every owner.
	FromLink Origin = "link"
	// FromOIDC is a reviewer who signs in through OIDC, and has the rights of their groups.
	FromOIDC Origin = "oidc"
)

// Reviewer is a person who has signed in. It never comes from a request body.
type Reviewer struct {
	Name   string   `cbor:"1,keyasint"`
	Origin Origin   `cbor:"2,keyasint"`
	Roles  []string `cbor:"3,keyasint,omitempty"`
	// Tenants is empty for a reviewer who sees every tenant.
	Tenants []string `cbor:"4,keyasint,omitempty"`
	Auditor bool     `cbor:"5,keyasint,omitempty"`
	// Groups are those that gave an OIDC reviewer these rights.
	Groups []string `cbor:"6,keyasint,omitempty"`
}

// Operator is the reviewer of a gateway that has none configured.
func Operator() Reviewer { return Reviewer{Name: "operator", Origin: FromLink} }

// Configured returns the reviewer that a config entry describes.
func Configured(r *config.Reviewer) Reviewer {
	return Reviewer{Name: r.Name, Origin: FromConfig, Roles: r.Roles, Tenants: r.Tenants, Auditor: r.Auditor}
}

// Current returns a reviewer's rights under cfg, which may have changed since
// they signed in or voted. It reports false if they have none left.
func Current(cfg *config.Config, r Reviewer) (Reviewer, bool) {
	if r.Origin == FromLink {
		return r, !cfg.HasReviewers()
	}
	if r.Origin == FromOIDC {
		if cfg.OIDC == nil {
			return Reviewer{}, false
		}
		rights, member := cfg.OIDC.Rights(r.Groups)
		r.Roles, r.Tenants, r.Auditor = rights.Roles, rights.Tenants, rights.Auditor
		return r, member
	}
	entry, ok := cfg.Reviewers[r.Name]
	if !ok {
		return Reviewer{}, false
	}
	return Configured(entry), true
}

// Sees reports whether a tenant's calls and sagas are visible to r.
func (r Reviewer) Sees(tenant string) bool {
	return len(r.Tenants) == 0 || slices.Contains(r.Tenants, tenant)
}

// SeesEach is Sees for something that has the calls of several tenants.
func (r Reviewer) SeesEach(tenants []string) bool {
	return !slices.ContainsFunc(tenants, func(tenant string) bool { return !r.Sees(tenant) })
}

// MaySeeAll refuses a reviewer who is limited to some tenants.
func (r Reviewer) MaySeeAll() error {
	if len(r.Tenants) > 0 {
		return refusal.New(refusal.Forbidden, "This covers every tenant, and you may see only %s.", strings.Join(r.Tenants, ", "))
	}
	return nil
}

// MayAct refuses a reviewer who may only read.
func (r Reviewer) MayAct() error {
	if r.Auditor {
		return refusal.New(refusal.Forbidden, "An auditor can read, but not decide.")
	}
	return nil
}

// MayDecide refuses a reviewer who may not reject or resolve a caller's call.
// The hold is nil if the call was never held.
func (r Reviewer) MayDecide(caller request.Caller, hold *Hold) error {
	if !r.Sees(caller.Tenant) {
		return refusal.NoSuchCall
	}
	if err := r.MayAct(); err != nil {
		return err
	}
	if hold == nil {
		return nil
	}
	if roles := hold.Terms().Needs().RolesLacking(r); roles != "" {
		return refusal.New(refusal.Forbidden, "This call needs a reviewer with the role %s.", roles)
	}
	return nil
}

// MayApprove refuses a reviewer whose approval of a caller's call would not count.
func (r Reviewer) MayApprove(cfg *config.Config, caller request.Caller, hold *Hold) error {
	if err := r.MayDecide(caller, hold); err != nil {
		return err
	}
	needs := Needs{{}} // any reviewer's
	if hold != nil {
		needs = hold.Terms().Needs()
	}
	a := r.approverOf(cfg, caller)
	switch {
	case slices.ContainsFunc(needs, func(need Need) bool { return need.accepts(a) }):
		return nil
	case !needs.OfOwner():
		return refusal.New(refusal.Forbidden, "You own the agent %s, so someone else must approve its calls.", caller.Agent)
	}
	who := "the agent's owner"
	if owner := ownerOf(cfg, caller); owner != "" {
		who += ", " + owner + ","
	}
	if roles := needs.OfReviewers().RolesLacking(r); roles != "" {
		who += " and reviewers with the role " + roles
	}
	return refusal.New(refusal.Forbidden, "Only %s can approve this call. You can reject it.", who)
}

// approver is a reviewer as they stand to one agent.
type approver struct {
	Reviewer
	// asOwner and asReviewer say which needs their approval counts toward.
	asOwner, asReviewer bool
}

func (r Reviewer) approverOf(cfg *config.Config, caller request.Caller) approver {
	owner := ownerOf(cfg, caller)
	alike := strings.EqualFold(owner, r.Name)
	// Unicode also folds the Kelvin sign to "k". Such a name is barred as the owner is, but cannot stand in for them.
	owns := alike && len(owner) == len(r.Name)
	return approver{Reviewer: r, asOwner: owns || r.Origin == FromLink, asReviewer: !alike}
}

func ownerOf(cfg *config.Config, caller request.Caller) string {
	if agent := cfg.Agents[caller.Agent]; agent != nil {
		return agent.Owner
	}
	return ""
}
