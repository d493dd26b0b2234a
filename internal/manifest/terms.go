package manifest

import (
	"cmp"
	"maps"
	"slices"

	"toolgate/config"
)

// approvals compares the terms of each level that was held. It must run last, since
// it reads v.raised, which the other comparisons fill.
func (v *verifier) approvals() {
	for level, was := range v.was.Approvals {
		r := v.about("approvals." + level.String())
		if now, held := v.now.Approvals[level]; held {
			r.terms(was, now)
		} else {
			r(HoldRemoved, "calls at this level are no longer held")
		}

		// A call that has moved up to a higher level is held on that level's terms,
		// which may be weaker.
		for higher := range v.raised {
			if higher <= level || higher == config.Deny {
				continue
			}
			r := v.about("approvals." + higher.String()).prefixed("for calls that were " + level.String() + " and are now " + higher.String() + ", ")
			if now, held := v.now.Approvals[higher]; held {
				r.terms(was, now)
			} else {
				r(HoldRemoved, "there is no hold")
			}
		}
	}
}

// overrides compares the terms of two tools at every level that could hold their calls.
func (v *verifier) overrides(r report, was, now tool) {
	if same(was.Approval, now.Approval) {
		return
	}
	for level, terms := range v.now.Approvals {
		if level >= was.Risk {
			before, held := v.was.Approvals[level]
			if !held {
				before = terms
			}
			r.terms(was.Approval.over(before), now.Approval.over(v.now.Approvals[max(level, min(now.Risk, config.Critical))]))
		}
	}
}

// over applies a tool's overrides to a level's terms, as config.Config.ApprovalFor does.
func (a approval) over(terms approval) approval {
	if a.By == nil && a.Roles == nil && valueOf(a.Quorum) <= 1 {
		a.By = terms.By
	}
	if a.Roles == nil {
		a.Roles = terms.Roles
	}
	a.Quorum, a.Expires, a.Run = cmp.Or(a.Quorum, terms.Quorum), cmp.Or(a.Expires, terms.Expires), cmp.Or(a.Run, terms.Run)
	a.Grants = cmp.Or(a.Grants, terms.Grants)
	if a.byOwner() {
		a.Quorum, a.Roles = new(1), nil
	}
	return a
}

func (a approval) byOwner() bool { return valueOf(a.By) == config.ByOwner }

// ownersConfirm reports whether any level or tool has "by: owner".
func (p policy) ownersConfirm() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Approvals)), approval.byOwner) ||
		slices.ContainsFunc(slices.Collect(maps.Values(p.Tools)), func(t tool) bool { return t.Approval.byOwner() })
}

// terms takes an owner's confirmation to be milder than any reviewer's approval, since no second person sees the call.
func (r report) terms(was, now approval) {
	if now.byOwner() && !was.byOwner() {
		r(ApprovalWeakened, "an agent's own owner now confirms its calls, alone")
	} else {
		// A level's quorum counts even where owners confirm: a tool may have "by: reviewers".
		fell(r, QuorumLowered, "quorum", valueOf(was.Quorum), valueOf(now.Quorum))
		r.widened(ApprovalWeakened, "roles", was.Roles, now.Roles)
	}
	r.grants(valueOf(was.Grants), valueOf(now.Grants))
	rose(r, ApprovalWeakened, "expires", valueOf(was.Expires), valueOf(now.Expires))
	if valueOf(now.Run) != config.OnRetry && valueOf(now.Run) != valueOf(was.Run) {
		r(ApprovalWeakened, "an approved call now runs without being asked for again")
	}
	// How long a request waits changes nothing about who approves it.
	r.others(SettingChanged, was, now, "by", "quorum", "roles", "expires", "run", "wait", "grants")
}

func (r report) grants(was, now grants) {
	if was == (grants{}) && now != was {
		r(GrantsWidened, "an approval may now grant up to %d more calls within %s", now.Calls, now.For)
		return
	}
	rose(r, GrantsWidened, "grants.for", was.For, now.For)
	rose(r, GrantsWidened, "grants.calls", was.Calls, now.Calls)
}

func (r report) prefixed(prefix string) report {
	return func(code Code, format string, args ...any) { r(code, "%s"+format, append([]any{prefix}, args...)...) }
}

func valueOf[T any](pointer *T) T { return *cmp.Or(pointer, new(T)) }
