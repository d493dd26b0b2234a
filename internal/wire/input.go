package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolgate/config"
	"toolgate/internal/refusal"
)

// The gateway's own routes ignore nothing that they are sent. Whoever approves a
// call with {"body": {"amount": 150}} must not be left believing that it changed the amount.

// ReadQuery parses the query of a route that reads only these names, each once.
func ReadQuery(raw string, names ...string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, refusal.New(refusal.InvalidRequest, "The query cannot be read: %v.", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(names, name) {
			return nil, unknownName("query parameter", name, names)
		}
		if len(query[name]) > 1 {
			return nil, refusal.New(refusal.InvalidRequest, "The query gives %q more than once. Give it one value.", name)
		}
	}
	return query, nil
}

// ReadBody decodes a JSON object into a struct that has a field for each of its
// members. An empty body is an empty object.
func ReadBody[T any](body []byte, into *T) error {
	if body = trimJSON(body); len(body) == 0 {
		return nil
	}
	err := json.Unmarshal(body, into, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	misfit, ok := errors.AsType[*json.SemanticError](err)
	if !ok || !jsontext.Value(body).IsValid() {
		return refusal.New(refusal.InvalidRequest, "The body %s.", describeSyntax(err))
	}
	switch name := fieldName(misfit.JSONPointer); {
	case errors.Is(err, json.ErrUnknownName):
		return unknownName("field", name, fieldsOf(misfit.GoType))
	case misfit.JSONPointer == "":
		return refusal.New(refusal.InvalidRequest, "The body must be a JSON object.")
	default:
		return refusal.New(refusal.InvalidRequest, "The field %.100q must be %s.", name, describeType(misfit.GoType))
	}
}

// trimJSON drops white space, and the byte order mark that Windows tools write.
func trimJSON(text []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))) }

func unknownName(kind, name string, known []string) error {
	advice := config.Suggest(name, known)
	switch {
	case len(known) == 0:
		advice = "; it takes none."
	case advice == "":
		advice = "; it takes " + strings.Join(known, ", ") + "."
	}
	return refusal.New(refusal.InvalidRequest, "Nothing was done. This route has no %s %.100q%s", kind, name, advice)
}

func fieldName(at jsontext.Pointer) string { return strings.Join(slices.Collect(at.Tokens()), ".") }

// fieldsOf lists a struct's JSON names.
func fieldsOf(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "of another type"
	}
}

// describeSyntax says what is wrong with a text that was meant as JSON.
func describeSyntax(err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return "is not JSON"
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("has the field %.100q twice", fieldName(syntax.JSONPointer))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "is not JSON: it ends too soon, so a closing bracket or quote may be missing"
	default:
		return fmt.Sprintf("is not JSON: %v after byte %d", syntax.Err, syntax.ByteOffset)
	}
}
