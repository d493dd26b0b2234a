package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

const (
	sagaPrefix = "/_gateway/in/"
	// pollPause keeps a draining gateway, which answers at once, from being hammered.
	pollPause = 100 * time.Millisecond
)

// Agent calls the agents' listener.
type Agent struct{ endpoint }

// NewAgent returns an Agent that sends the header with every request.
func NewAgent(base string, header http.Header) Agent { return Agent{newEndpoint(base, header)} }

// Post makes a tool call with a JSON body. A refusal is an Answer, not an error.
func (a Agent) Post(ctx context.Context, path, body string, header http.Header) (Answer, error) {
	return a.send(ctx, http.MethodPost, path, []byte(body), header)
}

// AwaitDecision returns a call once it is no longer held.
func (a Agent) AwaitDecision(ctx context.Context, id call.ID) (wire.PolledCall, error) {
	path := "/_gateway/calls/" + url.PathEscape(string(id))
	return poll(ctx, a.endpoint, path, func(c wire.PolledCall) bool { return c.State == call.Held })
}

// SagaURL is the base URL under which every write is a step of a saga.
func (a Agent) SagaURL(id string) string { return a.base + sagaPrefix + url.PathEscape(id) }

// InSaga reports whether the agent's base URL is already that of a saga.
func (a Agent) InSaga() bool { return strings.Contains(a.base, sagaPrefix) }

func sagaPath(id string) string { return "/_gateway/sagas/" + url.PathEscape(id) }

// Saga returns a saga as it stands. Another caller's is refusal.NotFound.
func (a Agent) Saga(ctx context.Context, id string) (wire.Saga, error) {
	saga, err := ask[wire.Saga](ctx, a.endpoint, http.MethodGet, sagaPath(id), nil)
	// The admin listener and a wrong path answer with the same code.
	if Refused(err, refusal.NotFound) && !strings.Contains(err.Error(), "no such saga") {
		return saga, fmt.Errorf("%s is not where agents reach the gateway; check the address", a.base)
	}
	return saga, err
}

// AwaitUndo returns a saga once it is no longer compensating.
func (a Agent) AwaitUndo(ctx context.Context, id string) (wire.Saga, error) {
	return poll(ctx, a.endpoint, sagaPath(id), func(s wire.Saga) bool { return s.State == compensate.Compensating })
}

// Complete lets a saga's steps stand.
func (a Agent) Complete(ctx context.Context, id string) (wire.Saga, error) {
	return ask[wire.Saga](ctx, a.endpoint, http.MethodPost, sagaPath(id)+"/complete", nil)
}

// Abort starts undoing a saga. It closes an id that nobody has used, so
// refusal.NotFound means that the saga is another caller's.
func (a Agent) Abort(ctx context.Context, id string) (wire.Saga, error) {
	return ask[wire.Saga](ctx, a.endpoint, http.MethodPost, sagaPath(id)+"/abort", nil)
}

func poll[T any](ctx context.Context, e endpoint, path string, waiting func(T) bool) (T, error) {
	for {
		result, err := ask[T](ctx, e, http.MethodGet, path+"?wait="+longPoll.String(), nil)
		if err != nil || !waiting(result) {
			return result, err
		}
		select {
		case <-time.After(pollPause):
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}
