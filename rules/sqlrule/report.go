package sqlrule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/rules/finding"
)

// report turns what a dialect's walk sees into findings.
type report struct {
	*checker
	ctes    map[string]int // names in scope, counted since they may shadow one another
	planned bool           // inside an EXPLAIN that does not run its statement
	// targets are the tables that the INSERT, UPDATE, DELETE or MERGE being walked writes to; none if that is in doubt.
	targets     [][]string
	current     statementState
	transaction transaction
	found       []finding.Finding
	// blamed has the first few names of tables and functions that caused each code.
	blamed map[string][]string
	// verbs has, by code, the first words of the statements that are no query and change no rows.
	verbs map[string][]token
	usage *usage // nil unless a Subject is wanted
}

// statementState is what is known of the statement being walked.
type statementState struct {
	tokens []token
	// opaque says that it is no query or change to rows, so that a walk may not see every table in it.
	opaque bool
	// foreignCalls has the lower-case names of the functions that it calls, other than the pure built-ins.
	foreignCalls map[string]bool
}

// walkStatement has walk report on one statement.
func (r *report) walkStatement(tokens []token, walk func()) {
	r.current = statementState{tokens: tokens}
	walk()
	r.findMentions()
}

// maxDetail bounds, in bytes, the sentences that add up in one finding.
const maxDetail = 400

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
	at := slices.IndexFunc(r.found, func(f finding.Finding) bool { return f.Code == code })
	if at < 0 {
		r.found = append(r.found, r.Finding(code, detail))
	} else if f := &r.found[at]; len(f.Detail)+len(detail) < maxDetail && !strings.Contains(f.Detail, detail) {
		f.Detail += " " + detail
	}
}

// writesTo names the table of the changes that are reported next.
func (r *report) writesTo(name ...string) { r.targets = [][]string{slices.Clone(name)} }

// change records a change to rows, unless the statement is only being planned. The %s in format is their table.
func (r *report) change(code, format string) {
	if r.planned {
		return
	}
	if len(r.targets) == 0 {
		r.add(code, fmt.Sprintf(format, "one of its tables"))
	}
	for _, name := range r.targets {
		r.add(code, fmt.Sprintf(format, finding.Quote(strings.TrimLeft(strings.Join(name, "."), "."))))
	}
	if r.usage != nil {
		r.usage.changed(code, r.targets)
	}
}

func (r *report) insert() { r.change(codeInsert, "The statement inserts rows into %s.") }

func (r *report) update(where condition) {
	if where.all {
		r.change(codeUnboundedUpdate, "The statement may update every row of %s: no condition picks among them.")
	} else {
		r.change(codeSelectiveUpdate, "The statement updates the rows of %s that match.")
	}
}

func (r *report) delete(where condition) {
	if where.all {
		r.change(codeUnboundedDelete, "The statement may delete every row of %s: no condition picks among them.")
	} else {
		r.change(codeSelectiveDelete, "The statement deletes the rows of %s that match.")
	}
}

func (r *report) upsert() {
	r.change(codeSelectiveUpdate, "The statement updates the rows of %s that conflict.")
}

func (r *report) replace() {
	r.change(codeSelectiveDelete, "The statement deletes the rows of %s that conflict.")
}

func (r *report) locks() {
	r.add(codeSideEffect, "The statement takes or waits for locks, as FOR UPDATE does.")
}

func (r *report) stores() {
	r.add(codeSideEffect, "The statement stores a result in a table, file or variable, as INTO does.")
}

func (r *report) destructive() {
	r.current.opaque = true
	r.add(codeDestructive, opening(r.current.tokens)+" drops or truncates something.")
}

// other records a statement that is no query, and neither changes rows nor drops anything.
func (r *report) other() {
	if r.current.opaque { // a statement within it, as in CREATE TABLE t AS EXECUTE p
		r.otherAs(codeOther)
	} else {
		r.otherAs(r.classify(r.current.tokens))
	}
}

func (r *report) otherAs(code string) {
	statement := r.current.tokens
	does := cmp.Or(finerCodes[code], "does more than query, insert, update or delete")
	if code == codeTransaction {
		r.transaction.follow(statement)
	}
	if _, named := r.named[code]; !named {
		code = codeOther
	}
	if r.verbs == nil {
		r.verbs = map[string][]token{}
	}
	r.current.opaque, r.verbs[code] = true, append(r.verbs[code], statement[0])
	r.add(code, opening(statement)+" "+does+".")
}

// opening quotes a statement up to the name of what it acts on, as in "DROP TABLE orders".
func opening(statement []token) string {
	words := strings.ToUpper(heading(statement))
	verb, kind, _ := strings.Cut(words, " ")
	if verb == "TRUNCATE" || verb == "PRAGMA" || kind != "" && verb != "START" {
		rest := statement[1:]
		for len(rest) > 0 && (rest[0].is(modifiers...) || rest[0].is(kind, "table", "if", "not", "exists", "only", "concurrently")) {
			rest = rest[1:]
		}
		if len(rest) > 2 && rest[1].is(".") {
			rest = rest[2:]
		}
		if len(rest) > 0 && !rest[0].is("on") && (rest[0].kind == word || rest[0].kind == quotedName) {
			words += " " + rest[0].name()
		}
	}
	return finding.Quote(words)
}

// function records a call.
func (r *report) function(name ...string) {
	// The grammar itself writes pg_catalog before the functions that have syntax of their own.
	if r.dialect == config.Postgres && len(name) == 2 && name[0] == "pg_catalog" {
		name = name[1:]
	}
	if len(name) != 1 || !pure()[r.dialect][name[0]] {
		r.foreignCall(name...)
	}
}

// foreignCall records a call of a function that is no pure built-in.
func (r *report) foreignCall(name ...string) {
	last := name[len(name)-1]
	if r.current.foreignCalls == nil {
		r.current.foreignCalls = map[string]bool{}
	}
	r.current.foreignCalls[lowerASCII(last)] = true
	if !r.functions[tableKey(name)] {
		r.add(codeSideEffect, finding.Quote(strings.Join(name, "."))+" is not known to be free of side effects.")
		r.blame(codeSideEffect, last)
	}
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
	r.checkProtected(name)
	if r.tables != nil && !r.tables[tableKey(name)] {
		r.add(codeTable, "The table "+finding.Quote(strings.Join(name, "."))+" is not allowed.")
		if len(name) > 0 {
			r.blame(codeTable, name[len(name)-1])
		}
	}
}
