package call

import (
	"net/http"
	"strings"

	"toolgate/internal/request"
)

// This file is the table of what an answer proves about the write that caused it:
// that it ran (Succeeded), that it did not (Failed, or NotSent where the answer
// invites another try), or neither (Unknown). docs/outcomes.md has the same table
// with the reasons, and a test compares the two.

// statusOutcomes has the statuses that prove something other than their class does.
var statusOutcomes = map[int]State{
	http.StatusMultiStatus: Unknown, // its parts may have succeeded, failed or both

	http.StatusSeeOther: Succeeded,

	http.StatusUnauthorized:       NotSent,
	http.StatusProxyAuthRequired:  NotSent,
	http.StatusRequestTimeout:     NotSent,
	http.StatusMisdirectedRequest: NotSent,
	http.StatusTooEarly:           NotSent,
	http.StatusTooManyRequests:    NotSent,
	http.StatusNotAcceptable:      Unknown, // it is about the answer, which frameworks render after the handler has run
	statusClientClosed:            Unknown,
}

// statusClientClosed is what nginx and gRPC gateways say of a request that was given up half-way.
const statusClientClosed = 499

// StateForStatus is how a write ended, going by its status alone.
func StateForStatus(status int) State {
	if state, listed := statusOutcomes[status]; listed {
		return state
	}
	switch status / 100 {
	case 2:
		return Succeeded
	case 4:
		return Failed
	default: // a handler can redirect, or break, after it has done its work
		return Unknown
	}
}

// StateForAnswer is how a write ended, where no `outcome` condition says.
func StateForAnswer(answer *request.Answer) State {
	state := StateForStatus(answer.Status)
	if state == Failed && invitesRetry(answer.Header) {
		return NotSent
	}
	return state
}

// invitesRetry reports whether a refusal says that the same request may succeed
// later, or with a better token. To store it as final would answer that retry with it.
func invitesRetry(header http.Header) bool {
	return header.Get("Retry-After") != "" ||
		header.Get("Stripe-Should-Retry") == "true" || header.Get("X-Should-Retry") == "true" ||
		strings.Contains(strings.Join(header.Values("WWW-Authenticate"), ","), "insufficient_scope")
}

// SaysNothingOfTarget reports whether a read's answer speaks only of the server
// or of this attempt, so that the same read may well succeed later.
func SaysNothingOfTarget(answer *request.Answer) bool {
	return answer.Status >= 500 || StateForAnswer(answer) == NotSent
}
