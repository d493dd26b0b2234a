package sqlrule

import (
	"slices"
	"strings"
)

// pgWalker reports what a Postgres syntax tree does.
type pgWalker struct {
	*report
	results results
}

func (w pgWalker) walk(n *node) {
	with := n.get("withClause")
	var ctes []string
	for _, cte := range with.get("ctes").items() {
		ctes = append(ctes, cte.text("CommonTableExpr", "ctename"))
	}
	// Without RECURSIVE, a CTE sees only those before it: its own name still means the table.
	recursive := with.text("recursive") == "true"
	for i, cte := range with.get("ctes").items() {
		if !recursive {
			w.walk(cte)
		}
		w.ctes[ctes[i]]++
	}
	if with != nil && recursive {
		w.walk(with)
	}

	if w.visit(n) {
		for _, child := range n.children {
			if child != with {
				w.walk(child)
			}
		}
	}
	for _, name := range ctes {
		w.ctes[name]--
	}
}

// visit reports whether to look inside n.
func (w pgWalker) visit(n *node) bool {
	switch n.key {
	case "SelectStmt", "VariableShowStmt":
	case "InsertStmt":
		w.writesTo(relationName(n.get("relation"))...)
		w.insert()
		if n.text("onConflictClause", "action") == "ONCONFLICT_UPDATE" {
			w.upsert()
		}
	case "UpdateStmt":
		w.writesTo(relationName(n.get("relation"))...)
		w.update(targetOf(n).condition(n.get("whereClause")))
	case "DeleteStmt":
		w.writesTo(relationName(n.get("relation"))...)
		w.delete(targetOf(n).condition(n.get("whereClause")))
	case "MergeStmt":
		w.writesTo(relationName(n.get("relation"))...)
		w.merge(n)
	case "ExplainStmt":
		w.planned = !slices.ContainsFunc(n.get("options").items(), func(option *node) bool {
			return option.text("DefElem", "defname") == "analyze"
		})
		w.walk(n.get("query"))
		w.planned = false
		return false
	case "TruncateStmt":
		w.destructive()
	case "AlterTableCmd":
		if n.text("subtype") == "AT_DropColumn" {
			w.destructive()
		}
	case "DropStmt":
		w.destructive()
		if n.text("removeType") == "OBJECT_TABLE" {
			for _, object := range n.get("objects").items() {
				w.table(object.get("List", "items").names()...)
			}
		}
	case "intoClause":
		w.stores()
	case "lockingClause":
		w.locks()
		return false // it names aliases
	case "FuncCall":
		w.function(n.get("funcname").names()...)
	case "A_Indirection", "ColumnRef":
		w.fields(n)
	case "name", "operName", "useOp":
		// An operator from a schema is a function under another name.
		if name := n.names(); len(name) > 1 && name[0] != "pg_catalog" {
			w.function(name...)
		}
	case "RangeVar":
		w.source(relationName(n)...)
	default:
		switch {
		case n.get("relname") != nil: // a statement's own target, which is never a CTE
			w.table(relationName(n)...)
		case !strings.HasSuffix(n.key, "Stmt") || n.key[0] > 'Z':
		case strings.HasPrefix(n.key, "Drop"):
			w.destructive()
		default:
			w.other()
		}
	}
	return true
}

func relationName(n *node) []string {
	return []string{n.text("catalogname"), n.text("schemaname"), n.text("relname")}
}

func (w pgWalker) merge(n *node) {
	target := targetOf(n)
	joined := target.condition(n.get("joinCondition"))
	for _, item := range n.get("mergeWhenClauses").items() {
		clause := item.get("MergeWhenClause")
		where := target.condition(clause.get("condition"))
		// NOT MATCHED BY SOURCE is every row when the source is empty.
		if clause.text("matchKind") == "MERGE_WHEN_MATCHED" {
			where = condition{all: where.all && joined.all}
		}
		switch clause.text("commandType") {
		case "CMD_INSERT":
			w.insert()
		case "CMD_UPDATE":
			w.update(where)
		case "CMD_DELETE":
			w.delete(where)
		default:
			w.locks()
		}
	}
}
