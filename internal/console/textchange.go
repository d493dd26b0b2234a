package console

import (
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// TextChange is a text before and after a call, line by line.
type TextChange struct {
	Name string
	// Note says what to know of how the two were compared.
	Note string
	// Lines has those that differ, and a few around them. It is empty if the texts are the same.
	Lines          []TextLine
	Added, Removed int
	// Cut says that there was no room for all of that.
	Cut bool
}

// TextLine is one line of a TextChange.
type TextLine struct {
	Kind TextLineKind
	// Number counts from 1: in the old text for a line that is removed, and otherwise in the new. It is 0 where that is not known.
	Number int
	Text   string
}

// TextLineKind is what became of a line.
type TextLineKind string

// The kinds. A Remark is the gateway's own, and stands for lines that are left out, say.
const (
	Kept    TextLineKind = "kept"
	Added   TextLineKind = "added"
	Removed TextLineKind = "removed"
	Remark  TextLineKind = "remark"
)

// maxTextLines bounds the lines of the two texts that are compared.
const maxTextLines = 200_000

// maxRemovedRun bounds the removed lines that are shown in a row, which leaves room for what takes their place.
const maxRemovedRun = 400

func (d *Difference) addText(field, before, after, note string) {
	if !d.shown.Room.Row(0) || len(d.Texts) == maxFieldChanges || strings.Count(before, "\n")+strings.Count(after, "\n") > maxTextLines {
		d.More++
		return
	}
	// Where both texts end every line as Windows does, those ends are no difference.
	if crlf := func(text string) bool { return strings.Count(text, "\r\n") == strings.Count(text, "\n") }; crlf(before) && crlf(after) {
		before, after = strings.ReplaceAll(before, "\r\n", "\n"), strings.ReplaceAll(after, "\r\n", "\n")
	}
	change := TextChange{Name: Shorten(strings.TrimPrefix(field, bodyField+"."), tellingLength), Note: note}
	removedRun := 0
	add := func(line TextLine) {
		if removedRun++; line.Kind != Removed {
			removedRun = 0
		}
		if removedRun == maxRemovedRun+1 {
			change.Cut, line = true, TextLine{Kind: Remark, Text: "more lines are removed here"}
		} else if removedRun > maxRemovedRun {
			return
		}
		d.addLine(&change, line)
	}
	oldNumber, newNumber, inHunks := 1, 1, false
	for line := range strings.Lines(string(diff.Diff("a", []byte(before), "b", []byte(after)))) {
		switch text := strings.TrimSuffix(line[1:], "\n"); {
		case line[0] == '@':
			var oldFrom, newFrom, count int
			_, _ = fmt.Sscanf(line, "@@ -%d,%d +%d,", &oldFrom, &count, &newFrom) // that is how the library writes it
			if skipped := newFrom - newNumber; skipped > 0 {
				add(TextLine{Kind: Remark, Text: unchanged(skipped)})
			}
			oldNumber, newNumber, inHunks = max(oldFrom, 1), max(newFrom, 1), true
		case !inHunks: // the names of the two texts
		case line[0] == '-':
			add(TextLine{Removed, oldNumber, text})
			oldNumber, change.Removed = oldNumber+1, change.Removed+1
		case line[0] == '+':
			add(TextLine{Added, newNumber, text})
			newNumber, change.Added = newNumber+1, change.Added+1
		case line[0] == ' ':
			add(TextLine{Kept, newNumber, text})
			oldNumber, newNumber = oldNumber+1, newNumber+1
		case strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n") && before != "" && after != "":
			add(TextLine{Kind: Remark, Text: "no line break at the end"})
		}
	}
	if rest := strings.Count(strings.TrimSuffix(after, "\n"), "\n") + 2 - newNumber; inHunks && after != "" && rest > 0 {
		add(TextLine{Kind: Remark, Text: unchanged(rest)})
	}
	d.Texts = append(d.Texts, change)
}

// addLine adds as much of a line as there is room for.
func (d *Difference) addLine(change *TextChange, line TextLine) {
	const tagsOfLine = 2 // a line has more tags than a plain row
	d.shown.Room -= tagsOfLine * 40
	row := d.shown.Row(line.Text)
	if change.Cut = change.Cut || row == nil || len(row[0]) != len(line.Text); row != nil {
		line.Text = row[0]
		change.Lines = append(change.Lines, line)
	}
}

func unchanged(lines int) string {
	if lines == 1 {
		return "1 unchanged line"
	}
	return fmt.Sprint(lines, " unchanged lines")
}
