package wire

import (
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
)

// Call is what an agent is told of its call.
type Call struct {
	ID          call.ID      `json:"id"`
	State       call.State   `json:"state"`
	Risk        config.Level `json:"risk"`
	Reasons     []string     `json:"reasons"`
	Fingerprint string       `json:"fingerprint"`
	ExpiresAt   time.Time    `json:"expires_at,omitzero"`
	Tool        string       `json:"tool,omitempty"`
	Saga        string       `json:"saga,omitempty"`
	// Undo is set once the call has run and its saga has then failed, or a rewind has taken it.
	Undo compensate.UndoState `json:"undo,omitempty"`
	// URL is the call's page. Only a problem has it, and only for a call that waits for a reviewer.
	URL string `json:"url,omitempty"`
	// Amended is the counter-offer with which a reviewer rejected the call.
	Amended *call.Amendment `json:"amended,omitempty"`
}

// NewCall describes a call.
func NewCall(rec *call.Call) Call {
	c := Call{
		ID: rec.ID, State: rec.State, Risk: rec.Risk, Reasons: call.ReasonCodes(rec.Reasons),
		Fingerprint: rec.Fingerprint.String(), Tool: rec.Tool, Saga: rec.Saga, Amended: rec.Amended.Latest(),
	}
	if rec.Hold != nil {
		c.ExpiresAt = rec.Hold.ExpiresAt
	}
	return c
}

// PolledCall is a call with its result, once it has one.
type PolledCall struct {
	Call `json:",inline"`
	// Comment is that of the reviewer who rejected it.
	Comment string `json:"comment,omitempty"`
	// Detail says in words that the result may no longer stand.
	Detail string  `json:"detail,omitempty"`
	Result *Result `json:"result,omitempty"`
}

// Result is an upstream's answer. Its body is in one of three fields, as JSON,
// as text or as base64; in none if it is empty or was not kept.
type Result struct {
	Status  int            `json:"status"`
	Headers http.Header    `json:"headers,omitempty"`
	Body    jsontext.Value `json:"body,omitzero"`
	Text    string         `json:"text,omitempty"`
	Base64  []byte         `json:"base64,omitempty"`
	NotKept bool           `json:"not_kept,omitzero"`
}

// NewPolledCall describes a call. The answer may be nil.
func NewPolledCall(rec *call.Call, answer *request.Answer) PolledCall {
	out := PolledCall{Call: NewCall(rec)}
	if rec.State == call.Rejected {
		out.Comment = rec.Hold.Rejection.Comment
	}
	if answer == nil {
		return out
	}
	out.Result = &Result{Status: answer.Status, Headers: answer.Header, NotKept: answer.Partial}
	switch body := jsontext.Value(answer.Body); {
	case body.IsValid():
		out.Result.Body = body
	case utf8.Valid(body):
		out.Result.Text = string(body)
	default:
		out.Result.Base64 = body
	}
	return out
}
