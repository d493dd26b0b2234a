package config

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Condition is one `if`. It matches when all its parts match.
type Condition struct {
	Pos   Position
	Tests []Test
	// Any matches when one of its conditions does.
	Any []Condition
	// Expr is a CEL expression.
	Expr Source
}

// Operator compares a field with operands.
type Operator string

// The operators.
const (
	Gt         Operator = "gt"
	Gte        Operator = "gte"
	Lt         Operator = "lt"
	Lte        Operator = "lte"
	Ne         Operator = "ne"
	NotIn      Operator = "not_in"
	NotGlob    Operator = "not_glob"
	LongerThan Operator = "longer_than"
	Eq         Operator = "eq"
	In         Operator = "in"
	Glob       Operator = "glob"
	Regex      Operator = "regex"
	Contains   Operator = "contains"
	Present    Operator = "present"
	Blank      Operator = "blank"
)

// Test is one operator on one field: {gt: 1, lt: 5} makes two.
type Test struct {
	Pos      Position
	Field    string
	Operator Operator
	// Operands has one element, or any number for in, not_in, glob and not_glob.
	Operands []Scalar
	Optional bool
}

// The keys of a condition that are not fields or operators.
const (
	keyAny      = "any"
	keyExpr     = "expr"
	keyOptional = "optional"
)

var operatorKeys = append(names(Gt, Gte, Lt, Lte, Eq, Ne, In, NotIn, Glob, NotGlob, Regex, Contains, LongerThan, Present, Blank), keyOptional)

func (o Operator) takesList() bool   { return o == In || o == NotIn || o == Glob || o == NotGlob }
func (o Operator) takesSwitch() bool { return o == Present || o == Blank }
func (o Operator) takesNumber() bool {
	return o == Gt || o == Gte || o == Lt || o == Lte || o == LongerThan
}

func (c *Condition) decode(d *decoder, n *node, f field) bool {
	if !d.expect(n, ObjectShape, f.key) {
		return false
	}
	if len(n.pairs) == 0 {
		d.rejectf(n, "%s has no conditions; add one, as in body.amount: {gt: 100}", f.key)
	}
	c.Pos = d.pos(n.line)
	for _, p := range n.pairs {
		switch p.key {
		case keyAny:
			if p.value.shape == ListShape && len(p.value.items) == 0 {
				d.rejectf(p.value, "any is empty and would never match; add a condition")
			} else {
				// Require a list. A mapping would be one condition, all of whose
				// keys must match, though under `any` it looks as if one were
				// enough.
				d.value(reflect.ValueOf(&c.Any).Elem(), p.value, field{key: keyAny, options: []string{optList}})
			}
		case keyExpr:
			d.into(&c.Expr, p.value, keyExpr)
		default:
			c.Tests = append(c.Tests, d.tests(p)...)
		}
	}
	return len(c.Tests) > 0 || len(c.Any) > 0 || c.Expr.Text != ""
}

// tests reads the operators on one field.
func (d *decoder) tests(subject pair) []Test {
	n := subject.value
	if !d.given(n, subject.key) {
		return nil
	}
	if n.shape != ObjectShape || len(n.without(func(key string) bool { return key == keyOptional }).pairs) == 0 {
		advice := cmp.Or(Suggest(subject.key, []string{keyAny, keyExpr}), ", as in {eq: value} or {gt: 100}")
		if slices.Contains(ruleKeys, subject.key) {
			advice = "; if it is a key of the rule, indent it less"
		}
		d.addf(subject.line, "%s needs an operator%s", subject.key, advice)
		return nil
	}
	n = d.knownKeys(n, operatorKeys, "the condition on "+subject.key)
	optional := false
	if p, ok := n.find(keyOptional); ok {
		d.into(&optional, p.value, keyOptional)
	}
	var tests []Test
	for _, p := range n.pairs {
		if p.key == keyOptional || !d.given(p.value, p.key) {
			continue
		}
		test := Test{Pos: d.pos(p.line), Field: subject.key, Operator: Operator(p.key), Optional: optional}
		if test.readOperands(d, p.value) {
			tests = append(tests, test)
		}
	}
	return tests
}

func (t *Test) readOperands(d *decoder, n *node) bool {
	key, items := string(t.Operator), []*node{n}
	if t.Operator.takesList() {
		if n.shape == ListShape && len(n.items) == 0 {
			d.rejectf(n, "%s is empty, so the value would make no difference; add an entry", key)
			return false
		}
		var ok bool
		// A list such as [1,000] is refused as ambiguous, except for status, where
		// [200,201] can only be two numbers.
		if items, ok = d.items(n, field{key: key}); !ok || t.Field != "status" && !d.unglued(items) {
			return false
		}
	} else if n.shape == ListShape && (t.Operator == Eq || t.Operator == Ne) {
		d.rejectf(n, `%s takes one value; for a list use "in" or "not_in"`, key)
		return false
	}
	for _, item := range items {
		operand, ok := t.Operator.readOperand(d, item)
		if !ok {
			return false
		}
		t.Operands = append(t.Operands, operand)
	}
	return true
}

func (o Operator) readOperand(d *decoder, n *node) (Scalar, bool) {
	key := string(o)
	switch {
	case !d.given(n, key):
		return Scalar{}, false
	case n.block && strings.HasSuffix(n.text, "\n"):
		d.rejectf(n, `%s would end with a line break, and miss every value without one; start the block with "|-" or ">-"`, key)
		return Scalar{}, false
	case o.takesSwitch():
		var on bool
		ok := d.into(&on, n, key)
		return Scalar{Text: strconv.FormatBool(on), Kind: Bool}, ok
	case o.takesNumber() && !strings.Contains(n.text, "{{"):
		return d.number(n, key)
	}
	return d.typed(n, key)
}
