package wire

import (
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/mark"
)

// Mark is a mark that a call's session had when the call was made. Only reviewers are told of it.
type Mark struct {
	Name config.Mark `json:"name"`
	// LeftBy are the first calls that left it. More says that others did too.
	LeftBy []MarkSource `json:"left_by"`
	More   bool         `json:"more,omitzero"`
}

// MarkSource is a call that left a mark.
type MarkSource struct {
	// Call is empty for a read that was not recorded.
	Call     call.ID   `json:"call,omitempty"`
	Upstream string    `json:"upstream"`
	Tool     string    `json:"tool,omitempty"`
	Summary  string    `json:"summary,omitempty"`
	At       time.Time `json:"at"`
	// Shared says that every session of the agent sees it.
	Shared bool `json:"shared,omitzero"`
}

// NewMarks describes the marks that a call saw.
func NewMarks(seen mark.Set) []Mark {
	var marks []Mark
	for _, m := range seen {
		described := Mark{Name: m.Name, More: m.More}
		for _, s := range m.Sources {
			described.LeftBy = append(described.LeftBy, MarkSource{Call: call.ID(s.Call), Upstream: s.Upstream, Tool: s.Tool, Summary: s.Summary, At: s.At, Shared: s.Shared})
		}
		marks = append(marks, described)
	}
	return marks
}
