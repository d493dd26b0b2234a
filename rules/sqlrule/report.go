package sqlrule

import (
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/rules/finding"
)

// report turns what a dialect's walk sees into findings.
type report struct {
	dialect config.Dialect
	tables  map[string]bool
	ctes    map[string]int // names in scope, counted since they may shadow one another
	planned bool           // inside an EXPLAIN that does not run its statement
	found   []finding.Finding
	// blamed has the first few names of tables and functions that caused each code.
	blamed map[string][]string
	usage  *usage // nil unless a Subject is wanted
}

const maxBlamed = 20

func (r *report) blame(code, name string) {
	if r.blamed == nil {
		r.blamed = map[string][]string{}
	}
	if names := r.blamed[code]; len(names) < maxBlamed && !slices.Contains(names, name) {
		r.blamed[code] = append(names, name)
	}
}

func (r *report) add(code, detail string) {
	r.found = finding.Add(r.found, catalog.Finding(code, detail))
}

// change records a change to rows, unless the statement is only being planned.
func (r *report) change(code, detail string) {
	if r.planned {
		return
	}
	r.add(code, detail)
	if r.usage != nil {
		r.usage.changed(code)
	}
}

func (r *report) insert() { r.change(codeInsert, "The statement inserts rows.") }

func (r *report) update(where condition) {
	if where.all {
		r.change(codeUnboundedUpdate, "The statement may update every row: no condition picks among them.")
	} else {
		r.change(codeSelectiveUpdate, "The statement updates the rows that match.")
	}
}

func (r *report) delete(where condition) {
	if where.all {
		r.change(codeUnboundedDelete, "The statement may delete every row: no condition picks among them.")
	} else {
		r.change(codeSelectiveDelete, "The statement deletes the rows that match.")
	}
}

func (r *report) upsert() { r.change(codeSelectiveUpdate, "The statement updates rows that conflict.") }
func (r *report) replace() {
	r.change(codeSelectiveDelete, "The statement deletes rows that conflict.")
}
func (r *report) locks() { r.add(codeSideEffect, "The statement takes or waits for locks.") }
func (r *report) stores() {
	r.add(codeSideEffect, "The statement stores a result in a table, file or variable.")
}

func (r *report) destructive() {
	r.add(codeDestructive, "The statement drops or truncates something.")
}

func (r *report) other() {
	r.add(codeOther, "The statement is not a query, INSERT, UPDATE or DELETE.")
}

// function records a call.
func (r *report) function(name ...string) {
	// The grammar itself writes pg_catalog before the functions that have syntax of their own.
	if r.dialect == config.Postgres && len(name) == 2 && name[0] == "pg_catalog" {
		name = name[1:]
	}
	if len(name) != 1 || !pure()[r.dialect][name[0]] {
		r.impure(strings.Join(name, "."))
	}
}

func (r *report) impure(function string) {
	r.add(codeSideEffect, finding.Quote(function)+" is not known to be free of side effects.")
	r.blame(codeSideEffect, function[strings.LastIndex(function, ".")+1:])
}

// source records a name that rows are read from, which may be a CTE. Empty qualifiers are left out.
func (r *report) source(name ...string) {
	last := len(name) - 1
	if r.ctes[name[last]] == 0 || strings.Join(name[:last], "") != "" {
		r.table(name...)
	}
}

// table records a name that can only be a table.
func (r *report) table(name ...string) {
	if r.usage != nil {
		r.usage.named(name)
	}
	name = slices.DeleteFunc(name, func(part string) bool { return part == "" })
	if r.tables != nil && !r.tables[tableKey(name)] {
		r.add(codeTable, "The table "+finding.Quote(strings.Join(name, "."))+" is not allowed.")
		if len(name) > 0 {
			r.blame(codeTable, name[len(name)-1])
		}
	}
}
