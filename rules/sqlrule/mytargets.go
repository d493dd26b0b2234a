package sqlrule

import (
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// MySQL's UPDATE and DELETE may join several tables, and name those that they write by an alias.

// joined is one of the things that a statement joins.
type joined struct {
	// alias is how the statement refers to it, which is the table's own name if it has no other.
	alias string
	// table is empty for a subquery, a CTE or JSON_TABLE.
	table sqlparser.TableName
}

// findTargets tells the report which tables a statement writes to: none, if one of them is in doubt.
func (w myWalker) findTargets(tree sqlparser.Statement) {
	var from []joined
	var written []sqlparser.TableName // as the statement refers to them; empty for "the only table"
	switch s := tree.(type) {
	case *sqlparser.Insert:
		from = joinedIn(nil, s.Table)
	case *sqlparser.Update:
		from = joinedIn(s.With, s.TableExprs...)
		for _, set := range s.Exprs {
			written = append(written, set.Name.Qualifier)
		}
	case *sqlparser.Delete:
		from, written = joinedIn(s.With, s.TableExprs...), s.Targets
	default:
		return
	}
	if len(written) == 0 {
		written = []sqlparser.TableName{{}}
	}
	byAlias := map[string][]joined{"": from}
	for _, one := range from {
		// Whether case counts depends on the server, so aliases that differ only in it are ambiguous.
		folded := strings.ToLower(one.alias)
		byAlias[folded] = append(byAlias[folded], one)
	}
	w.targets = nil
	for _, name := range written {
		found := byAlias[strings.ToLower(name.Name.String())]
		if len(found) != 1 || found[0].table.IsEmpty() || name.Qualifier.NotEmpty() && name != found[0].table {
			w.targets = nil
			return
		}
		w.targets = append(w.targets, []string{found[0].table.Qualifier.String(), found[0].table.Name.String()})
	}
}

func joinedIn(with *sqlparser.With, tables ...sqlparser.TableExpr) (all []joined) {
	for _, expr := range tables {
		switch e := expr.(type) {
		case *sqlparser.JoinTableExpr:
			all = append(all, joinedIn(with, e.LeftExpr, e.RightExpr)...)
		case *sqlparser.ParenTableExpr:
			all = append(all, joinedIn(with, e.Exprs...)...)
		case *sqlparser.JSONTableExpr:
			all = append(all, joined{alias: e.Alias.String()})
		case *sqlparser.AliasedTableExpr:
			table, _ := e.Expr.(sqlparser.TableName)
			one := joined{alias: e.As.String(), table: table}
			if e.As.IsEmpty() {
				one.alias = table.Name.String()
			}
			if with != nil && table.Qualifier.IsEmpty() && slices.ContainsFunc(with.CTEs, func(cte *sqlparser.CommonTableExpr) bool {
				return strings.EqualFold(cte.ID.String(), table.Name.String())
			}) {
				one.table = sqlparser.TableName{}
			}
			all = append(all, one)
		}
	}
	return all
}

// quotesDual reports whether a statement may name a real table `dual`, which the parser takes for no table.
func quotesDual(statement []token) bool {
	return slices.ContainsFunc(statement, func(t token) bool { return t.kind == quotedName && strings.EqualFold(t.name(), "dual") })
}
