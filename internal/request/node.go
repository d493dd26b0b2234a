package request

import "github.com/tidwall/gjson"

// node is one value of a JSON body, a form or a query.
type node struct {
	kind Kind
	// text is a string's content; for other JSON values, their text as sent.
	text string
	// branch is set for a node of a form.
	branch *branch
	// members is set for an object or a list whose children have been found already.
	members *[]member
	// decoding is set where a tool's `decode` has made the node differ from what was sent.
	decoding *decoding
}

type member struct {
	name  string
	value node
}

// indexed returns an object with its members parsed into a list, so that each lookup
// need not scan its text. To bound memory, an object with more than maxIndexed
// members is returned as it is.
func (n node) indexed() node {
	const maxIndexed = 256
	if n.kind != Object {
		return n
	}
	members := make([]member, 0, 8)
	for name, value := range n.children {
		if len(members) == maxIndexed {
			return n
		}
		members = append(members, member{name, value})
	}
	n.members = &members
	return n
}

func jsonNode(r *gjson.Result) node {
	switch {
	case r.Type == gjson.String:
		return node{kind: String, text: r.Str}
	case r.Type == gjson.Number:
		return node{kind: Number, text: r.Raw}
	case r.Type == gjson.Null:
		return node{kind: Null, text: r.Raw}
	case r.Type != gjson.JSON:
		return node{kind: Bool, text: r.Raw}
	case r.Raw[0] == '[':
		return node{kind: List, text: r.Raw}
	}
	return node{kind: Object, text: r.Raw}
}

// children yields the members of an object or the elements of a list. Elements
// have no names, unless a form gave them indexes.
func (n node) children(yield func(name string, child node) bool) {
	switch {
	case n.members != nil:
		for _, m := range *n.members {
			if !yield(m.name, m.value) {
				return
			}
		}
	case n.branch != nil:
		for _, child := range n.branch.children {
			if !yield(child.name, child.node()) {
				return
			}
		}
	case n.kind == Object || n.kind == List:
		gjson.Result{Type: gjson.JSON, Raw: n.text}.ForEach(func(key, value gjson.Result) bool {
			return yield(key.Str, jsonNode(&value))
		})
	}
}

// empty reports whether there is nothing in the node to go down into. Forms
// write an empty object or list as an empty string.
func (n node) empty() bool {
	switch n.kind {
	case Missing, Null:
		return true
	case String:
		return n.text == ""
	case List, Object:
		for range n.children {
			return false
		}
		return true
	default:
		return false
	}
}

func (n node) appendJSON(dst []byte) []byte {
	switch {
	case n.kind == Missing || n.kind == Unreadable:
		return append(dst, "null"...)
	case n.kind == String:
		return appendQuoted(dst, n.text)
	case n.branch == nil && (n.decoding == nil || n.members == nil):
		return append(dst, n.text...)
	}
	brackets := bracketsOf(n.kind)
	dst = append(dst, brackets[0])
	first := len(dst)
	for name, child := range n.children {
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if n.kind == Object {
			dst = append(appendQuoted(dst, name), ':')
		}
		dst = child.appendJSON(dst)
	}
	return append(dst, brackets[1])
}

// bracketsOf returns what opens and closes a List or an Object.
func bracketsOf(kind Kind) string {
	if kind == Object {
		return "{}"
	}
	return "[]"
}
