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
	parser, err := mysqlParser()
	if err != nil {
		return err
	}
	for _, statement := range statements(tokens) {
		plain, err := withoutComments(statement)
		if err != nil {
			return err
		}
		tree, err := parser.ParseStrictDDL(plain)
		if err != nil {
			return errSyntax
		}
		if !keepsClauses(tree, statement) {
			return errors.New("repeats a clause inside and outside parentheses, which the gateway cannot read")
		}
		if r.usage != nil && quotesDual(statement) {
			r.doubtTables()
		}
		myWalker{r}.statement(tree)
	}
	return nil
}

// keepsClauses reports whether a tree has all the clauses of its statement. Vitess merges a query with
// the parentheses around it, and where both have a WITH or an ORDER BY, it silently drops one.
func keepsClauses(tree sqlparser.Statement, statement []token) bool {
	if !statement[0].is("(", "select", "with", "values", "insert", "replace", "update", "delete", "explain", "describe", "desc", "show") {
		return true // the parser skips parts of other statements, none of which passes as harmless
	}
	printed := scanner{dialect: config.MySQL, backslashes: true}
	if printed.run(sqlparser.String(tree)) != nil {
		return false
	}
	missing := map[string]int{}
	count := func(tokens []token, step int) {
		for _, t := range tokens {
			if t.is("select", "with", "order", "into", "update", "share") {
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

// withoutComments writes a statement out for Vitess, refusing what its lexer reads differently from
// MySQL's: it takes // for a comment, and lets a variable's name swallow quotes.
func withoutComments(statement []token) (string, error) {
	var text strings.Builder
	variable := false
	for i, t := range statement {
		touches := i > 0 && t.at == statement[i-1].end()
		touched := i+1 < len(statement) && statement[i+1].at == t.end()
		variable = t.is("@") || variable && touches && (t.kind != symbol || t.is("."))
		switch {
		case t.is("/") && touches && statement[i-1].is("/"),
			t.is("@") && (!touched || statement[i+1].kind == symbol && !statement[i+1].is("@")),
			variable && (t.kind == plainString || t.kind == quotedName):
			return "", errSyntax
		case !touches && i > 0 && statement[i-1].is("-"):
			text.WriteString("/**/") // a space could turn two minus signs into a comment
		case !touches:
			text.WriteByte(' ')
		}
		text.WriteString(t.text)
	}
	if statement[len(statement)-1].is("-") {
		return "", errSyntax
	}
	return text.String(), nil
}
