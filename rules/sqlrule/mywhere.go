package sqlrule

import (
	"strconv"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// myTargets holds the names by which a statement knows its tables.
type myTargets map[string]bool

func whereOf(tables sqlparser.TableExprs, where *sqlparser.Where) condition {
	if where == nil {
		return always
	}
	targets := myTargets{}
	each(tables, func(n sqlparser.SQLNode) bool {
		table, ok := n.(*sqlparser.AliasedTableExpr)
		if ok {
			if name, err := table.TableName(); err == nil {
				targets[name.Name.String()] = true
			}
		}
		return !ok
	})
	return targets.condition(where.Expr)
}

func (t myTargets) condition(expr sqlparser.Expr) condition {
	switch e := expr.(type) {
	case *sqlparser.AndExpr:
		return and(t.condition(e.Left), t.condition(e.Right))
	case *sqlparser.OrExpr:
		return or(t.condition(e.Left), t.condition(e.Right))
	case *sqlparser.XorExpr:
		a, b := t.condition(e.Left), t.condition(e.Right)
		return and(or(a, b), not(and(a, b)))
	case *sqlparser.NotExpr:
		return not(t.condition(e.Expr))
	case *sqlparser.UnaryExpr:
		if e.Operator == sqlparser.BangOp {
			return not(t.condition(e.Expr))
		}
	case sqlparser.BoolVal:
		return constant(bool(e))
	case *sqlparser.IsExpr:
		if e.Right == sqlparser.IsNullOp || e.Right == sqlparser.IsNotNullOp {
			return negatedIf(e.Right == sqlparser.IsNotNullOp, isNull(t.operand(e.Left)))
		}
		return negatedIf(e.Right == sqlparser.IsFalseOp || e.Right == sqlparser.IsNotTrueOp, t.condition(e.Left))
	case *sqlparser.BetweenExpr:
		return negatedIf(!e.IsBetween, between(t.operand(e.Left), t.operand(e.From), t.operand(e.To)))
	case *sqlparser.FuncExpr:
		if (e.Name.EqualString("coalesce") || e.Name.EqualString("ifnull")) && len(e.Exprs) > 0 {
			return t.condition(e.Exprs[0])
		}
	case *sqlparser.ComparisonExpr:
		return t.comparison(e)
	}
	return asCondition(t.operand(expr))
}

func (t myTargets) comparison(e *sqlparser.ComparisonExpr) condition {
	operator := e.Operator.ToString()
	switch operator {
	case "!=":
		operator = "<>"
	case "<=>":
		operator = "="
	}
	if operator == "=" || operator == "<>" {
		for _, sides := range [][2]sqlparser.Expr{{e.Left, e.Right}, {e.Right, e.Left}} {
			if truth, ok := sides[1].(sqlparser.BoolVal); ok {
				return negatedIf(bool(truth) != (operator == "="), t.condition(sides[0]))
			}
		}
	}
	operator, negated := strings.CutPrefix(operator, "not ")
	left, right := t.operand(e.Left), t.operand(e.Right)
	if tuple, ok := e.Right.(sqlparser.ValTuple); ok && operator == "in" {
		var list []operand
		for _, item := range tuple {
			list = append(list, t.operand(item))
		}
		return negatedIf(negated, in(left, list, right))
	}
	return negatedIf(negated, compare(left, operator, right))
}

func (t myTargets) operand(expr sqlparser.Expr) operand {
	o := operand{text: sqlparser.String(expr), row: t.readsRow(expr, false)}
	switch e := expr.(type) {
	case *sqlparser.ColName:
		o.text, o.table = "`"+e.Name.Lowered(), e.Qualifier.Name.String()
	case *sqlparser.Literal:
		o.wildcard = matchesEverything(e.Val)
		if value, err := strconv.ParseInt(e.Val, 10, 32); err == nil && e.Type == sqlparser.IntVal {
			o.text, o.integer = strconv.FormatInt(value, 10), true
		}
	}
	return o
}

// readsRow takes an unqualified column for a target's, except in a subquery, which has tables of its own.
func (t myTargets) readsRow(root sqlparser.SQLNode, nested bool) (reads bool) {
	each(root, func(node sqlparser.SQLNode) bool {
		switch n := node.(type) {
		case *sqlparser.ColName:
			reads = reads || t[n.Qualifier.Name.String()] || n.Qualifier.IsEmpty() && !nested
		case *sqlparser.Subquery:
			reads = reads || t.readsRow(n.Select, true)
			return false
		}
		return !reads
	})
	return reads
}
