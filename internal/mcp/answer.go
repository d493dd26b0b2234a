package mcp

import (
	"fmt"
	"net/http"
	"strings"

	"toolgate/internal/call"
	"toolgate/internal/request"
)

// A tool's answer is kept like any other, so that rules, undos, redaction and
// reviewers need know nothing of MCP. Its body is what response.* reads, and its
// status says how the call ended. The JSON-RPC response, which a replay needs
// whole, goes with it as a trailer.
const (
	statusToolError = http.StatusUnprocessableEntity
	statusRPCError  = http.StatusBadRequest
)

// newAnswer keeps a JSON-RPC response.
func newAnswer(header http.Header, response JSON) *request.Answer {
	result := response.Get("result")
	status, body := http.StatusOK, string(result.Get("structuredContent"))
	switch {
	case response.Get("error").Present():
		status, body = statusRPCError, string(response.Get("error"))
	case result.Get("isError") == "true":
		status = statusToolError
	}
	if !JSON(body).Present() {
		var texts []string
		for _, block := range result.Get("content").Members() {
			if block.Get("type").Text() == "text" {
				texts = append(texts, block.Get("text").Text())
			}
		}
		body = strings.Join(texts, "\n")
	}
	answer := &request.Answer{Status: status, Header: ownHeaders(header), Body: []byte(body), Trailer: http.Header{request.RPCTrailer: {string(response.With("", "id"))}}}
	answer.Header.Del("X-Accel-Buffering")
	answer.Header.Set("Content-Type", "text/plain; charset=utf-8")
	if oneLine(answer.Body) != "" {
		answer.Header.Set("Content-Type", jsonType)
	}
	return answer
}

// ownHeaders leaves out what belongs to one session or one body.
func ownHeaders(header http.Header) http.Header {
	header = header.Clone()
	header.Del(SessionHeader)
	header.Del("Content-Length")
	return header
}

// Response turns an answer into the response to the envelope's request. One that
// a person or a probe supplied becomes a result like a tool's.
func (e *Envelope) Response(answer *request.Answer, replayed bool) JSON {
	response := JSON(answer.RPC())
	if response == "" {
		failed := call.StateForStatus(answer.Status) != call.Succeeded
		result := TextResult(string(answer.Body), failed)
		if failed && len(answer.Body) == 0 {
			result = TextResult(fmt.Sprintf("The server answered %d.", answer.Status), true)
		}
		if body := oneLine(answer.Body); body.isObject() && !failed {
			result = result.With(body, "structuredContent")
		}
		response = NewResult(e.Request.ID, result)
	}
	if result := response.Get("result"); replayed && result.isObject() {
		// A client with no session requires this, and a call made in a session lacks it.
		if e.Stateless() {
			result = result.With(`"complete"`, "resultType")
		}
		response = response.With(result.With("true", "_meta", replayedMeta), "result")
	}
	return response.With(e.Request.ID, "id")
}

// ErrorFor is the JSON-RPC error in an answer that has an error's HTTP status. If
// it has none, its body becomes the message of one.
func (e *Envelope) ErrorFor(answer *request.Answer) JSON {
	if body := oneLine(answer.Body); body.Get("error", "message").IsString() {
		return body.With(e.Request.ID, "id")
	}
	said := strings.ToValidUTF8(string(answer.Body[:min(len(answer.Body), maxQuoted)]), "")
	return NewError(e.Request.ID, InternalError, strings.TrimSpace(fmt.Sprintf("The server answered %d. %s", answer.Status, said)))
}

// maxQuoted bounds what a model is shown of an error page.
const maxQuoted = 4096

// WithNote adds the gateway's words to a tool's response, where a model reads them:
// in a last block of the content, or at the end of an error's message. What the
// server said stays first, for programs that read only that.
func WithNote(response JSON, note string) JSON {
	if failure := response.Get("error"); failure.Present() {
		return response.With(Encode(strings.TrimSpace(failure.Get("message").Text()+"\n\n"+note)), "error", "message")
	}
	var blocks []JSON
	for _, block := range response.Get("result", "content").Members() {
		blocks = append(blocks, block)
	}
	return response.With(array(append(blocks, textBlock(note))), "result", "content")
}

func textBlock(text string) JSON { return `{"type":"text","text":` + Encode(text) + `}` }

// TextResult is a tool's result with one block of text.
func TextResult(text string, isError bool) JSON {
	return `{"resultType":"complete","isError":` + Encode(isError) + `,"content":[` + textBlock(text) + `]}`
}
