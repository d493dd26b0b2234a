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
	"toolgate/internal/active"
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
	// Unrenderable for the reason in Problem, if the rewind would leave the call to a person. Beside a Refusal,
	// it is what an earlier saga or rewind has made of the call, if anything.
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

// Preview is what a rewind would do under one policy.
type Preview struct {
	Plan []PlannedUndo
	// Manifest is for rewind.Order.
	Manifest string
}

// PreviewRewind says what a rewind of the calls would do about each, in the order in
// which it would: newest first. It changes nothing, and asks no upstream.
func (q *Queries) PreviewRewind(ctx context.Context, r approvals.Reviewer, ids []call.ID) (Preview, error) {
	var plan []PlannedUndo
	setup, stopped := q.db.Setup(), false
	err := rewind.Examine(ctx, q.db, setup, r, ids, func(c *rewind.Candidate) error {
		p := PlannedUndo{ID: c.ID, Call: c.Call, Refusal: c.Refusal, Undo: c.Earlier}
		if c.Refusal == nil {
			p.Undo, p.Problem, p.Requests = c.Step.Undo(), c.Step.Problem, showUndos(setup, c)
			p.Waits = stopped && p.Undo == compensate.Ready
			stopped = stopped || p.Undo.Stuck() && setup.Config.Sagas.OnStuck == config.StuckStop
			if err := q.noteCheck(ctx, &p, c); err != nil {
				return err
			}
		}
		plan = append(plan, p)
		return nil
	})
	return Preview{Plan: plan, Manifest: setup.ManifestSum}, err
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
func showUndos(setup *active.Setup, c *rewind.Candidate) (shown []PlannedRequest) {
	var redact, anywhere []request.Field
	tool := setup.Rules.Tool(c.Call.Upstream, c.Call.Tool)
	maskable := tool != nil && c.AsRead.Tool != nil
	if maskable {
		redact = slices.Concat(tool.Redact, c.AsRead.Tool.Redact)
		anywhere = slices.Concat(redact, echoesUnder(redact, request.RootBefore), echoesUnder(redact, request.RootResponse))
		maskable = !readsShortSecret(c.AsRead, anywhere)
	}
	for i, undo := range c.Undos {
		undoTool, undoScope, err := setup.Read(&undo.Request, c.Call.Caller)
		if err != nil || !maskable {
			name := cmp.Or(c.Step.Actions[i].Name, undo.Request.Method)
			shown = append(shown, PlannedRequest{Upstream: undo.Request.Upstream, Line: display.Clip(name, undoRoom), Withheld: true})
			continue
		}
		quoted := c.AsRead.Scope.Quotes(anywhere, append(secretsInUndo(c.AsRead.Tool), undo.Inserted...)...)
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
