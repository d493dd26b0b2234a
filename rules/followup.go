package rules

import (
	"fmt"
	"net/http"
	"slices"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

// outcome holds a tool's conditions on an answer, in the order they are tried:
// unknown, which claims nothing, and then the narrower before the broader.
type outcome []ending

type ending struct {
	state call.State
	when  *condition
}

type undoAction struct {
	spec    *config.UndoAction
	request *request.RequestTemplate
	when    *condition
}

type reconcile struct {
	probe                      *request.RequestTemplate
	succeeded, failed, notSent *condition
	result                     request.Field
}

func (p place) outcome(spec config.Outcome) outcome {
	p = p.at(answered)
	return slices.DeleteFunc(outcome{
		{call.Unknown, p.condition(spec.Unknown)},
		{call.NotSent, p.condition(spec.NotSent)},
		{call.Failed, p.condition(spec.Failed)},
		{call.Succeeded, p.condition(spec.Succeeded)},
	}, func(e ending) bool { return e.when == nil })
}

// followUps compiles the requests that the gateway makes around a call.
func (p place) followUps(t *Tool) {
	spec, after := t.Config, p.at(answered)
	if spec.Before != nil {
		early := p.at(admitted)
		early.hasBefore = false
		t.before = early.request(*spec.Before)
		for _, source := range spec.Unchanged {
			for _, f := range after.fields([]config.Source{source}) {
				if f.Root() != request.RootBefore {
					p.problems.Addf(source.Pos, "unchanged compares snapshots, and %s is not in one; name a field such as before.version", f)
				}
				t.unchanged = append(t.unchanged, f)
			}
		}
	}
	if spec.Undo != nil {
		for i := range spec.Undo.Actions {
			action := &spec.Undo.Actions[i]
			t.undo = append(t.undo, undoAction{action, after.request(action.Request), after.condition(action.If)})
		}
	}
	if r := spec.Reconcile; r != nil {
		t.reconcile = &reconcile{
			probe:     p.at(admitted).request(r.Request),
			succeeded: after.condition(r.Succeeded),
			failed:    after.condition(r.Failed),
			notSent:   after.condition(r.NotSent),
			result:    fixedField("response"),
		}
		for _, f := range after.fields([]config.Source{r.Result}) {
			if t.reconcile.result = f; !readsAnswerBody(f) || f.Many() {
				p.problems.Addf(r.Result.Pos, "result must be one value of the probe's answer, such as response or response.data.0")
			}
		}
	}
}

func (p place) request(spec config.Request) *request.RequestTemplate {
	if spec.Line.Text == "" && spec.MCP == "" {
		return nil // the loader could not read it, and has said so
	}
	template, problems := request.CompileRequest(spec)
	p.problems = append(p.problems, problems...)
	if len(problems) == 0 {
		for _, f := range template.Fields() {
			p.allows(f, spec.Pos)
		}
	}
	return template
}

// render fills in a request that inherits the call's counted headers.
func (t *Tool) render(template *request.RequestTemplate, s *request.Scope) (*request.Request, error) {
	req, err := template.Render(s, t.Headers.Counted(s.Input.Request.Header))
	if err != nil {
		return nil, err
	}
	return &req, nil
}

// Outcome says how a write ended by its `outcome` conditions. If none matches, the
// status decides.
func (t *Tool) Outcome(s *request.Scope) (call.State, bool) {
	for _, e := range t.outcome {
		if e.when.decide(s) == yes {
			return e.state, true
		}
	}
	return "", false
}

// OutcomeOf is what an answer says of the write that caused it: by the tool's
// `outcome` conditions if one matches, and otherwise by its status.
func (t *Tool) OutcomeOf(scope request.Scope, answer *request.Answer) call.State {
	scope.Answer = answer
	if state, ok := t.Outcome(&scope); ok {
		return state
	}
	state := call.StateForStatus(answer.Status)
	if state == call.Succeeded && answer.Partial && t.ReadsAnswer() {
		return call.Unknown // the body that would tell was too large to read
	}
	return state
}

// ReadsAnswer reports whether Outcome needs the answer's body.
func (t *Tool) ReadsAnswer() bool {
	return slices.ContainsFunc(t.outcome, func(e ending) bool { return slices.ContainsFunc(e.when.fields, readsAnswerBody) })
}

// UndoRequest is one of a tool's undo actions, filled in for one call.
type UndoRequest struct {
	Request request.Request
	// Done and Repeatable are the action's settings.
	Done       []int
	Repeatable bool
}

// Undo renders the actions whose `if` matches. An `if` that cannot be decided is an
// error, since skipping its action could leave something behind unnoticed. Errors
// name fields, never values.
func (t *Tool) Undo(s *request.Scope) ([]UndoRequest, error) {
	var undos []UndoRequest
	for _, action := range t.undo {
		if action.when != nil {
			if applies := action.when.decide(s); applies == doubt {
				return nil, fmt.Errorf("the undo's condition on %v cannot be decided: a field is unreadable", action.when.fields)
			} else if applies == no {
				continue
			}
		}
		req, err := t.render(action.request, s)
		if err != nil {
			return nil, err
		}
		undos = append(undos, UndoRequest{Request: *req, Done: action.spec.Done, Repeatable: action.spec.Repeatable})
	}
	return undos, nil
}

// UndoReadsBefore reports whether an undo cannot be built without the snapshot.
func (t *Tool) UndoReadsBefore() bool {
	return slices.ContainsFunc(t.undo, func(action undoAction) bool {
		return slices.ContainsFunc(action.request.Fields(), func(f request.Field) bool { return f.Root() == request.RootBefore })
	})
}

// ReadsBefore reports whether the tool has a read to make just before each write.
func (t *Tool) ReadsBefore() bool { return t.Config != nil && t.Config.Before != nil }

// Before renders the read to make just before the write; nil if the tool has none.
func (t *Tool) Before(s *request.Scope) (*request.Request, error) {
	if t.before == nil {
		return nil, nil
	}
	return t.render(t.before, s)
}

// Changed returns the first `unchanged` field that differs between two snapshots,
// or is unreadable in either; "" if there is none.
func (t *Tool) Changed(held, now *request.Scope) (field string) {
	for _, f := range t.unchanged {
		// Only fields of the request are ever refused.
		was, _ := held.Lookup(f)
		is, _ := now.Lookup(f)
		if !slices.EqualFunc(was, is, func(a, b request.Value) bool { return a.Equal(b) && a.Field() == b.Field() }) {
			return f.String()
		}
	}
	return ""
}

// Probe renders the read that reconciles an unknown call; nil if the tool has none.
func (t *Tool) Probe(s *request.Scope) (*request.Request, error) {
	if t.reconcile == nil {
		return nil, nil
	}
	return t.render(t.reconcile.probe, s)
}

// Reconcile reads a probe's answer, which is s.Answer. Unknown means that it proves
// nothing. With Succeeded comes the answer to keep for the call.
func (t *Tool) Reconcile(s *request.Scope) (call.State, *request.Answer) {
	r := t.reconcile
	if r == nil || s.Answer == nil {
		return call.Unknown, nil
	}
	// These statuses say that the probe failed, and nothing of the call.
	if state := call.StateForStatus(s.Answer.Status); state == call.Unknown || state == call.NotSent {
		return call.Unknown, nil
	}
	proves := func(c *condition) bool {
		// The body of an error counts only for a condition that expects the error.
		return c.decide(s) == yes && (s.Answer.Status < 300 || slices.ContainsFunc(c.fields, isStatus))
	}
	succeeded, failed, notSent := proves(r.succeeded), proves(r.failed), proves(r.notSent)
	switch {
	case notSent && (succeeded || failed):
		return call.Unknown, nil
	case notSent:
		return call.NotSent, nil
	case failed:
		return call.Failed, nil
	case !succeeded:
		return call.Unknown, nil
	}
	// It is known to have succeeded even where the result cannot be found.
	answer := &request.Answer{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	values, _ := s.Lookup(r.result)
	answer.Body = values[0].JSON()
	answer.Partial = answer.Body == nil
	return call.Succeeded, answer
}

func isStatus(f request.Field) bool { return f.Root() == request.RootStatus }
