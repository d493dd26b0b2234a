package request

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// This file lets fields see into JSON that was sent as text, such as Slack's blocks.
// Only the tree that fields are looked up in changes. What is sent, fingerprinted
// and shown comes from the request itself.

// decoding is on a node that was JSON as text, or that has such a node below it.
type decoding struct {
	sent node
	// failed says that the text, or one below the node, could not be read.
	failed bool
}

// asSent undoes decoding.
func (n node) asSent() node {
	if n.decoding != nil {
		return n.decoding.sent
	}
	return n
}

// wasText reports whether the node is what a text was decoded to, or failed to be.
func (n node) wasText() bool { return n.decoding != nil && n.decoding.sent.kind == String }

func (n node) decodingFailed() bool { return n.decoding != nil && n.decoding.failed }

// unreadable is the node as a field finds it if decoding failed.
func (n node) unreadable() node {
	return node{kind: Unreadable, decoding: &decoding{sent: n.asSent(), failed: true}}
}

// CanDecode reports whether the field names something in the body or the query.
func (f Field) CanDecode() bool {
	return (f.root == RootBody || f.root == RootQuery || f.root == RootParam) && len(f.steps) > 0
}

// Decoded returns the input with the texts of these fields read as JSON. It is for an input
// that Read has just returned, since it adds the memory that it takes to that one's Size.
func (in *Input) Decoded(fields []Field) *Input {
	if len(fields) == 0 {
		return in
	}
	decoded, d := *in, decoder{nesting: in.nesting}
	pathsUnder := func(root Root) (paths [][]step) {
		for _, f := range fields {
			if f.root == root || f.root == RootParam {
				paths = append(paths, f.steps)
			}
		}
		return paths
	}
	decoded.sent, decoded.texts = in, fields
	decoded.body.root = d.decode(in.body.root, pathsUnder(RootBody), 0)
	decoded.queryRoot = d.decode(in.queryRoot, pathsUnder(RootQuery), 0)
	in.decodedSize += d.size
	return &decoded
}

func (in *Input) asSent() *Input { return cmp.Or(in.sent, in) }

// decoder copies the lists and objects on the way to the texts, and shares the rest.
type decoder struct {
	nesting int
	// copied counts the members of the copies, and size is about how much memory all takes.
	copied, size int
}

// decode follows all the paths at once, so that a text which two of them name is read once.
func (d *decoder) decode(sent node, paths [][]step, depth int) node {
	const perNode = 128
	n, named := sent, slices.ContainsFunc(paths, func(path []step) bool { return len(path) == 0 })
	if named && n.kind == String && !n.empty() { // a form writes an empty list or object as ""
		d.size += perNode + 2*len(n.text)
		if n = d.parse(n.text, depth); n.kind == Unreadable {
			return sent.unreadable()
		}
		n.decoding = &decoding{sent: sent}
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(path []step) bool { return len(path) == 0 })
	if len(paths) == 0 || n.kind != Object && n.kind != List {
		return n
	}

	var members []member
	changed, failed := false, false
	for name, child := range n.children {
		if d.copied++; d.copied > maxDecodedMembers {
			return sent.unreadable()
		}
		if below := pathsBelow(paths, n.kind, name, len(members)); below != nil {
			child = d.decode(child, below, depth+1)
			changed, failed = changed || child.decoding != nil, failed || child.decodingFailed()
		}
		members = append(members, member{name, child})
	}
	if changed {
		n.members, n.decoding = &members, &decoding{sent: sent, failed: failed}
		d.size += perNode*len(members) + len(n.text) // a member's string is a copy if it has escapes
	}
	return n
}

// maxDecodedMembers bounds the members of the lists and objects that lie on the way to the texts.
const maxDecodedMembers = maxValues

// parse accepts what readJSON would have, had the value been sent in place of its text.
func (d *decoder) parse(text string, depth int) node {
	if data := []byte(text); nestedDeeper(data, max(d.nesting-depth, 0)) || !jsontext.Value(data).IsValid() {
		return node{kind: Unreadable}
	}
	root := gjson.Parse(strings.TrimSpace(text))
	return jsonNode(&root)
}

// pathsBelow returns the rest of each path that leads to a child of a list or an object.
func pathsBelow(paths [][]step, parent Kind, name string, index int) (below [][]step) {
	for _, path := range paths {
		s := path[0]
		if s.kind == everyMember || parent == List && (s.kind == everyElement || s.index == index) || parent == Object && s.kind == oneChild && s.name == name {
			below = append(below, path[1:])
		}
	}
	return below
}

// inAliasedText reports whether a field lies in a text that is sent under another spelling of
// its name, such as a.b for a[b]. Such a text was not decoded, and a server may find the field in it.
// The error is a *refusal.Error, for a text that is sent under two.
func (in *Input) inAliasedText(f Field) (bool, error) {
	mayMeet := func(a, b step) bool { return a.kind != oneChild || b.kind != oneChild || a.name == b.name }
	for _, text := range in.texts {
		if n := len(text.steps); n < len(f.steps) && slices.EqualFunc(f.steps[:n], text.steps, mayMeet) {
			values, err := in.bothSides(f.prefix(n))
			if err != nil || slices.ContainsFunc(values, func(v Value) bool { return isUnreadable(v) && !v.node.decodingFailed() }) {
				return true, err
			}
		}
	}
	return false, nil
}

// textAround returns the innermost decoded text that a field, which has no # or *, lies inside.
func (in *Input) textAround(f Field) (text Value, found bool) {
	for n := len(f.steps) - 1; in.sent != nil && n > 0; n-- {
		if values, err := in.parameter(f.prefix(n)); err == nil && values[0].node.wasText() {
			return values[0], true
		}
	}
	return Value{}, false
}

// editsAsSent turns edits of decoded values into edits of the texts that hold them, in
// which all else keeps its spelling. It reports false if a field is not in its text.
func (in *Input) editsAsSent(edits []Edit) (asSent []Edit, found bool) {
	if in.sent == nil {
		return edits, true
	}
	// The deepest come first, so that a text is complete before the one around it is edited.
	deepestFirst := func(a, b Edit) int { return cmp.Compare(len(b.Field.steps), len(a.Field.steps)) }
	pending, editedTexts := slices.Clone(edits), map[string]string{}
	for len(pending) > 0 {
		slices.SortStableFunc(pending, deepestFirst)
		e := pending[0]
		pending = pending[1:]
		if text, edited := editedTexts[e.Field.text]; edited {
			e.Value = appendQuoted(nil, text)
		} else if values, err := in.parameter(e.Field); err == nil && values[0].node.wasText() && e.Value.Kind() != '"' {
			e.Value = appendQuoted(nil, string(e.Value)) // the upstream takes text there
		}
		outer, inText := in.textAround(e.Field)
		if !inText {
			asSent = append(asSent, e)
			continue
		}
		text, edited := editedTexts[outer.field.text]
		if !edited {
			text, pending = outer.node.asSent().text, append(pending, Edit{Field: outer.field})
		}
		changed, found := editJSON([]byte(text), []Edit{{Field{steps: e.Field.steps[len(outer.field.steps):]}, e.Value}})
		if !found {
			return nil, false
		}
		editedTexts[outer.field.text] = string(changed)
	}
	return asSent, true
}

// DecodedAround returns the input as it was sent, with each text that a field lies inside read as JSON.
func (in *Input) DecodedAround(f Field) *Input {
	var outer []Field
	for n := 1; n < len(f.steps); n++ {
		outer = append(outer, f.prefix(n))
	}
	sent := *in.asSent() // a copy, since others may be using the input
	return sent.Decoded(outer)
}

// prefix returns the field that the first n steps name.
func (f Field) prefix(n int) Field { return fieldOf(f.root, f.steps[:n]) }
