package web

import (
	"net/url"
	"slices"
	"strings"

	"toolgate/internal/call"
)

// pileSize is how many of a pile's items one page shows.
const pileSize = 25

// pile is the calls that a rewind, or its preview, has the same thing to say about.
// A page shows the start of each pile, or any stretch of the one that `show` names.
type pile[T any] struct {
	// Name is its value of `show`, and Tone its class.
	Name, Title, Note, Tone string
	// Items are those that are shown, of Total.
	Items []T
	Total int
	// All leads to the pile by itself, where some of it is left out.
	All   string
	Pager pager
}

// piles is those of a page, with what needs attention first.
type piles[T any] struct {
	// Counted has all that are not empty, and Shown those of them that the page lists.
	Counted, Shown []*pile[T]
	// Back leads from one pile to all of them.
	Back string
}

// newPiles takes piles that have all their Items, and cuts them down to what the query asks for.
func newPiles[T any](path string, query url.Values, all ...*pile[T]) piles[T] {
	found := piles[T]{Counted: slices.DeleteFunc(all, func(p *pile[T]) bool { return len(p.Items) == 0 })}
	found.Shown = found.Counted
	for _, p := range found.Counted {
		if p.Total = len(p.Items); p.Name == query.Get("show") {
			p.Items, p.Pager = turnTo(p.Items, pileSize, path, query)
			found.Shown, found.Back = []*pile[T]{p}, linkTo(path, query, "show", "", "page", "")
		} else if p.Total > pileSize {
			p.Items, p.All = p.Items[:pileSize], linkTo(path, query, "show", p.Name, "page", "")
		}
	}
	return found
}

// callList is calls in one field of a form, since a form may have only so many fields.
type callList []call.ID

func (l callList) String() string {
	ids := make([]string, len(l))
	for i, id := range l {
		ids[i] = string(id)
	}
	return strings.Join(ids, " ")
}

func readCallList(text string) (l callList) {
	for id := range strings.FieldsSeq(text) {
		l = append(l, call.ID(id))
	}
	return l
}
