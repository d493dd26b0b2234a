package approvals

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/config"
)

// Need is a number of approvals, each from a different reviewer who has one of the roles,
// or else the approval of the agent's owner.
type Need struct {
	Quorum int `cbor:"1,keyasint" json:"quorum"`
	// Roles is empty where any reviewer will do.
	Roles []string `cbor:"2,keyasint,omitempty" json:"roles,omitempty"`
	// By is empty, unless it is the owner who is needed.
	By config.By `cbor:"3,keyasint,omitempty" json:"by,omitempty"`
}

func needOf(terms config.Approval) Need {
	if terms.By == config.ByOwner {
		return Need{Quorum: terms.Quorum, By: config.ByOwner}
	}
	return Need{Quorum: terms.Quorum, Roles: terms.Roles}
}

func (n Need) ofOwner() bool { return n.By == config.ByOwner }

// accepts reports whether an approval counts toward the need.
func (n Need) accepts(a approver) bool {
	if n.ofOwner() {
		return a.asOwner
	}
	return a.asReviewer && n.admits(a.Reviewer)
}

// admits reports whether a reviewer has one of the roles, if there are any.
func (n Need) admits(r Reviewer) bool {
	return len(n.Roles) == 0 || r.Origin == FromLink ||
		slices.ContainsFunc(n.Roles, func(role string) bool { return slices.Contains(r.Roles, role) })
}

// implies reports whether all approvals that meet n meet other too.
func (n Need) implies(other Need) bool {
	narrower := len(n.Roles) > 0 && !slices.ContainsFunc(n.Roles, func(role string) bool { return !slices.Contains(other.Roles, role) })
	return n.By == other.By && n.Quorum >= other.Quorum && (len(other.Roles) == 0 || narrower)
}

// Needs must all be met. A reviewer's approval counts toward each one for which they have a role.
type Needs []Need

// OfOwner reports whether the agent's owner is among those who are needed.
func (n Needs) OfOwner() bool { return slices.ContainsFunc(n, Need.ofOwner) }

// OfReviewers leaves out the owner.
func (n Needs) OfReviewers() Needs { return slices.DeleteFunc(slices.Clone(n), Need.ofOwner) }

// after returns what is left once these have approved.
func (n Needs) after(approvers ...approver) (left Needs) {
	for _, need := range n {
		for _, a := range approvers {
			if need.accepts(a) {
				need.Quorum--
			}
		}
		if need.Quorum > 0 {
			left = append(left, need)
		}
	}
	return left
}

// RolesLacking is empty if there are no needs, or a reviewer has the roles that one asks for.
// The owner's asks for none. Otherwise it names the roles that would do, as in "finance or legal".
func (n Needs) RolesLacking(r Reviewer) string {
	var roles []string
	for _, need := range n {
		if need.admits(r) {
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
		if need.ofOwner() {
			phrases[i] = "the approval of the agent's owner"
			continue
		}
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
	// Also is what is needed beyond By, Quorum and Roles. The owner is never in it.
	Also Needs
}

// Needs lists every approval that the terms ask for.
func (t Terms) Needs() Needs { return append(Needs{needOf(t.Approval)}, t.Also...) }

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
	if needs, added := t.Needs(), needOf(other); !needs.imply(added) {
		if needs = slices.DeleteFunc(needs, added.implies); added.ofOwner() {
			needs = slices.Insert(needs, 0, added)
		} else {
			needs = append(needs, added)
		}
		t.By, t.Quorum, t.Roles, t.Also = needs[0].By, needs[0].Quorum, needs[0].Roles, needs[1:]
	}
	return t
}
