package sqlrule

import (
	"cmp"
	"slices"
)

// A column reference can hide a function call: Postgres reads x.f as f(x) if x has
// no field f. If x is a table's row, f can only be a function of whole rows. But if
// x is a value in parentheses, or the result of a function in FROM, f can be any
// function of one argument.

// results holds the columns declared for each function in a FROM, by its alias
// or name. One whose name cannot be told is under "".
type results map[string][][]string

// builtInColumns are those that the JSON functions, aclexplode and WITH ORDINALITY bring. No built-in function has these names.
var builtInColumns = []string{"key", "value", "ordinality", "grantor", "grantee", "privilege_type", "is_grantable"}

var keyValueFunctions = []string{"json_each", "jsonb_each", "json_each_text", "jsonb_each_text"}

func (r results) gather(n *node) results {
	if n.key == "RangeFunction" {
		name, columns := n.text("alias", "aliasname"), n.get("alias", "colnames").names()
		for _, column := range n.get("coldeflist").items() {
			columns = append(columns, column.text("ColumnDef", "colname"))
		}
		if called := n.get("functions", "", "List", "items", "", "FuncCall", "funcname").names(); called != nil {
			function := called[len(called)-1]
			name = cmp.Or(name, function)
			if columns == nil && (function == "generate_series" || function == "unnest") { // their one column takes that name
				columns = []string{name}
			}
		}
		r[name] = append(r[name], columns)
	}
	for _, child := range n.children {
		r.gather(child)
	}
	return r
}

// mayCall reports whether a qualified column could be a call. It takes no note of scopes.
func (r results) mayCall(qualifier, column string) bool {
	return !slices.Contains(builtInColumns, column) && slices.ContainsFunc(slices.Concat(r[qualifier], r[""]), func(declared []string) bool {
		return !slices.Contains(declared, column)
	})
}

func (w pgWalker) fields(n *node) {
	names := n.get("indirection").names()
	if path := n.get("fields").names(); len(path) > 1 && w.results.mayCall(path[len(path)-2], path[len(path)-1]) {
		names = path[len(path)-1:]
	}
	if called := n.get("arg", "FuncCall", "funcname").names(); len(called) == 1 && slices.Contains(keyValueFunctions, called[0]) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == "key" || name == "value" })
	}
	for _, name := range names {
		if name != "" { // a subscript or a star
			w.function(name)
		}
	}
}
