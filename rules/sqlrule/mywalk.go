package sqlrule

import "vitess.io/vitess/go/vt/sqlparser"

// myWalker reports what a Vitess syntax tree does.
type myWalker struct{ *report }

func (w myWalker) statement(tree sqlparser.Statement) {
	w.findTargets(tree)
	switch s := tree.(type) {
	case *sqlparser.Select, *sqlparser.Union, *sqlparser.ValuesStatement, *sqlparser.ExplainTab:
	case *sqlparser.Insert:
		w.insert()
		if s.Action == sqlparser.ReplaceAct {
			w.replace()
		}
		if len(s.OnDup) > 0 {
			w.upsert()
		}
	case *sqlparser.Update:
		w.update(whereOf(s.TableExprs, s.Where))
	case *sqlparser.Delete:
		w.delete(whereOf(s.TableExprs, s.Where))
		s.Targets = nil // aliases of the tables that follow
	case *sqlparser.ExplainStmt:
		w.planned = s.Type != sqlparser.AnalyzeType
		w.statement(s.Statement)
		w.planned = false
		return
	case *sqlparser.Show:
		w.show(s)
		w.doubtTables()
	case *sqlparser.DropTable, *sqlparser.DropView, *sqlparser.DropDatabase, *sqlparser.DropProcedure, *sqlparser.TruncateTable:
		w.destructive()
	default:
		w.other()
	}
	w.walk(tree)
}

func (w myWalker) show(s *sqlparser.Show) {
	switch show := s.Internal.(type) {
	case *sqlparser.ShowCreate:
	case *sqlparser.ShowBasic:
		if show.DbName.NotEmpty() {
			show.Tbl.Qualifier = show.DbName
		}
	default:
		w.other() // the parser skips the rest of these
	}
}

func (w myWalker) walk(root sqlparser.SQLNode) {
	var with *sqlparser.With
	if field := withOf(root); field != nil {
		with, *field = *field, nil
	}
	if with == nil {
		with = &sqlparser.With{}
	}
	// A CTE sees those before it, and itself only under RECURSIVE.
	for _, cte := range with.CTEs {
		if !with.Recursive {
			w.walk(cte.Subquery)
		}
		w.ctes[cte.ID.String()]++
		if with.Recursive {
			w.walk(cte.Subquery)
		}
	}
	each(root, func(n sqlparser.SQLNode) bool {
		if field := withOf(n); field != nil && *field != nil {
			w.walk(n)
			return false
		}
		return w.visit(n)
	})
	for _, cte := range with.CTEs {
		w.ctes[cte.ID.String()]--
	}
}

func withOf(n sqlparser.SQLNode) **sqlparser.With {
	switch s := n.(type) {
	case *sqlparser.Select:
		return &s.With
	case *sqlparser.Union:
		return &s.With
	case *sqlparser.ValuesStatement:
		return &s.With
	case *sqlparser.Update:
		return &s.With
	case *sqlparser.Delete:
		return &s.With
	}
	return nil
}

// each visits a tree from the top, looking inside the nodes for which visit is true.
func each(root sqlparser.SQLNode, visit func(sqlparser.SQLNode) bool) {
	// Walk fails only if its callback does.
	_ = sqlparser.Walk(func(n sqlparser.SQLNode) (bool, error) { return visit(n), nil }, root)
}

func (w myWalker) visit(node sqlparser.SQLNode) bool {
	switch n := node.(type) {
	case *sqlparser.ColName, *sqlparser.StarExpr:
		return false // their qualifiers are aliases
	case sqlparser.TableName:
		if !n.IsEmpty() && (n.Name.String() != "dual" || n.Qualifier.NotEmpty()) {
			w.source(n.Qualifier.String(), n.Name.String())
		}
	case sqlparser.SelectStatement:
		if n.GetLock() != sqlparser.NoLock {
			w.locks()
		}
	case *sqlparser.LockingFunc, *sqlparser.GTIDFuncExpr:
		w.locks()
	case *sqlparser.SelectInto, *sqlparser.AssignmentExpr, *sqlparser.Nextval:
		w.stores()
	case *sqlparser.FuncExpr:
		if n.Qualifier.NotEmpty() {
			w.function(n.Qualifier.String(), lowerASCII(n.Name.String()))
		} else {
			w.function(lowerASCII(n.Name.String()))
		}
	case *sqlparser.DropColumn:
		w.destructive()
	case *sqlparser.PartitionSpec:
		if n.Action == sqlparser.DropAction || n.Action == sqlparser.TruncateAction {
			w.destructive()
		}
	}
	return true
}
