package sqlrule

import (
	"cmp"
	"slices"
	"strings"
)

// pgTarget is the name by which a statement knows the table it changes.
type pgTarget string

func targetOf(statement *node) pgTarget {
	return pgTarget(cmp.Or(statement.text("relation", "alias", "aliasname"), statement.text("relation", "relname")))
}

func (t pgTarget) condition(n *node) condition {
	if len(n.items()) == 0 {
		return always
	}
	switch e := n.children[0]; e.key {
	case "BoolExpr":
		var parts []condition
		for _, arg := range e.get("args").items() {
			parts = append(parts, t.condition(arg))
		}
		switch e.text("boolop") {
		case "AND_EXPR":
			return and(parts...)
		case "OR_EXPR":
			return or(parts...)
		}
		return not(parts[0])
	case "BooleanTest":
		switch e.text("booltesttype") {
		case "IS_TRUE", "IS_NOT_FALSE":
			return t.condition(e.get("arg"))
		case "IS_FALSE", "IS_NOT_TRUE":
			return not(t.condition(e.get("arg")))
		}
	case "NullTest":
		return negatedIf(e.text("nulltesttype") == "IS_NOT_NULL", isNull(t.operand(e.get("arg"))))
	case "TypeCast":
		return t.condition(e.get("arg"))
	case "CoalesceExpr":
		return t.condition(e.get("args").children[0])
	case "A_Const":
		if e.get("boolval") != nil {
			return constant(e.text("boolval", "boolval") == "true")
		}
	case "CurrentOfExpr":
		return condition{}
	case "A_Expr":
		return t.comparison(e)
	}
	return asCondition(t.operand(n))
}

func (t pgTarget) comparison(e *node) condition {
	name := e.get("name").names()
	operator := name[len(name)-1]
	kind := e.text("kind")
	switch kind {
	case "AEXPR_DISTINCT":
		kind, operator = "AEXPR_OP", "<>"
	case "AEXPR_NOT_DISTINCT":
		kind = "AEXPR_OP"
	}
	if kind == "AEXPR_OP" && (operator == "=" || operator == "<>") {
		for _, sides := range [][2]string{{"lexpr", "rexpr"}, {"rexpr", "lexpr"}} {
			if truth := e.get(sides[1], "A_Const", "boolval"); truth != nil {
				return negatedIf((truth.text("boolval") == "true") != (operator == "="), t.condition(e.get(sides[0])))
			}
		}
	}
	left, right := t.operand(e.get("lexpr")), t.operand(e.get("rexpr"))
	var list []operand
	for _, item := range e.get("rexpr", "List", "items").items() {
		list = append(list, t.operand(item))
	}
	switch kind {
	case "AEXPR_OP":
		return compare(left, operator, right)
	case "AEXPR_IN":
		return negatedIf(operator == "<>", in(left, list, right))
	case "AEXPR_LIKE", "AEXPR_ILIKE":
		return negatedIf(operator[0] == '!', compare(left, "like", right))
	case "AEXPR_BETWEEN", "AEXPR_NOT_BETWEEN":
		return negatedIf(kind == "AEXPR_NOT_BETWEEN", between(left, list[0], list[1]))
	}
	return compare(left, kind+operator, right)
}

func (t pgTarget) operand(n *node) operand {
	for n.get("TypeCast") != nil {
		n = n.get("TypeCast", "arg")
	}
	if integer := n.get("A_Const", "ival"); integer != nil {
		return operand{text: cmp.Or(integer.text("ival"), "0"), integer: true}
	}
	o := operand{row: t.readsRow(n, false), wildcard: matchesEverything(n.text("A_Const", "sval", "sval"))}
	if column := n.get("ColumnRef", "fields").names(); column != nil {
		o.text, o.table = `"`+column[len(column)-1], qualifier(column)
		return o
	}
	var text strings.Builder
	for _, child := range n.items() {
		child.write(&text)
	}
	o.text = text.String()
	return o
}

// readsRow takes an unqualified column for the target's, except in a subquery, which has tables of its own.
func (t pgTarget) readsRow(n *node, nested bool) bool {
	return slices.ContainsFunc(n.items(), func(child *node) bool {
		if child.key == "ColumnRef" {
			table := qualifier(child.get("fields").names())
			return table == string(t) || table == "" && !nested
		}
		return t.readsRow(child, nested || child.key == "subselect")
	})
}

func qualifier(column []string) string {
	if len(column) < 2 {
		return ""
	}
	return column[len(column)-2]
}
