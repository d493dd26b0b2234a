package wire

import (
	"net/url"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/call"
	"toolgate/internal/refusal"
)

// Decision points to the body of one of the admin API's POST routes. Each route
// has a type with just the fields that it reads, and any other field is refused.
type Decision interface {
	// ReadForm fills the decision in from a page's form.
	ReadForm(url.Values) error
}

// NoFields is the body of a route that reads none.
type NoFields struct{}

// ReadForm reads nothing.
func (*NoFields) ReadForm(url.Values) error { return nil }

// Approval approves the call with that fingerprint.
type Approval struct {
	Fingerprint string `json:"fingerprint,omitempty"`
	Comment     string `json:"comment,omitempty"`
	// Grant is nil for an approval of this call alone.
	Grant *GrantOffer `json:"grant,omitzero"`
}

// ReadForm implements Decision.
func (a *Approval) ReadForm(form url.Values) error {
	a.Fingerprint, a.Comment = form.Get("fingerprint"), form.Get("comment")
	return nil
}

// Rejection rejects a call, or revokes its approval.
type Rejection struct {
	Comment string `json:"comment,omitempty"`
}

// ReadForm implements Decision.
func (r *Rejection) ReadForm(form url.Values) error {
	r.Comment = form.Get("comment")
	return nil
}

// Statement says how an unknown call ended.
type Statement struct {
	Outcome call.State `json:"outcome,omitempty"`
	Comment string     `json:"comment,omitempty"`
	// Response is what retries of the call are answered with.
	Response jsontext.Value `json:"response,omitzero"`
}

// ReadForm implements Decision.
func (s *Statement) ReadForm(form url.Values) (err error) {
	s.Outcome, s.Comment = call.State(form.Get("outcome")), form.Get("comment")
	s.Response, err = ReadResponse([]byte(form.Get("response")))
	return err
}

// ReadResponse checks the JSON that a person gives as a resolved call's answer.
// It is nil if they give none.
func ReadResponse(text []byte) (jsontext.Value, error) { return ReadJSON("response", text) }

// ReadJSON checks any JSON that a person has typed, and calls it by that name if it is wrong. It is nil for no text.
func ReadJSON(name string, text []byte) (jsontext.Value, error) {
	value := jsontext.Value(trimJSON(text))
	if len(value) == 0 {
		return nil, nil
	}
	if err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, refusal.New(refusal.InvalidRequest, "The %s %s.", name, describeSyntax(err))
	}
	return value, nil
}
