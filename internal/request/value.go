package request

import (
	"iter"
	"slices"
	"strconv"
	"unicode/utf8"

	"toolgate/internal/display"

	"github.com/cockroachdb/apd/v3"
)

// Kind is what a field turned out to hold.
type Kind uint8

const (
	// Missing is a field that was not sent.
	Missing Kind = iota
	// Unreadable is a field in which the upstream may find a value that the
	// gateway cannot be sure of.
	Unreadable
	// Null and the kinds after it are JSON's. Every value of a form, a query, a
	// path or a header is a String.
	Null
	Bool
	Number
	String
	List
	Object
)

// Value is one value of a field. The zero Value is Missing.
type Value struct {
	node  node
	field Field
	picks *pick
}

// pick records which child a # or * selected, and links to the picks earlier on the
// path. Values share these links, so that a concrete name such as
// body.items.2.amount is built only on demand.
type pick struct {
	before *pick
	name   string
	// index is -1 for a member of an object.
	index int
}

func (p *pick) String() string {
	if p.index < 0 {
		return p.name
	}
	return strconv.Itoa(p.index)
}

// Kind returns what the value is.
func (v Value) Kind() Kind { return v.node.kind }

// Text returns a string's content, a number's digits as sent, "true" or "false".
// Other kinds have no text.
func (v Value) Text() (string, bool) {
	if k := v.node.kind; k != String && k != Number && k != Bool {
		return "", false
	}
	return v.node.text, true
}

// Decimal returns a number, or a string that spells one, as ParseDecimal reads it.
func (v Value) Decimal() (*apd.Decimal, bool) {
	text, _ := v.Text()
	return ParseDecimal(text)
}

// Bool returns a boolean, or the string "true" or "false". Neither 1 nor "yes" is one.
func (v Value) Bool() (value, ok bool) {
	text, _ := v.Text()
	return text == "true", text == "true" || text == "false"
}

// Empty reports whether the value is missing, null, "", [] or {}.
func (v Value) Empty() bool { return v.node.empty() }

// Elements yields the elements of a List, and nothing for other kinds.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.node.kind != List {
			return
		}
		i := 0
		for _, child := range v.node.children {
			if !yield(Value{node: child, field: v.field, picks: &pick{before: v.picks, index: i}}) {
				return
			}
			i++
		}
	}
}

// JSON returns the value as JSON, with exact digits; a form becomes the objects
// and lists that its brackets describe. It is nil if the value is Missing or Unreadable.
func (v Value) JSON() []byte {
	if v.node.kind == Missing || v.node.kind == Unreadable {
		return nil
	}
	return v.node.appendJSON(nil)
}

// Equal reports whether two values are of one kind and, however they were
// spelled, the same. An Unreadable value equals none.
func (v Value) Equal(w Value) bool {
	if v.node.kind != w.node.kind || v.node.kind == Unreadable {
		return false
	}
	return slices.Equal(v.Canonical(), w.Canonical())
}

// Canonical is JSON in the one spelling that equal values share.
func (v Value) Canonical() []byte { return appendCanonical(nil, v.JSON()) }

// Place is the value's field with the whole name that each * has picked, and with no list's indexes.
func (v Value) Place() string {
	place := []byte(v.field.text)
	for p := v.picks; p != nil; p = p.before {
		if p.index < 0 {
			place = appendName(place, p.name)
		}
	}
	return string(place)
}

// Within reports whether the value is that of a field, or lies inside it. One that was read as param.* may be from the body or the query.
func (v Value) Within(outer Field) bool {
	root := v.field.root
	if root == RootParam && (outer.root == RootBody || outer.root == RootQuery) {
		root = outer.root
	}
	return Field{root: root, steps: v.path()}.Within(outer)
}

// Field returns the concrete field: body.items.2.amount, not body.items.#.amount.
func (v Value) Field() string {
	if v.picks == nil {
		return v.field.text
	}
	text := []byte(v.field.root)
	for _, s := range v.path() {
		s.name = shorten(s.name, maxShown)
		text = s.appendTo(text)
	}
	return string(text)
}

// path returns the field's steps, with each # and * that was reached replaced
// by the child it picked.
func (v Value) path() []step {
	path := slices.Clone(v.field.steps)
	var picks []*pick
	for p := v.picks; p != nil; p = p.before {
		picks = append(picks, p)
	}
	at := 0
	for _, p := range slices.Backward(picks) {
		for at < len(path) && path[at].kind == oneChild {
			at++
		}
		if at == len(path) {
			path = append(path, step{})
		}
		path[at] = step{name: p.String()}
	}
	return path
}

// maxShown bounds a value or a name quoted in a summary, a reason or a refusal.
const maxShown = 200

// Show returns the value for people: shortened, "(missing)" or "(unreadable)",
// and masked if it is, lies in or may contain one of the redacted fields.
func (v Value) Show(redact []Field) string {
	switch {
	case v.node.kind == Missing:
		return "(missing)"
	case v.node.kind == Unreadable:
		return "(unreadable)"
	case v.Redacted(redact):
		return display.Mask
	}
	text, ok := v.Text()
	if !ok {
		text = string(v.JSON())
	}
	return shorten(text, maxShown)
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}
