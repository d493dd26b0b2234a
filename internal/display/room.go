package display

import "strings"

// CutMark ends text that goes on, and RestMark stands for the lines that follow.
const (
	CutMark  = "‹cut short›"
	RestMark = "‹the rest is not shown›"
)

// Room is what is left of a page for some of an agent's or an upstream's text. It is in
// bytes of HTML, which is the form that costs most: one byte may become forty.
type Room int

const (
	keptBack = 80 << 10
	// lastRoom is the least in which a row is begun, so that the last ones are not all cut to nothing.
	lastRoom = 2 << 10
	// These are the costs of a row's tags, a mark's tags, a mark's text and an escape.
	rowCost, tagCost, markCost, escapeCost = 40, 25, 14, 6
	// breakCost is a line break's share of the mark that stands for a run of blank lines.
	breakCost = 5
)

// Row pays for one more row at a depth of indentation, or reports that there is no room for it.
func (r *Room) Row(indent int) bool {
	*r -= Room(rowCost + 2*indent)
	return *r >= lastRoom
}

// Take is Clip, and pays for what it returns. It leaves keptBack, or half of a small
// room, so that one long value cannot hide those after it.
func (r *Room) Take(text string) (shown string, cut bool) {
	shown, cut = r.take(text, oneLine)
	return Visible(shown), cut
}

// Keep is Take for text that is shown with its lines. It leaves the marking to VisibleLines.
func (r *Room) Keep(text string) (kept string, cut bool) { return r.take(text, manyLines) }

func (r *Room) take(text string, in setting) (string, bool) {
	kept, cost, cut := clip(text, max(*r/2, *r-keptBack), in)
	*r -= cost
	return kept, cut
}

// Table fits rows of text into a Room.
type Table struct {
	Room Room
	// Cut says that a row was cut short or left out.
	Cut bool
}

// Row returns what Keep does of each cell, or nil if there is no room for them.
func (t *Table) Row(cells ...string) []string {
	if t.Room -= Room(rowCost * len(cells)); !t.Room.Row(0) {
		t.Cut = true
		return nil
	}
	shown := make([]string, len(cells))
	for i, cell := range cells {
		var cut bool
		shown[i], cut = t.Room.Keep(cell)
		t.Cut = t.Cut || cut
	}
	return shown
}

// Clip is Visible for as much of text as fits. If that is not all, it ends with CutMark.
func Clip(text string, room Room) string {
	kept, _, _ := clip(text, room, oneLine)
	return Visible(kept)
}

func clip(text string, room Room, in setting) (kept string, cost Room, cut bool) {
	for at, c := range characters(text, in) {
		switch {
		case c.deceives:
			cost += tagCost + markCost
		case c.rune == '‹': // the text may have marks in it already
			cost += tagCost + Room(c.size)
		case c.rune == '\n':
			cost += breakCost
		case strings.ContainsRune(`"'&<>`, c.rune):
			cost += escapeCost
		default:
			cost += Room(c.size)
		}
		if cost > room {
			return text[:at] + CutMark, cost, true
		}
	}
	return text, cost, false
}
