package console

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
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
}

// valuesOf accepts nil.
func valuesOf(m *Message) values {
	v := values{byField: map[string]request.Leaf{}}
	if m == nil {
		return v
	}
	for leaf := range m.view.BodyLeaves {
		if v.cut = len(v.leaves) == maxCompared; v.cut {
			break
		}
		v.leaves, v.byField[leaf.Field] = append(v.leaves, leaf), leaf
	}
	return v
}

// named returns the text at the top of a body that has one of these names, as plainName spells them.
func (v values) named(names ...string) (request.Leaf, bool) {
	for _, leaf := range v.leaves {
		if name := strings.TrimPrefix(leaf.Field, bodyField+"."); !strings.Contains(name, ".") && leaf.Kind != request.ListLeaf && slices.Contains(names, plainName(name)) {
			return leaf, true
		}
	}
	return request.Leaf{}, false
}

// difference is nil unless the call replaces what its snapshot read, or spells out edits.
func (found *Inspection) difference() *Difference {
	if found.Request == nil || found.Request.NotKept != "" || found.Withheld != "" {
		return nil
	}
	sent, before := valuesOf(found.Request), valuesOf(found.Before)
	d := &Difference{Partial: sent.cut || before.cut, shown: display.Table{Room: differenceRoom}}
	was, isText := found.snapshotText(before)
	if edits := editsIn(sent); len(edits) > 0 {
		d.addEdits(edits, was, isText)
		return d
	}
	content, isFile := fileContent(sent)
	switch {
	case found.Before == nil || found.Before.unreadable || !found.replacesSnapshot(sent, before, isFile):
		return nil
	case isFile && isText && !content.Masked:
		d.addText(content.Field, was, decodedLike(before, content.Text), "")
	default:
		d.addFields(found.Call.Method, sent, before)
	}
	return d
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
			d.addField(leaf.Field, nil, &leaf)
		case !leaf.Masked && was.Text == leaf.Text && (was.Kind == leaf.Kind || leaf.Kind == request.FormLeaf):
			d.Same++
		case plainName(lastName(leaf.Field)) == "content" && isBase64(before):
			d.addText(leaf.Field, decodedLike(before, was.Text), decodedLike(before, leaf.Text), "")
		case strings.Contains(was.Text+leaf.Text, "\n") && was.Kind == request.StringLeaf && leaf.Kind != request.OtherLeaf:
			d.addText(leaf.Field, was.Text, leaf.Text, "")
		default:
			d.addField(leaf.Field, &was, &leaf)
		}
	}
	for _, was := range before.leaves {
		_, mentioned := sent.byField[was.Field]
		if (!mentioned || method == http.MethodDelete) && !sent.cut && was.Kind != request.ListLeaf && under(was.Field, replaced) {
			d.addField(was.Field, &was, nil)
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

func (d *Difference) addField(field string, before, after *request.Leaf) {
	sides, cells := []*request.Leaf{before, after}, []string{strings.TrimPrefix(field, bodyField+"."), "", ""}
	for i, side := range sides {
		if side != nil {
			cells[i+1] = side.Text
		}
	}
	var row []string
	if len(d.Fields) < maxFieldChanges {
		row = d.shown.Row(cells...)
	}
	if row == nil {
		d.More++
		return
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
	d.Fields = append(d.Fields, FieldChange{Field: row[0], Before: lines[0], After: lines[1]})
}

// isBase64 reports whether a snapshot says that its content is, as GitHub's and Gitea's do.
func isBase64(before values) bool {
	encoding, _ := before.named("encoding")
	return encoding.Text == "base64"
}

// decodedLike decodes content as its snapshot says to, if that gives text.
func decodedLike(before values, content string) string {
	if decoded, err := base64.StdEncoding.DecodeString(content); isBase64(before) && err == nil && utf8.Valid(decoded) {
		return string(decoded)
	}
	return content
}

// edit is one replacement of a text by another.
type edit struct {
	field, old, replacement string
	everywhere              bool
}

// editsIn finds pairs of fields such as oldText and newText, or old_string and new_string.
func editsIn(sent values) (edits []edit) {
	all, _ := sent.named("replaceall")
	for _, leaf := range sent.leaves {
		name := lastName(leaf.Field)
		if !slices.Contains([]string{"oldtext", "oldstring", "oldstr"}, plainName(name)) {
			continue
		}
		parent := strings.TrimSuffix(leaf.Field, name)
		if other, paired := sent.byField[parent+strings.NewReplacer("old", "new", "Old", "New").Replace(name)]; paired && !leaf.Masked && !other.Masked {
			everywhere := all.Text == "true" || sent.byField[parent+"replace_all"].Text == "true"
			edits = append(edits, edit{leaf.Field, leaf.Text, other.Text, everywhere})
		}
	}
	return edits
}

// maxEdited bounds the bytes that are gone through to make a call's edits to its snapshot.
const maxEdited = 64 << 20

// addEdits shows the snapshot as the edits would leave it. Where that cannot be known, it shows each edit by itself.
func (d *Difference) addEdits(edits []edit, snapshot string, hasSnapshot bool) {
	edited, work, note := snapshot, 0, "There is no snapshot of the text, so this is the edit alone."
	for _, e := range edits {
		if !hasSnapshot {
			break
		}
		places := strings.Count(edited, e.old)
		if work += len(edited) + places*len(e.replacement); work > maxEdited {
			hasSnapshot, note = false, "The edits are too many to apply here, so this is one edit alone."
		} else if places == 0 || e.old == "" || places > 1 && !e.everywhere {
			hasSnapshot, note = false, "One edit’s old text is not in the snapshot exactly once, so this is the edit alone."
		} else {
			edited = strings.ReplaceAll(edited, e.old, e.replacement)
		}
	}
	if hasSnapshot {
		d.addText("the text, after its edits", snapshot, edited, "")
		return
	}
	for i, e := range edits {
		d.addText("edit "+strconv.Itoa(i+1), e.old+"\n", e.replacement+"\n", note)
	}
}
