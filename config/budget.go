package config

import (
	"slices"
	"strings"
	"time"
)

// Budget bounds a sum or a count over a sliding window, across tools.
type Budget struct {
	Name string   `yaml:"-"`
	Pos  Position `yaml:"-"`
	// Tools lists the tools whose calls are charged.
	Tools []string `yaml:"tools" config:"required"`
	// Sum is the field that is added up. Default: each call counts as 1.
	Sum Source `yaml:"sum"`
	// Limit is an exact decimal.
	Limit  Scalar        `yaml:"limit" config:"required"`
	Window time.Duration `yaml:"window" config:"required"`
	// Per is "agent", "tenant" or a field. Default: one budget for everyone.
	Per Source `yaml:"per"`
	// Risk is the level of a call that would exceed the limit. Default high.
	Risk Level `yaml:"risk" default:"high"`
	// Pause stops the agent whose call would exceed the limit, until a person resumes it.
	Pause bool `yaml:"pause"`
}

func (b *Budget) check(d *decoder, n *node) {
	checkDefined(d, n.get("tools"), "tool", d.config.Tools)
	if distinct := slices.Compact(slices.Sorted(slices.Values(b.Tools))); len(distinct) < len(b.Tools) {
		d.rejectf(n.get("tools"), "budget %q lists a tool twice; list each once", b.Name)
	}
	if strings.HasPrefix(b.Limit.Text, "-") {
		d.rejectf(n.get("limit"), "limit %q is negative; write 0 or more", n.get("limit").text)
	}
}
