package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/display"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/rewind"
	"toolgate/rules"
)

// undoRoom is for the line of each request in a preview, again for its query, and again for its body.
const undoRoom display.Room = 8 << 10

// PlannedUndo is what a rewind would do about one call.
type PlannedUndo struct {
	ID call.ID
	// Call is nil if the reviewer can see none with that ID.
	Call *call.Call
	// Refusal says why no rewind may have the call. One that names it is refused whole.
	Refusal *refusal.Error
	// Undo is Ready if Requests would be sent, and NoUndo if the call needs none. It is Missing, or
	// Unrenderable for the reason in Problem, if the rewind would leave the call to a person. It is empty after a Refusal.
	Undo     compensate.UndoState
	Problem  string
	Requests []PlannedRequest
	// Checked says that nothing is sent if what the undo restores has changed since the call. Unchecked says
	// that it restores something, and is sent with no way to tell.
	Checked, Unchecked bool
	// Waits says that the undo would wait for a person, behind a newer call that cannot be undone.
	Waits bool
}

// PlannedRequest is a request of an undo, masked. Its Layout has no headers.
type PlannedRequest struct {
	Upstream string
	// Line is "POST /refunds", or "tools/call delete_file".
	Line string
	display.Layout
	// Withheld says that only the config's words for the request are shown, as the gateway cannot tell what to mask.
	Withheld bool
}

// PreviewRewind says what a rewind of the calls would do about each, in the order in
// which it would: newest first. It changes nothing, and asks no upstream.
func (q *Queries) PreviewRewind(ctx context.Context, r approvals.Reviewer, ids []call.ID) (plan []PlannedUndo, err error) {
	stopped := false
	err = rewind.Examine(ctx, q.db, r, ids, func(c *rewind.Candidate) error {
		p := PlannedUndo{ID: c.ID, Call: c.Call, Refusal: c.Refusal}
		if c.Refusal == nil {
			p.Undo, p.Problem, p.Requests = c.Step.Undo(), c.Step.Problem, q.showUndos(c)
			p.Waits = stopped && p.Undo == compensate.Ready
			stopped = stopped || p.Undo.Stuck() && q.db.Config().Sagas.OnStuck == config.StuckStop
			if err := q.noteCheck(ctx, &p, c); err != nil {
				return err
			}
		}
		plan = append(plan, p)
		return nil
	})
	return plan, err
}

func (q *Queries) noteCheck(ctx context.Context, p *PlannedUndo, c *rewind.Candidate) error {
	if c.Step.Target == 0 {
		p.Unchecked = p.Undo == compensate.Ready && c.Step.Actions[0].FromFormat1() && c.AsRead.Tool != nil && c.AsRead.Tool.UndoIsChecked()
		return nil
	}
	readings, err := records.Readings.ReadOne(ctx, q.db.Records, string(c.ID))
	p.Checked, p.Unchecked = readings != nil, readings == nil
	return err
}

// showUndos masks the call's redacted fields by their names and, since an undo may
// give them other names, by their values in its request, its snapshot and its answer.
func (q *Queries) showUndos(c *rewind.Candidate) (shown []PlannedRequest) {
	setup := q.db.Setup()
	tool := setup.Rules.Tool(c.Call.Upstream, c.Call.Tool)
	for i, undo := range c.Undos {
		undoTool, undoScope, err := setup.Read(&undo.Request, c.Call.Caller)
		if err != nil || tool == nil || c.AsRead.Tool == nil {
			name := cmp.Or(c.Step.Actions[i].Name, undo.Request.Method)
			shown = append(shown, PlannedRequest{Upstream: undo.Request.Upstream, Line: display.Clip(name, undoRoom), Withheld: true})
			continue
		}
		redact := slices.Concat(tool.Redact, c.AsRead.Tool.Redact)
		anywhere := slices.Concat(redact, echoesUnder(redact, request.RootBefore), echoesUnder(redact, request.RootResponse))
		quoted := quotes(&c.AsRead.Scope, anywhere, append(keysInQuery(c.AsRead.Tool), shortSecrets(c.AsRead, anywhere)...)...)
		view := undoScope.Input.View(slices.Concat(echoes(redact), undoTool.Redact)).Quoting(quoted)
		line := requestLine(&undoScope, undoTool.Redact)
		if decoded, err := url.PathUnescape(line); err == nil && quoted.Replace(decoded) != decoded {
			line = quoted.Replace(decoded)
		}
		planned := PlannedRequest{Upstream: undo.Request.Upstream, Line: display.Clip(line, undoRoom), Layout: view.Layout(undoRoom, undoRoom), Withheld: view.Withheld}
		planned.Headers = nil
		shown = append(shown, planned)
	}
	return shown
}

// echoesUnder is echoes for an answer that a scope has under a root.
func echoesUnder(redact []request.Field, root request.Root) (places []request.Field) {
	for _, echo := range echoes(redact) {
		if path, inBody := strings.CutPrefix(echo.String(), string(request.RootBody)); inBody {
			if f, err := request.ParseField(string(root) + path); err == nil {
				places = append(places, f)
			}
		}
	}
	return places
}

// shortSecrets returns the redacted values that an undo reads, and that are too short for quotes to look for by itself.
func shortSecrets(asRead change.Matched, redact []request.Field) (secrets []string) {
	for _, f := range asRead.Tool.UndoFields() {
		values, _ := asRead.Scope.Lookup(f) // an undo with a field that is refused is not built
		for _, value := range values {
			if text, _ := value.Text(); text != "" && len(text) < minQuoted && f.HoldsRedacted(string(value.JSON()), redact) {
				secrets = append(secrets, text)
			}
		}
	}
	return secrets
}

// keysInQuery returns the long values that the config itself puts in the queries of a tool's undo. One may be a credential.
func keysInQuery(tool *rules.Tool) (keys []string) {
	const shortest = 12
	if tool.Config == nil || tool.Config.Undo == nil {
		return nil
	}
	for _, action := range tool.Config.Undo.Actions {
		_, text, _ := strings.Cut(action.Line.Text, "?")
		query, _ := url.ParseQuery(text) // what cannot be parsed is not sent as it stands
		for _, values := range query {
			keys = append(keys, slices.DeleteFunc(values, func(v string) bool { return len(v) < shortest || strings.Contains(v, "{{") })...)
		}
	}
	return keys
}
