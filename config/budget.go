package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Budget bounds a sum or a count over a sliding window, across tools.
type Budget struct {
	Name string   `yaml:"-"`
	Pos  Position `yaml:"-"`
	// Tools lists the tools whose calls are charged; "*" stands for every tool.
	Tools []string `yaml:"tools" config:"required"`
	// ForEveryTool says that the config has "*" there. Tools then has all their names.
	ForEveryTool bool `yaml:"-"`
	// If restricts the budget to the calls that this condition matches.
	If *Condition `yaml:"if"`
	// Sum is the field that is added up, or {expr: CEL}. Default: each call counts as 1.
	Sum *Sum `yaml:"sum"`
	// Limit is an exact decimal.
	Limit  Scalar        `yaml:"limit" config:"required"`
	Window time.Duration `yaml:"window" config:"required"`
	// Per is "agent", "tenant" or a field, or a list of these. Default: one budget for everyone.
	Per []Source `yaml:"per"`
	// Risk is the level of a call that would exceed the limit. Default high.
	Risk Level `yaml:"risk" default:"high"`
	// Pause stops the agent whose call would exceed the limit, until a person resumes it.
	Pause bool `yaml:"pause"`
}

// Sum is what a call adds to a budget: a field, or else an expression.
type Sum struct {
	Field Source `yaml:"-"`
	// Expr is a CEL expression that gives a number, or a list of numbers.
	Expr Source `yaml:"expr" config:"required"`
}

func (s *Sum) decode(d *decoder, n *node, f field) bool {
	if n.shape == ObjectShape {
		return d.section(reflect.ValueOf(s).Elem(), n, f.key) && s.Expr.Text != ""
	}
	return d.into(&s.Field, n, f.key)
}

// everyTool, as a budget's tools, is replaced by their names.
const everyTool = "*"

func (b *Budget) checkTools(d *decoder, n *node) {
	switch {
	case !slices.Contains(b.Tools, everyTool) || d.config.Tools[everyTool] != nil:
		checkDefined(d, n, "tool", d.config.Tools)
	case len(b.Tools) > 1:
		d.rejectf(n, `budget %q has "*", which stands for every tool, among others; keep only "*", or only the names`, b.Name)
	case len(d.config.Tools) == 0:
		d.rejectf(n, `budget %q is for every tool, and there are none; add a tool, such as one with match: "ANY /{path...}"`, b.Name)
	default:
		b.Tools, b.ForEveryTool = slices.Sorted(maps.Keys(d.config.Tools)), true
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(b.Tools))); len(distinct) < len(b.Tools) {
		d.rejectf(n, "budget %q lists a tool twice; list each once", b.Name)
	}
}

func (b *Budget) check(d *decoder, n *node) {
	b.checkTools(d, n.get("tools"))
	if strings.HasPrefix(b.Limit.Text, "-") {
		d.rejectf(n.get("limit"), "limit %q is negative; write 0 or more", n.get("limit").text)
	}
}

// PerWords names what the budget is counted for, as in "agent and body.currency". It is empty if everyone shares one sum.
func (b *Budget) PerWords() string {
	words := make([]string, len(b.Per))
	for i, source := range b.Per {
		words[i] = source.Text
	}
	return strings.Join(words, " and ")
}
