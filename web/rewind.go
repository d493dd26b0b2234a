package web

import (
	"net/url"
	"slices"

	"toolgate/compensate"
)

// progress is how far a rewind has got.
type progress struct {
	piles[*moment]
	// ToGo counts the calls that the gateway has still to undo, and Ended the others.
	ToGo, Ended int
}

// newProgress takes a rewind's steps, oldest first, and also returns those that it shows.
func newProgress(s *compensate.Saga, moments []*moment, query url.Values) (_ progress, shown []*moment) {
	var (
		left      = &pile[*moment]{Name: "left", Title: "Left for a person", Tone: "bad"}
		toDo      = &pile[*moment]{Name: "todo", Title: "Still to undo", Tone: "is-held"}
		unchecked = &pile[*moment]{Name: "unchecked", Title: "Undone without a check", Tone: "warn"}
		undone    = &pile[*moment]{Name: "undone", Title: "Undone", Tone: "good"}
		dealtWith = &pile[*moment]{Name: "resolved", Title: "Dealt with by a person"}
		needless  = &pile[*moment]{Name: "none", Title: "Needed no undo"}
	)
	if s.State == compensate.NeedsAttention {
		toDo.Note = "These wait behind a newer call that is left."
	}
	for _, m := range slices.Backward(moments) {
		into := toDo
		switch {
		case m.Undo.Stuck():
			into = left
		case m.Undo == compensate.Undone && m.Unchecked:
			into = unchecked
		case m.Undo == compensate.Undone:
			into = undone
		case m.Undo == compensate.Resolved:
			into = dealtWith
		case m.Undo == compensate.NoUndo:
			into = needless
		}
		into.Items = append(into.Items, m)
	}
	p := progress{ToGo: len(toDo.Items), Ended: len(moments) - len(toDo.Items)}
	p.piles = newPiles(sagaLink(s.ID), query, left, toDo, unchecked, undone, dealtWith, needless)
	for _, listed := range p.Shown {
		shown = append(shown, listed.Items...)
	}
	return p, shown
}
