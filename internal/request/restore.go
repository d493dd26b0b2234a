package request

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// This file reads a snapshot's fields as things to put back. Elsewhere a null or
// an empty list counts as no value. Here it is the value that was there.

// Restored returns a before.* field of a snapshot as one value: a list if the field
// has # or *. A field below a null is null, and a # over an empty or null list is [].
func Restored(f Field, snapshot *Answer) Value {
	return (&Scope{Before: snapshot}).restored(f)
}

func (s *Scope) restored(f Field) Value {
	found := appendRestored(nil, parseAnswer(&s.before, s.Before).root, f.steps)
	if i := slices.IndexFunc(found, func(n node) bool { return n.kind == Missing || n.kind == Unreadable }); i >= 0 {
		return Value{node: found[i], field: f}
	}
	if !f.Many() {
		return Value{node: found[0], field: f}
	}
	list := []byte{'['}
	for i, n := range found {
		if i > 0 {
			list = append(list, ',')
		}
		list = n.appendJSON(list)
	}
	return Value{node: node{kind: List, text: string(append(list, ']'))}, field: f}
}

func appendRestored(found []node, n node, steps []step) []node {
	switch {
	case len(steps) == 0, n.kind == Missing, n.kind == Unreadable, n.kind == Null && !(Field{steps: steps}).Many():
		return append(found, n)
	case n.kind == Null, n.empty() && steps[0].kind != oneChild:
		return found
	}
	for _, child := range walkField(Field{steps: steps[:1]}, n, true).values {
		found = appendRestored(found, child.node, steps[1:])
	}
	return found
}

// Members returns the members of an Object by name, and nil for other kinds.
func (v Value) Members() map[string]Value {
	if v.node.kind != Object {
		return nil
	}
	members := map[string]Value{}
	for name, child := range v.node.children {
		members[name] = Value{node: child, field: v.field.Member(name)}
	}
	return members
}

// Member returns the field one level down.
func (f Field) Member(name string) Field {
	return Field{text: string(appendName([]byte(f.text), name)), root: f.root, steps: append(slices.Clip(f.steps), step{name: name, index: -1})}
}

// HoldsRedacted reports whether a field that has this JSON as its value is, lies in
// or contains one of the redacted fields.
func (f Field) HoldsRedacted(value string, redact []Field) bool {
	r := newRedaction(f.root, redact)
	for _, s := range f.steps {
		if s.kind == oneChild {
			r = r.enter(s.name)
			continue
		}
		// The # or * may have picked any child.
		for _, path := range slices.Clone(r) {
			r = r.with(path[min(1, len(path)):])
		}
	}
	parsed := gjson.Parse(value)
	return r.masksWithin(jsonNode(&parsed))
}

func (r redaction) masksWithin(n node) bool {
	if len(r) == 0 || r.masks() || n.kind == String && r.entersText() {
		return len(r) > 0
	}
	i := 0
	for name, child := range n.children {
		if n.kind == List {
			name = strconv.Itoa(i)
		}
		if r.enter(name).masksWithin(child) {
			return true
		}
		i++
	}
	return false
}
