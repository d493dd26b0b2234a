// Package refusal is how the gateway says no: an error with a code and a text
// that are safe to show to whoever sent the request.
package refusal

import (
	"context"
	"errors"
	"fmt"

	"toolgate/internal/store"

	"github.com/rs/zerolog"
)

// Code names a reason for which the gateway answers in place of the upstream.
type Code string

// The codes, as agents see them in the Gateway-Error header.
const (
	InvalidRequest         Code = "invalid_request"
	IdempotencyKeyRequired Code = "idempotency_key_required"
	Unauthenticated        Code = "unauthenticated"
	NotFound               Code = "not_found"
	BodyTooLarge           Code = "body_too_large"
	UnsupportedBody        Code = "unsupported_body"
	Denied                 Code = "denied"
	ApprovalRejected       Code = "approval_rejected"
	ApprovalExpired        Code = "approval_expired"
	Forbidden              Code = "forbidden"
	InFlight               Code = "in_flight"
	SagaClosed             Code = "saga_closed"
	ResultNotKept          Code = "result_not_kept"
	AnswerWithheld         Code = "answer_withheld"
	Conflict               Code = "conflict"
	IdempotencyMismatch    Code = "idempotency_mismatch"
	ApprovalRequired       Code = "approval_required"
	BudgetExceeded         Code = "budget_exceeded"
	TooManyHolds           Code = "too_many_holds"
	Paused                 Code = "paused"
	OutcomeUnknown         Code = "outcome_unknown"
	UpstreamUnreachable    Code = "upstream_unreachable"
	StoreUnavailable       Code = "store_unavailable"
	Overloaded             Code = "overloaded"
	Internal               Code = "internal_error"
)

// Error is a refusal.
type Error struct {
	Code Code
	// Detail names the cause and the remedy, in whole sentences. It does not say
	// whether the call ran: the listener puts that in front of it. AnswerWithheld is the
	// exception, since only the guard knows what the answer that it withholds has proved.
	Detail string
}

func (e *Error) Error() string { return e.Detail }

// New builds a refusal.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// These also answer for what exists but is someone else's, so that asking reveals nothing.
var (
	NoSuchCall = New(NotFound, "There is no such call.")
	NoSuchSaga = New(NotFound, "There is no such saga.")
)

// ShuttingDown answers new work once the gateway has begun to drain.
var ShuttingDown = New(Overloaded, "The gateway is shutting down. Send the request again.")

var (
	errStore = New(StoreUnavailable, "The gateway cannot use its store, so it did not act on this request. "+
		"An earlier attempt may have run: send the same request, under the same key, again later.")
	errStoreInDoubt = New(StoreUnavailable, "The gateway cannot use its store, and cannot tell whether it recorded this request. "+
		"A decision may stand, and an earlier attempt may have run: send the same request, under the same key, again later.")
	errCutShort = New(Overloaded, "The gateway stopped work on this request. An earlier attempt may have run: send the same request, under the same key, again.")
	errInternal = New(Internal, "The gateway met an internal error, and took this request no further. Trying again will not help. "+
		"Do not send it in another form or under another key: tell a person, who will find the cause in the gateway's log.")
)

// From turns an error into what the sender of a request may be told. The text of one
// that is no refusal goes only to the log. It is for an error that came before any send.
func From(err error, log zerolog.Logger) *Error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	LogUnexpected(err, log)
	switch {
	case errors.Is(err, store.ErrInDoubt):
		return errStoreInDoubt
	case errors.Is(err, store.ErrUnavailable):
		return errStore
	case errors.Is(err, context.Canceled):
		return errCutShort
	default:
		return errInternal
	}
}

// LogUnexpected logs an error, unless it is nil or a refusal, or the request's sender has left.
func LogUnexpected(err error, log zerolog.Logger) {
	switch _, refused := errors.AsType[*Error](err); {
	case err == nil, refused, errors.Is(err, context.Canceled):
	case errors.Is(err, store.ErrUnavailable):
		log.Error().Err(err).Msg("the store failed")
	default:
		log.Error().Err(err).Msg("an internal error")
	}
}
