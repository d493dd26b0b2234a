package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/request"
)

// condition reports a condition that may not match every request that the old one did.
func (r report) condition(was, now condition) {
	if was.implies(now) {
		return
	}
	explained := false
	for _, added := range now.Tests {
		i := slices.IndexFunc(was.Tests, func(old test) bool { return old.Field == added.Field && old.Operator == added.Operator })
		if i < 0 || slices.ContainsFunc(was.Tests, added.impliedBy) || was.Tests[i].Optional != added.Optional {
			continue
		}
		code := RuleChanged
		switch added.Operator {
		case config.Gt, config.Gte, config.Lt, config.Lte, config.LongerThan:
			code = ThresholdRaised
		case config.NotIn, config.NotGlob:
			code = AllowListWidened
		default:
		}
		r(code, "%s %s went from %s to %s", added.Field, added.Operator, was.Tests[i].shown(), added.shown())
		explained = true
	}
	if !explained {
		r(RuleChanged, "the condition is now %s, which may match less often than %s", brief(now), brief(was))
	}
}

func (t test) shown() string {
	if len(t.Operands) == 1 {
		return brief(t.Operands[0])
	}
	return brief(t.Operands)
}

// fields lists what the condition's own tests read.
func (c *condition) fields() []string {
	return set(mapSlice(valueOf(c).Tests, func(t test) string { return t.Field }))
}

// implies reports whether other is sure to match whenever c does.
func (c condition) implies(other condition) bool {
	if same(c, other) {
		return true
	}
	for _, field := range other.fields() {
		// All the tests on one field must match the same element of a list. So they
		// must all follow from one part of c, since different parts may match
		// different elements.
		vouches := func(part condition) bool {
			return !slices.ContainsFunc(other.Tests, func(needed test) bool {
				return needed.Field == field && !slices.ContainsFunc(part.Tests, needed.impliedBy)
			})
		}
		if !c.ensures(vouches) {
			return false
		}
	}
	if other.Expr != "" && !c.ensures(func(part condition) bool { return part.Expr == other.Expr }) {
		return false
	}
	// One branch of other.Any must follow from c's own tests, or else one must
	// follow from each of c's branches. Only one level of `any` is opened at a time:
	// going deeper on both sides would take exponential time.
	either := func(part condition) bool { return slices.ContainsFunc(other.Any, part.implies) }
	plain := condition{Tests: c.Tests, Expr: c.Expr}
	return len(other.Any) == 0 || either(plain) || c.everyBranch(either)
}

// ensures reports whether the property is true of c's own parts, or of every one of its branches.
func (c condition) ensures(property func(condition) bool) bool {
	return property(c) || c.everyBranch(func(branch condition) bool { return branch.ensures(property) })
}

func (c condition) everyBranch(property func(condition) bool) bool {
	return len(c.Any) > 0 && !slices.ContainsFunc(c.Any, func(branch condition) bool { return !property(branch) })
}

// listForm is the operator for several operands that means the same as one for a single operand.
var listForm = map[config.Operator]config.Operator{config.Eq: config.In, config.Ne: config.NotIn}

// impliedBy reports whether t is sure to match every value that old does,
// missing and unreadable ones included.
func (t test) impliedBy(old test) bool {
	if t.Field != old.Field || t.Optional && !old.Optional {
		return false
	}
	if t.Operator == old.Operator && same(t.Operands, old.Operands) {
		return true
	}
	was, now := old.Operator, t.Operator
	if list, ok := listForm[was]; ok {
		was = list
	}
	if list, ok := listForm[now]; ok {
		now = list
	}
	order, numeric := compareNumbers(t.Operands, old.Operands)
	switch {
	case (was == config.Gt || was == config.Gte) && (now == config.Gt || now == config.Gte):
		return numeric && (order < 0 || order == 0 && (now == was || now == config.Gte))
	case (was == config.Lt || was == config.Lte) && (now == config.Lt || now == config.Lte):
		return numeric && (order > 0 || order == 0 && (now == was || now == config.Lte))
	case was != now:
		return false
	case now == config.LongerThan:
		return numeric && order <= 0
	case now == config.In || now == config.Glob:
		return extends(t.Operands, old.Operands)
	case now == config.NotIn || now == config.NotGlob:
		return extends(old.Operands, t.Operands)
	default:
		return false
	}
}

// extends reports whether long has every operand of short, and both have the same
// set of operand types. Types matter because they decide which values are
// unreadable, and an unreadable value matches. Each template counts as a type of its
// own, since a test whose template cannot be rendered matches too.
func extends(long, short []json.RawMessage) bool {
	text := func(operand json.RawMessage) string { return string(operand) }
	return len(without(mapSlice(short, text), mapSlice(long, text))) == 0 &&
		slices.Equal(set(mapSlice(long, operandType)), set(mapSlice(short, operandType)))
}

// operandType also tells "7" and "true" from other strings: they compare with numbers and booleans.
func operandType(operand json.RawMessage) string {
	text, quoted := strings.CutPrefix(string(operand), `"`)
	text = strings.TrimSuffix(text, `"`)
	_, isNumber := request.ParseDecimal(text)
	if strings.Contains(text, "{{") || text == "null" {
		return string(operand)
	}
	return fmt.Sprint(quoted, isNumber, text == "true" || text == "false")
}

// compareNumbers orders two operands exactly, if each is one number.
func compareNumbers(a, b []json.RawMessage) (order int, ok bool) {
	if len(a) != 1 || len(b) != 1 {
		return 0, false
	}
	x, okX := request.ParseDecimal(string(a[0]))
	y, okY := request.ParseDecimal(string(b[0]))
	if !okX || !okY {
		return 0, bytes.Equal(a[0], b[0])
	}
	return x.Cmp(y), true
}
