package request

import (
	"bytes"

	"toolgate/internal/refusal"
)

// This file is about NDJSON that is labelled as JSON, as clients of search engines send it.
// Some servers read its first line and others all of them, so it has no fields.

var errJSONLines = refusal.New(refusal.InvalidRequest,
	"The body has several JSON values, one to a line, and the policy reads or redacts a field of it. Send each value in a request of its own.")

// readJSONOrLines is readJSON, except that it also accepts a JSON value on each line.
func readJSONOrLines(data []byte, nesting int) (document, error) {
	doc, wholeErr := readJSON(data, nesting)
	if wholeErr == nil {
		return doc, nil
	}
	number, values := 0, 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte(bom))) {
		if number++; len(bytes.Trim(line, " \t\r\n")) == 0 {
			continue
		}
		switch err := checkJSON(line, nesting); {
		case err == nil:
			values++
		case values == 0:
			return document{}, wholeErr
		default:
			return document{}, refusal.New(refusal.InvalidRequest, "In line %d: %v", number, err)
		}
	}
	if values == 0 {
		return document{}, wholeErr
	}
	doc = concealed(asText(data))
	doc.jsonLines = true
	return doc, nil
}

// CheckRedaction refuses a body of JSON lines that may have one of these fields, which could not be found to be masked.
func (in *Input) CheckRedaction(redact []Field) error {
	if in.body.jsonLines && len(newRedaction(RootBody, redact)) > 0 {
		return errJSONLines
	}
	return nil
}
