package mcp

import (
	"net/http"
	"slices"
	"strings"

	"toolgate/internal/mask"
	"toolgate/internal/request"
)

// This file applies a mask to what a server says. Fields are looked for in all that is not the
// protocol's own. What is not JSON cannot be searched for them, and gives way to withheldText.

const withheldText = "[withheld by the gateway, which cannot look here for the fields that it must mask]"

// protocolMembers have no data of a tool's, and a client needs them as they are.
var protocolMembers = []string{
	"jsonrpc", "id", "method", "code", "isError", "resultType", "requestId", "requestState", "nextCursor", "cacheScope", "ttlMs",
	"progressToken", "progress", "total", "level", "logger",
	"taskId", "status", "createdAt", "lastUpdatedAt", "ttl", "pollInterval", "pollIntervalMs",
	"type", "role", "uri", "mimeType", "annotations", "mode", "url", "elicitationId", "requestedSchema", "maxTokens",
	"protocolVersion", "capabilities", "serverInfo", "instructions", "tools", "resources", "resourceTemplates", "prompts",
}

// resultMembers are those of protocolMembers that belong in a tool's result. Any other is the server's own data there.
var resultMembers = []string{"isError", "resultType", "requestState", "taskId"}

// Mask returns a server's message as the agent may see it. The masker may be nil.
func Mask(m *mask.Masker, message JSON) JSON {
	masked, _ := maskMessage(m, message)
	return masked
}

// MaskResponse is Mask for a response that may be a tool's result. If none of that
// can be shown, it has the note that withheld makes in its place.
func MaskResponse(m *mask.Masker, response JSON, withheld func(failed bool, why error) string) JSON {
	masked, err := maskMessage(m, response)
	if err != nil {
		note := withheld(response.Get("result", "isError") == "true", err)
		return masked.With(array([]JSON{textBlock(note)}), "result", "content").With("true", "result", "isError")
	}
	return masked
}

// MaskAnswer returns a masked copy of a tool's answer. The copy may be shown even with
// an error, which says why it then has none of the result.
func MaskAnswer(m *mask.Masker, a *request.Answer) (*request.Answer, error) {
	if a.RPC() != "" {
		response, err := maskMessage(m, JSON(a.RPC()))
		masked := newAnswer(m.Header(a.Header), response)
		masked.Status = a.Status
		return masked, err
	}
	if response := oneLine(a.Body); response.Get("jsonrpc") != "" && response.isResponse() { // an error, with an error's status
		return &request.Answer{Status: a.Status, Header: m.Header(a.Header), Body: []byte(Mask(m, response))}, nil
	}
	return m.Answer(a)
}

// Gather reads an answer that is no stream of messages, such as an error page, and closes it.
func Gather(response *http.Response) (*request.Answer, error) {
	defer response.Body.Close()
	body, err := readWhole(response.Body)
	return &request.Answer{Status: response.StatusCode, Header: response.Header, Body: body}, err
}

func maskMessage(m *mask.Masker, message JSON) (masked JSON, err error) {
	if masked = message; !m.ChangesBodies() || message == "" {
		return masked, nil
	}
	if m.HasFields() {
		f := fieldMasker{Masker: m}
		masked = f.object(message)
		err = f.withheld
	}
	withSecrets := masked
	masked = JSON(m.Text(string(masked)))
	// These may look like tokens, and the client must send them back.
	for _, name := range []string{"requestState", "nextCursor"} {
		if opaque := withSecrets.Get("result", name); masked != withSecrets && opaque != "" {
			masked = masked.With(opaque, "result", name)
		}
	}
	return masked, err
}

// fieldMasker masks the fields in one message.
type fieldMasker struct {
	*mask.Masker
	// withheld is set if the message has a tool's result, and none of that could be searched.
	withheld error
}

// object masks one of the protocol's own objects, or a list of them.
func (f *fieldMasker) object(object JSON) JSON {
	if object.isArray() {
		return mapMembers(object, func(_ string, element JSON) JSON { return f.object(element) })
	}
	if !object.isObject() {
		return f.data(object)
	}
	return mapMembers(object, func(name string, value JSON) JSON {
		switch {
		case slices.Contains(protocolMembers, name), !value.Present():
			return value
		case name == "_meta" && value.isObject():
			return mapMembers(value, f.metaMember)
		case name == "result" && (value.Get("content").isArray() || value.Get("structuredContent").Present()):
			return f.toolResult(value)
		case name == "error" && value.isObject(): // its message is a member of JSON like any other
			return f.data(value).With(value.Get("code"), "code")
		case name == "inputRequests":
			return mapMembers(value, func(_ string, request JSON) JSON { return f.object(request) })
		case slices.Contains([]string{"params", "result", "task", "tasks", "_meta", "messages", "contents"}, name):
			return f.object(value)
		case name == "content" && value.isArray():
			return mapMembers(value, func(_ string, block JSON) JSON { return f.blockOrNote(block) })
		case name == "content":
			return f.blockOrNote(value)
		case name == "blob":
			return `""`
		case name == "text":
			return f.text(value, f.Fields)
		case slices.Contains([]string{"message", "statusMessage", "systemPrompt", "data"}, name) && !value.isObject() && !value.isArray():
			return f.text(value, f.AtAnyDepth().Fields)
		default:
			return f.member(name, value)
		}
	})
}

// metaMember masks a member of _meta, in which a server may use any name for its own data.
func (f *fieldMasker) metaMember(name string, value JSON) JSON {
	if name == "progressToken" || strings.HasPrefix(name, "io.modelcontextprotocol/") {
		return value
	}
	return f.member(name, value)
}

// member is data for a member of an object, whose name may be that of a field.
func (f *fieldMasker) member(name string, value JSON) JSON {
	return f.data(JSON("{}").With(value, name)).Get(name)
}

// toolResult masks both forms of a result. Where there is a structured one, the text is made
// anew from that, since a server may have put the same values there in any shape.
func (f *fieldMasker) toolResult(result JSON) JSON {
	structured, content := result.Get("structuredContent"), result.Get("content")
	rest := f.object(mapMembers(result, func(name string, value JSON) JSON {
		switch {
		case name == "structuredContent", name == "content":
			return ""
		case slices.Contains(protocolMembers, name) && !slices.Contains(resultMembers, name):
			return f.member(name, value)
		}
		return value
	}))
	var blocks []JSON
	var shown int
	var why error
	if structured.Present() {
		if structured, why = f.structured(structured); why != nil {
			f.withheld = why
			return rest.With(array([]JSON{textBlock(withheldText)}), "content")
		}
		blocks, shown = append(blocks, textBlock(string(structured))), 1
	}
	for _, block := range content.Members() {
		if structured.Present() && block.Get("type").Text() == "text" {
			continue
		}
		masked, err := f.block(block)
		if err != nil {
			masked, why = textBlock(withheldText), err
		} else {
			shown++
		}
		blocks = append(blocks, masked)
	}
	if shown == 0 {
		f.withheld = why
	}
	if !structured.isObject() && result.Get("structuredContent").isObject() { // all of it is masked
		structured = ""
	}
	return rest.With(array(blocks), "content").With(structured, "structuredContent")
}

// structured also takes an only member for the answer. SDKs wrap in one whatever a tool returns that is no object.
func (f *fieldMasker) structured(value JSON) (JSON, error) {
	masked, err := f.Fields([]byte(value))
	if err != nil {
		return "", err
	}
	members := 0
	for range value.Members() {
		members++
	}
	if members != 1 {
		return JSON(masked), nil
	}
	return mapMembers(JSON(masked), func(_ string, inner JSON) JSON {
		masked, _ := f.Fields([]byte(inner)) // it has just been read as part of the whole
		return JSON(masked)
	}), nil
}

// block masks one block of content, or says why it cannot be searched.
func (f *fieldMasker) block(block JSON) (JSON, error) {
	path := []string{"text"}
	switch block.Get("type").Text() {
	case "resource_link":
		return f.data(block).With(block.Get("type"), "type").With(block.Get("uri"), "uri"), nil
	case "resource":
		path = []string{"resource", "text"}
	}
	text := block.Get(path...)
	masked, err := maskText(text, f.Fields)
	if err != nil {
		return "", err
	}
	if len(path) == 1 {
		return textBlock(masked), nil
	}
	return JSON(`{"type":"resource"}`).With(f.object(block.Get("resource").With("", "text")).With(Encode(masked), "text"), "resource"), nil
}

func (f *fieldMasker) blockOrNote(block JSON) JSON {
	masked, err := f.block(block)
	if err != nil {
		return textBlock(withheldText)
	}
	return masked
}

// text masks a string that must hold JSON.
func (f *fieldMasker) text(value JSON, fields func([]byte) ([]byte, error)) JSON {
	masked, err := maskText(value, fields)
	if err != nil {
		return Encode(withheldText)
	}
	return Encode(masked)
}

func maskText(value JSON, fields func([]byte) ([]byte, error)) (string, error) {
	text := []byte(value.Text())
	if !value.IsString() || len(text) > 0 && !mask.IsStructured(text) {
		return "", mask.ErrNotJSON
	}
	masked, err := fields(text)
	return string(masked), err
}

// data masks a value to which the protocol gives no shape.
func (f *fieldMasker) data(value JSON) JSON {
	masked, err := f.AtAnyDepth().Fields([]byte(value))
	if err != nil || value.isObject() && !JSON(masked).isObject() {
		return JSON("{}").With(Encode(withheldText), "message")
	}
	return JSON(masked)
}

// mapMembers passes each member of an object, or element of a list, through edit, which drops one by returning "".
func mapMembers(parent JSON, edit func(name string, value JSON) JSON) JSON {
	var members []JSON
	for name, value := range parent.Members() {
		if value = edit(name, value); value != "" && parent.isObject() {
			members = append(members, Encode(name)+":"+value)
		} else if value != "" {
			members = append(members, value)
		}
	}
	switch {
	case parent.isObject():
		return enclose("{", members, "}")
	case parent.isArray():
		return array(members)
	}
	return parent
}
