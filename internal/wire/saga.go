package wire

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
)

// Saga is what an agent is told of its saga.
type Saga struct {
	ID    string           `json:"id"`
	State compensate.State `json:"state"`
	Cause call.Cause       `json:"cause,omitempty"`
	// Failed says that its steps are to be undone. One that timed out needs attention without it.
	Failed bool `json:"failed,omitzero"`
	// WaitsFor names a failing upstream for which its next undo waits.
	WaitsFor string `json:"waits_for,omitempty"`
	Steps    []Step `json:"steps"`
}

// Step is one call of a saga.
type Step struct {
	Call  call.ID              `json:"call"`
	Tool  string               `json:"tool"`
	State call.State           `json:"state"`
	Undo  compensate.UndoState `json:"undo"`
	// Rewind is set where a person has asked to undo the step. Undo and the fields below are then that rewind's.
	Rewind string `json:"rewind,omitempty"`
	// Problem says why the undo is stuck, where no request's status does.
	Problem string `json:"problem,omitempty"`
	// Requests are those of its undo, in the order in which they are sent.
	Requests []UndoRequest `json:"requests,omitempty"`
	// Unchecked says that the undo was sent with no way to see others' changes, and
	// Overwrite that a person had it sent regardless of them.
	Unchecked bool `json:"unchecked,omitzero"`
	Overwrite bool `json:"overwrite,omitzero"`
}

// UndoRequest is one request of a step's undo.
type UndoRequest struct {
	// Request is as the config words it.
	Request  string               `json:"request"`
	State    compensate.UndoState `json:"state"`
	Attempts int                  `json:"attempts,omitzero"`
	Status   int                  `json:"status,omitzero"`
	// MayHaveRun marks one that is not known to be done, though a try of it may have run.
	MayHaveRun bool      `json:"may_have_run,omitzero"`
	NextTryAt  time.Time `json:"next_try_at,omitzero"`
}

// NewStep describes a step.
func NewStep(step *compensate.Step) Step {
	out := Step{
		Call: step.Call, Tool: step.Tool, State: step.State, Undo: step.Undo(), Rewind: step.Rewind,
		Problem: step.Problem, Unchecked: step.Unchecked, Overwrite: step.Overwrite,
	}
	for i, action := range step.Actions {
		r := UndoRequest{
			Request: cmp.Or(action.Name, fmt.Sprint("request ", i+1)), State: action.State,
			Attempts: action.Attempts, Status: action.Status, MayHaveRun: action.MayHaveRun(),
		}
		switch {
		case out.Undo == compensate.Resolved && r.State != compensate.Undone:
			r.State = compensate.Resolved
		case r.State == compensate.Ready:
			r.NextTryAt = action.At
		default:
			out.Problem = cmp.Or(out.Problem, action.Problem)
		}
		out.Requests = append(out.Requests, r)
	}
	return out
}

// NewSaga describes a saga.
func NewSaga(s *compensate.Whole) Saga {
	out := Saga{ID: s.ID, State: s.State, Cause: s.Cause, Failed: s.Failed(), WaitsFor: s.WaitsFor, Steps: make([]Step, len(s.Steps))}
	for i, step := range s.Steps {
		out.Steps[i] = NewStep(step)
	}
	return out
}

// AdminSaga is what a reviewer is told of a saga.
type AdminSaga struct {
	Saga `json:",inline"`
	// Agent is empty for a rewind of several agents' calls.
	Agent      string    `json:"agent"`
	Tenant     string    `json:"tenant,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	UpdatedAt  time.Time `json:"updated_at"`
	Resolution *Vote     `json:"resolution,omitempty"`
	// History has what people have done with it, oldest first.
	History []Act `json:"history,omitempty"`
	// Rewind is nil unless a person made the saga, out of calls that had run.
	Rewind *Rewind `json:"rewind,omitempty"`
	// Waiting has the calls whose undos wait behind a stuck one.
	Waiting []call.ID `json:"waiting,omitempty"`
	// Changes is filled in only where one saga is asked for.
	Changes []Change `json:"changes,omitempty"`
}

// Act is one thing that a person has done with a saga.
type Act struct {
	Action compensate.ActKind `json:"action"`
	Vote   `json:",inline"`
	// Detail says it in words, to follow the reviewer's name.
	Detail string `json:"detail"`
}

// Rewind is who made a rewind and why, and whose calls it has.
type Rewind struct {
	Vote   `json:",inline"`
	Agents []string `json:"agents"`
}

// Change is a value that a step's undo would restore, and that has changed since the step.
type Change struct {
	Call  call.ID `json:"call"`
	Field string  `json:"field"`
	// Before is from before the step, After from just after it, and Now from the undo's check.
	Before string `json:"before"`
	After  string `json:"after"`
	Now    string `json:"now"`
}

// NewAdminSaga describes a saga.
func NewAdminSaga(s *compensate.Whole) AdminSaga {
	out := AdminSaga{
		Saga: NewSaga(s), Agent: s.Agent(), Tenant: s.Caller.Tenant,
		CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt, Resolution: newVote(s.Resolution), Waiting: s.Waiting(),
	}
	for _, act := range s.History() {
		out.History = append(out.History, Act{Action: act.Kind, Vote: *newVote(&act.Vote), Detail: describeAct(act)})
	}
	if r := s.Rewind; r != nil {
		out.Rewind = &Rewind{Vote: *newVote(&r.By), Agents: r.Agents}
	}
	return out
}

// SagaRetry tries a stuck saga's undos again.
type SagaRetry struct {
	// ResendUnknown also sends an undo that may already have run.
	ResendUnknown bool `json:"resend_unknown,omitzero"`
	// Overwrite sends them whatever has changed since their steps.
	Overwrite bool `json:"overwrite,omitzero"`
}

// ReadForm implements Decision.
func (r *SagaRetry) ReadForm(form url.Values) error {
	r.ResendUnknown, r.Overwrite = form.Has("resend_unknown"), form.Has("overwrite")
	return nil
}

// SagaResolution says that what could not be undone has been dealt with.
type SagaResolution struct {
	Comment string `json:"comment,omitempty"`
	// Waiting has the choice for each undo that waits behind a stuck one, by its step's call.
	Waiting map[call.ID]compensate.Choice `json:"waiting,omitempty"`
}

// ReadForm implements Decision.
func (r *SagaResolution) ReadForm(form url.Values) error {
	r.Comment, r.Waiting = form.Get("comment"), map[call.ID]compensate.Choice{}
	for name := range form {
		if id, isChoice := strings.CutPrefix(name, "waiting."); isChoice {
			r.Waiting[call.ID(id)] = compensate.Choice(form.Get(name))
		}
	}
	return nil
}
