package console

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// Message is a request or an answer as a person may see it.
type Message struct {
	// Line is "POST /charges" or "201 Created".
	Line string
	display.Layout
}

// Inspection is a call with what it asked and was answered, masked.
type Inspection struct {
	Call *call.Call
	// Saga is nil unless the call is a step of one that is still kept.
	Saga *compensate.Saga
	// Tool is nil if the policy no longer has it.
	Tool *rules.Tool
	// Each is nil where there is none.
	Request, Before, Answer *Message
	// Withheld says why there is no request.
	Withheld string
}

// Inspect lays out a call that a reviewer may see.
func (q *Queries) Inspect(ctx context.Context, r approvals.Reviewer, id call.ID) (*Inspection, error) {
	rec, err := q.Call(ctx, r, id)
	if err != nil {
		return nil, err
	}
	body, err := records.Bodies.ReadOne(ctx, q.db.Records, string(id))
	if err != nil {
		return nil, err
	}
	answer, err := records.Answers.ReadOne(ctx, q.db.Records, string(id))
	if err != nil {
		return nil, err
	}
	setup := q.db.Setup()
	found := &Inspection{Call: rec, Tool: setup.Rules.Tool(rec.Upstream, rec.Tool)}
	if rec.Saga != "" {
		if found.Saga, err = q.wholeSaga(ctx, rec.Saga); err != nil {
			return nil, err
		}
	}
	matched, scope, err := setup.ReadStored(rec, body)
	switch {
	case err != nil:
		found.Withheld = refusal.From(err, q.life.Log).Detail
	case found.Tool == nil:
		found.Withheld = "The call's tool is no longer configured, so the gateway cannot tell which fields to mask."
	default:
		redact := slices.Concat(found.Tool.Redact, matched.Redact)
		found.Request = &Message{Line: requestLine(&scope, redact), Layout: scope.Input.Display(redact)}
		limit := int64(max(setup.Config.Limits.Body, setup.Config.Limits.Answer))
		found.Before, found.Answer = showAnswer(body.Before, redact, limit), showAnswer(answer, redact, limit)
		// Quoted values are not masked in the snapshot. If they were, an agent could
		// hide any of it from the reviewer by repeating it in a redacted field.
		found.Answer.mask(quotes(&scope, redact))
	}
	return found, nil
}

// requestLine is the method and path, with redacted parameters masked.
func requestLine(scope *request.Scope, redact []request.Field) string {
	req := scope.Input.Request
	if req.MCP != "" {
		return "tools/call " + display.Visible(req.MCP)
	}
	hidden := map[string]bool{}
	for _, f := range redact {
		if f.Root() != request.RootPath {
			continue
		}
		value, matched := scope.Params[f.Name()]
		if !matched {
			return req.Method + " " + display.Mask
		}
		for piece := range strings.SplitSeq(value, "/") {
			hidden[piece] = piece != ""
		}
	}
	segments := strings.Split(req.Path, "/")
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment) // the request has been read, so it decodes
		if slices.ContainsFunc(strings.Split(decoded, "/"), func(piece string) bool { return hidden[piece] }) {
			segments[i] = display.Mask
		}
	}
	return display.Visible(req.Method + " " + strings.Join(segments, "/"))
}

// showAnswer lays an answer out as if it were a request, so its fields are
// named body.* and header.*.
func showAnswer(answer *request.Answer, redact []request.Field, limit int64) *Message {
	if answer == nil {
		return nil
	}
	m := &Message{Line: strings.TrimSpace(fmt.Sprint(answer.Status, " ", http.StatusText(answer.Status)))}
	redact = echoes(redact)
	var body []byte
	if decoded, err := answer.Decoded(limit); err == nil && !answer.Partial {
		body = decoded.Body
	} else {
		m.Format = "a body that was not kept, or cannot be decoded"
	}
	// Servers label JSON carelessly, so try it as JSON whatever its Content-Type.
	for _, label := range []string{"application/json", "application/octet-stream"} {
		req := &request.Request{Method: http.MethodPost, Header: http.Header{"Content-Type": {label}}, Body: body}
		if in, err := request.Read(req, request.Limits{Body: limit}); err == nil {
			if len(body) > 0 {
				m.Layout = in.Display(redact)
			}
			m.Headers = (&request.Input{Request: &request.Request{Header: answer.Header}}).Display(redact).Headers
			break
		}
	}
	return m
}

// maxWrapping is how deep an answer may wrap the fields that it echoes.
const maxWrapping = 3

// echoes turns redacted fields into the places where an answer could show them.
func echoes(redact []request.Field) []request.Field {
	var places []request.Field
	add := func(text string) {
		if f, err := request.ParseField(text); err == nil {
			places = append(places, f)
		}
	}
	for _, f := range redact {
		path := strings.TrimPrefix(f.String(), string(f.Root()))
		if f.Root() == request.RootHeader || f.Root() == request.RootResponseHeader {
			add("header" + path)
			continue
		}
		for depth := range maxWrapping + 1 {
			add("body" + strings.Repeat(".*", depth) + path)
		}
	}
	return places
}
