// Package client calls a running gateway, as an agent or as a reviewer.
package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

const (
	// longPoll stays under the idle timeouts of common load balancers.
	longPoll = 20 * time.Second
	// timeout outlasts a long poll and a probe of an upstream.
	timeout = 2 * time.Minute
)

// A redirect would carry the token elsewhere, or turn a POST into a GET.
var transport = &http.Client{
	Timeout:       timeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Answer is a whole HTTP answer.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Problem returns the gateway's own answer, or nil for an upstream's.
func (a Answer) Problem() *wire.Problem {
	code := refusal.Code(a.Header.Get(wire.ErrorHeader))
	if code == "" {
		return nil
	}
	var problem wire.Problem
	if decode(a.Body, &problem) != nil || problem.Error.Code != code || problem.Detail == "" {
		// An upstream's `refusal` has reshaped it, perhaps with a status of 200.
		problem = wire.NewProblem(refusal.New(code, "%s", bytes.TrimSpace(a.Body)), nil)
	}
	return &problem
}

// Refused reports whether err is the gateway's refusal with that code.
func Refused(err error, code refusal.Code) bool {
	refusal, ok := errors.AsType[*refusal.Error](err)
	return ok && refusal.Code == code
}

// endpoint is a listener, and the headers by which it knows this client.
type endpoint struct {
	base   string
	header http.Header
}

func newEndpoint(base string, header http.Header) endpoint {
	return endpoint{base: strings.TrimRight(base, "/"), header: header}
}

func (e endpoint) send(ctx context.Context, method, path string, body []byte, header http.Header) (Answer, error) {
	req, err := http.NewRequestWithContext(ctx, method, e.base+path, bytes.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	for _, from := range []http.Header{e.header, header} {
		for name, values := range from {
			req.Header[name] = values
		}
	}
	if len(body) > 0 {
		req.Header.Set("Content-Type", "application/json")
	}
	res, err := transport.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return Answer{}, fmt.Errorf("no answer from the gateway at %s: %w", e.base, failure.Err)
	}
	defer res.Body.Close()
	content, err := io.ReadAll(res.Body)
	return Answer{Status: res.StatusCode, Header: res.Header, Body: content}, err
}

// ask calls one of the gateway's own routes. Its refusals are *refusal.Error.
func ask[T any](ctx context.Context, e endpoint, method, path string, body []byte) (result T, err error) {
	answer, err := e.send(ctx, method, path, body, nil)
	if err != nil {
		return result, err
	}
	if problem := answer.Problem(); problem != nil {
		return result, &refusal.Error{Code: problem.Error.Code, Detail: display.Visible(problem.Detail)}
	}
	if answer.Status != http.StatusOK || decode(answer.Body, &result) != nil {
		return result, fmt.Errorf("%s answered with status %d, and not as a gateway would; check the address", e.base, answer.Status)
	}
	return result, nil
}

// post is ask with a JSON body.
func post[T, Body any](ctx context.Context, e endpoint, path string, body Body) (result T, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return result, err
	}
	return ask[T](ctx, e, http.MethodPost, path, text)
}

func decode[T any](body []byte, into *T) error {
	return json.Unmarshal(body, into, jsontext.AllowInvalidUTF8(true))
}
