package web

import (
	"net/http"
	"strings"

	"toolgate/internal/display"
)

// These bound the rows of a diff. The request and the snapshot are shown beside it.
const (
	maxDiff               = 200
	diffRoom display.Room = 64 << 10
)

// difference is a field whose value in a request is not the one in its snapshot.
// A side that lacks the field is empty.
type difference struct{ Field, Now, Then string }

type diff struct {
	Rows []difference
	// Same counts the fields that are sent unchanged, and More the rows left out.
	Same, More int
	// Whole says that the method makes the rows all that changes. A POST or a tool may do anything.
	Whole bool
	// Partial says that only what is shown of the two bodies was compared.
	Partial bool

	shown display.Table
}

func (d *diff) add(field, now, then string) {
	var row []string
	if len(d.Rows) < maxDiff {
		row = d.shown.Row(strings.TrimPrefix(field, "body."), now, then)
	}
	if row == nil {
		d.More++
		return
	}
	d.Rows = append(d.Rows, difference{row[0], row[1], row[2]})
}

// Diff compares the request's body with the snapshot, field by field. PUT and
// DELETE take away what they do not mention, and any method the rest of a list
// or value that it replaces. A field that a cut body does not show may still be in it,
// and so is not listed.
func (v callView) Diff() diff {
	unseen := v.Request.BodyCut || v.Request.NotKept != "" || v.Withheld != ""
	d := diff{Partial: unseen || v.Before.BodyCut, shown: display.Table{Room: diffRoom}}
	hasValue := func(line display.Line) bool { return line.Field != "" && line.Value != "" }
	unmentioned := map[string]string{}
	for _, line := range v.Before.Body {
		if hasValue(line) {
			unmentioned[line.Field] = line.Value
		}
	}
	replaced := map[string]bool{"body": v.Call.Method == http.MethodPut || v.Call.Method == http.MethodDelete}
	d.Whole = replaced["body"] || v.Call.Method == http.MethodPatch
	for _, line := range v.Request.Body {
		if line.Field != "body" && (hasValue(line) || strings.HasSuffix(line.Text, "[")) {
			replaced[line.Field] = true
		}
		switch now := unmentioned[line.Field]; {
		case !hasValue(line) || v.Call.Method == http.MethodDelete:
			continue
		case now == "" && v.Before.BodyCut:
		case !line.Masked && !line.Cut && (now == line.Value || strings.HasPrefix(v.Request.Format, "form") && `"`+now+`"` == line.Value):
			d.Same++
		default:
			d.add(line.Field, now, line.Value)
		}
		delete(unmentioned, line.Field)
	}
	if unseen {
		return d
	}
	for _, line := range v.Before.Body {
		if now := unmentioned[line.Field]; now != "" && under(line.Field, replaced) {
			d.add(line.Field, now, "")
		}
	}
	return d
}

func under(field string, parents map[string]bool) bool {
	for i := range field {
		if field[i] == '.' && parents[field[:i]] {
			return true
		}
	}
	return false
}
