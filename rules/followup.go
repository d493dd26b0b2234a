package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/request"
)

type undoAction struct {
	spec    *config.UndoAction
	request *request.RequestTemplate
	when    *condition
}

// followUps compiles the requests that the gateway makes around a call.
func (p place) followUps(t *Tool) {
	spec, after := t.Config, p.at(answered)
	if spec.Before != nil {
		for _, read := range spec.Before {
			t.before = append(t.before, p.beforeRead(read))
		}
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

// render fills in a request that inherits the call's counted headers and its credentials.
func (t *Tool) render(template *request.RequestTemplate, s *request.Scope) (*request.Request, error) {
	inherited := t.Headers.Inherited(s.Input.Request.Header)
	if to := t.cfg.Upstreams[cmp.Or(template.Upstream(), t.Upstream.Name)]; to.AWSKey() != nil {
		// These are an operation's arguments, or even its name, and no rule judges this request.
		maps.DeleteFunc(inherited, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Amz-") })
	}
	req, err := template.Render(s, inherited)
	if err != nil {
		return nil, err
	}
	return &req, nil
}

// UndoRequest is one of a tool's undo actions, filled in for one call.
type UndoRequest struct {
	Request request.Request
	// Name is the action as the config words it, without any value of the call.
	Name string
	// Guarded are the before.* fields that it restores, and must not overwrite.
	Guarded []request.Field
	// Inserted is what a ${NAME} has brought into Request.
	Inserted []string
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
		undos = append(undos, UndoRequest{
			Request: *req, Name: action.spec.Name(), Guarded: action.guarded(), Inserted: action.spec.InsertedTexts(),
			Done: action.spec.Done, Repeatable: action.spec.Repeatable,
		})
	}
	return undos, nil
}

// restored returns the before.* fields that the action's request reads.
func (a undoAction) restored() []request.Field {
	return slices.DeleteFunc(slices.Clone(a.request.Fields()), func(f request.Field) bool { return f.Root() != request.RootBefore })
}

func (a undoAction) guarded() []request.Field {
	if a.spec.Overwrite {
		return nil
	}
	return a.restored()
}

// UndoFields lists the fields that the undo's requests read.
func (t *Tool) UndoFields() (fields []request.Field) {
	for _, action := range t.undo {
		fields = append(fields, action.request.Fields()...)
	}
	return fields
}

// QuotedByUndo is the size of the values that the undo's requests read, as far as the scope has them.
func (t *Tool) QuotedByUndo(s *request.Scope) (size int64) {
	for _, f := range t.UndoFields() {
		values, _ := s.Lookup(f) // an undo with a field that is refused is not stored
		for _, v := range values {
			size += int64(len(v.JSON()))
		}
	}
	return size
}

// HasUndo reports whether the tool has requests that take a call back.
func (t *Tool) HasUndo() bool { return len(t.undo) > 0 }

// UndoReadsBefore reports whether an undo cannot be built without the snapshot.
func (t *Tool) UndoReadsBefore() bool {
	restores := func(a undoAction) bool { return len(a.restored()) > 0 }
	if slices.ContainsFunc(t.undo, func(a undoAction) bool { return a.when == nil }) {
		return slices.ContainsFunc(t.undo, restores)
	}
	// Each has a condition, so the one that applies to a call may need no snapshot.
	return t.HasUndo() && !slices.ContainsFunc(t.undo, func(a undoAction) bool { return !restores(a) })
}

// UndoIsChecked reports whether an undo restores fields only if they are as its write left them.
func (t *Tool) UndoIsChecked() bool {
	return slices.ContainsFunc(t.undo, func(a undoAction) bool { return len(a.guarded()) > 0 })
}

// ShowsWrite reports whether a field that an undo must not overwrite differs between
// a call's snapshot and a later read.
func (t *Tool) ShowsWrite(before, later *request.Answer) bool {
	differs := func(f request.Field) bool { return !request.Restored(f, before).Equal(request.Restored(f, later)) }
	return slices.ContainsFunc(t.undo, func(a undoAction) bool { return slices.ContainsFunc(a.guarded(), differs) })
}
