package compensate

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"toolgate/internal/request"
)

// Change is a value that an undo would restore, and that has changed since its step.
type Change struct {
	// Field is as the undo names it. If that is an object, Members leads down to the value.
	Field   string   `cbor:"1,keyasint"`
	Members []string `cbor:"2,keyasint,omitempty"`
	// Before is what the undo would restore, After what the step left, and Now what the check found.
	Before Seen `cbor:"3,keyasint"`
	After  Seen `cbor:"4,keyasint"`
	Now    Seen `cbor:"5,keyasint"`
}

// Seen is a value as JSON, or else the words for why there is none.
type Seen struct {
	JSON    string `cbor:"1,keyasint,omitempty"`
	Instead string `cbor:"2,keyasint,omitempty"`
}

// maxChangesPerField bounds the members of one object that are listed. Past it, the object is one change.
const maxChangesPerField = 50

// changes compares the fields that the check's task and those after it restore. It
// also returns the names of those that have changed.
func (c *Check) changes(now *request.Answer) (changes []Change, fields []string) {
	answers := [moments]*request.Answer{before: c.Own.Before, after: cmp.Or(c.Own.Cleared, c.Own.After), current: now}
	if l := c.Later; l != nil {
		answers[laterBefore], answers[laterAfter], answers[laterChecked], answers[laterUndone] = l.Before, l.After, l.Checked, l.Undone
	}
	for _, undo := range c.undos[c.Task.Action:] {
		for _, name := range undo.Guarded {
			if slices.Contains(fields, name) {
				continue
			}
			f, _ := request.ParseField(name) // it was parsed when the undo was planned
			var t trace
			for moment, answer := range answers {
				t[moment] = sighting{answer: answer, value: request.Restored(f, answer), isMCP: c.Read.MCP != ""}
			}
			found := c.compare(t, name, nil)
			if len(found) > maxChangesPerField {
				found = []Change{t.change(name, nil)}
			}
			if len(found) > 0 {
				changes, fields = append(changes, found...), append(fields, name)
			}
		}
	}
	return changes, fields
}

// The moments at which a value is looked at. The later ones are those of Check.Later.
const (
	before = iota
	after
	current
	laterBefore
	laterAfter
	laterChecked
	laterUndone
	moments
)

// trace is one value through time.
type trace [moments]sighting

// sighting is a value in one answer, which is nil if there was no such moment.
type sighting struct {
	answer *request.Answer
	value  request.Value
	isMCP  bool
}

// compare goes down into objects, so that each member may be unchanged in its own way.
func (c *Check) compare(t trace, field string, path []string) (found []Change) {
	if restored := t[current].same(t[before]) && !c.behindStuck; restored || t[current].same(t[after]) || t.movedByOwnUndo() {
		return nil
	}
	var members [moments]map[string]request.Value
	for moment, s := range t {
		if s.answer != nil && s.present() {
			members[moment] = s.value.Members()
		}
	}
	if members[after] == nil || members[current] == nil {
		return []Change{t.change(field, path)}
	}
	names := maps.Clone(members[after])
	maps.Copy(names, members[current])
	for _, name := range slices.Sorted(maps.Keys(names)) {
		below := t
		for moment := range below {
			below[moment].value = members[moment][name]
		}
		found = append(found, c.compare(below, field, append(slices.Clip(path), name))...)
	}
	return found
}

// movedByOwnUndo recognises a value that the upstream keeps itself, such as a version
// or a time. A later step of the saga found it as this step left it and moved it, that
// step's undo moved it again, and it is still what the undo's own answer showed.
func (t trace) movedByOwnUndo() bool {
	return t[laterChecked].answer != nil && t[laterUndone].value.JSON() != nil && t[current].same(t[laterUndone]) &&
		t[laterBefore].same(t[after]) && !t[laterAfter].same(t[laterBefore]) && !t[laterUndone].same(t[laterChecked]) &&
		t[current].value.Kind() != request.Object
}

func (t trace) change(field string, path []string) Change {
	return Change{Field: field, Members: path, Before: t[before].seen(), After: t[after].seen(), Now: t[current].seen()}
}

func (s sighting) present() bool { return found(s.answer) }

func (s sighting) same(other sighting) bool {
	switch {
	case s.answer == nil || other.answer == nil || s.present() != other.present():
		return false
	case !s.present() && !s.isMCP:
		return true
	case !s.present(), s.value.Kind() == request.Unreadable:
		// Only its text tells one error of a tool from another.
		return bytes.Equal(s.answer.Body, other.answer.Body)
	default:
		return s.value.Equal(other.value)
	}
}

func (s sighting) seen() Seen {
	switch {
	case s.answer == nil, s.present() && s.value.Kind() == request.Unreadable:
		return Seen{Instead: "(unreadable)"}
	case !s.present() && s.isMCP:
		return Seen{Instead: "(the read gave an error)"}
	case !s.present():
		return Seen{Instead: "(not found)"}
	case s.value.Kind() == request.Missing:
		return Seen{Instead: "(missing)"}
	default:
		return Seen{JSON: string(s.value.JSON())}
	}
}
