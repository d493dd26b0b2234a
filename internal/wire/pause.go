package wire

import (
	"strings"
	"time"

	"toolgate/internal/pause"
)

// PauseScope is the calls that a pause stops: all, or those that match each name.
type PauseScope struct {
	Agent    string `json:"agent,omitempty"`
	Tenant   string `json:"tenant,omitempty"`
	Upstream string `json:"upstream,omitempty"`
	Tool     string `json:"tool,omitempty"`
	All      bool   `json:"all,omitzero"`
}

// Scope drops the spaces around each name.
func (s PauseScope) Scope() pause.Scope {
	trim := strings.TrimSpace
	return pause.Scope{Agent: trim(s.Agent), Tenant: trim(s.Tenant), Upstream: trim(s.Upstream), Tool: trim(s.Tool)}
}

// PauseRequest asks for a pause.
type PauseRequest struct {
	PauseScope `json:",inline"`
	Comment    string `json:"comment,omitempty"`
}

// Pause is what a reviewer is told of a pause.
type Pause struct {
	ID         string `json:"id"`
	PauseScope `json:",inline"`
	CreatedAt  time.Time `json:"created_at"`
	// Reviewer made it, or else the Budget that its agent exceeded.
	Reviewer string `json:"reviewer,omitempty"`
	Budget   string `json:"budget,omitempty"`
	Comment  string `json:"comment,omitempty"`
	// MatchesNothing says that the config no longer allows any call that it names.
	MatchesNothing bool `json:"matches_nothing,omitzero"`
}

// NewPause describes a pause.
func NewPause(p *pause.Pause) Pause {
	s := p.Scope
	return Pause{
		ID: p.ID, PauseScope: PauseScope{Agent: s.Agent, Tenant: s.Tenant, Upstream: s.Upstream, Tool: s.Tool, All: s == pause.Scope{}},
		CreatedAt: p.At, Reviewer: p.Reviewer, Budget: p.Budget, Comment: p.Comment,
	}
}
