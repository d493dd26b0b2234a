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

// Approval is the terms under which a held call may run.
type Approval struct {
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
	return n.shape == ScalarShape && n.text == "none" || d.section(reflect.ValueOf(g).Elem(), n, f.key)
}

// Allowed reports whether a grant may be given at all.
func (g Grants) Allowed() bool { return g.For > 0 && g.Calls > 0 }

// ApprovalOverride is a tool's changes to its level's terms.
type ApprovalOverride struct {
	Quorum  *int           `yaml:"quorum"`
	Roles   []string       `yaml:"roles"`
	Wait    *time.Duration `yaml:"wait" config:"zero"`
	Expires *time.Duration `yaml:"expires"`
	Run     *Run           `yaml:"run"`
	Grants  *Grants        `yaml:"grants"`
}

func (Run) choices() []string { return names(OnRetry, OnApproval) }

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
	terms, held = c.Approvals[level]
	if !held || tool == nil || tool.Approval == nil {
		return terms, held
	}
	override := tool.Approval
	replace(&terms.Quorum, override.Quorum)
	replace(&terms.Wait, override.Wait)
	replace(&terms.Expires, override.Expires)
	replace(&terms.Run, override.Run)
	replace(&terms.Grants, override.Grants)
	if override.Roles != nil {
		terms.Roles = override.Roles
	}
	return terms, true
}

func replace[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}
