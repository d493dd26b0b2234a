package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"toolgate/compensate"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/display"
	"toolgate/internal/request"
	"toolgate/rules"
)

// undoMasks hides a call's redacted fields in its undo by their names and, since an undo
// may give them other names, by their values in its request, its snapshot and its answer.
type undoMasks struct {
	setup            *active.Setup
	caller           request.Caller
	asRead           change.Matched
	redact, anywhere []request.Field
	// maskable is false where the gateway cannot tell what to mask.
	maskable bool
}

func newUndoMasks(setup *active.Setup, rec *call.Call, asRead change.Matched) *undoMasks {
	m := &undoMasks{setup: setup, caller: rec.Caller, asRead: asRead}
	if tool := setup.Rules.Tool(rec.Upstream, rec.Tool); tool != nil && asRead.Tool != nil {
		m.redact = slices.Concat(tool.Redact, asRead.Tool.Redact)
		m.anywhere = slices.Concat(m.redact, echoesUnder(m.redact, request.RootBefore), echoesUnder(m.redact, request.RootResponse))
		m.maskable = !readsShortSecret(asRead, m.anywhere)
	}
	return m
}

func (m *undoMasks) quotes(undo compensate.Undo) *strings.Replacer {
	secrets := slices.Concat(secretsInUndo(m.asRead.Tool), undo.Inserted, injectedCredentials(m.setup, undo.Request.Upstream))
	return m.asRead.Scope.Quotes(m.anywhere, secrets...)
}

// request lays an undo out. Name is the config's words for it.
func (m *undoMasks) request(undo compensate.Undo, name string, form display.Form) PlannedRequest {
	tool, scope, err := m.setup.Read(&undo.Request, m.caller)
	if err != nil || !m.maskable {
		return PlannedRequest{Upstream: undo.Request.Upstream, Line: display.Clip(cmp.Or(name, undo.Request.Method), undoRoom), Withheld: true}
	}
	quoted := m.quotes(undo)
	view := scope.Input.View(slices.Concat(echoes(m.redact), tool.Redact)).Quoting(quoted)
	line := requestLine(&scope, tool.Redact)
	if decoded, err := url.PathUnescape(line); err == nil && quoted.Replace(decoded) != decoded {
		line = quoted.Replace(decoded)
	}
	planned := PlannedRequest{Upstream: undo.Request.Upstream, Line: display.Clip(line, undoRoom), Layout: view.Layout(form, undoRoom, undoRoom), Withheld: view.Withheld}
	planned.Headers = nil
	return planned
}

// answer lays out the answer to an undo whose request can be shown. It accepts nil.
func (m *undoMasks) answer(undo compensate.Undo, answer *request.Answer) *Message {
	redact := m.redact
	if tool, _, err := m.setup.Read(&undo.Request, m.caller); err == nil {
		redact = slices.Concat(redact, tool.Redact)
	}
	shown := answerMessage(Result, answer, redact, m.quotes(undo), int64(m.setup.Config.Limits.Answer))
	shown.layOut(display.ForPage, undoRoom)
	return shown
}

// echoesUnder is echoes for an answer that a scope has under a root.
func echoesUnder(redact []request.Field, root request.Root) (places []request.Field) {
	for _, echo := range echoes(redact) {
		if echo.Root() == request.RootBody {
			places = append(places, echo.Wrapped(root, 0))
		}
	}
	return places
}

// readsShortSecret reports whether an undo reads a redacted value that is too short to look for.
// Masking it wherever it happens to occur would give it away.
func readsShortSecret(asRead change.Matched, redact []request.Field) bool {
	for _, f := range asRead.Tool.UndoFields() {
		values, _ := asRead.Scope.Lookup(f) // an undo with a field that is refused is not built
		for _, value := range values {
			if text, _ := value.Text(); text != "" && len(text) < request.MinQuoted && f.HoldsRedacted(string(value.JSON()), redact) {
				return true
			}
		}
	}
	return false
}

// secretsInUndo returns what the config itself puts in a tool's undo, and may be a credential:
// whatever a ${NAME} has brought in, and any long value in a query.
func secretsInUndo(tool *rules.Tool) (secrets []string) {
	const shortestKey = 12
	if tool.Config == nil || tool.Config.Undo == nil {
		return nil
	}
	for _, action := range tool.Config.Undo.Actions {
		secrets = append(secrets, action.InsertedTexts()...)
		_, text, _ := strings.Cut(action.Line.Text, "?")
		query, _ := url.ParseQuery(text) // what cannot be parsed is not sent as it stands
		for _, values := range query {
			secrets = append(secrets, slices.DeleteFunc(values, func(v string) bool { return len(v) < shortestKey || strings.Contains(v, "{{") })...)
		}
	}
	return secrets
}
