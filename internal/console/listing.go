package console

import (
	"slices"
	"strings"

	"toolgate/internal/call"
	"toolgate/internal/display"
)

// Listing is a query, some headers or a body, as a page lists it.
type Listing struct {
	Lines []Line
	// Cut says that there was no room for all of it.
	Cut bool
}

// Line is a line of a Listing.
type Line struct {
	display.Line
	// Cause says that a rule matched its value. Parts has the parts of that value which did, unless all of it did.
	Cause bool
	Parts []display.Span
	// Moved says that the page shows its value elsewhere.
	Moved bool
}

// NewListing lists lines that no rule has matched.
func NewListing(lines []display.Line) Listing {
	listing := Listing{Lines: make([]Line, len(lines))}
	for i, line := range lines {
		listing.Lines[i].Line, listing.Cut = line, listing.Cut || line.Cut
	}
	return listing
}

// causes is what made a call risky.
type causes struct {
	// fields are in lower case, and so are the keys of parts.
	fields []string
	parts  map[string][]display.Span
}

func newCauses(reasons []call.Reason, parts map[string][]display.Span) causes {
	c := causes{parts: map[string][]display.Span{}}
	for _, reason := range reasons {
		for _, e := range reason.Evidence {
			c.fields = append(c.fields, strings.ToLower(e.Field))
		}
	}
	for field, spans := range parts {
		c.parts[strings.ToLower(field)] = spans
	}
	return c
}

// maxHighlights bounds the parts that are marked in one listing. A value with more is marked as a whole.
const maxHighlights = 1000

// list is NewListing with the causes marked.
func (c causes) list(lines []display.Line) Listing {
	listing, left := NewListing(lines), maxHighlights
	for i := range listing.Lines {
		line := &listing.Lines[i]
		field := strings.ToLower(line.Field)
		_, path, _ := strings.Cut(field, ".")
		asParam := "param." + path
		line.Cause = slices.ContainsFunc(c.fields, func(cause string) bool {
			return cause == asParam || strings.Contains(cause, ".") && (field == cause || strings.HasPrefix(field, cause+"."))
		})
		parts := slices.Concat(c.parts[field], c.parts[asParam])
		if len(parts) > left || !line.HasValue || line.Masked { // masking moves the parts
			line.Cause = line.Cause || len(parts) > 0
		} else {
			line.Parts, left = parts, left-len(parts)
		}
	}
	return listing
}
