package request

import (
	"cmp"
	"slices"
	"strings"
)

// branch is a node in the tree that a form's brackets describe. An index is
// only a name, so a[999999999] costs no more than a[0].
type branch struct {
	name     string
	children []*branch
	// byName is made once a search through children would be slow.
	byName map[string]*branch

	value string
	// values counts the parts that gave this very name.
	values int32
	// The children by kind: a[b], a[0] and a[].
	named, indexed, appended int32
	// shuffled marks indexes that do not run 0, 1, 2 in the order sent.
	shuffled bool
	// doubtful is set if this branch or one below it has a name or value that
	// servers read in different ways, and repeated if one of them is ambiguous.
	doubtful, repeated bool
}

const maxChildrenSearched = 8

// put returns the branch that took the value.
func (b *branch) put(path []string, value string, doubtful bool) *branch {
	leaf := b
	if len(path) == 0 {
		b.value = value
		b.values++
	} else {
		child := b.child(path[0])
		leaf = child.put(path[1:], value, doubtful)
		b.repeated = b.repeated || child.repeated
	}
	b.doubtful = b.doubtful || doubtful
	b.repeated = b.repeated || b.ambiguous()
	return leaf
}

// child finds or makes the branch with a name. Each "" is a new element.
func (b *branch) child(name string) *branch {
	if found := b.find(name); found != nil {
		return found
	}
	switch index, ok := parseIndex(name); {
	case name == "":
		b.appended++
	case ok:
		b.indexed++
		b.shuffled = b.shuffled || index != len(b.children)
	default:
		b.named++
	}
	child := &branch{name: name}
	b.children = append(b.children, child)
	switch {
	case name == "":
	case b.byName != nil:
		b.byName[name] = child
	case len(b.children) > maxChildrenSearched:
		b.byName = make(map[string]*branch, 4*maxChildrenSearched)
		for _, c := range b.children {
			b.byName[c.name] = c
		}
	}
	return child
}

func (b *branch) find(name string) *branch {
	if name == "" {
		return nil
	}
	if b.byName != nil {
		return b.byName[name]
	}
	for _, c := range b.children {
		if c.name == name {
			return c
		}
	}
	return nil
}

// ambiguous reports a name given twice, or as two kinds of thing.
func (b *branch) ambiguous() bool {
	return b.values > 1 || b.values > 0 && len(b.children) > 0 || b.named > 0 && b.appended > 0
}

func (b *branch) node() node {
	n := node{branch: b}
	switch {
	case b.ambiguous(), b.values > 0 && b.doubtful:
		n.kind = Unreadable
	case b.values > 0:
		n.kind, n.text = String, b.value
	case b.named > 0:
		n.kind = Object
	default:
		n.kind = List
	}
	return n
}

// sortLists puts the elements of every list in the order of their indexes, as
// servers do, so that only lists with gaps are left shuffled.
func (b *branch) sortLists() {
	for _, child := range b.children {
		child.sortLists()
	}
	if b.shuffled && b.named == 0 && b.appended == 0 {
		slices.SortFunc(b.children, func(x, y *branch) int {
			return cmp.Or(cmp.Compare(len(x.name), len(y.name)), strings.Compare(x.name, y.name))
		})
		last, _ := parseIndex(b.children[len(b.children)-1].name)
		b.shuffled = last != len(b.children)-1
	}
}

// dense reports whether every server would number a list's elements alike. Some
// close the gaps between indexes, and some keep them.
func (b *branch) dense() bool { return !b.shuffled && (b.indexed == 0 || b.appended == 0) }

// parseIndex reads digits with no leading zero. Past nine of them the index is
// beyond any list, and its exact value does not matter.
func parseIndex(name string) (index int, ok bool) {
	if name == "" || len(name) > 1 && name[0] == '0' || countDigits(name) != len(name) {
		return 0, false
	}
	for _, digit := range name[:min(len(name), 9)] {
		index = index*10 + int(digit-'0')
	}
	return index, true
}
