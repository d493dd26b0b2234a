package wire

import (
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
)

// OwnCall is a call in an agent's list of its own.
type OwnCall struct {
	Call `json:",inline"`
	// Session and User are what the agent claimed.
	Session   string    `json:"session,omitempty"`
	User      string    `json:"user,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// NewOwnCall describes a call, and what has become of its undo.
func NewOwnCall(rec *call.Call, undo compensate.UndoState) OwnCall {
	own := OwnCall{Call: NewCall(rec), Session: rec.Attribution.Session, User: rec.Attribution.User, CreatedAt: rec.CreatedAt}
	own.Undo = undo
	return own
}
