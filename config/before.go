package config

import "reflect"

// Before is one read, or a list of which the first that applies is made.
type Before []BeforeRead

// BeforeRead is a request for a call's snapshot.
type BeforeRead struct {
	Request `yaml:",inline"`
	// If restricts the read to the calls that this condition matches.
	If *Condition `yaml:"if"`
}

func (b *Before) decode(d *decoder, n *node, f field) bool {
	// As a list, so that a comma in a request line is not taken for a mistake.
	list := &node{shape: ListShape, line: n.line, items: n.elements()}
	if !d.list(reflect.ValueOf(b).Elem(), list, field{key: f.key, options: []string{optList}}) {
		return false
	}
	for i := 1; i < len(list.items); i++ {
		if !list.items[i-1].has("if") {
			d.addf(list.items[i].line, `this read is never made, since only the first that applies is, and the one above has no "if"; give that one an "if"`)
		}
	}
	return len(*b) > 0
}
