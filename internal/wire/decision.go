package wire

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/call"
	"toolgate/internal/refusal"
)

// Decision is the body of the admin API's POST routes. Each reads what it needs.
type Decision struct {
	Fingerprint string     `json:"fingerprint,omitempty"`
	Comment     string     `json:"comment,omitempty"`
	Outcome     call.State `json:"outcome,omitempty"`
	// Response is what retries of a resolved call are answered with.
	Response jsontext.Value `json:"response,omitzero"`
	// ResendUnknown lets a saga's retry send an undo that may already have run.
	ResendUnknown bool `json:"resend_unknown,omitzero"`
}

// ReadResponse checks the JSON that a person gives as a resolved call's answer.
// It is nil if they give none.
func ReadResponse(text []byte) (jsontext.Value, error) {
	value := jsontext.Value(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))))
	if len(value) == 0 {
		return nil, nil
	}
	if err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, refusal.New(refusal.InvalidRequest, "The response is not JSON: %v.", err)
	}
	return value, nil
}
