package sqlrule

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
)

// sqliteWalker reports what a SQLite syntax tree does.
type sqliteWalker struct{ *report }

func (w sqliteWalker) walk(n ast.Node) {
	if _, ok := n.(*ast.ExplainStmt); ok {
		w.planned = true
		defer func() { w.planned = false }()
	}
	w.visit(n)
	ctes, inside, outside := scopeOf(n)
	for _, part := range outside {
		w.walk(part)
	}
	for _, cte := range ctes {
		w.ctes[cte.Name.Name]++
	}
	for _, part := range inside {
		w.walk(part)
	}
	for _, cte := range ctes {
		w.ctes[cte.Name.Name]--
	}
}

func (w sqliteWalker) visit(node ast.Node) {
	switch n := node.(type) {
	case ast.Stmt:
		w.statement(n)
	case *ast.Upsert:
		if !n.DoNothing {
			w.upsert()
		}
	case *ast.FuncCall:
		w.function(n.Name.Name)
	case *ast.LikeExpr: // a REGEXP b is regexp(b, a), and so on
		w.function(n.Op.Name)
	case *ast.TableRef:
		w.rows(n.Name, n.HasArgs, n.Args)
	case *ast.InExpr:
		w.rows(n.Table, n.HasArgs, n.Args)
	case *ast.ForeignKeyClause:
		w.table(n.Table.Name)
	}
}

func (w sqliteWalker) statement(statement ast.Stmt) {
	table := tableOf(statement)
	if table != nil {
		w.writesTo(schemaOf(table), table.Name.Name)
	}
	switch s := statement.(type) {
	case *ast.SelectStmt, *ast.ExplainStmt:
	case *ast.InsertStmt:
		w.insert()
		if s.Replace || s.OrConflict == ast.ConflictReplace {
			w.replace()
		}
	case *ast.UpdateStmt:
		w.update(sqliteTargetOf(s.Table, s.Alias).condition(s.Where))
		if s.OrConflict == ast.ConflictReplace {
			w.replace()
		}
	case *ast.DeleteStmt:
		w.delete(sqliteTargetOf(s.Table, s.Alias).condition(s.Where))
	case *ast.PragmaStmt:
		w.pragma(s)
		w.doubtTables()
	case *ast.DropTableStmt, *ast.DropViewStmt, *ast.DropIndexStmt, *ast.DropTriggerStmt:
		w.destructive()
	case *ast.AlterTableStmt:
		w.other()
		if s.Action == ast.AlterDropColumn {
			w.destructive()
		}
	default:
		w.other()
	}
	if table != nil {
		w.table(schemaOf(table), table.Name.Name)
	}
}

// tableOf returns the table that a statement acts on, which is never a CTE; nil if it names none.
func tableOf(statement ast.Stmt) *ast.QualifiedName {
	switch s := statement.(type) {
	case *ast.InsertStmt:
		return s.Table
	case *ast.UpdateStmt:
		return s.Table
	case *ast.DeleteStmt:
		return s.Table
	case *ast.AlterTableStmt:
		return s.Table
	case *ast.CreateTriggerStmt:
		return s.Table
	case *ast.CreateIndexStmt:
		return &ast.QualifiedName{Schema: s.Name.Schema, Name: s.Table}
	case *ast.CreateTableStmt:
		return s.Name
	case *ast.CreateVirtualTableStmt:
		return s.Name
	case *ast.CreateViewStmt:
		return s.Name
	case *ast.DropTableStmt:
		return s.Name
	case *ast.AnalyzeStmt:
		return s.Name
	}
	return nil
}

func schemaOf(name *ast.QualifiedName) string {
	if name.Schema == nil {
		return ""
	}
	return name.Schema.Name
}

var (
	pureTableFunctions = []string{"json_each", "json_tree", "jsonb_each", "jsonb_tree", "generate_series"}
	// These come with common builds. They read files, or compile a statement, which is enough to run a PRAGMA.
	impureTableFunctions = []string{"fsdir", "zipfile", "bytecode", "tables_used"}
)

// rows records a name in FROM or after IN. It may be a table-valued function even if it is not
// called, since such a function also takes its arguments from the WHERE clause.
func (w sqliteWalker) rows(source *ast.QualifiedName, called bool, args []ast.Expr) {
	if source == nil {
		return
	}
	schema, name := schemaOf(source), source.Name.Name
	pragma, isPragma := strings.CutPrefix(name, "pragma_")
	pure := slices.Contains(pureTableFunctions, name) || isPragma && w.pragmaReads(pragma, len(args) > 0)
	if !pure && (called || isPragma || slices.Contains(impureTableFunctions, name)) {
		w.foreignCall(name)
	}
	if isPragma {
		w.doubtTables() // it takes a table's name as a value
	}
	if isFunction := called && (pure || w.functions[name]); !isFunction {
		w.source(schema, name)
	} else if w.ctes[name] == 0 {
		w.checkProtected([]string{name}) // a full-text table is called like a function
	}
}
