package sqlrule

import (
	"slices"
	"strings"

	"toolgate/internal/display"
)

// keywords has the words that stand for each finding in a statement.
var keywords = map[string][]string{
	codeInsert:          {"insert", "merge"},
	codeSelectiveUpdate: {"update"},
	codeUnboundedUpdate: {"update"},
	codeSelectiveDelete: {"delete"},
	codeUnboundedDelete: {"delete"},
	codeDestructive:     {"drop", "truncate"},
}

// Locate points at keywords, and at the tables and functions that a finding names. The parsers
// keep no positions, so it goes by tokens, which are never inside a string or a comment.
func (c *checker) Locate(text string, codes []string) (parts []display.Span) {
	r, tokens := c.examine(text, nil)
	var words, names []string
	starts, isMultiple := map[int]bool{}, false
	for _, f := range r.found {
		if slices.Contains(codes, f.Code) {
			words, names = append(words, keywords[f.Code]...), append(names, r.blamed[f.Code]...)
			isMultiple = isMultiple || f.Code == codeMultiple
			for _, verb := range r.verbs[f.Code] {
				starts[verb.at] = true
			}
		}
	}
	// writes has, for each open bracket, whether an UPDATE or DELETE in it is marked. Only such a one's own WHERE is.
	writes := []bool{false}
	for i, t := range tokens {
		write, marked := &writes[len(writes)-1], false
		switch {
		case t.is("("):
			writes = append(writes, false)
		case t.is(")"):
			writes = writes[:max(len(writes)-1, 1)]
		case t.is(";"): // the first shows that there are several statements
			marked, isMultiple, *write = isMultiple, false, false
		case t.is("where"):
			marked = *write
		case t.is(words...):
			marked = i == 0 || !tokens[i-1].is("for", "key") // which only lock rows
			*write = marked && t.is("update", "delete")
		case starts[t.at]:
			marked = true
		case t.kind == word || t.kind == quotedName:
			marked = slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, t.name()) })
		}
		if marked {
			parts = append(parts, display.Span{From: t.at, To: t.end()})
		}
	}
	return parts
}
