package compensate

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"time"

	"toolgate/config"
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
	// Guarded are the before.* fields that it restores, and must not overwrite.
	// Read is its step's `before` read, which shows them; nil if there are none.
	Guarded []string         `cbor:"4,keyasint,omitempty"`
	Read    *request.Request `cbor:"5,keyasint,omitempty"`
	// Inserted is what the config's references stood for in Request, so that it can be masked after they have changed.
	Inserted []string `cbor:"6,keyasint,omitempty"`
}

// Planned reports whether the step needs no call to Plan. A step that has
// actions is never planned again, since that could repeat one.
func (s *Step) Planned() bool { return len(s.Actions) > 0 || s.Override == Resolved }

// Plan works out how a step that succeeded with this answer is undone, and
// returns the requests to store for it. The answer may be nil.
func (s *Step) Plan(cfg *config.Config, tool *rules.Tool, scope request.Scope, answer *request.Answer) []Undo {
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
	var undos []Undo
	for _, r := range rendered {
		undo := Undo{Request: r.Request, Done: r.Done, Repeatable: r.Repeatable, Inserted: r.Inserted}
		for _, f := range r.Guarded {
			undo.Guarded = append(undo.Guarded, f.String())
		}
		if len(undo.Guarded) > 0 {
			if undo.Read, err = tool.Before(&scope); err != nil {
				s.CannotPlan(err)
				return nil
			}
			s.Target = targetOf(undo.Read)
		}
		undos = append(undos, undo)
	}
	s.Override, s.Problem = "", ""
	for _, r := range rendered {
		s.Actions = append(s.Actions, Action{State: Ready, Name: r.Name, Repeatable: r.Repeatable, RepeatFor: keyLife(cfg, &r.Request)})
	}
	return undos
}

// keyLife is how long a repeat of a request is harmless, if that depends on its idempotency key.
func keyLife(cfg *config.Config, req *request.Request) time.Duration {
	if req.Method == http.MethodPut || req.Method == http.MethodDelete {
		return 0
	}
	return cmp.Or(cfg.Upstreams[req.Upstream].Repeatable.Within, cfg.Retention.Keys)
}

func targetOf(read *request.Request) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", read.Upstream, read.Path, read.Query, read.MCP, read.Body))
	return binary.BigEndian.Uint64(sum[:])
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

// RedirectMayFollowWork is rules.Tool's, for an undo.
func (u *Undo) RedirectMayFollowWork(policy *rules.Policy, caller request.Caller, redirect *request.Answer) bool {
	tool, scope, err := policy.Read(&u.Request, caller)
	return slices.Contains(u.Done, redirect.Status) || err == nil && tool.RedirectMayFollowWork(scope, redirect)
}
