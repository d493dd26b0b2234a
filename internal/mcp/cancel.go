package mcp

import "regexp"

// Cancellation is a client's word that it no longer waits for one of its requests.
type Cancellation struct {
	// Request is the RequestKey of that request.
	Request string
	// TimedOut says that the client gave up by itself, and not because its user said stop.
	TimedOut bool
}

// timeoutReason finds a timeout in a cancellation's reason, which is all that tells
// of one: "Request timed out" from TypeScript's SDK, "timed out after 30s" from
// Python's, and "context deadline exceeded" from Go's.
var timeoutReason = regexp.MustCompile(`(?i)timed?[ _-]?out|deadline`)

// Cancellations returns those in the request's message or batch.
func (r *Request) Cancellations() (all []Cancellation) {
	for _, message := range r.Message.messages() {
		if id := message.Get("params", "requestId"); message.method() == cancelMethod && id.Present() {
			all = append(all, Cancellation{Request: id.key(), TimedOut: timeoutReason.MatchString(message.Get("params", "reason").Text())})
		}
	}
	return all
}

// RequestKey is the same for every spelling of the request's id.
func (r *Request) RequestKey() string { return r.ID.key() }
