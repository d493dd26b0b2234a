package sqlrule

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
)

// sqliteTarget is the name by which a statement knows the table it changes.
type sqliteTarget string

func sqliteTargetOf(table *ast.QualifiedName, alias *ast.Ident) sqliteTarget {
	return sqliteTarget(cmp.Or(alias, table.Name).Name)
}

func (t sqliteTarget) condition(expr ast.Expr) condition {
	expr = unwrapped(expr)
	if value, ok := truthOf(expr); ok {
		return constant(value)
	}
	switch e := expr.(type) {
	case nil:
		return always
	case *ast.BinaryExpr:
		switch e.Op {
		case ast.OpAnd:
			return and(t.condition(e.X), t.condition(e.Y))
		case ast.OpOr:
			return or(t.condition(e.X), t.condition(e.Y))
		case ast.OpEq, ast.OpNe:
			return negatedIf(e.Op == ast.OpNe, t.equal(e.X, e.Y))
		default:
			return compare(t.operand(e.X), e.Op.String(), t.operand(e.Y))
		}
	case *ast.UnaryExpr:
		if e.Op == ast.OpNot {
			return not(t.condition(e.X))
		}
	case *ast.IsExpr:
		return negatedIf(e.Not != e.Distinct, t.is(e.X, e.Y))
	case *ast.NullCheckExpr:
		return negatedIf(e.Test != ast.TestIsNull, isNull(t.operand(e.X)))
	case *ast.BetweenExpr:
		return negatedIf(e.Not, between(t.operand(e.X), t.operand(e.Lo), t.operand(e.Hi)))
	case *ast.InExpr:
		return negatedIf(e.Not, t.in(e))
	case *ast.LikeExpr:
		return negatedIf(e.Not, t.like(e.X, e.Op.Name, e.Y))
	case *ast.CastExpr:
		return t.condition(e.X)
	case *ast.FuncCall:
		switch name := e.Name.Name; {
		case (name == "coalesce" || name == "ifnull") && len(e.Args) > 0:
			return t.condition(e.Args[0])
		case (name == "like" || name == "glob") && len(e.Args) > 1:
			return t.like(e.Args[1], name, e.Args[0])
		}
	}
	return asCondition(t.operand(expr))
}

func (t sqliteTarget) equal(a, b ast.Expr) condition {
	for _, sides := range [][2]ast.Expr{{a, b}, {b, a}} {
		if value, ok := truthOf(sides[1]); ok {
			return negatedIf(!value, t.condition(sides[0]))
		}
	}
	return compare(t.operand(a), "=", t.operand(b))
}

func (t sqliteTarget) is(a, b ast.Expr) condition {
	for _, sides := range [][2]ast.Expr{{a, b}, {b, a}} {
		if literal, ok := unwrapped(sides[1]).(*ast.Literal); ok && literal.Kind == ast.LitNull {
			return isNull(t.operand(sides[0]))
		}
	}
	return t.equal(a, b)
}

func (t sqliteTarget) in(e *ast.InExpr) condition {
	if e.Parens && e.Select == nil && e.List == nil {
		return never
	}
	var list []operand
	for _, item := range e.List {
		list = append(list, t.operand(item))
	}
	// The right side is no expression of its own, so it stands beside a constant.
	right := *e
	right.X, right.Not = &ast.Literal{Raw: "null"}, false
	return in(t.operand(e.X), list, t.operand(&right))
}

func (t sqliteTarget) like(subject ast.Expr, operator string, pattern ast.Expr) condition {
	var text string
	switch p := unwrapped(pattern).(type) {
	case *ast.Literal:
		text = p.Value
	case *ast.Ident: // "%" is a string if no column has that name
		text = p.Name
	}
	if operator == "glob" && text != "" && strings.Trim(text, "*") == "" || operator == "like" && matchesEverything(text) {
		return always
	}
	a, b := t.operand(subject), t.operand(pattern)
	if a.same(b) {
		return always
	}
	return compare(a, operator, b)
}

func (t sqliteTarget) operand(expr ast.Expr) operand {
	expr = unwrapped(expr)
	o := operand{row: t.readsRow(expr, false)}
	switch e := expr.(type) {
	case *ast.CastExpr:
		if o.row {
			return t.operand(e.X)
		}
	case *ast.QualifiedRef:
		o.table, expr = splitColumn(e)
	}
	var text strings.Builder
	t.spell(&text, expr)
	o.text = text.String()
	if value, err := strconv.ParseInt(o.text, 10, 64); err == nil {
		o.text, o.integer = strconv.FormatInt(value, 10), true
	}
	return o
}

// spell writes an expression so that equal ones read the same, whatever their quotes and spare parentheses.
func (t sqliteTarget) spell(to *strings.Builder, expr ast.Expr) {
	switch e := unwrapped(expr).(type) {
	case *ast.Ident:
		to.WriteString(strconv.Quote(e.Name))
	case *ast.QualifiedRef:
		table, column := splitColumn(e)
		if table != string(t) {
			to.WriteString(strconv.Quote(table) + ".")
		}
		t.spell(to, column)
	case *ast.BindParam:
		to.WriteString("?" + strconv.Itoa(e.Number))
	case *ast.UnaryExpr:
		to.WriteString(e.Op.String())
		t.spell(to, e.X)
	case *ast.BinaryExpr:
		t.spellCall(to, e.Op.String(), e.X, e.Y)
	case *ast.FuncCall:
		t.spellCall(to, e.Name.Name, e.Args...)
	default:
		to.WriteString(ast.String(e))
	}
}

func (t sqliteTarget) spellCall(to *strings.Builder, name string, args ...ast.Expr) {
	to.WriteString(name + "(")
	for _, arg := range args {
		t.spell(to, arg)
		to.WriteByte(',')
	}
	to.WriteByte(')')
}

// readsRow takes an unqualified column for the target's, except in a subquery, which has tables of its own.
func (t sqliteTarget) readsRow(node ast.Node, nested bool) bool {
	var label ast.Node // a name that is not a column's
	switch n := node.(type) {
	case *ast.Ident:
		_, truth := truthOf(n)
		return !nested && !truth
	case *ast.QualifiedRef:
		table, _ := splitColumn(n)
		return table == string(t)
	case *ast.SelectStmt, *ast.QualifiedName:
		nested = true
	case *ast.FuncCall:
		label = n.Name
	case *ast.LikeExpr:
		label = n.Op
	case *ast.CollateExpr:
		label = n.Name
	}
	return slices.ContainsFunc(node.Children(), func(child ast.Node) bool { return child != label && t.readsRow(child, nested) })
}

func splitColumn(ref *ast.QualifiedRef) (table string, column *ast.Ident) {
	last := len(ref.Parts) - 1
	return ref.Parts[last-1].Name, ref.Parts[last]
}

// unwrapped removes what leaves a value as it is: parentheses, a plus sign, a collation and hints to the planner.
func unwrapped(expr ast.Expr) ast.Expr {
	switch e := expr.(type) {
	case *ast.ParenExpr:
		return unwrapped(e.X)
	case *ast.CollateExpr:
		return unwrapped(e.X)
	case *ast.UnaryExpr:
		if e.Op == ast.OpPlus {
			return unwrapped(e.X)
		}
	case *ast.FuncCall:
		if slices.Contains([]string{"likely", "unlikely", "likelihood"}, e.Name.Name) && len(e.Args) > 0 {
			return unwrapped(e.Args[0])
		}
	}
	return expr
}

// truthOf reads TRUE and FALSE, which to SQLite's grammar are names.
func truthOf(expr ast.Expr) (value, ok bool) {
	name, ok := unwrapped(expr).(*ast.Ident)
	if !ok {
		return false, false
	}
	return name.Raw == "true", name.Raw == "true" || name.Raw == "false"
}
