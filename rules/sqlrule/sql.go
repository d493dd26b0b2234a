// Package sqlrule judges a SQL statement by what it would do to the database.
package sqlrule

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/rules/finding"
)

const (
	codeReadOnly        = "SQL_READ_ONLY"
	codeInsert          = "SQL_INSERT"
	codeSelectiveUpdate = "SQL_SELECTIVE_UPDATE"
	codeSelectiveDelete = "SQL_SELECTIVE_DELETE"
	codeSideEffect      = "SQL_SIDE_EFFECT"
	codeUnboundedUpdate = "SQL_UNBOUNDED_UPDATE"
	codeUnboundedDelete = "SQL_UNBOUNDED_DELETE"
	codeOther           = "SQL_OTHER"
	codeDestructive     = "SQL_DESTRUCTIVE"
	codeMultiple        = "SQL_MULTIPLE_STATEMENTS"
	codeInvalid         = "SQL_INVALID"
	codeTable           = "SQL_TABLE_NOT_ALLOWED"
	codeProtected       = "SQL_TABLE_PROTECTED"

	codeTransaction  = "SQL_TRANSACTION"
	codeSetting      = "SQL_SETTING"
	codeSchemaChange = "SQL_SCHEMA_CHANGE"
	codeMaintenance  = "SQL_MAINTENANCE"
	codePrivilege    = "SQL_PRIVILEGE"
)

// finerCodes are reported as codeOther unless a rule's `levels` names them. The words complete "CREATE INDEX …".
var finerCodes = map[string]string{
	codeTransaction: "controls a transaction", codeSetting: "changes a setting", codeSchemaChange: "changes the schema",
	codeMaintenance: "maintains the database", codePrivilege: "changes who may do what",
}

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{
	codeReadOnly: config.Low,
	codeInsert:   config.High, codeSelectiveUpdate: config.High, codeSelectiveDelete: config.High, codeSideEffect: config.High,
	codeUnboundedUpdate: config.Critical, codeUnboundedDelete: config.Critical, codeOther: config.Critical,
	codeDestructive: config.Deny, codeMultiple: config.Deny, codeInvalid: config.Deny, codeTable: config.Deny, codeProtected: config.Deny,
}}

// Levels returns the level that each kind of statement has under a rule's `levels`, by its finest code.
func Levels(set map[string]config.Level) map[string]config.Level {
	levels := catalog.Codes()
	for code := range finerCodes {
		levels[code] = cmp.Or(set[codeOther], levels[codeOther])
	}
	maps.Copy(levels, set)
	return levels
}

type checker struct {
	finding.Catalog
	dialect   config.Dialect
	named     map[string]config.Level // the rule's own `levels`
	tables    map[string]bool         // by tableKey; nil: any
	functions map[string]bool         // the rule's own pure ones, by tableKey
	protect   [][]string
	judge     func(r *report, text string, tokens []token) error
}

// New returns the checker for a sql rule. The first for Postgres loads that parser, which takes seconds.
func New(rule config.Rule) (finding.Checker, error) {
	c := &checker{Catalog: catalog, dialect: cmp.Or(rule.Dialect, config.Postgres), named: rule.Levels}
	c.Levels = catalog.Codes()
	for code := range finerCodes {
		if _, named := rule.Levels[code]; named {
			c.Levels[code] = c.Levels[codeOther]
		}
	}
	var problems []error
	read := func(key, what, example string, entries []string) (names [][]string) {
		for _, entry := range entries {
			name := c.readName(entry)
			if name == nil {
				problems = append(problems, fmt.Errorf("%s entry %q is not a %s name; write it as a statement would, such as %s or shop.%[4]s", key, entry, what, example))
			}
			names = append(names, name)
		}
		return names
	}
	if rule.Tables != nil {
		c.tables = keySet(read("tables", "table", "orders", rule.Tables))
	}
	c.protect = read("protect", "table", "orders", rule.Protect)
	functions := read("functions", "function", "total", rule.Functions)
	for _, name := range functions {
		if last := len(name) - 1; last >= 0 && c.dialect == config.MySQL { // where case counts for tables, but not for functions
			name[last] = lowerASCII(name[last])
		}
	}
	c.functions = keySet(functions)
	switch c.dialect {
	case config.Postgres:
		c.judge = judgePostgres
		problems = append(problems, loadPostgres())
	case config.SQLite:
		c.judge = judgeSQLite
	case config.MySQL:
		c.judge = judgeMySQL
	default:
		problems = append(problems, fmt.Errorf("dialect %q is unknown; use postgres, mysql or sqlite", c.dialect))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return c, nil
}

// readName reads an entry of `tables`, `protect` or `functions` as the dialect would; nil if it is not a name.
func (c *checker) readName(entry string) []string {
	tokens, err := scan(entry, c.dialect)
	if err != nil || len(tokens)%2 == 0 {
		return nil
	}
	var parts []string
	for i, t := range tokens {
		switch {
		case i%2 == 1 && t.is("."):
		case i%2 == 0 && (t.kind == word || t.kind == quotedName):
			name := t.name()
			if name == "" {
				return nil
			}
			if c.dialect == config.SQLite || c.dialect == config.Postgres && t.kind == word {
				name = lowerASCII(name)
			}
			parts = append(parts, name)
		default:
			return nil
		}
	}
	return parts
}

func tableKey(parts []string) string { return strings.Join(parts, "\x00") }

func keySet(names [][]string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[tableKey(name)] = true
	}
	return set
}

func (c *checker) Check(text string, _ bool) []finding.Finding {
	r, _ := c.examine(text, nil)
	return r.found
}

// examine judges a text, and fills in u unless that is nil.
func (c *checker) examine(text string, u *usage) (r *report, tokens []token) {
	defer func() {
		if recover() != nil { // the parsers are large, and a fault in one must not let a call through
			r = &report{found: c.Refuse("The SQL could not be parsed.")}
		}
	}()
	tokens, err := scan(text, c.dialect)
	if err != nil {
		return &report{found: c.Refuse("The SQL %v.", err)}, nil
	}
	r = &report{checker: c, ctes: map[string]int{}, usage: u}
	switch count := len(statements(tokens)); {
	case count == 0:
		return &report{found: c.Refuse("The SQL is empty.")}, nil
	case count > 1:
		r.add(codeMultiple, "The SQL has more than one statement; send one per call.")
	}
	if err := c.judge(r, text, tokens); err != nil {
		r.add(codeInvalid, "The SQL "+err.Error()+".")
	}
	if r.onlyReads() {
		r.add(codeReadOnly, "The statement only reads.")
		r.found[len(r.found)-1].Read = true
	}
	slices.SortStableFunc(r.found, func(a, b finding.Finding) int { return cmp.Compare(b.Level, a.Level) })
	return r, tokens
}

// onlyReads reports whether a text has nothing but queries. Where the rule allows it, there may be several, in whole transactions.
func (r *report) onlyReads() bool {
	return r.transaction.leavesNothing() && !slices.ContainsFunc(r.found, func(f finding.Finding) bool {
		return f.Code != codeMultiple && f.Code != codeTransaction || cmp.Or(r.named[f.Code], config.Deny) == config.Deny
	})
}
