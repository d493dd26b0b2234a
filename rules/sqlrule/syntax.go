package sqlrule

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"toolgate/rules/finding"
)

// Errors in this package complete "The SQL …". A parser's own message may quote a value, and is not shown.
var (
	errSyntax     = errors.New("has a syntax error, or syntax that the gateway cannot read")
	errIncomplete = errors.New("has a syntax error at its end: something is missing")
)

// syntaxErrorAt says where in a text a parser stopped, given in bytes. It quotes the token there unless that is a value.
func syntaxErrorAt(text string, tokens []token, at int) error {
	i := slices.IndexFunc(tokens, func(t token) bool { return t.end() > at })
	if i < 0 {
		return errIncomplete
	}
	near := ""
	if t := tokens[i]; t.kind == word || t.kind == symbol {
		near = ", at or just before " + finding.Quote(t.text)
	}
	return fmt.Errorf("has a syntax error at character %d%s", utf8.RuneCountInString(text[:at])+1, near)
}
