package request

import (
	"bytes"
	"errors"
	"strings"

	"toolgate/internal/refusal"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// checkJSON accepts only what every parser reads alike. gjson, which checks
// nothing, is then safe to walk it.
func checkJSON(value []byte, nesting int) error {
	if nestedDeeper(value, nesting) {
		return refuseNesting(nesting)
	}
	if !jsontext.Value(value).IsValid() {
		return refuseJSON(value)
	}
	return nil
}

func readJSON(data []byte, nesting int) (document, error) {
	value := bytes.TrimPrefix(data, []byte(bom))
	if err := checkJSON(value, nesting); err != nil {
		return document{}, err
	}
	text := asText(data)
	root := gjson.Parse(strings.TrimSpace(strings.TrimPrefix(text, bom)))
	return document{format: jsonBody, text: text, json: value, root: jsonNode(&root).indexed()}, nil
}

// wellFormed reports whether data is JSON, duplicate keys or not.
func wellFormed(data []byte) bool {
	return jsontext.Value(bytes.TrimPrefix(data, []byte(bom))).IsValid(jsontext.AllowDuplicateNames(true))
}

func nestedDeeper(data []byte, limit int) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= limit {
		return false
	}
	depth := 0
	for i := 0; i < len(data) && depth <= limit; i++ {
		switch data[i] {
		case '"':
			i = closingQuote(data, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	return depth > limit
}

// closingQuote returns where the string that opens at data[i] ends.
func closingQuote(data []byte, i int) int {
	for i++; i < len(data) && data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i
}

func refuseNesting(limit int) *refusal.Error {
	return refusal.New(refusal.InvalidRequest, "The request nests values more than %d levels deep.", limit)
}

func refuseJSON(invalid []byte) *refusal.Error {
	d := jsontext.NewDecoder(bytes.NewBuffer(invalid))
	_, err := d.ReadValue()
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return refusal.New(refusal.InvalidRequest, "The body is not valid JSON: more follows the value that ends at byte %d.", d.InputOffset())
	case !ok:
		return refusal.New(refusal.InvalidRequest, "The body is not valid JSON: it holds no value.")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return refusal.New(refusal.InvalidRequest, "The JSON body has the key %q twice, and servers differ on which counts. Send it once.",
			shorten(syntax.JSONPointer.LastToken(), maxShown))
	}
	return refusal.New(refusal.InvalidRequest, "The body is not valid JSON: %v, at byte %d.", syntax.Err, syntax.ByteOffset)
}

// appendQuoted appends text as a JSON string.
func appendQuoted(dst []byte, text string) []byte {
	// The only error is invalid UTF-8, which it replaces.
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}
