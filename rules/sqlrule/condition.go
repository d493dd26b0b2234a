package sqlrule

import (
	"slices"
	"strings"
)

// condition is what can be told about a WHERE clause, or a part of one, without
// seeing any data. all says that it may match every row whatever the rows contain,
// and none that it may match no row. Both are set for a part that reads nothing from
// the row and has no evident value, since it is the same for all rows.
type condition struct {
	all, none bool
	// The condition matches if any of anyOf does, and only if all of allOf do. They reveal `p OR NOT p`.
	anyOf, allOf []claim
}

// claim is a test on the row, or its negation.
type claim struct {
	test    string
	negated bool
}

var (
	always    = condition{all: true}
	never     = condition{none: true}
	allOrNone = condition{all: true, none: true}
)

// operand is an expression whose structure no longer matters.
type operand struct {
	text     string // equal for equal expressions
	row      bool   // reads a column of the row being changed
	integer  bool   // text is an integer in its shortest form
	wildcard bool   // a LIKE pattern that matches everything
	// A bare column has its name as text, and may have a table.
	table string
}

func (a operand) same(b operand) bool {
	return a.text == b.text && (a.table == b.table || a.table == "" || b.table == "")
}

func matchesEverything(pattern string) bool { return pattern != "" && strings.Trim(pattern, "%") == "" }

// asCondition is what is known of an operand that is used as a condition, as in WHERE active.
func asCondition(a operand) condition {
	switch {
	case a.integer:
		return constant(a.text != "0")
	case !a.row:
		return allOrNone
	}
	claims := []claim{{test: a.table + "." + a.text}}
	return condition{anyOf: claims, allOf: claims}
}

func constant(value bool) condition {
	if value {
		return always
	}
	return never
}

func isNull(a operand) condition {
	return asCondition(operand{text: a.text + " null", table: a.table, row: a.row})
}

// compare takes "=", "<>", "<", ">", "<=", ">=", "like", or any other operator, of which it knows nothing.
func compare(a operand, operator string, b operand) condition {
	switch operator {
	case "<>":
		return not(compare(a, "=", b))
	case ">=":
		return not(compare(a, "<", b))
	case ">":
		return compare(b, "<", a)
	case "<=":
		return not(compare(b, "<", a))
	case "=":
		if a.same(b) || a.integer && b.integer {
			return constant(a.same(b))
		}
		if b.text < a.text {
			a, b = b, a
		}
	case "<":
		if a.same(b) {
			return never
		}
	case "like":
		if a.same(b) || b.wildcard {
			return always
		}
	}
	return asCondition(operand{text: a.text + " " + operator + " " + b.table + "." + b.text, table: a.table, row: a.row || b.row})
}

func between(a, low, high operand) condition {
	return and(compare(a, ">=", low), compare(a, "<=", high))
}

// in compares a with a list, whose text as a whole is given too.
func in(a operand, list []operand, whole operand) condition {
	if len(list) == 1 {
		return compare(a, "=", list[0])
	}
	if slices.ContainsFunc(list, a.same) {
		return always
	}
	return compare(a, "in", whole)
}

func not(c condition) condition {
	return condition{all: c.none, none: c.all, anyOf: negate(c.allOf), allOf: negate(c.anyOf)}
}

func negate(claims []claim) []claim {
	negated := make([]claim, len(claims))
	for i, c := range claims {
		negated[i] = claim{c.test, !c.negated}
	}
	return negated
}

func or(parts ...condition) condition {
	c := never
	seen := map[claim]bool{}
	for _, part := range parts {
		c.all = c.all || part.all
		c.none = c.none && part.none
		for _, each := range part.anyOf {
			c.all = c.all || seen[claim{each.test, !each.negated}]
			seen[each] = true
		}
		c.anyOf = append(c.anyOf, part.anyOf...)
	}
	return c
}

func and(parts ...condition) condition {
	negated := make([]condition, len(parts))
	for i, part := range parts {
		negated[i] = not(part)
	}
	return not(or(negated...))
}

func negatedIf(negated bool, c condition) condition {
	if negated {
		return not(c)
	}
	return c
}
