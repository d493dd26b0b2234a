package sqlrule

import (
	"slices"
	"strings"

	"toolgate/internal/display"
)

// keywords has the words that stand for each finding in a statement.
var keywords = map[string][]string{
	codeInsert:          {"insert", "merge"},
	codeSelectiveUpdate: {"update", "where"},
	codeUnboundedUpdate: {"update", "where"},
	codeSelectiveDelete: {"delete", "where"},
	codeUnboundedDelete: {"delete", "where"},
	codeDestructive:     {"drop", "truncate"},
	codeMultiple:        {";"},
}

// Locate points at keywords, and at the tables and functions that a finding names. The parsers
// keep no positions, so it goes by tokens, which are never inside a string or a comment.
func (c *checker) Locate(text string, codes []string) (parts []display.Span) {
	r, tokens := c.examine(text)
	var words, names []string
	isOther := false
	for _, f := range r.found {
		if slices.Contains(codes, f.Code) {
			words, names, isOther = append(words, keywords[f.Code]...), append(names, r.blamed[f.Code]...), isOther || f.Code == codeOther
		}
	}
	for i, t := range tokens {
		named := (t.kind == word || t.kind == quotedName) && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, t.name()) })
		if named || t.is(words...) || isOther && (i == 0 || tokens[i-1].is(";")) {
			parts = append(parts, display.Span{From: t.at, To: t.end()})
		}
	}
	return parts
}
