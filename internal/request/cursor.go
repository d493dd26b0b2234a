package request

import (
	"slices"
	"strconv"
)

// Cursor follows some response fields during a descent into a JSON answer. It matches
// names as redaction does, leaning toward a match.
type Cursor struct {
	rest redaction
	// restart has the whole fields, if they may begin at any depth.
	restart redaction
}

// NewCursor stands at the root of an answer. It ignores fields that are not under response.
func NewCursor(fields []Field) Cursor { return Cursor{rest: newRedaction(RootResponse, fields)} }

// AtAnyDepth returns a cursor that also takes each value below it for the root.
func (c Cursor) AtAnyDepth() Cursor { return Cursor{rest: c.rest, restart: c.rest} }

// OnField reports whether the cursor has reached one of its fields.
func (c Cursor) OnField() bool { return c.rest.masks() }

// Astray reports whether none of its fields is here or below.
func (c Cursor) Astray() bool { return len(c.rest) == 0 }

// Element goes down into a list.
func (c Cursor) Element(index int) Cursor { return c.enter(c.rest, strconv.Itoa(index)) }

// Member goes down into an object, which may stand where a field expects a list of them.
func (c Cursor) Member(name string) Cursor {
	from := slices.Clip(c.rest)
	for _, path := range c.rest {
		if len(path) > 0 && path[0].kind == everyElement {
			from = from.with(path[1:])
		}
	}
	return c.enter(from, name)
}

func (c Cursor) enter(from redaction, name string) Cursor {
	below := from.enter(name)
	if len(below) == 0 {
		return Cursor{rest: c.restart, restart: c.restart}
	}
	below = slices.Clip(below)
	for _, path := range c.restart {
		below = below.with(path)
	}
	return Cursor{rest: below, restart: c.restart}
}
