package display

import (
	"strings"
	"unicode/utf8"
)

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
)

// Row pays for one more row at a depth of indentation, or reports that there is no room for it.
func (r *Room) Row(indent int) bool {
	*r -= Room(rowCost + 2*indent)
	return *r >= lastRoom
}

// Take is Clip, and pays for what it returns. It leaves keptBack, or half of a small
// room, so that one long value cannot hide those after it.
func (r *Room) Take(text string) (shown string, cut bool) {
	shown, cost, cut := clip(text, max(*r/2, *r-keptBack))
	*r -= cost
	return shown, cut
}

// Table fits rows of text into a Room.
type Table struct {
	Room Room
	// Cut says that a row was cut short or left out.
	Cut bool
}

// Row returns the cells as they are to be shown, or nil if there is no room for them.
func (t *Table) Row(cells ...string) []string {
	if t.Room -= Room(rowCost * len(cells)); !t.Room.Row(0) {
		t.Cut = true
		return nil
	}
	shown := make([]string, len(cells))
	for i, cell := range cells {
		var cut bool
		shown[i], cut = t.Room.Take(cell)
		t.Cut = t.Cut || cut
	}
	return shown
}

// Clip is Visible for as much of text as fits. If that is not all, it ends with CutMark.
func Clip(text string, room Room) string {
	shown, _, _ := clip(text, room)
	return shown
}

func clip(text string, room Room) (shown string, cost Room, cut bool) {
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		switch {
		case invisible(r), r == utf8.RuneError && size == 1:
			cost += tagCost + markCost
		case r == '‹': // the text may have marks in it already
			cost += tagCost + Room(size)
		case strings.ContainsRune(`"'&<>`, r):
			cost += escapeCost
		default:
			cost += Room(size)
		}
		if cost > room {
			return Visible(text[:at]) + CutMark, cost, true
		}
		at += size
	}
	return Visible(text), cost, false
}
