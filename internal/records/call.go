package records

import (
	"bytes"
	"maps"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/request"
)

// Body is what a call asked for.
type Body struct {
	Request request.Request `cbor:"1,keyasint"`
	// Before is the snapshot read ahead of the write; nil if there is none.
	Before *request.Answer `cbor:"2,keyasint,omitempty"`
	// Host is the one the agent addressed.
	Host string `cbor:"3,keyasint,omitempty"`
	// ToolDrift is the digest that the MCP tool had, if that was not its pin.
	ToolDrift string `cbor:"4,keyasint,omitempty"`
	// RootsNoted is set for every MCP call but those of format 1, which may have had roots and does not say.
	RootsNoted bool `cbor:"5,keyasint,omitempty"`
	// Cut is the size that the request's body had, if only its start is kept.
	Cut int64 `cbor:"6,keyasint,omitempty"`
	// Pieces is how many pieces the request's body is stored in; 0 if it is in this record.
	Pieces int `cbor:"7,keyasint,omitempty"`
}

// A denied call is never sent, so its body is kept only for people to read and for
// `gateway replay`. Past maxDenied only deniedStart bytes are, so that denials cost little.
const maxDenied, deniedStart = 64 << 10, 4 << 10

// TrimDenied reduces the body to what is kept of a denied call.
func (b *Body) TrimDenied() {
	if size := len(b.Request.Body); size > maxDenied {
		b.Request.Body, b.Cut = bytes.Clone(b.Request.Body[:deniedStart]), int64(size)
	}
	b.Before = Storable(b.Before, maxDenied)
}

// Size is about how many bytes the body takes in the store.
func (b *Body) Size() int64 { return b.Request.Size() + b.Before.Size() }

// Binding ties an idempotency key or a fingerprint to a call.
type Binding struct {
	Call call.ID `cbor:"1,keyasint"`
	// SweepAt is when retention next looks at it; zero if it is deleted along with its call.
	SweepAt time.Time `cbor:"2,keyasint,omitzero"`
}

// Storable is an answer as it is kept: without cookies, which belong to the
// first caller's session, and without a body over the limit. It accepts nil.
func Storable(answer *request.Answer, limit int64) *request.Answer {
	if answer == nil {
		return nil
	}
	kept := *answer
	if _, ok := kept.Header["Set-Cookie"]; ok {
		kept.Header = maps.Clone(kept.Header)
		delete(kept.Header, "Set-Cookie")
	}
	if int64(max(len(kept.Body), len(answer.RPC()))) > limit {
		kept.Body, kept.Trailer, kept.Partial = nil, nil, true
	}
	return &kept
}

// CallIDs turns calls' IDs into those of their records.
func CallIDs(calls []call.ID) []string {
	ids := make([]string, len(calls))
	for i, id := range calls {
		ids[i] = string(id)
	}
	return ids
}
