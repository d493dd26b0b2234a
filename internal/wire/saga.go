package wire

import (
	"net/url"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
)

// Saga is what an agent is told of its saga.
type Saga struct {
	ID    string           `json:"id"`
	State compensate.State `json:"state"`
	Cause call.Cause       `json:"cause,omitempty"`
	Steps []Step           `json:"steps"`
}

// Step is one call of a saga.
type Step struct {
	Call  call.ID              `json:"call"`
	Tool  string               `json:"tool"`
	State call.State           `json:"state"`
	Undo  compensate.UndoState `json:"undo"`
	// Problem says why an undo could not be built.
	Problem string `json:"problem,omitempty"`
}

// NewStep describes a step.
func NewStep(step *compensate.Step) Step {
	return Step{Call: step.Call, Tool: step.Tool, State: step.State, Undo: step.Undo(), Problem: step.Problem}
}

// NewSaga describes a saga.
func NewSaga(s *compensate.Saga) Saga {
	out := Saga{ID: s.ID, State: s.State, Cause: s.Cause, Steps: make([]Step, len(s.Steps))}
	for i, step := range s.Steps {
		out.Steps[i] = NewStep(&step)
	}
	return out
}

// AdminSaga is what a reviewer is told of a saga.
type AdminSaga struct {
	Saga       `json:",inline"`
	Agent      string    `json:"agent"`
	Tenant     string    `json:"tenant,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	UpdatedAt  time.Time `json:"updated_at"`
	Resolution *Vote     `json:"resolution,omitempty"`
}

// NewAdminSaga describes a saga.
func NewAdminSaga(s *compensate.Saga) AdminSaga {
	return AdminSaga{
		Saga: NewSaga(s), Agent: s.Caller.Name(), Tenant: s.Caller.Tenant,
		CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt, Resolution: newVote(s.Resolution),
	}
}

// SagaRetry tries a stuck saga's undos again.
type SagaRetry struct {
	// ResendUnknown also sends an undo that may already have run.
	ResendUnknown bool `json:"resend_unknown,omitzero"`
}

// ReadForm implements Decision.
func (r *SagaRetry) ReadForm(form url.Values) error {
	r.ResendUnknown = form.Has("resend_unknown")
	return nil
}

// SagaResolution says that what could not be undone has been dealt with.
type SagaResolution struct {
	Comment string `json:"comment,omitempty"`
}

// ReadForm implements Decision.
func (r *SagaResolution) ReadForm(form url.Values) error {
	r.Comment = form.Get("comment")
	return nil
}
