package compensate

import (
	"slices"

	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/rules"
)

// Undo is a compensating request, rendered and ready to send. It is stored in
// the commit that records its step's success, so that neither a crash nor a
// later config changes what is sent.
type Undo struct {
	Request request.Request `cbor:"1,keyasint"`
	// Done lists further statuses that count as success.
	Done []int `cbor:"2,keyasint,omitempty"`
	// Repeatable allows sending it again when its outcome is unknown.
	Repeatable bool `cbor:"3,keyasint,omitempty"`
}

// Planned reports whether the step needs no call to Plan. A step that has
// actions is never planned again, since that could repeat one.
func (s *Step) Planned() bool { return len(s.Actions) > 0 || s.Override == Resolved }

// Plan works out how a step that succeeded with this answer is undone, and
// returns the requests to store for it. The answer may be nil.
func (s *Step) Plan(tool *rules.Tool, scope request.Scope, answer *request.Answer) []Undo {
	if tool.Config == nil || tool.Config.Undo == nil {
		s.Override = Missing
		return nil
	}
	scope.Answer = answer
	rendered, err := tool.Undo(&scope)
	if err != nil {
		s.CannotPlan(err)
		return nil
	}
	s.Override, s.Problem = "", ""
	var undos []Undo
	for _, r := range rendered {
		undos = append(undos, Undo{Request: r.Request, Done: r.Done, Repeatable: r.Repeatable})
		s.Actions = append(s.Actions, Action{State: Ready, Repeatable: r.Repeatable})
	}
	return undos
}

// CannotPlan notes why the step's undo could not be built.
func (s *Step) CannotPlan(why error) { s.Override, s.Problem = Unrenderable, why.Error() }

// Outcome is what an answer says of the undo. StepTool names the tool of the
// step that it undoes.
func (u *Undo) Outcome(policy *rules.Policy, caller request.Caller, stepTool string, answer *request.Answer) call.State {
	if slices.Contains(u.Done, answer.Status) {
		return call.Succeeded
	}
	tool, scope, err := policy.Read(&u.Request, caller)
	if err != nil {
		return call.StateForAnswer(answer)
	}
	// An undo skips the rules, but it can fail inside a 200 like any write.
	outcome := tool.OutcomeOf(scope, answer)
	if outcome != call.Succeeded || tool.Config != nil {
		return outcome
	}
	// No tool describes the undo's answers. They are likely to look like those of
	// its step, so one that the step would not take for success proves nothing.
	if step := policy.Tool(u.Request.Upstream, stepTool); step != nil && step.OutcomeOf(scope, answer) != call.Succeeded {
		return call.Unknown
	}
	return call.Succeeded
}
