// Package wire holds the JSON shapes that both listeners and their clients share.
package wire

import (
	"io"
	"maps"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/call"
	"toolgate/internal/refusal"
)

// The gateway's own headers.
const (
	ErrorHeader     = "Gateway-Error"
	CallHeader      = "Gateway-Call-Id"
	TokenHeader     = "Gateway-Token"
	ReplayedHeader  = "Idempotent-Replayed"
	SagaHeader      = "Saga-Id"
	SagaStateHeader = "Saga-State"
	UserHeader      = "Gateway-User"
	IntentHeader    = "Gateway-Intent"
	SessionHeader   = "Gateway-Session"
)

type kind struct {
	status int
	title  string
	// retry tells SDKs that sending the request again at once may help.
	retry bool
}

var kinds = map[refusal.Code]kind{
	refusal.InvalidRequest:         {status: http.StatusBadRequest, title: "Invalid request"},
	refusal.IdempotencyKeyRequired: {status: http.StatusBadRequest, title: "Idempotency key required"},
	refusal.Unauthenticated:        {status: http.StatusUnauthorized, title: "Not signed in"},
	refusal.NotFound:               {status: http.StatusNotFound, title: "Not found"},
	refusal.BodyTooLarge:           {status: http.StatusRequestEntityTooLarge, title: "Body too large"},
	refusal.UnsupportedBody:        {status: http.StatusUnsupportedMediaType, title: "Unsupported body"},
	refusal.Denied:                 {status: http.StatusForbidden, title: "Denied by policy"},
	refusal.ApprovalRejected:       {status: http.StatusForbidden, title: "Rejected by a reviewer"},
	refusal.ApprovalExpired:        {status: http.StatusForbidden, title: "Approval expired"},
	refusal.Forbidden:              {status: http.StatusForbidden, title: "Forbidden"},
	refusal.InFlight:               {status: http.StatusConflict, title: "Still in flight", retry: true},
	refusal.SagaClosed:             {status: http.StatusConflict, title: "Saga closed"},
	refusal.ResultNotKept:          {status: http.StatusConflict, title: "Result not kept"},
	refusal.AnswerWithheld:         {status: http.StatusConflict, title: "Answer withheld"},
	refusal.Conflict:               {status: http.StatusConflict, title: "Not possible in this state"},
	refusal.IdempotencyMismatch:    {status: http.StatusUnprocessableEntity, title: "Key used for another request"},
	refusal.Paused:                 {status: http.StatusLocked, title: "Paused"},
	refusal.ApprovalRequired:       {status: http.StatusPreconditionRequired, title: "Held for approval"},
	refusal.BudgetExceeded:         {status: http.StatusTooManyRequests, title: "Budget exceeded"},
	refusal.TooManyHolds:           {status: http.StatusTooManyRequests, title: "Too many holds"},
	refusal.Internal:               {status: http.StatusInternalServerError, title: "Internal error"},
	refusal.OutcomeUnknown:         {status: http.StatusBadGateway, title: "Outcome unknown"},
	refusal.UpstreamUnreachable:    {status: http.StatusServiceUnavailable, title: "Upstream unreachable", retry: true},
	refusal.StoreUnavailable:       {status: http.StatusServiceUnavailable, title: "Store unavailable", retry: true},
	refusal.Overloaded:             {status: http.StatusServiceUnavailable, title: "Overloaded", retry: true},
}

// Problem is the body of the gateway's own answers. It repeats itself because
// clients look in different places: stripe-node takes a body with no "error" for
// success, and Octokit shows only "message".
type Problem struct {
	Type    string `json:"type"`
	Title   string `json:"title"`
	Status  int    `json:"status"`
	Detail  string `json:"detail"`
	Message string `json:"message"`
	Error   Error  `json:"error"`
	Call    *Call  `json:"call,omitempty"`
}

// Error is the part of a Problem that SDKs read.
type Error struct {
	Type    string       `json:"type"`
	Code    refusal.Code `json:"code"`
	Message string       `json:"message"`
}

// NewError describes a refusal that is one part of an answer.
func NewError(refused *refusal.Error) Error {
	return Error{Type: "gateway_error", Code: refused.Code, Message: refused.Detail}
}

// NewProblem describes a refusal. The call may be nil.
func NewProblem(refused *refusal.Error, rec *call.Call) Problem {
	kind := kinds[refused.Code]
	p := Problem{
		Type: "urn:toolgate:" + string(refused.Code), Title: kind.title, Status: kind.status,
		Detail: refused.Detail, Message: refused.Detail,
		Error: NewError(refused),
	}
	if rec != nil {
		p.Call = new(NewCall(rec))
	}
	return p
}

// NewToolProblem is NewProblem for a tool call. A model reads it, so it says
// first whether the call ran.
func NewToolProblem(refused *refusal.Error, rec *call.Call) Problem {
	lead := "NOT EXECUTED. "
	switch {
	case refused.Code == refusal.AnswerWithheld:
		lead = "" // it has its own
	case refused.Code == refusal.OutcomeUnknown:
		lead = "MAY HAVE BEEN EXECUTED. "
	case refused.Code == refusal.Internal:
		// The record that could not be read may be the one that says that it ran.
		lead = "MAY HAVE BEEN EXECUTED EARLIER, NOT SENT NOW. "
	case refused.Code == refusal.InFlight && rec != nil && rec.State == call.Approved:
		lead = "NOT EXECUTED YET, BUT QUEUED. "
	case refused.Code == refusal.InFlight:
		lead = "STILL EXECUTING. "
	case rec != nil && rec.State == call.Succeeded:
		lead = "EXECUTED EARLIER, NOT AGAIN. "
	case rec != nil && rec.State == call.Failed:
		lead = "FAILED EARLIER, NOT SENT AGAIN. "
	}
	return NewProblem(&refusal.Error{Code: refused.Code, Detail: lead + refused.Detail}, rec)
}

// Header returns the headers that go with the problem, besides those of any JSON answer.
func (p Problem) Header() http.Header {
	retry := strconv.FormatBool(kinds[p.Error.Code].retry)
	header := http.Header{ErrorHeader: {string(p.Error.Code)}, "X-Should-Retry": {retry}, "Stripe-Should-Retry": {retry}}
	if p.Error.Code == refusal.Overloaded {
		header.Set("Retry-After", "1")
	}
	return header
}

// Write sends the problem as an answer.
func (p Problem) Write(w http.ResponseWriter) {
	maps.Copy(w.Header(), p.Header())
	WriteJSON(w, p.Status, p)
}

// WriteJSON sends a value as an answer.
func WriteJSON[T any](w http.ResponseWriter, status int, value T) {
	SetJSONHeaders(w.Header())
	w.WriteHeader(status)
	EncodeJSON(w, value)
}

// SetJSONHeaders sets the headers of the gateway's own JSON answers.
func SetJSONHeaders(header http.Header) {
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}

// EncodeJSON writes the body of such an answer.
func EncodeJSON[T any](w io.Writer, value T) {
	// Writing fails only for a client that has left.
	_ = json.MarshalWrite(w, value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	_, _ = w.Write([]byte{'\n'})
}
