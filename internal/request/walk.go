package request

import "strings"

// maxValues bounds the values that # and * may give. Past it the field is unreadable.
const maxValues = 100_000

// walk follows one field down one body or query.
type walk struct {
	field Field
	// lenient is set for an upstream's answer. A member with the exact name is then
	// used even if there is another spelling of it, which in a request is ambiguous.
	lenient bool

	values []Value
	// present is whether anything was sent for the field, readable or not.
	present bool
	// ambiguous is whether a name on the way was repeated, or spelled in two ways.
	ambiguous bool
}

func walkField(f Field, root node, lenient bool) walk {
	w := walk{field: f, lenient: lenient}
	w.descend(root, f.steps, nil)
	if len(w.values) > maxValues {
		w.values = []Value{{node: node{kind: Unreadable}, field: f}}
	}
	return w
}

func (w *walk) add(n node, picks *pick) {
	w.present = w.present || n.kind != Missing
	w.values = append(w.values, Value{node: n, field: w.field, picks: picks})
}

func (w *walk) descend(n node, steps []step, picks *pick) {
	unreadable := node{kind: Unreadable}
	switch b := n.branch; {
	case b != nil && (b.ambiguous() || len(steps) == 0 && b.repeated):
		w.ambiguous = true
		w.add(unreadable, picks)
	case len(steps) == 0 && b != nil && b.doubtful:
		w.add(unreadable, picks)
	case len(steps) == 0 && n.decodingFailed():
		w.add(n.unreadable(), picks)
	case len(steps) == 0:
		w.add(n, picks)
	case n.kind == Object && steps[0].kind == oneChild:
		w.member(n, steps, picks)
	case n.empty():
		w.add(node{}, picks)
	case n.kind == List && steps[0].kind == oneChild && steps[0].index >= 0 && (b == nil || b.dense()):
		w.descend(element(n, steps[0].index), steps[1:], picks)
	case n.kind == List && steps[0].kind == everyElement:
		w.every(n, steps[1:], picks, false)
	// A form cannot tell a list from an object whose names are numbers.
	case steps[0].kind == everyMember && (n.kind == Object || n.kind == List && b != nil && b.appended == 0):
		w.every(n, steps[1:], picks, true)
	default:
		w.add(unreadable, picks)
	}
}

func element(list node, index int) node {
	for _, child := range list.children {
		if index == 0 {
			return child
		}
		index--
	}
	return node{}
}

func (w *walk) member(object node, steps []step, picks *pick) {
	var exact node
	others := 0
	s := &steps[0]
	for name, child := range object.children {
		switch {
		case name == s.name:
			exact = child
		case strings.EqualFold(name, s.name), s.flat != "" && strings.EqualFold(name, s.flat):
			others++
		}
	}
	found := exact.kind != Missing
	if others > 0 && (!found || !w.lenient) {
		w.ambiguous = w.ambiguous || found || others > 1
		w.add(node{kind: Unreadable}, picks)
		return
	}
	w.descend(exact, steps[1:], picks)
}

func (w *walk) every(parent node, steps []step, picks *pick, byName bool) {
	i := 0
	for name, child := range parent.children {
		if len(w.values) > maxValues {
			w.present = true
			return
		}
		p := &pick{before: picks, name: name, index: i}
		if byName {
			p.index = -1
		}
		w.descend(child, steps, p)
		i++
	}
}
