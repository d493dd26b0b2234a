package web

import (
	"net/http"
	"strings"

	"toolgate/internal/display"
)

// maxDiff bounds the rows of a diff. The request and the snapshot are shown whole beside it.
const maxDiff = 200

// difference is a field whose value in a request is not the one in its snapshot.
// A side that lacks the field is empty.
type difference struct{ Field, Now, Then string }

type diff struct {
	Rows []difference
	// Same counts the fields that are sent unchanged, and More the rows left out.
	Same, More int
	// Whole says that the method makes the rows all that changes. A POST or a tool may do anything.
	Whole bool
}

func (d *diff) add(field, now, then string) {
	if len(d.Rows) == maxDiff {
		d.More++
		return
	}
	d.Rows = append(d.Rows, difference{strings.TrimPrefix(field, "body."), now, then})
}

// Diff compares the request's body with the snapshot, field by field. PUT and
// DELETE take away what they do not mention, and any method the rest of a list
// or value that it replaces.
func (v callView) Diff() (d diff) {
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
		case !line.Masked && (now == line.Value || strings.HasPrefix(v.Request.Format, "form") && `"`+now+`"` == line.Value):
			d.Same++
		default:
			d.add(line.Field, now, line.Value)
		}
		delete(unmentioned, line.Field)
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
