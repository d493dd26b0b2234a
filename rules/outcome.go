package rules

import (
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

func (p place) outcome(spec config.Outcome) outcome {
	p = p.at(answered)
	return slices.DeleteFunc(outcome{
		{call.Unknown, p.condition(spec.Unknown)},
		{call.NotSent, p.condition(spec.NotSent)},
		{call.Failed, p.condition(spec.Failed)},
		{call.Succeeded, p.condition(spec.Succeeded)},
	}, func(e ending) bool { return e.when == nil })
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
	state := call.StateForAnswer(answer)
	if state == call.Succeeded && answer.Partial && t.ReadsAnswer() {
		return call.Unknown // the body that would tell was too large to read
	}
	return state
}

// RedirectMayFollowWork reports whether the tool's `outcome` says that a write which
// gets this redirect has run, or may have. To follow it could then run the write again.
func (t *Tool) RedirectMayFollowWork(scope request.Scope, redirect *request.Answer) bool {
	scope.Answer = redirect
	state, _ := t.Outcome(&scope)
	return state == call.Succeeded || state == call.Unknown
}

// ReadsAnswer reports whether Outcome needs the answer's body.
func (t *Tool) ReadsAnswer() bool {
	return slices.ContainsFunc(t.outcome, func(e ending) bool { return slices.ContainsFunc(e.when.fields, readsAnswerBody) })
}
