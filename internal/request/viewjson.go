package request

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Why a body that has fields cannot be given as JSON.
var (
	errTooLargeForJSON = errors.New("it is too large")
	errAmbiguousJSON   = errors.New("it has a name twice, or something else that programs read in different ways")
)

// JSON returns all of the body as JSON, masked as its Layout is, with numbers as they
// were sent. A form is nested as rules read it. It is nil for any other kind of body.
func (v *View) JSON(limit int) (jsontext.Value, error) {
	out := boundedBuffer{room: limit}
	switch v.body.format {
	case jsonBody:
		writeJSON(&out, v.jsonLines)
	case formBody:
		if err := v.writeFormAsJSON(&out, limit); err != nil {
			return nil, err
		}
	default:
		return nil, nil
	}
	switch value := jsontext.Value(out.text.Bytes()); {
	case out.room < 0:
		return nil, errTooLargeForJSON
	case !value.IsValid():
		return nil, errAmbiguousJSON
	default:
		return value, nil
	}
}

// writeFormAsJSON builds a tree of its own from the masked parts, so it never sees a redacted value.
func (v *View) writeFormAsJSON(out io.Writer, limit int) error {
	if v.body.form.malformed {
		return errAmbiguousJSON
	}
	root, size := &branch{}, 0
	for p := range v.parts(&v.body.form, RootBody) {
		if size += len(p.value) + 1; size > limit {
			return errTooLargeForJSON
		}
		path, _ := splitName(nil, p.name)
		root.put(path, p.value, p.doubtful && !p.redacted)
	}
	if root.repeated || root.doubtful {
		return errAmbiguousJSON
	}
	root.sortLists()
	_, _ = out.Write(node{kind: Object, branch: root}.appendJSON(nil)) // the caller looks at the room that is left
	return nil
}

// boundedBuffer fails once more than its room has been written to it.
type boundedBuffer struct {
	text bytes.Buffer
	room int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.room -= len(p); b.room < 0 {
		return 0, errTooLargeForJSON
	}
	return b.text.Write(p)
}
