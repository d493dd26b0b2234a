package sqlrule

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"
)

// The pragmas that only read. Any other may write even without a value, as optimize and wal_checkpoint do.
var (
	// Their value names the table or index to describe.
	tablePragmas = []string{"table_info", "table_xinfo", "table_list", "index_list", "foreign_key_list"}
	indexPragmas = []string{"index_info", "index_xinfo"}
	// These read rows, in tables that they do not name.
	checkPragmas = []string{"integrity_check", "quick_check", "foreign_key_check"}
	// These tidy the database.
	maintenancePragmas = []string{"optimize", "wal_checkpoint", "incremental_vacuum", "shrink_memory"}
	// These report something, and most would set it if they were given a value.
	reportPragmas = []string{
		"analysis_limit", "application_id", "auto_vacuum", "automatic_index", "busy_timeout", "cache_size", "cache_spill", "cell_size_check",
		"checkpoint_fullfsync", "collation_list", "compile_options", "data_version", "database_list", "defer_foreign_keys", "encoding",
		"foreign_keys", "freelist_count", "fullfsync", "function_list", "hard_heap_limit", "ignore_check_constraints", "journal_mode",
		"journal_size_limit", "legacy_alter_table", "locking_mode", "max_page_count", "mmap_size", "module_list", "page_count", "page_size",
		"pragma_list", "query_only", "read_uncommitted", "recursive_triggers", "reverse_unordered_selects", "schema_version", "secure_delete",
		"soft_heap_limit", "synchronous", "temp_store", "threads", "trusted_schema", "user_version", "wal_autocheckpoint", "writable_schema",
	}
)

func (w sqliteWalker) pragmaReads(name string, hasValue bool) bool {
	return slices.Contains(tablePragmas, name) || slices.Contains(indexPragmas, name) ||
		slices.Contains(checkPragmas, name) && w.tables == nil && len(w.protect) == 0 ||
		slices.Contains(reportPragmas, name) && !hasValue
}

// pragma takes no note of EXPLAIN: most pragmas act while they are compiled.
func (w sqliteWalker) pragma(s *ast.PragmaStmt) {
	switch name := s.Name.Name.Name; {
	case !w.pragmaReads(name, s.HasValue):
		w.other()
	case s.HasValue && slices.Contains(tablePragmas, name):
		w.table(schemaOf(s.Name), lowerASCII(unquoted(s.Value)))
	}
}

// classifyPragma is classify for a pragma that does not only read.
func classifyPragma(statement []token) string {
	name := statement[1].bare()
	if len(statement) > 3 && statement[2].is(".") {
		name = statement[3].bare()
	}
	switch {
	case slices.Contains(maintenancePragmas, name), slices.Contains(checkPragmas, name):
		return codeMaintenance
	case slices.Contains(reportPragmas, name):
		return unless(name == "writable_schema" || name == "schema_version", codeSetting) // those two can corrupt the database
	}
	return codeOther
}

// unquoted reads a pragma's value, which the tree keeps as it was written.
func unquoted(value string) string {
	parsed, _ := parser.ParseExpr(value) // what does not parse is a keyword, which has no quotes
	switch e := parsed.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.Literal:
		return e.Value
	}
	return value
}
