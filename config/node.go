package config

import (
	"regexp"
	"slices"
	"strings"
)

// node is YAML with its aliases and merge keys resolved.
type node struct {
	shape Shape
	line  int
	// broken marks a node whose problem is reported; it causes no further ones.
	broken bool
	// size measures the node with its aliases written out.
	size int

	text   string
	quoted bool
	// block marks text that follows "|" or ">".
	block bool
	// verbatim text did not come from the file, and is not expanded.
	verbatim bool
	// glued marks a list item that looks like the digits after a thousands
	// separator: the 000 of [1,000].
	glued bool
	// needed marks text under one of Options.Needed.
	needed bool

	items []*node
	pairs []pair
}

type pair struct {
	key   string
	line  int
	value *node
}

func literal(line int, text string) *node {
	return &node{line: line, text: text, quoted: true, verbatim: true}
}

func mapping(line int, pairs ...pair) *node {
	return &node{shape: ObjectShape, line: line, pairs: pairs}
}

func (n *node) find(key string) (pair, bool) {
	i := slices.IndexFunc(n.pairs, func(p pair) bool { return p.key == key })
	if i < 0 {
		return pair{}, false
	}
	return n.pairs[i], true
}

func (n *node) has(key string) bool {
	_, ok := n.find(key)
	return ok
}

// get returns the value of key. Where there is none it returns an empty node
// on n's line, which is then the place to blame.
func (n *node) get(key string) *node {
	if p, ok := n.find(key); ok {
		return p.value
	}
	return mapping(n.line)
}

// markNeeded marks a node and all that is under it.
func (n *node) markNeeded() {
	n.needed = true
	for _, item := range n.items {
		item.markNeeded()
	}
	for _, p := range n.pairs {
		p.value.markNeeded()
	}
}

// without returns a mapping less the keys that drop selects.
func (n *node) without(drop func(key string) bool) *node {
	return mapping(n.line, slices.DeleteFunc(slices.Clone(n.pairs), func(p pair) bool { return drop(p.key) })...)
}

// elements returns a list's items, or else n standing alone.
func (n *node) elements() []*node {
	if n.shape == ListShape {
		return n.items
	}
	return []*node{n}
}

func (n *node) isNull() bool {
	return n.shape == ScalarShape && !n.quoted && typedAs(n.text).Kind == Null
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)

// typedAs gives unquoted text its JSON type.
func typedAs(text string) Scalar {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return Scalar{Text: "null", Kind: Null}
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return Scalar{Text: strings.ToLower(text), Kind: Bool}
	}
	if jsonNumber.MatchString(text) {
		return Scalar{Text: text, Kind: Number}
	}
	return Scalar{Text: text}
}
