package console

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"toolgate/internal/display"
	"toolgate/internal/request"
)

// These bound a Difference. The request and the snapshot are shown beside it.
const (
	maxFieldChanges              = 200
	maxCompared                  = 20_000
	differenceRoom  display.Room = 192 << 10
)

// Difference is what a call would change in its target.
type Difference struct {
	Fields []FieldChange
	Texts  []TextChange
	// Others are the values that the call sends besides, which may change what it does. They have no Before.
	Others []FieldChange
	// Same counts the fields that are sent unchanged, and More the changes that are left out.
	Same, More int
	// Partial says that not all of the two bodies was compared.
	Partial bool

	shown display.Table
}

// FieldChange is a short value before and after a call. A side that lacks the field is nil.
type FieldChange struct {
	Field         string
	Before, After *Line
}

// values is a body's leaves, in order and by field.
type values struct {
	leaves  []request.Leaf
	byField map[string]request.Leaf
	cut     bool
	// binary says that some of it cannot be compared.
	binary bool
	// top has the leaves at the top of the body, but for lists, by their plainName.
	top map[string][]request.Leaf
}

// valuesOf accepts nil.
func valuesOf(m *Message) values {
	v := values{byField: map[string]request.Leaf{}, top: map[string][]request.Leaf{}}
	if m == nil {
		return v
	}
	for leaf := range m.view.BodyLeaves {
		if v.cut = len(v.leaves) == maxCompared; v.cut {
			break
		}
		v.leaves, v.byField[leaf.Field] = append(v.leaves, leaf), leaf
		v.binary = v.binary || leaf.Kind == request.BinaryLeaf
		if name := strings.TrimPrefix(leaf.Field, bodyField+"."); !strings.Contains(name, ".") && leaf.Kind != request.ListLeaf {
			name = plainName(name)
			v.top[name] = append(v.top[name], leaf)
		}
	}
	return v
}

// allNamed returns the values at the top of a body that have one of these names, as plainName spells them.
func (v values) allNamed(names ...string) (found []request.Leaf) {
	for _, name := range names {
		found = append(found, v.top[name]...)
	}
	return found
}

// named returns the value of allNamed if there is exactly one.
func (v values) named(names ...string) (request.Leaf, bool) {
	if found := v.allNamed(names...); len(found) == 1 {
		return found[0], true
	}
	return request.Leaf{}, false
}

// difference is nil unless the call replaces what its snapshot read, or spells out edits. It is also nil for a call that can be
// read in two ways. A tool ignores the arguments that it does not know, so an agent could choose which of them is drawn.
func (found *Inspection) difference() *Difference {
	if found.Request == nil || found.Request.NotKept != "" || found.Withheld != "" {
		return nil
	}
	sent, before := valuesOf(found.Request), valuesOf(found.Before)
	query := slices.Collect(found.Request.view.QueryLeaves)
	d := &Difference{Partial: sent.cut || before.cut, shown: display.Table{Room: differenceRoom}}
	was, isText := found.snapshotText(before)
	edits, contents := editsIn(sent), sent.allNamed(contentNames...)
	content, isFile := fileContent(sent)
	_, hasPath := sent.named(pathNames...)
	// A PUT also takes away the snapshot's other fields.
	_, putsRecord := before.byField[content.Field]
	putsRecord = putsRecord && found.Call.Method == http.MethodPut && content.Field != bodyField
	switch {
	case sent.binary || before.binary, hasPath && len(contents) > 1:
		return nil
	case len(edits) > 0:
		if len(contents) > 0 || !inOneList(edits, sent) || !found.namedToReplace() && found.Call.Method != http.MethodPatch {
			return nil
		}
		d.addEdits(edits, was, isText)
		d.addOthers(slices.Concat(query, sent.leaves), fieldsOf(edits))
	case found.Before == nil || found.Before.unreadable || !found.replacesSnapshot(sent, before, isFile):
		return nil
	case isFile && isText && !putsRecord:
		d.addText(content.Field, was, decodedLike(before, content.Text), maskNote(content))
		d.addOthers(slices.Concat(query, sent.leaves), map[string]bool{content.Field: true})
	case found.Call.Method == http.MethodDelete:
		d.addFields(found.Call.Method, sent, before)
		d.addOthers(slices.Concat(query, sent.leaves), nil)
	default:
		d.addFields(found.Call.Method, sent, before)
		d.addOthers(query, nil)
	}
	return d
}

func maskNote(sent request.Leaf) string {
	if sent.Masked {
		return "What is masked is not compared, and may differ too."
	}
	return ""
}

// addOthers lists the leaves that the difference has not accounted for.
func (d *Difference) addOthers(leaves []request.Leaf, accounted map[string]bool) {
	for _, leaf := range leaves {
		if leaf.Kind != request.ListLeaf && !accounted[leaf.Field] {
			d.Others = d.withField(d.Others, leaf.Field, nil, &leaf)
		}
	}
}

// addFields compares two bodies field by field. PUT and DELETE take away what they do
// not mention, and any method the rest of a list or value that it replaces.
func (d *Difference) addFields(method string, sent, before values) {
	replaced := map[string]bool{bodyField: method == http.MethodPut || method == http.MethodDelete}
	for _, leaf := range sent.leaves {
		if method == http.MethodDelete {
			break
		}
		replaced[leaf.Field] = replaced[leaf.Field] || leaf.Field != bodyField
		was, had := before.byField[leaf.Field]
		switch {
		case leaf.Kind == request.ListLeaf, !had && before.cut:
		case !had || was.Kind == request.ListLeaf:
			d.Fields = d.withField(d.Fields, leaf.Field, nil, &leaf)
		case !leaf.Masked && was.Text == leaf.Text && (was.Kind == leaf.Kind || leaf.Kind == request.FormLeaf):
			d.Same++
		case plainName(lastName(leaf.Field)) == "content" && isBase64(before):
			d.addText(leaf.Field, decodedLike(before, was.Text), decodedLike(before, leaf.Text), maskNote(leaf))
		case strings.Contains(was.Text+leaf.Text, "\n") && was.Kind == request.StringLeaf && leaf.Kind != request.OtherLeaf:
			d.addText(leaf.Field, was.Text, leaf.Text, maskNote(leaf))
		default:
			d.Fields = d.withField(d.Fields, leaf.Field, &was, &leaf)
		}
	}
	for _, was := range before.leaves {
		_, mentioned := sent.byField[was.Field]
		if (!mentioned || method == http.MethodDelete) && !sent.cut && was.Kind != request.ListLeaf && under(was.Field, replaced) {
			d.Fields = d.withField(d.Fields, was.Field, &was, nil)
		}
	}
}

func under(field string, parents map[string]bool) bool {
	for i := range field {
		if field[i] == '.' && parents[field[:i]] {
			return true
		}
	}
	return false
}

// withField adds a row to one of the Difference's lists, or counts it if there is no room.
func (d *Difference) withField(list []FieldChange, field string, before, after *request.Leaf) []FieldChange {
	sides, cells := []*request.Leaf{before, after}, []string{strings.TrimPrefix(field, bodyField+"."), "", ""}
	for i, side := range sides {
		if side != nil {
			cells[i+1] = side.Text
		}
	}
	var row []string
	if len(list) < maxFieldChanges {
		row = d.shown.Row(cells...)
	}
	if row == nil {
		d.More++
		return list
	}
	var lines [2]*Line
	for i, side := range sides {
		switch {
		case side == nil:
		case side.Kind == request.OtherLeaf:
			lines[i] = &Line{Line: display.Line{Text: row[i+1]}}
		default:
			lines[i] = &Line{Line: display.Line{HasValue: true, Value: row[i+1]}}
		}
	}
	return append(list, FieldChange{Field: row[0], Before: lines[0], After: lines[1]})
}

// isBase64 reports whether a snapshot says that its content is, as GitHub's and Gitea's do.
func isBase64(before values) bool {
	encodings := before.top["encoding"]
	return len(encodings) == 1 && encodings[0].Text == "base64"
}

// decodedLike decodes content as its snapshot says to, if that gives text.
func decodedLike(before values, content string) string {
	if decoded, err := base64.StdEncoding.DecodeString(content); isBase64(before) && err == nil && utf8.Valid(decoded) {
		return string(decoded)
	}
	return content
}
