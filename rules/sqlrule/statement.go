package sqlrule

import (
	"slices"
	"strings"

	"toolgate/config"
)

// This file sorts the statements that neither read nor change rows. It goes by their keywords, which the dialects share.

// modifiers may stand between a statement's verb and the kind of thing that it acts on.
var modifiers = []string{
	"or", "replace", "unique", "temp", "temporary", "unlogged", "materialized", "recursive", "fulltext", "spatial", "local", "no_write_to_binlog",
}

// heading returns the keywords that say what a statement is, such as "vacuum" or "create index".
func heading(statement []token) string {
	verb := lowerASCII(statement[0].text)
	if statement[0].is("create", "alter", "drop", "rename", "start", "optimize", "repair", "check", "checksum") {
		if at := slices.IndexFunc(statement[1:], func(t token) bool { return !t.is(modifiers...) }); at >= 0 && statement[1+at].kind == word {
			return verb + " " + lowerASCII(statement[1+at].text)
		}
	}
	return verb
}

// hasWord reports whether one of these lower-case words stands in a statement, quoted or not.
func hasWord(statement []token, words ...string) bool {
	return slices.ContainsFunc(statement, func(t token) bool { return slices.Contains(words, t.bare()) })
}

// hasPhrase reports whether these keywords stand in a statement, one after the other.
func hasPhrase(statement []token, words ...string) bool {
	for i := range len(statement) - len(words) + 1 {
		if slices.EqualFunc(statement[i:i+len(words)], words, func(t token, word string) bool { return t.is(word) }) {
			return true
		}
	}
	return false
}

// classify returns one of finerCodes, or codeOther for a statement that could run code, reach
// files or other sessions, or change how later statements are read.
func (c *checker) classify(statement []token) string {
	if hasPhrase(statement, "u", "&") || takesRowsElsewhere(statement) { // U&"…" is a name written in escapes
		return codeOther
	}
	switch heading(statement) {
	case "begin", "start transaction", "commit", "end", "rollback", "abort", "savepoint", "release":
		// COMMIT PREPARED ends another session's work, and MariaDB's BEGIN NOT ATOMIC starts a program.
		return unless(hasWord(statement, "prepared", "atomic"), codeTransaction)
	case "set", "use":
		return c.classifySetting(statement)
	case "reset": // MySQL's discards logs
		return unless(c.dialect != config.Postgres, c.classifySetting(statement))
	case "pragma":
		return classifyPragma(statement)
	case "create table", "create index", "create view", "create sequence", "create schema", "create type", "create domain", "rename table", "comment":
		return codeSchemaChange
	case "alter table", "alter index", "alter view", "alter sequence", "alter schema", "alter type", "alter domain":
		if hasPhrase(statement, "owner", "to") || hasPhrase(statement, "row", "level", "security") {
			return unless(hasPhrase(statement, ","), codePrivilege) // with a comma it does something else too
		}
		return codeSchemaChange
	case "vacuum", "reindex", "cluster", "checkpoint", "refresh", "optimize table", "repair table", "check table", "checksum table":
		return unless(hasPhrase(statement, "into"), codeMaintenance) // VACUUM INTO copies the database to a file
	case "analyze", "analyse": // in MariaDB, ANALYZE before a statement runs it
		return unless(c.dialect == config.MySQL && !hasPhrase(statement[:min(3, len(statement))], "table"), codeMaintenance)
	case "grant", "revoke", "reassign", "create role", "alter role", "create user", "alter user", "rename user", "create group", "alter group",
		"create policy", "alter policy", "alter default":
		return unless(hasPhrase(statement, "mapping"), codePrivilege) // a user mapping is a login to another server
	}
	return codeOther
}

// takesRowsElsewhere reports whether a MySQL statement throws a table's file away, or
// gives it an engine that drops its rows, or finds them in other tables, files or servers.
func takesRowsElsewhere(statement []token) bool {
	return hasPhrase(statement, "discard") && hasPhrase(statement, "tablespace") ||
		hasPhrase(statement, "engine") && hasWord(statement, "blackhole", "federated", "federatedx", "connect", "spider", "sphinx", "s3", "merge", "mrg_myisam")
}

func unless(doesMore bool, code string) string {
	if doesMore {
		return codeOther
	}
	return code
}

func (c *checker) classifySetting(statement []token) string {
	last := statement[len(statement)-1].bare()
	toUTF8 := len(statement) <= 4 && strings.HasPrefix(strings.ReplaceAll(last, "-", ""), "utf8")
	switch {
	case hasWord(statement, "global", "persist", "persist_only"),
		hasWord(statement, "sql_mode", "standard_conforming_strings", "backslash_quote"),
		hasWord(statement, "names", "charset", "character", "char", "character_set_client", "client_encoding") && !toUTF8,
		c.tables != nil && hasWord(statement, "use", "schema", "search_path"): // the listed names would mean other tables
		return codeOther
	case hasWord(statement, "role", "authorization", "session_authorization", "password"):
		return codePrivilege
	case hasPhrase(statement, "set", "transaction"), hasPhrase(statement, "set", "constraints"):
		return codeTransaction
	}
	return codeSetting
}

// transaction follows the transaction statements of one text.
type transaction struct {
	open bool
	// reachesOut says that one of them takes locks, or acts on a transaction that the text did not begin.
	reachesOut bool
}

func (t *transaction) follow(statement []token) {
	begins := statement[0].is("begin", "start")
	t.reachesOut = t.reachesOut || begins == t.open || hasWord(statement, "immediate", "exclusive", "chain")
	if ends := statement[0].is("commit", "end", "rollback", "abort") && !hasPhrase(statement, "to"); begins || ends {
		t.open = begins
	}
}

// leavesNothing reports whether the session is afterwards as it was before.
func (t *transaction) leavesNothing() bool { return !t.open && !t.reachesOut }
