// Package sqlrule judges a SQL statement by what it would do to the database.
package sqlrule

import (
	"cmp"
	"errors"
	"fmt"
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
)

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{
	codeReadOnly: config.Low,
	codeInsert:   config.High, codeSelectiveUpdate: config.High, codeSelectiveDelete: config.High, codeSideEffect: config.High,
	codeUnboundedUpdate: config.Critical, codeUnboundedDelete: config.Critical, codeOther: config.Critical,
	codeDestructive: config.Deny, codeMultiple: config.Deny, codeInvalid: config.Deny, codeTable: config.Deny,
}}

// Errors in this package complete "The SQL …". A parser's own message may quote a value, and is not shown.
var errSyntax = errors.New("has a syntax error, or syntax that the gateway cannot read")

func syntaxErrorAt(character int) error {
	return fmt.Errorf("has a syntax error at character %d", character)
}

type checker struct {
	finding.Catalog
	dialect config.Dialect
	tables  map[string]bool // by tableKey; nil: any
	judge   func(r *report, text string, tokens []token) error
}

// New returns the checker for a sql rule. The first for Postgres loads that parser, which takes seconds.
func New(rule config.Rule) (finding.Checker, error) {
	c := &checker{Catalog: catalog, dialect: cmp.Or(rule.Dialect, config.Postgres)}
	if rule.Tables != nil {
		c.tables = map[string]bool{}
	}
	for _, entry := range rule.Tables {
		parts := c.tableName(entry)
		if parts == nil {
			return nil, fmt.Errorf("tables entry %q is not a table name; write it as a statement would, such as orders or shop.orders", entry)
		}
		c.tables[tableKey(parts)] = true
	}
	switch c.dialect {
	case config.Postgres:
		c.judge = judgePostgres
		if err := loadPostgres(); err != nil {
			return nil, err
		}
	case config.SQLite:
		c.judge = judgeSQLite
	case config.MySQL:
		c.judge = judgeMySQL
	default:
		return nil, fmt.Errorf("dialect %q is unknown; use postgres, mysql or sqlite", c.dialect)
	}
	return c, nil
}

// tableName reads an entry of `tables` as the dialect would; nil if it is not a name.
func (c *checker) tableName(entry string) []string {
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
	r = &report{dialect: c.dialect, tables: c.tables, ctes: map[string]int{}, usage: u}
	switch count := len(statements(tokens)); {
	case count == 0:
		return &report{found: c.Refuse("The SQL is empty.")}, nil
	case count > 1:
		r.add(codeMultiple, "The SQL has more than one statement; send one per call.")
	}
	if err := c.judge(r, text, tokens); err != nil {
		r.add(codeInvalid, "The SQL "+err.Error()+".")
	}
	if r.found == nil {
		r.add(codeReadOnly, "The statement only reads.")
		r.found[0].Read = true
	}
	slices.SortStableFunc(r.found, func(a, b finding.Finding) int { return cmp.Compare(b.Level, a.Level) })
	return r, tokens
}
