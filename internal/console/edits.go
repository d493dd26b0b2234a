package console

import (
	"slices"
	"strconv"
	"strings"

	"toolgate/internal/request"
)

// edit is one replacement of a text by another.
type edit struct {
	old, replacement string
	everywhere       bool
	// fields are those that spell it out. The first has the old text.
	fields []string
}

// editsIn finds pairs of fields such as oldText and newText, or old_string and new_string.
// Only tools with the second spelling know replace_all.
func editsIn(sent values) (edits []edit) {
	for _, leaf := range sent.leaves {
		name := lastName(leaf.Field)
		if !slices.Contains([]string{"oldtext", "oldstring", "oldstr"}, plainName(name)) {
			continue
		}
		parent := strings.TrimSuffix(leaf.Field, name)
		if other, paired := sent.byField[parent+strings.NewReplacer("old", "new", "Old", "New").Replace(name)]; paired && !leaf.Masked && !other.Masked {
			everywhere := name == "old_string" && sent.byField[parent+"replace_all"].Text == "true"
			edits = append(edits, edit{leaf.Text, other.Text, everywhere, []string{leaf.Field, other.Field}})
		}
	}
	return edits
}

// inOneList reports whether edits are one at the top of a body, or the items of one list under the same names.
func inOneList(edits []edit, sent values) bool {
	first := strings.Split(edits[0].fields[0], ".")
	if len(first) == 2 {
		return len(edits) == 1
	}
	list, name := strings.Join(first[:len(first)-2], "."), first[len(first)-1]
	return sent.byField[list].Kind == request.ListLeaf && !slices.ContainsFunc(edits, func(e edit) bool {
		return !isIndex(strings.TrimSuffix(strings.TrimPrefix(e.fields[0], list+"."), "."+name))
	})
}

func fieldsOf(edits []edit) map[string]bool {
	all := map[string]bool{}
	for _, e := range edits {
		for _, field := range e.fields {
			all[field] = true
		}
	}
	return all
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
