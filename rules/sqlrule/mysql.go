package sqlrule

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"vitess.io/vitess/go/vt/sqlparser"

	"toolgate/config"
)

var mysqlParser = sync.OnceValues(func() (*sqlparser.Parser, error) { return sqlparser.New(sqlparser.Options{}) })

func judgeMySQL(r *report, text string, tokens []token) error {
	if dependsOnMode(text, tokens) {
		return errors.New(`has a \' or \" whose meaning depends on the server's sql_mode; double the quote instead`)
	}
	// To the mysql program, a backslash starts a command. It must not hide in a part that is not parsed.
	if at := slices.IndexFunc(tokens, func(t token) bool { return t.is(`\`) }); at >= 0 {
		return syntaxErrorAt(text, tokens, tokens[at].at)
	}
	parser, err := mysqlParser()
	if err != nil {
		return err
	}
	for _, statement := range statements(tokens) {
		if showsServer(statement) {
			r.doubtTables()
			continue
		}
		tree, err := parseMySQL(parser, text, statement)
		switch {
		case err != nil && r.needsNoParser(statement):
			r.walkStatement(statement, r.other)
		case err != nil:
			return err
		case keepsClauses(tree, statement):
			if r.usage != nil && quotesDual(statement) {
				r.doubtTables()
			}
			r.walkStatement(statement, func() { myWalker{r}.statement(tree) })
		case statement[0].is("(", "select", "with", "values", "insert", "replace", "update", "delete", "explain", "describe", "desc", "show"):
			return errors.New("repeats a clause inside and outside parentheses, which the gateway cannot read")
		default: // the parser skips parts of other statements
			r.walkStatement(statement, func() {
				r.otherAs(codeOther)
				myWalker{r}.statement(tree)
			})
		}
	}
	return nil
}

// showsServer reports whether a statement is a SHOW that Vitess skips or lacks, and that can hold no table or expression.
func showsServer(statement []token) bool {
	return len(statement) > 1 && statement[0].is("show") && !hasPhrase(statement, "where") && (statement[len(statement)-1].is("processlist") && len(statement) <= 3 ||
		statement[1].is("grants", "privileges", "errors", "warnings", "count", "engine", "engines", "storage", "plugins", "profiles", "events",
			"binary", "master", "replica", "replicas", "slave"))
}

// needsNoParser reports whether a statement that Vitess cannot read is known by its keywords, and can call nothing.
func (c *checker) needsNoParser(statement []token) bool {
	code := c.classify(statement)
	return statement[0].is("grant", "revoke") ||
		(code == codePrivilege || code == codeMaintenance) && !hasPhrase(statement, "(") && !hasPhrase(statement, "set", "statement")
}

// keepsClauses reports whether a tree has all the clauses of its statement. Vitess merges a query with
// the parentheses around it, and where both have a WITH or an ORDER BY, it silently drops one.
func keepsClauses(tree sqlparser.Statement, statement []token) bool {
	printed := scanner{dialect: config.MySQL, backslashes: true}
	if printed.run(sqlparser.String(tree)) != nil {
		return false
	}
	missing := map[string]int{}
	count := func(tokens []token, step int) {
		for i, t := range tokens {
			if t.is("select", "with", "order", "into", "update") || t.is("share") && i > 0 && tokens[i-1].is("for", "in") {
				missing[lowerASCII(t.text)] += step
			}
		}
	}
	count(statement, 1)
	count(printed.tokens, -1)
	for _, n := range missing {
		if n > 0 {
			return false
		}
	}
	return true
}

// dependsOnMode reports whether a server with NO_BACKSLASH_ESCAPES or ANSI_QUOTES could run something
// else. A lone 'O\'Brien' is fine: such a server sees an unclosed string, and runs nothing.
func dependsOnMode(text string, tokens []token) bool {
	escapes := func(quote string) bool {
		return slices.ContainsFunc(tokens, func(t token) bool {
			return strings.HasPrefix(t.text, quote) && strings.Contains(strings.ReplaceAll(t.text, `\\`, ""), `\`+quote)
		})
	}
	if escapes(`"`) {
		return true
	}
	if !escapes(`'`) {
		return false
	}
	other := scanner{dialect: config.MySQL}
	return !errors.Is(other.run(text), errUnclosed) || slices.ContainsFunc(other.tokens, func(t token) bool { return t.is(";") })
}
