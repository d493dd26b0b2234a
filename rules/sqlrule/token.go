package sqlrule

import (
	"slices"
	"sort"
	"strings"

	"toolgate/config"
)

// maxDepth keeps a syntax tree within the Postgres parser's stack, which has no guard of its own.
const maxDepth = 1000

type tokenKind uint8

const (
	blank tokenKind = iota // space or a comment
	word
	quotedName
	keywordAsName // in MySQL, a word that must be quoted for the parser
	plainString
	escapeString // Postgres's E'…'
	number       // starts with a digit
	symbol       // one character; in SQLite, a whole operator or parameter
)

type token struct {
	kind tokenKind
	text string
	at   int
}

func (t token) end() int { return t.at + len(t.text) }

// is reports whether t is one of these symbols or lower-case keywords.
func (t token) is(texts ...string) bool {
	return (t.kind == word || t.kind == symbol) && slices.ContainsFunc(texts, func(text string) bool {
		return len(text) == len(t.text) && strings.EqualFold(text, t.text)
	})
}

// name returns an identifier without its quotes.
func (t token) name() string {
	if t.kind != quotedName {
		return t.text
	}
	quote := t.text[len(t.text)-1:]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// bare returns a word, name or string in lower case, without the quotes around it.
func (t token) bare() string { return lowerASCII(strings.Trim(t.text, "'\"`[]")) }

// mayBeString is true of "…" too in SQLite, which takes it for a string if no column has that name.
func (t token) mayBeString(dialect config.Dialect) bool {
	return t.kind == plainString || t.kind == escapeString || t.kind == quotedName && dialect == config.SQLite
}

// lowerASCII folds a name as databases do, leaving other letters alone.
func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// statements splits at semicolons and drops the empty parts.
func statements(tokens []token) [][]token {
	var parts [][]token
	for len(tokens) > 0 {
		end := slices.IndexFunc(tokens, func(t token) bool { return t.is(";") })
		if end < 0 {
			return append(parts, tokens)
		}
		if end > 0 {
			parts = append(parts, tokens[:end])
		}
		tokens = tokens[end+1:]
	}
	return parts
}

// statementAt returns the tokens of the statement that a parser found from one byte of the text up to another.
func statementAt(tokens []token, from, to int) []token {
	index := func(at int) int { return sort.Search(len(tokens), func(i int) bool { return tokens[i].at >= at }) }
	tokens = tokens[index(from):index(to)]
	for tokens[0].is(";") {
		tokens = tokens[1:]
	}
	if last := len(tokens) - 1; tokens[last].is(";") {
		return tokens[:last]
	}
	return tokens
}

// depth estimates the height of the syntax tree from above. Brackets alone would not do: 1+1+1+…
// is as tall as it is long. Each word or symbol counts as a level, and list items stand side by side.
func depth(tokens []token) int {
	type group struct {
		chain   int // set operations, which stack up across commas
		own     int // levels in the current item
		inner   int // the tallest group in the current item
		tallest int // of the finished items
	}
	height := func(g group) int { return g.chain + max(g.tallest, g.own+g.inner) }
	open := []group{{}}
	leave := func() {
		last := len(open) - 1
		open[last-1].inner = max(open[last-1].inner, height(open[last]))
		open = open[:last]
	}
	for _, t := range tokens {
		switch g := &open[len(open)-1]; {
		case t.is("(", "["):
			g.own++
			open = append(open, group{})
		case t.is(")", "]") && len(open) > 1:
			leave()
		case t.is(",", ";"):
			g.tallest, g.own, g.inner = max(g.tallest, g.own+g.inner), 0, 0
		case t.is("union", "intersect", "except"):
			g.chain++
		case t.kind == word || t.kind == symbol:
			g.own++
		}
	}
	for len(open) > 1 {
		leave()
	}
	return height(open[0])
}
