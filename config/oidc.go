package config

import (
	"maps"
	"net"
	"slices"
	"strings"
)

// OIDC lets people sign in through an OpenID Connect provider.
type OIDC struct {
	// Issuer is the provider's address, exactly as its tokens name it.
	Issuer       URL    `yaml:"issuer" config:"required"`
	ClientID     string `yaml:"client_id" config:"required"`
	ClientSecret Secret `yaml:"client_secret"`
	// Scopes are asked for besides openid. Default: email and profile.
	Scopes []string `yaml:"scopes"`
	// NameClaim names a person in votes and in the ledger. Default email.
	NameClaim string `yaml:"name_claim" default:"email"`
	// GroupsClaim lists a person's groups. Default groups.
	GroupsClaim string `yaml:"groups_claim" default:"groups"`
	// Groups says what the members of each may do. Nobody else may sign in.
	Groups map[string]*Rights `yaml:"groups" config:"required"`
}

func (o *OIDC) check(d *decoder, n *node) {
	if o.Scopes == nil {
		o.Scopes = []string{"email", "profile"}
	}
	if u := o.Issuer.Parsed; u != nil && u.Scheme != "https" && !IsLoopback(net.JoinHostPort(u.Hostname(), "0")) {
		d.rejectf(n.get("issuer"), "issuer is not https, so anyone on the network could sign in; use its https address")
	}
}

// Known returns those of a person's groups that the config names.
func (o *OIDC) Known(groups []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.Groups)), func(name string) bool { return !slices.Contains(groups, name) })
}

// Rights merges what a person's groups allow. A role counts only if they have
// it for every tenant that they see, and an auditor's view adds nothing to a
// reviewer's, so that no mix of groups decides more than its parts could.
func (o *OIDC) Rights(groups []string) (merged Rights, member bool) {
	var all []*Rights
	for _, name := range o.Known(groups) {
		all = append(all, o.Groups[name])
	}
	if deciding := slices.DeleteFunc(slices.Clone(all), func(r *Rights) bool { return r.Auditor }); len(deciding) > 0 {
		all = deciding
	}
	if len(all) == 0 {
		return merged, false
	}
	merged = Rights{Auditor: all[0].Auditor, Tenants: tenantsOf(all)}
	for _, group := range all {
		for _, role := range group.Roles {
			granting := slices.DeleteFunc(slices.Clone(all), func(r *Rights) bool { return !slices.Contains(r.Roles, role) })
			if slices.Equal(tenantsOf(granting), merged.Tenants) && !slices.Contains(merged.Roles, role) {
				merged.Roles = append(merged.Roles, role)
			}
		}
	}
	return merged, true
}

// tenantsOf returns the sorted union of the groups' tenants. It is nil, which means
// every tenant, if any of the groups is not limited.
func tenantsOf(groups []*Rights) (tenants []string) {
	for _, group := range groups {
		if len(group.Tenants) == 0 {
			return nil
		}
		tenants = append(tenants, group.Tenants...)
	}
	slices.Sort(tenants)
	return slices.Compact(tenants)
}

// Basis joins the settings that establish who a signed-in person is. A session
// records it, and ends when it changes.
func (o *OIDC) Basis() string {
	return strings.Join([]string{o.Issuer.Text, o.ClientID, o.NameClaim, o.GroupsClaim}, "\n")
}
