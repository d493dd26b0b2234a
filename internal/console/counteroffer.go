package console

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// This file is a request's values as a reviewer edits them for a counter-offer, and as they are shown afterwards.

// These bound what a page offers to edit. All of it comes back with the page's form.
const (
	maxEditable, maxEditableBytes = 100, 32 << 10
	maxEditableValue              = 16 << 10
	// maxEditableField is below the length at which a request.Leaf has its names shortened.
	maxEditableField = 100
	// maxLeavesRead bounds the search of a large body for the values that a rule matched.
	maxLeavesRead = 20_000
)

// Notation is how a value is written in its input.
type Notation string

// The notations.
const (
	AsText    Notation = "text"
	AsNumber  Notation = "number"
	AsBoolean Notation = "boolean"
	// AsQuoted is a JSON string. It is for text that a browser would alter, or that has characters which could deceive.
	AsQuoted Notation = "quoted"
)

// EditableValue is one value of a request's query or body.
type EditableValue struct {
	Field    string
	Notation Notation
	// Text is what its input starts with. Any line break in it is "\n".
	Text string
	// crlf says that the request has "\r\n" for each of those.
	crlf bool
}

// Editable is the values of a request that a page offers to change, in the order sent.
type Editable struct {
	Values []EditableValue
	// Partial says that the request has others.
	Partial bool
}

// Editable is CallPage's, for reading the form that such a page has sent.
func (q *Queries) Editable(ctx context.Context, r approvals.Reviewer, id call.ID) (Editable, error) {
	found, err := q.read(ctx, r, id)
	if err != nil {
		return Editable{}, err
	}
	return found.editable(), nil
}

// leaves yields the first values of the query and the body.
func (found *Inspection) leaves(yield func(request.Leaf) bool) {
	if found.Request == nil {
		return
	}
	left, stopped := maxLeavesRead, false
	each := func(leaf request.Leaf) bool {
		left--
		stopped = left < 0 || leaf.Kind != request.ListLeaf && !yield(leaf)
		return !stopped
	}
	if found.Request.view.QueryLeaves(each); !stopped {
		found.Request.view.BodyLeaves(each)
	}
}

func (found *Inspection) editable() (e Editable) {
	matched := map[string]bool{}
	for _, reason := range found.Call.Reasons {
		for _, evidence := range reason.Evidence {
			matched[evidence.Field] = true
		}
	}
	sent, size := map[string]int{}, 0
	for leaf := range found.leaves {
		sent[leaf.Field]++
		room := 1
		if matched[leaf.Field] { // the likeliest to be changed, so the others cannot crowd it out
			room = 2
		}
		if len(e.Values) < room*maxEditable && size+len(leaf.Text) <= room*maxEditableBytes {
			if value, ok := newEditable(leaf, found.redact); ok {
				e.Values, size = append(e.Values, value), size+len(value.Text)
				continue
			}
		}
		e.Partial = true
	}
	e.Values = slices.DeleteFunc(e.Values, func(v EditableValue) bool {
		e.Partial = e.Partial || sent[v.Field] > 1
		return sent[v.Field] > 1
	})
	return e
}

func newEditable(leaf request.Leaf, redact []request.Field) (v EditableValue, ok bool) {
	if leaf.Masked || leaf.Kind == request.BinaryLeaf || len(leaf.Field) > maxEditableField || len(leaf.Text) > maxEditableValue || !utf8.ValidString(leaf.Text) {
		return v, false
	}
	if field, err := request.ParseField(leaf.Field); err != nil || field.Name() == "" || field.Redacted(redact) {
		return v, false
	}
	v = EditableValue{Field: leaf.Field, Notation: AsText, Text: leaf.Text}
	crlfs := strings.Count(leaf.Text, "\r\n")
	switch {
	case leaf.Kind == request.OtherLeaf && (leaf.Text == "true" || leaf.Text == "false"):
		v.Notation = AsBoolean
	case leaf.Kind == request.OtherLeaf:
		v.Notation = AsNumber
		return v, jsontext.Value(leaf.Text).Kind() == '0' // null, [] and {} are the only values of their types
	case display.VisibleLines(leaf.Text) != leaf.Text, crlfs > 0 && crlfs != strings.Count(leaf.Text, "\n"):
		v.Notation, v.Text = AsQuoted, quoteVisibly(leaf.Text)
	default:
		v.Text, v.crlf = strings.ReplaceAll(leaf.Text, "\r\n", "\n"), crlfs > 0
	}
	return v, len(v.Text) <= maxEditableValue
}

// quoteVisibly writes a JSON string in which whatever a person would not see is an escape.
func quoteVisibly(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // it is UTF-8
	var out strings.Builder
	for _, r := range string(quoted) {
		if display.Visible(string(r)) == string(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// normal undoes what a browser does to the line breaks of an input, and drops spaces where they mean nothing.
func (v EditableValue) normal(typed string) string {
	if v.Notation != AsText {
		return strings.TrimSpace(typed)
	}
	return strings.ReplaceAll(typed, "\r\n", "\n")
}

// ChangedBy reports whether what a browser has sent for the value's input is not what that started with.
func (v EditableValue) ChangedBy(typed string) bool { return v.normal(typed) != v.Text }

// Read returns what was typed as JSON of the value's own type. The error is a *refusal.Error.
func (v EditableValue) Read(typed string) (jsontext.Value, error) {
	text := v.normal(typed)
	if v.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	value, kinds, want := jsontext.Value(text), `"`, "text in UTF-8"
	switch v.Notation {
	case AsText:
		if quoted, err := jsontext.AppendQuote(nil, text); err == nil {
			return quoted, nil
		}
	case AsNumber:
		kinds, want = "0", "a number, such as 1500 or 12.50"
	case AsBoolean:
		kinds, want = "tf", "true or false"
	case AsQuoted:
		want = `a JSON string: in double quotes, with \" for a quote and \n for a line break`
	}
	if !value.IsValid() || !strings.ContainsRune(kinds, rune(value.Kind())) {
		return nil, refusal.New(refusal.InvalidRequest, "Nothing was done. The field %s must be %s, and %.40q is not.", v.Field, want, text)
	}
	return value, nil
}

// OfferedChange is one change of the latest counter-offer that stands in a rejected call's place.
type OfferedChange struct {
	Field string
	// Asked and Offered are JSON, or display.Mask. Asked is empty unless it was one plain value.
	Asked, Offered string
}

// offeredChanges masks by today's policy, which may redact more than that of the counter-offer's day.
func (found *Inspection) offeredChanges() (changes []OfferedChange) {
	if found.Call.Amended == nil {
		return nil
	}
	offered, asked := found.Call.Amended.Latest().Changes, map[string]string{}
	for leaf := range found.leaves {
		switch {
		case offered[leaf.Field] == nil || leaf.Kind == request.BinaryLeaf:
		case leaf.Kind == request.OtherLeaf || leaf.Masked:
			asked[leaf.Field] = leaf.Text
		default:
			quoted, _ := jsontext.AppendQuote(nil, Shorten(leaf.Text, maxEditableValue)) // what is not UTF-8 is replaced
			asked[leaf.Field] = string(quoted)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(offered)) {
		change := OfferedChange{Field: name, Asked: asked[name], Offered: string(offered[name])}
		if field, err := request.ParseField(name); err != nil || field.Redacted(found.redact) {
			change.Offered = display.Mask
		}
		changes = append(changes, change)
	}
	return changes
}
