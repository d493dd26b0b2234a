package web

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"toolgate/internal/refusal"
)

// filterKind is how a filter is typed in.
type filterKind string

const (
	// A textFilter suggests its options, and a choiceFilter takes only those.
	textFilter   filterKind = "text"
	searchFilter filterKind = "search"
	choiceFilter filterKind = "choice"
	dayFilter    filterKind = "date"
	// A keptFilter is set by a link. The form passes it on.
	keptFilter filterKind = "hidden"
)

// filter is one query parameter that narrows a list.
type filter struct {
	Name, Label, Example string
	Kind                 filterKind
	Options              []string
	// Rare puts it under "More filters".
	Rare bool

	// Value is as it was given, and Without leads to the same list without it.
	Value, Without string
	// Shown is how to say the value, where that is of no use to a person.
	Shown string
}

// filters is the form above any list, which the template "filters" draws.
type filters struct {
	Path         string
	Common, Rare []filter
	// Active are those that have values, and Query has those values.
	Active []filter
	Query  url.Values
}

func newFilters(path string, query url.Values, all ...filter) filters {
	form := filters{Path: path, Query: url.Values{}}
	for _, f := range all {
		if value := strings.TrimSpace(query.Get(f.Name)); value != "" {
			form.Query.Set(f.Name, value)
		}
	}
	for _, f := range all {
		f.Kind = cmp.Or(f.Kind, textFilter)
		if f.Value = form.Query.Get(f.Name); f.Value != "" {
			f.Without = form.Link(f.Name, "")
			form.Active = append(form.Active, f)
			if f.Kind == choiceFilter && !slices.Contains(f.Options, f.Value) {
				f.Options = append([]string{f.Value}, f.Options...)
			}
		}
		if f.Rare {
			form.Rare = append(form.Rare, f)
		} else {
			form.Common = append(form.Common, f)
		}
	}
	return form
}

// Link leads to the first page of the list, with its filters changed by names and values in turn.
func (f filters) Link(changes ...string) string { return linkTo(f.Path, f.Query, changes...) }

// periodFilters are read by every list that has times.
var periodFilters = []filter{
	{Name: "day", Label: "Day (UTC)", Kind: dayFilter},
	{Name: "since", Label: "Since", Example: "20m, 3d or a date", Rare: true},
	{Name: "until", Label: "Until", Example: "2026-03-01T09:30:00Z", Rare: true},
}

// keepForm takes an error from listing something. If the filter is what is wrong, the page says
// so above the form, which still has what was typed. Any other error is returned.
func (p *page) keepForm(err error) (refused bool, _ error) {
	if mistake, ok := errors.AsType[*refusal.Error](err); ok && (mistake.Code == refusal.InvalidRequest || mistake.Code == refusal.BodyTooLarge) {
		p.refuse(mistake)
		return true, nil
	}
	return false, err
}

// linkTo is a path with a query, changed by names and values in turn. An empty value leaves its name out.
func linkTo(path string, query url.Values, changes ...string) string {
	changed := url.Values{}
	maps.Copy(changed, query)
	for pair := range slices.Chunk(changes, 2) {
		changed.Set(pair[0], pair[1])
	}
	maps.DeleteFunc(changed, func(name string, _ []string) bool { return changed.Get(name) == "" })
	return strings.TrimSuffix(path+"?"+changed.Encode(), "?")
}

// pager leads from a page of a list to those around it. The template "pager" draws it.
type pager struct {
	Before, After []link
	// Place is empty where the pages cannot be counted.
	Place string
}

// numberedPager is for a list whose pages count from 1.
func numberedPager(number, pages int, path string, query url.Values) (p pager) {
	if number > 1 {
		p.Before = []link{{linkTo(path, query, "page", strconv.Itoa(number-1)), "Previous"}}
	}
	if number < pages {
		p.After = []link{{linkTo(path, query, "page", strconv.Itoa(number+1)), "Next"}}
	}
	if pages > 1 {
		p.Place = "Page " + formatNumber(number) + " of " + formatNumber(pages)
	}
	return p
}

// turnTo returns the items of the page that the query asks for, or of the nearest one.
func turnTo[T any](items []T, each int, path string, query url.Values) ([]T, pager) {
	asked, _ := strconv.Atoi(query.Get("page")) // anything else is the first
	pages := max(1, (len(items)+each-1)/each)
	number := min(max(asked, 1), pages)
	return items[(number-1)*each : min(number*each, len(items))], numberedPager(number, pages, path, query)
}

// maxTrail bounds the earlier cursors that a link carries.
const maxTrail = 12

// cursorPager is for a list that is walked from its newest item. A cursor leads only to older ones,
// so each link carries the cursors of the pages before it, with "0" for the first page.
func (r request) cursorPager(f filters, older string) (p pager) {
	const first = "0"
	cursor, trail := r.query.Get("cursor"), strings.Fields(r.query.Get("back"))
	at := func(cursor string, trail []string) string {
		return f.Link("cursor", cursor, "back", strings.Join(trail, " "), "limit", r.query.Get("limit"))
	}
	if last := len(trail) - 1; cursor != "" && (last < 0 || trail[last] != first) {
		p.Before = []link{{at("", nil), "Newest"}}
		if last >= 0 {
			p.Before = append(p.Before, link{at(trail[last], trail[:last]), "Newer"})
		}
	} else if cursor != "" {
		p.Before = []link{{at("", nil), "Newer"}}
	}
	if older != "" {
		trail = append(trail, cmp.Or(cursor, first))
		p.After = []link{{at(older, trail[max(0, len(trail)-maxTrail):]), "Older"}}
	}
	return p
}
