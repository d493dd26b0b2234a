package wire

import "toolgate/internal/call"

// HookAnswer is the answer to an event of a coding agent's host.
type HookAnswer struct {
	// Allowed says that the tool may run. It is false for an event that asks nothing.
	Allowed bool `json:"allowed"`
	// Call is absent where the event has none, as for a plain read.
	Call call.ID `json:"call,omitzero"`
}
