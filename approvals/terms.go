package approvals

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/config"
)

// Need is a number of approvals, each from a different reviewer who has one of the roles.
type Need struct {
	Quorum int `cbor:"1,keyasint" json:"quorum"`
	// Roles is empty where any reviewer will do.
	Roles []string `cbor:"2,keyasint,omitempty" json:"roles,omitempty"`
}

func (n Need) accepts(r Reviewer) bool {
	return len(n.Roles) == 0 || r.Origin == FromLink ||
		slices.ContainsFunc(n.Roles, func(role string) bool { return slices.Contains(r.Roles, role) })
}

// implies reports whether all approvals that meet n meet other too.
func (n Need) implies(other Need) bool {
	narrower := len(n.Roles) > 0 && !slices.ContainsFunc(n.Roles, func(role string) bool { return !slices.Contains(other.Roles, role) })
	return n.Quorum >= other.Quorum && (len(other.Roles) == 0 || narrower)
}

// Needs must all be met. A reviewer's approval counts toward each one for which they have a role.
type Needs []Need

// After returns what is left once these reviewers have approved.
func (n Needs) After(approvers ...Reviewer) (left Needs) {
	for _, need := range n {
		for _, r := range approvers {
			if need.accepts(r) {
				need.Quorum--
			}
		}
		if need.Quorum > 0 {
			left = append(left, need)
		}
	}
	return left
}

// RolesLacking is empty if there are no needs, or a reviewer's approval counts toward one.
// Otherwise it names the roles that would, as in "finance or legal".
func (n Needs) RolesLacking(r Reviewer) string {
	var roles []string
	for _, need := range n {
		if need.accepts(r) {
			return ""
		}
		roles = append(roles, need.Roles...)
	}
	slices.Sort(roles)
	return strings.Join(slices.Compact(roles), " or ")
}

// Same reports whether both ask for the same approvals, in any order.
func (n Needs) Same(other Needs) bool { return n.imply(other...) && other.imply(n...) }

func (n Needs) imply(others ...Need) bool {
	return !slices.ContainsFunc(others, func(other Need) bool {
		return !slices.ContainsFunc(n, func(need Need) bool { return need.implies(other) })
	})
}

// String reads like "2 approvals with the role finance or legal, and 1 approval with the role support".
func (n Needs) String() string {
	phrases := make([]string, len(n))
	for i, need := range n {
		phrases[i] = fmt.Sprint(need.Quorum, " approval")
		if need.Quorum != 1 {
			phrases[i] += "s"
		}
		if len(need.Roles) > 0 {
			phrases[i] += " with the role " + strings.Join(need.Roles, " or ")
		}
	}
	return strings.Join(phrases, ", and ")
}

// Terms are those on which a call is held. Most calls have one tool's. A call that
// a server may take for any of several tools has the terms of them all.
type Terms struct {
	config.Approval
	// Also is what is needed beyond Quorum and Roles.
	Also Needs
}

// Needs lists every approval that the terms ask for.
func (t Terms) Needs() Needs { return append(Needs{{t.Quorum, t.Roles}}, t.Also...) }

// And returns the mildest terms that are no milder than either. Zero Terms ask for nothing.
func (t Terms) And(other config.Approval) Terms {
	if t.Quorum == 0 {
		return Terms{Approval: other}
	}
	t.Expires = min(t.Expires, other.Expires)
	t.Grants = config.Grants{For: min(t.Grants.For, other.Grants.For), Calls: min(t.Grants.Calls, other.Grants.Calls)}
	if other.Run == config.OnRetry {
		t.Run = config.OnRetry
	}
	if needs, added := t.Needs(), (Need{other.Quorum, other.Roles}); !needs.imply(added) {
		needs = append(slices.DeleteFunc(needs, added.implies), added)
		t.Quorum, t.Roles, t.Also = needs[0].Quorum, needs[0].Roles, needs[1:]
	}
	return t
}
