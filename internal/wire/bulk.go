package wire

import "toolgate/internal/call"

// Selection names the calls that one request acts on.
type Selection struct {
	Calls []call.ID `json:"calls"`
}

// BulkStatement says how several unknown calls ended.
type BulkStatement struct {
	Selection `json:",inline"`
	Statement `json:",inline"`
}

// CallReport says what became of one call among many.
type CallReport struct {
	ID call.ID `json:"id"`
	// State is the call's afterwards. It is empty for a call that the reviewer cannot see.
	State call.State `json:"state,omitempty"`
	// Error is nil if what was asked was done. A probe that proves nothing leaves its call unknown, with no error.
	Error *Error `json:"error,omitempty"`
}
