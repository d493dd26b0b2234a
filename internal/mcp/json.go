// Package mcp speaks the Model Context Protocol: it reads agents' messages,
// calls a server's tools at most once, runs stdio servers, and bridges stdio
// clients. It edits messages as text, so that what it does not know of, and
// every number, passes unchanged.
package mcp

import (
	"crypto/rand"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// JSON is a well-formed value, or "" for one that is absent.
type JSON string

// lenient lets through the half surrogates and repeated names that servers send.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))

// oneLine returns text without its spacing, or "" if it is not JSON.
func oneLine(text []byte) JSON {
	value := jsontext.Value(text).Clone()
	if value.Compact(lenient) != nil {
		return ""
	}
	return JSON(value)
}

// Encode returns a value of the gateway's own as JSON.
func Encode[T any](value T) JSON {
	text, _ := json.Marshal(value, json.Deterministic(true), lenient) // no type here can fail
	return JSON(text)
}

// Get follows a chain of member names.
func (j JSON) Get(names ...string) JSON {
	for _, name := range names {
		if !j.isObject() {
			return ""
		}
		j = JSON(gjson.Get(string(j), gjson.Escape(name)).Raw)
	}
	return j
}

// Text returns a string's value, and "" for any other kind.
func (j JSON) Text() string { return gjson.Parse(string(j)).Str }

func (j JSON) isObject() bool { return strings.HasPrefix(string(j), "{") }
func (j JSON) isArray() bool  { return strings.HasPrefix(string(j), "[") }

// IsString reports whether the value is a string.
func (j JSON) IsString() bool { return strings.HasPrefix(string(j), `"`) }

// Present reports whether there is a value other than null.
func (j JSON) Present() bool { return j != "" && j != "null" }

// Members yields an object's members or, without names, an array's elements.
func (j JSON) Members() iter.Seq2[string, JSON] {
	return func(yield func(string, JSON) bool) {
		if j.isObject() || j.isArray() {
			gjson.Parse(string(j)).ForEach(func(name, value gjson.Result) bool { return yield(name.Str, JSON(value.Raw)) })
		}
	}
}

// With returns an object in which a chain of names leads to value. The value ""
// removes the last member.
func (j JSON) With(value JSON, names ...string) JSON {
	if value == "" && j.Get(names...) == "" {
		return j
	}
	if len(names) > 1 {
		value = j.Get(names[0]).With(value, names[1:]...)
	}
	var members []JSON
	add := func(name string, value JSON) {
		if value != "" {
			members = append(members, Encode(name)+":"+value)
		}
	}
	if j.isObject() {
		for name, old := range j.Members() {
			if name == names[0] {
				old, value = value, ""
			}
			add(name, old)
		}
	}
	add(names[0], value)
	return enclose("{", members, "}")
}

func array(elements []JSON) JSON { return enclose("[", elements, "]") }

func enclose(left string, parts []JSON, right string) JSON {
	var out strings.Builder
	out.WriteString(left)
	for i, part := range parts {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString(string(part))
	}
	out.WriteString(right)
	return JSON(out.String())
}

// messages returns a message, or those of a batch.
func (j JSON) messages() (all []JSON) {
	if !j.isArray() {
		return []JSON{j}
	}
	for _, message := range j.Members() {
		all = append(all, message)
	}
	return all
}

func (j JSON) method() string   { return j.Get("method").Text() }
func (j JSON) isRequest() bool  { return j.Get("method") != "" && j.Get("id").Present() }
func (j JSON) isResponse() bool { return j.Get("result") != "" || j.Get("error").Present() }

// key is the same for every spelling of an id or a token.
func (j JSON) key() string {
	if j.IsString() {
		return `"` + j.Text()
	}
	return strings.TrimSuffix(string(j), ".0")
}

func newID() JSON { return Encode("gateway-" + rand.Text()) }

func newRequest(method string, params JSON) JSON {
	return `{"jsonrpc":"2.0","id":` + newID() + `,"method":` + Encode(method) + `,"params":` + params + `}`
}

func newNotification(method string, params JSON) JSON {
	return `{"jsonrpc":"2.0","method":` + Encode(method) + `,"params":` + params + `}`
}

// NewResult answers the request with that id.
func NewResult(id, result JSON) JSON {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + `}`
}

// Code is a JSON-RPC error code.
type Code int

// The codes that the gateway sends or looks for.
const (
	InvalidRequest     Code = -32600
	methodNotFound     Code = -32601
	parseError         Code = -32700
	InvalidParams      Code = -32602
	InternalError      Code = -32603
	headerMismatch     Code = -32020
	missingCapability  Code = -32021
	unsupportedVersion Code = -32022
)

// NewError refuses the request with that id, which is "" if it is not known.
func NewError(id JSON, code Code, message string) JSON {
	if id == "" {
		id = "null"
	}
	return `{"jsonrpc":"2.0","id":` + id + `,"error":{"code":` + Encode(code) + `,"message":` + Encode(message) + `}}`
}
