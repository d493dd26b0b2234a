package request

// Leaf is one whole value of a View, masked.
type Leaf struct {
	// Field is concrete, as in body.items.2.sku. It is "body" for a body that has no fields.
	Field string
	// Text is a string's own text, and otherwise the value as JSON.
	Text string
	Kind LeafKind
	// Masked says that some or all of it is.
	Masked bool
}

// LeafKind is the type of a Leaf, as far as its format has types.
type LeafKind uint8

// The kinds.
const (
	StringLeaf LeafKind = iota
	// OtherLeaf is a number, true, false, null, or an empty list or object.
	OtherLeaf
	// FormLeaf is text that may stand for a value of any type.
	FormLeaf
	// ListLeaf has no Text. It comes before the values in a list.
	ListLeaf
	// BinaryLeaf has no Text either.
	BinaryLeaf
)

// QueryLeaves yields the values of the query, in the order sent.
func (v *View) QueryLeaves(yield func(Leaf) bool) { v.formLeaves(&v.query, RootQuery, yield) }

// BodyLeaves yields the values of the body, in the order sent.
func (v *View) BodyLeaves(yield func(Leaf) bool) {
	switch v.body.format {
	case noBody:
	case jsonBody:
		v.jsonLeaves(yield)
	case formBody, multipartBody:
		v.formLeaves(&v.body.form, RootBody, yield)
	case opaqueBody:
		if text, masked := v.text(); isText(text) {
			yield(Leaf{Field: string(RootBody), Text: text, Masked: masked})
		} else {
			yield(Leaf{Field: string(RootBody), Kind: BinaryLeaf})
		}
	}
}

func (v *View) jsonLeaves(yield func(Leaf) bool) {
	for l := range v.jsonLines {
		leaf := Leaf{Field: string(l.field[:min(len(l.field), maxFieldText)]), Text: l.value, Masked: l.masked}
		switch {
		case l.isString:
		case l.value != "":
			leaf.Kind = OtherLeaf
		case l.end == "[":
			leaf.Kind = ListLeaf
		default:
			continue
		}
		if !yield(leaf) {
			return
		}
	}
}

func (v *View) formLeaves(f *form, root Root, yield func(Leaf) bool) {
	names := map[*branch]string{}
	leafNames(names, f.node(), []byte(root))
	for part := range v.parts(f, root) {
		name, readable := names[part.leaf]
		if !readable {
			name = string(appendName([]byte(root), shorten(part.name, maxShown)))
		}
		leaf := Leaf{Field: name, Text: part.value, Kind: FormLeaf, Masked: part.masked}
		if !isText(part.value) {
			leaf.Text, leaf.Kind = "", BinaryLeaf
		}
		if !yield(leaf) {
			return
		}
	}
}

// BodySize is the size of the body once it is decompressed.
func (v *View) BodySize() int { return len(v.body.text) }
