package config

import (
	"reflect"
	"time"
)

// Run says what starts an approved call.
type Run string

const (
	// OnRetry runs it on the waiting or next identical request.
	OnRetry Run = "on_retry"
	// OnApproval runs it as soon as the quorum is met.
	OnApproval Run = "on_approval"
)

// By says whose approval a held call needs. The zero value means what ByReviewers does.
type By string

const (
	// ByReviewers takes a quorum of reviewers, other than the agent's owner.
	ByReviewers By = "reviewers"
	// ByOwner takes the agent's own owner, alone.
	ByOwner By = "owner"
)

// Approval is the terms under which a held call may run.
type Approval struct {
	// By is owner where the agent's own owner confirms a call, alone. Default: reviewers.
	By By `yaml:"by"`
	// Quorum counts distinct reviewers. Default 1, and 2 for critical.
	Quorum int `yaml:"quorum" default:"1"`
	// Roles lists the roles of which a reviewer needs one. Default: any reviewer.
	Roles []string `yaml:"roles"`
	// Wait is how long a held request stays open. Default 25s.
	Wait time.Duration `yaml:"wait" default:"25s" config:"zero"`
	// Expires is how long the hold, approved or not, lasts. Default 1h.
	Expires time.Duration `yaml:"expires" default:"1h"`
	// Run defaults to on_retry.
	Run Run `yaml:"run" default:"on_retry"`
	// Grants is the most that reviewers may give, to let calls like one that they approve pass. Default: none.
	Grants Grants `yaml:"grants" default:"none"`
}

// Grants bounds one grant. The zero value allows none.
type Grants struct {
	// For is the longest that a grant may last.
	For time.Duration `yaml:"for" config:"required"`
	// Calls is the most calls that it may cover.
	Calls int `yaml:"calls" config:"required"`
}

func (g *Grants) decode(d *decoder, n *node, f field) bool {
	if n.shape == ObjectShape {
		return d.section(reflect.ValueOf(g).Elem(), n, f.key)
	}
	var word string
	if n.shape == ScalarShape && !d.into(&word, n, f.key) {
		return false
	}
	if word != "none" {
		d.rejectf(n, `%s must be "none", or the most that a reviewer may give, as in {for: 8h, calls: 200}`, f.key)
	}
	return word == "none"
}

// Allowed reports whether a grant may be given at all.
func (g Grants) Allowed() bool { return g.For > 0 && g.Calls > 0 }

// ApprovalOverride is a tool's changes to its level's terms.
type ApprovalOverride struct {
	By      *By            `yaml:"by"`
	Quorum  *int           `yaml:"quorum"`
	Roles   []string       `yaml:"roles"`
	Wait    *time.Duration `yaml:"wait" config:"zero"`
	Expires *time.Duration `yaml:"expires"`
	Run     *Run           `yaml:"run"`
	Grants  *Grants        `yaml:"grants"`
}

func (Run) choices() []string { return names(OnRetry, OnApproval) }
func (By) choices() []string  { return names(ByReviewers, ByOwner) }

func (a *Approval) check(d *decoder, n *node) {
	(&ApprovalOverride{By: &a.By, Quorum: &a.Quorum, Roles: a.Roles}).check(d, n)
}

func (o *ApprovalOverride) check(d *decoder, n *node) {
	if key := o.reviewersKey(); key != "" && o.By != nil && *o.By == ByOwner {
		d.rejectf(n.get(key), `%s has no effect beside "by: owner", as the agent's owner then confirms alone; remove one of the two`, key)
	}
}

// reviewersKey names a setting that asks for more than an owner alone can give, or is empty.
func (o *ApprovalOverride) reviewersKey() string {
	switch {
	case o.Quorum != nil && *o.Quorum > 1:
		return "quorum"
	case o.Roles != nil:
		return "roles"
	}
	return ""
}

// completeApprovals adds the levels that are always held.
func (c *Config) completeApprovals(d *decoder, n *node) {
	const criticalQuorum = 2
	if c.Approvals == nil {
		c.Approvals = map[Level]Approval{}
	}
	if p, ok := n.find(Deny.String()); ok {
		d.addf(p.line, "a denied call cannot be approved; remove deny from approvals")
		delete(c.Approvals, Deny)
	}
	for _, level := range []Level{High, Critical} {
		terms, listed := c.Approvals[level]
		if !listed {
			d.into(&terms, mapping(n.line), "approvals")
		}
		if level == Critical && !n.get(level.String()).has("quorum") {
			terms.Quorum = criticalQuorum
		}
		c.Approvals[level] = terms
	}
}

// ApprovalFor reports whether a call at the level is held, and on what terms.
// The tool may be nil.
func (c *Config) ApprovalFor(tool *Tool, level Level) (terms Approval, held bool) {
	if terms, held = c.Approvals[level]; !held {
		return terms, false
	}
	if tool == nil {
		return terms.with(nil), true
	}
	return terms.with(tool.Approval), true
}

// with returns a level's terms as they apply to a tool with this override, which may be nil.
// Where the owner confirms, the level's quorum and roles do not apply. A tool's own always do.
func (a Approval) with(override *ApprovalOverride) Approval {
	if override != nil {
		if override.reviewersKey() != "" && a.By == ByOwner {
			a.By = ByReviewers
		}
		replace(&a.By, override.By)
		replace(&a.Quorum, override.Quorum)
		replace(&a.Wait, override.Wait)
		replace(&a.Expires, override.Expires)
		replace(&a.Run, override.Run)
		replace(&a.Grants, override.Grants)
		if override.Roles != nil {
			a.Roles = override.Roles
		}
	}
	if a.By == ByOwner {
		a.Quorum, a.Roles = 1, nil
	}
	return a
}

func replace[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}
