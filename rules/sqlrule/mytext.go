package sqlrule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"vitess.io/vitess/go/vt/sqlparser"
)

// This file makes up for the differences between Vitess's grammar and that of MySQL and MariaDB.

func parseMySQL(parser *sqlparser.Parser, text string, statement []token) (sqlparser.Statement, error) {
	plain, ends, unreadable := forVitess(statement)
	if unreadable >= 0 {
		return nil, syntaxErrorAt(text, statement, statement[unreadable].at)
	}
	tree, err := parser.ParseStrictDDL(plain)
	if err != nil {
		quoted, _, _ := forVitess(withQuotedNames(statement))
		if tree, err := parser.ParseStrictDDL(quoted); err == nil {
			return tree, nil
		}
	}
	if syntax, ok := errors.AsType[sqlparser.PositionedErr](err); ok {
		// Pos is one past the end of the token that it could not take. The last token may be that one, or only lack a next.
		at, _ := slices.BinarySearch(ends, min(syntax.Pos-1, len(plain)))
		return nil, fmt.Errorf("%w, or has syntax there that the gateway cannot read", syntaxErrorAt(text, statement, statement[at].at))
	}
	if err != nil {
		return nil, errSyntax
	}
	return tree, nil
}

// freeWords are keywords to Vitess, while MySQL or MariaDB lets them name a column.
var freeWords = strings.Fields(`cast curdate curtime escape extract json_length next now off postpone revert savepoint substr substring sysdate vstream
	cume_dist dense_rank empty first_value generated lag last_value lead nth_value ntile percent_rank rank stored virtual`)

// withQuotedNames takes each of freeWords for a name, unless it is called.
func withQuotedNames(statement []token) []token {
	quoted := slices.Clone(statement)
	for i, t := range quoted {
		if t.is(freeWords...) && (i+1 == len(quoted) || !quoted[i+1].is("(")) {
			quoted[i].kind = keywordAsName
		}
	}
	return quoted
}

// forVitess writes a statement out without its comments, and in words that Vitess knows. ends has where each token
// now ends. unreadable is the index of a token that its lexer reads differently from MySQL's, or -1: it takes //
// for a comment, and lets a variable's name swallow quotes.
func forVitess(statement []token) (plain string, ends []int, unreadable int) {
	var text strings.Builder
	variable := false
	for i, t := range statement {
		touches := i > 0 && t.at == statement[i-1].end()
		touched := i+1 < len(statement) && statement[i+1].at == t.end()
		variable = t.is("@") || variable && touches && (t.kind != symbol || t.is("."))
		spelled := t.text
		if !variable {
			spelled = standIn(statement, i)
		}
		apart := !touches || spelled != t.text
		switch {
		case t.is("/") && touches && statement[i-1].is("/"),
			t.is("@") && (!touched || statement[i+1].kind == symbol && !statement[i+1].is("@")),
			variable && (t.kind == plainString || t.kind == quotedName),
			t.is("-") && i == len(statement)-1:
			return "", nil, i
		case apart && i > 0 && statement[i-1].is("-"):
			text.WriteString("/**/") // a space could turn two minus signs into a comment
		case apart:
			text.WriteByte(' ')
		}
		text.WriteString(spelled)
		ends = append(ends, text.Len())
	}
	return text.String(), ends, -1
}

// standIn spells the token at i so that Vitess can read it, and the statement touches the same tables and functions.
func standIn(statement []token, i int) string {
	t, qualified := statement[i], i > 0 && statement[i-1].is(".")
	switch {
	case t.is("except", "intersect") && !qualified:
		return "union"
	case t.is("table") && i == 0:
		return "select * from"
	case t.kind == keywordAsName, t.kind == word && isForeignName(t.text):
		return "`" + t.text + "` "
	}
	return t.text
}

// isForeignName reports whether a word has letters beyond ASCII, and nothing that a server could take for a space.
func isForeignName(word string) bool {
	return strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) &&
		!strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf && !unicode.In(r, unicode.L, unicode.M, unicode.N) })
}
