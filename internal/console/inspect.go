package console

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/mask"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// A call's page comes to about a megabyte when all of these are used up.
const (
	lineRoom display.Room = 16 << 10
	// headRoom is for a message's query, and again for its headers.
	headRoom    display.Room = 32 << 10
	requestRoom display.Room = 640 << 10
	// answerRoom is for the snapshot, and again for the answer.
	answerRoom display.Room = 112 << 10
	// mcpRoom is for the roots, and again for the change in a tool.
	mcpRoom display.Room = 64 << 10
)

// maxJSON bounds each body that the admin API gives as JSON.
const maxJSON = 256 << 10

// Message is a request or an answer as a person may see it.
type Message struct {
	// Line is "POST /charges" or "201 Created".
	Line string
	display.Layout
	// Part is the download that has the whole of its body.
	Part Part
	// NotKept says how much of the body was kept, where that is not all.
	NotKept string

	wholeLine string
	view      *request.View
	// unreadable marks an answer whose body cannot be shown.
	unreadable bool
}

// layOut fills in what is shown. It accepts a nil Message.
func (m *Message) layOut(form display.Form, bodyRoom display.Room) {
	if m == nil {
		return
	}
	m.Layout = m.view.Layout(form, headRoom, bodyRoom)
	room := lineRoom
	line, cut := room.Take(m.wholeLine)
	m.Line, m.HeadCut = line, m.HeadCut || cut
	if m.unreadable {
		m.Format = "a body that was not kept, or cannot be decoded"
	}
}

// JSON returns the whole body, masked, if that is JSON or a form. Where such a body
// cannot be given, it says why instead.
func (m *Message) JSON() (_ jsontext.Value, whyNot string) {
	value, err := m.view.JSON(maxJSON)
	if err != nil {
		return nil, fmt.Sprintf("The body is not given as JSON, because %v.", err)
	}
	return value, ""
}

// Inspection is a call with what it asked and was answered, masked.
type Inspection struct {
	Call *call.Call
	// Saga is the call's rewind, or else its own saga. It is nil if there is neither, or that is no longer kept.
	// A rewind may have other tenants' calls too, so ask it only about this one.
	Saga *compensate.Saga
	// Tool is nil if the policy no longer has it.
	Tool *rules.Tool
	// Each is nil where there is none.
	Request, Before, Answer *Message
	// Withheld says why there is no request, or why its body is left out.
	Withheld string

	// These are set if Request is. The tool that the request matches today need not be Tool.
	body    *records.Body
	matched *rules.Tool
	scope   request.Scope
	redact  []request.Field
	// read is the request that makes the snapshot, for a page that has one.
	read *request.Request
}

const bodyWithheld = "The body is not shown, since it is not plain text and the gateway cannot find redacted fields in it."

// Inspect lays out a call that a reviewer may see, or as much of it as fits a page.
func (q *Queries) Inspect(ctx context.Context, r approvals.Reviewer, id call.ID, form display.Form) (*Inspection, error) {
	found, err := q.read(ctx, r, id)
	if err != nil {
		return nil, err
	}
	found.Request.layOut(form, requestRoom)
	found.Before.layOut(form, answerRoom)
	found.Answer.layOut(form, answerRoom)
	found.Saga, err = q.UndoSaga(ctx, found.Call)
	return found, err
}

// read finds a call's messages and what to mask in them, and lays nothing out.
func (q *Queries) read(ctx context.Context, r approvals.Reviewer, id call.ID) (*Inspection, error) {
	rec, err := q.Call(ctx, r, id)
	if err != nil {
		return nil, err
	}
	body, err := records.ReadBody(ctx, q.db.Records, id)
	if err != nil {
		return nil, err
	}
	answer, err := records.Answers.ReadOne(ctx, q.db.Records, string(id))
	if err != nil {
		return nil, err
	}
	return q.messages(rec, body, answer), nil
}

func (q *Queries) messages(rec *call.Call, body *records.Body, answer *request.Answer) *Inspection {
	setup := q.db.Setup()
	found := &Inspection{Call: rec, Tool: setup.Rules.Tool(rec.Upstream, rec.Tool), body: body}
	matched, scope, err := setup.ReadStored(rec, withoutStart(body))
	switch {
	case err != nil:
		found.Withheld = refusal.From(err, q.life.Log).Detail
	case found.Tool == nil:
		found.Withheld = "The call's tool is no longer configured, so the gateway cannot tell which fields to mask."
	default:
		found.matched, found.scope = matched, scope
		found.scope.Answer = answer
		redact := slices.Concat(found.Tool.Redact, matched.Redact)
		found.redact = redact
		found.Request = &Message{Part: Body, wholeLine: requestLine(&scope, redact), view: scope.Input.View(redact)}
		if found.Request.view.Withheld {
			found.Withheld = bodyWithheld
		}
		if body.Cut > 0 {
			found.Request.setStart(body)
		}
		limit := int64(max(setup.Config.Limits.Body, setup.Config.Limits.Answer))
		credentials := injectedCredentials(setup, rec.Upstream)
		quotes := func(answer *request.Answer, redact []request.Field) *strings.Replacer {
			if answer == nil || len(redact)+len(credentials) == 0 {
				return nil
			}
			return scope.Quotes(redact, credentials...)
		}
		// The request's values are not masked where the snapshot quotes them. If they were, an
		// agent could hide any of it from the reviewer by repeating it in a redacted field.
		found.Before = answerMessage(Before, body.Before, redact, quotes(body.Before, nil), limit)
		found.Answer = answerMessage(Result, answer, redact, quotes(answer, redact), limit)
	}
	return found
}

// injectedCredentials returns those that the gateway sends to an upstream, which may quote them.
func injectedCredentials(setup *active.Setup, upstream string) (credentials []string) {
	if up := setup.Config.Upstreams[upstream]; up != nil {
		credentials = setup.AuthCredentials(up)
		for name, secret := range up.Headers {
			if request.IsCredential(name) { // a reviewer may need to see a value that only might be one
				credentials = append(credentials, mask.CredentialsIn(name, secret.Value())...)
			}
		}
	}
	return credentials
}

// withoutStart drops a body that was cut, so that the rest of its request can be read.
func withoutStart(body *records.Body) *records.Body {
	if body == nil || body.Cut == 0 {
		return body
	}
	head := *body
	head.Request.Body, head.Cut = nil, 0
	return &head
}

// setStart shows what was kept of a body that was cut, if it may be shown.
func (m *Message) setStart(body *records.Body) {
	start := body.Request.Body
	m.NotKept = fmt.Sprintf("The call was denied, and only the first %s of %s bytes were kept.", humanize.Comma(int64(len(start))), humanize.Comma(body.Cut))
	if !m.view.SetStart(start) {
		m.NotKept += " They are not shown, since redacted fields cannot be found in part of a body."
	}
}

// requestLine is the method and path, with redacted parameters masked.
func requestLine(scope *request.Scope, redact []request.Field) string {
	req := scope.Input.Request
	if h := req.Hook; h != nil {
		return fmt.Sprintf("%s %s in %s (workspace %s)", h.Host, h.HostsName, h.Folder, h.Workspace)
	}
	if req.MCP != "" {
		return "tools/call " + req.MCP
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
	return req.Method + " " + strings.Join(segments, "/")
}

// answerMessage returns nil for a nil answer.
func answerMessage(part Part, answer *request.Answer, redact []request.Field, quoted *strings.Replacer, limit int64) *Message {
	if answer == nil {
		return nil
	}
	view, readable := answer.View(echoes(redact), quoted, limit)
	line := strings.TrimSpace(fmt.Sprint(answer.Status, " ", http.StatusText(answer.Status)))
	return &Message{Part: part, wholeLine: line, view: view, unreadable: !readable}
}

// maxWrapping is how deep an answer may wrap the fields that it echoes.
const maxWrapping = 3

// echoes turns redacted fields into the places where an answer could show them.
func echoes(redact []request.Field) []request.Field {
	var places []request.Field
	for _, f := range redact {
		if f.Root() == request.RootHeader || f.Root() == request.RootResponseHeader {
			places = append(places, f.Wrapped(request.RootHeader, 0))
			continue
		}
		for depth := range maxWrapping + 1 {
			places = append(places, f.Wrapped(request.RootBody, depth))
		}
	}
	return places
}
