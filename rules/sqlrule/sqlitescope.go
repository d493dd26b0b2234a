package sqlrule

import "github.com/sqlc-dev/meyer/ast"

// scopeOf returns the CTEs that a node defines, and divides its parts into those that see them and those that do not.
// Every CTE of a WITH sees itself and the others, with or without RECURSIVE. But SQLite rewrites two kinds of
// query before it resolves their names, and parts of them lose the WITH: there a CTE's name means the real table.
func scopeOf(node ast.Node) (ctes []*ast.CTE, inside, outside []ast.Node) {
	inside = node.Children()
	for _, child := range inside {
		if with, ok := child.(*ast.With); ok {
			ctes = with.CTEs
		}
	}
	switch n := node.(type) {
	case *ast.InsertStmt:
		// Of INSERT INTO t WITH … VALUES (…), only the values are kept.
		if n.Select == nil || n.Select.With == nil || len(n.Select.Cores) > 1 {
			break
		}
		if values, ok := n.Select.Cores[0].(*ast.ValuesClause); ok {
			rest := *n
			rest.Select = &ast.SelectStmt{With: n.Select.With}
			inside = append(rest.Children(), values)
		}
	case *ast.SelectStmt:
		// A compound that is sorted by a collation becomes a subquery, and its last clauses stay outside.
		if n.With == nil || len(n.Cores) < 2 {
			break
		}
		if last, ok := n.Cores[len(n.Cores)-1].(*ast.SelectQuery); ok && sortsByCollation(last) {
			rest := *last
			rest.GroupBy, rest.Having, rest.OrderBy, rest.Limit = nil, nil, nil, nil
			inside[len(inside)-1] = &rest
			outside = []ast.Node{&ast.SelectQuery{GroupBy: last.GroupBy, Having: last.Having, OrderBy: last.OrderBy, Limit: last.Limit}}
		}
	}
	return ctes, inside, outside
}

func sortsByCollation(query *ast.SelectQuery) (found bool) {
	for _, term := range query.OrderBy {
		ast.Walk(term, func(n ast.Node) bool {
			_, collates := n.(*ast.CollateExpr)
			found = found || collates
			return !found
		})
	}
	return found
}
