package sqlrule

import (
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/rules/finding"
)

// This file finds the tables of a rule's `protect`. A walk reports those that a query names as tables.
// Where a name may be only a word or part of a string, as in a GRANT or a function's argument, any mention counts.

// showsEveryTable has the system tables that hold values from other tables' rows.
var showsEveryTable = []string{
	"pg_stats", "pg_stats_ext", "pg_stats_ext_exprs", "pg_statistic", "pg_statistic_ext_data",
	"column_statistics", "column_stats", "sqlite_dbpage", "sqlite_dbdata", "sqlite_stat4",
}

// describesTables has the built-ins that only read, and are told which table in a string. SQLite's pragma_… are such too.
var describesTables = strings.Fields(`regclass to_regclass pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_get_viewdef
	pg_get_serial_sequence pg_partition_tree pg_partition_root pg_partition_ancestors has_table_privilege has_column_privilege has_any_column_privilege dbstat`)

// checkProtected is for a name that means a table. The rule cannot know where the database would look for
// a name with no schema, so schemas are compared only if both the name and the entry have one.
func (r *report) checkProtected(name []string) {
	for _, entry := range r.protect {
		shared := min(len(entry), len(name))
		if shared > 0 && slices.EqualFunc(entry[len(entry)-shared:], name[len(name)-shared:], r.sameName) {
			r.protected(entry)
		}
	}
	if len(r.protect) > 0 && len(name) > 0 && slices.Contains(showsEveryTable, lowerASCII(name[len(name)-1])) {
		r.add(codeProtected, finding.Quote(name[len(name)-1])+" shows values from every table, and some are protected.")
		r.blame(codeProtected, name[len(name)-1])
	}
}

// sameName ignores case for MySQL, as its servers on Windows and macOS do. The other dialects' names are folded already.
func (c *checker) sameName(a, b string) bool {
	return a == b || c.dialect == config.MySQL && strings.EqualFold(a, b)
}

func (r *report) protected(entry []string) {
	r.add(codeProtected, "The table "+finding.Quote(strings.Join(entry, "."))+" is protected.")
	r.blame(codeProtected, entry[len(entry)-1])
}

// findMentions looks through the parts of a walked statement that may name a table unseen.
func (r *report) findMentions() {
	if len(r.protect) == 0 {
		return
	}
	statement := r.current.tokens
	everyString := slices.ContainsFunc(statement, func(t token) bool {
		return slices.Contains(describesTables, t.bare()) || strings.HasPrefix(t.bare(), "pragma_")
	})
	brackets := 0 // open since the name of a function that is not built in
	for i, t := range statement {
		switch {
		case t.is("(") && (brackets > 0 || i > 0 && r.current.foreignCalls[statement[i-1].bare()]):
			brackets++
		case t.is(")") && brackets > 0:
			brackets--
		case r.current.opaque, (everyString || brackets > 0) && t.mayBeString(r.dialect):
			text := strings.ToLower(t.text)
			for _, entry := range r.protect {
				if mentions(text, strings.ToLower(entry[len(entry)-1])) {
					r.protected(entry)
				}
			}
		}
	}
}

// mentions reports whether a name stands in a text, and not as part of a longer word.
func mentions(text, name string) bool {
	for from := 0; ; from++ {
		at := strings.Index(text[from:], name)
		if at < 0 {
			return false
		}
		from += at
		if end := from + len(name); (from == 0 || !isAlphanumeric(text[from-1])) && (end == len(text) || !isAlphanumeric(text[end])) {
			return true
		}
	}
}
