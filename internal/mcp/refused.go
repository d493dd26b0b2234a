package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"toolgate/internal/request"
)

// This file tells a server's refusal of a request from its refusal of the session
// or the token that the request came with.

// transportRefusals are the statuses with which a server turns away a request
// before it looks for a tool: an ended session is a 404, or at some servers a 400.
var transportRefusals = []int{
	http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType,
}

// turnedAway reports whether the server refused a request without looking at what it asked for.
func (c *channel) turnedAway(ctx context.Context, r *reply) bool {
	code := r.message.Get("error", "code")
	misframed := code == Encode(headerMismatch) || code == Encode(missingCapability) || code == Encode(unsupportedVersion)
	return slices.Contains(transportRefusals, r.status) && (r.message == "" || misframed) || c.sessionEnded(ctx, r)
}

// sessionEnded reports whether a reply means that the server no longer knows the
// channel's session. Some servers put the request's id in that error, and others
// give a tool's own error such a status. It is the session only if a ping gets the
// very same error, and that is not one which says that something broke.
func (c *channel) sessionEnded(ctx context.Context, r *reply) bool {
	failure := r.message.Get("error")
	if c.header.Get(SessionHeader) == "" || r.status != http.StatusNotFound && r.status != http.StatusBadRequest || isInternalError(r.message) {
		return false
	}
	pong, err := c.ping(ctx)
	same := func(member string) bool { return pong.message.Get("error", member) == failure.Get(member) }
	return err == nil && pong.status == r.status && same("code") && same("message")
}

func isInternalError(message JSON) bool { return message.Get("error", "code") == Encode(InternalError) }

func (c *channel) ping(ctx context.Context) (*reply, error) {
	return c.ask(ctx, newRequest("ping", "{}"))
}

// asAnswer is a reply as it came, for the request of an envelope if there is one.
func (r *reply) asAnswer(e *Envelope) *request.Answer {
	answer := &request.Answer{Status: r.status, Header: ownHeaders(r.header), Body: r.body}
	if r.message != "" && e != nil {
		answer.Body = []byte(r.message.With(e.Request.ID, "id"))
	}
	return answer
}

// refusedError is a request of the gateway's own that got no result.
type refusedError struct {
	method     string
	reply      *reply
	turnedAway bool
}

// Error gives only a code or a status. It is logged, so it leaves out the server's own text.
func (e *refusedError) Error() string {
	if code := e.reply.message.Get("error", "code"); code != "" {
		return fmt.Sprintf("the server refused %s with the error %.12s", e.method, code)
	}
	return fmt.Sprintf("the server refused %s with the status %d", e.method, e.reply.status)
}

// Refusal returns the answer behind an error, if the server gave one, as the answer
// to the envelope's request. TurnedAway says that it is about the session or the
// protocol's version.
func Refusal(err error, e *Envelope) (answer *request.Answer, turnedAway bool) {
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return refused.reply.asAnswer(e), refused.turnedAway
	}
	return nil, false
}
