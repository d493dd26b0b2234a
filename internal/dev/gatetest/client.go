package gatetest

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// Patience bounds every wait in a test. It is long, for loaded machines.
const Patience = 30 * time.Second

// Client sends each request once, on a new connection, and changes nothing.
var Client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       2 * Patience,
}

// Answer is a whole answer, or the error that ended it.
type Answer struct {
	t       testing.TB
	Status  int
	Header  http.Header
	Trailer http.Header
	Body    string
	Err     error
}

// NewRequest builds a request from a line such as "POST http://…/pay", and
// headers given as names and values in turn. A body is JSON unless they say otherwise.
func NewRequest(t testing.TB, line, body string, headers ...string) *http.Request {
	method, url, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	if body != "" {
		r.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		if headers[i] == "Host" {
			r.Host = headers[i+1]
		}
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

// Do sends a request. It never ends the test, so any goroutine may call it.
func Do(t testing.TB, r *http.Request) Answer {
	response, err := Client.Do(r)
	if err != nil {
		return Answer{t: t, Err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Answer{t: t, Status: response.StatusCode, Header: response.Header, Trailer: response.Trailer, Body: string(body), Err: err}
}

// Get reads a field of a JSON body, by gjson path.
func (a Answer) Get(path string) string { return gjson.Get(a.Body, path).String() }

// Code is the gateway's error code; empty for an upstream's answer.
func (a Answer) Code() refusal.Code { return refusal.Code(a.Header.Get(wire.ErrorHeader)) }

// CallID names the call that answered.
func (a Answer) CallID() string { return a.Header.Get(wire.CallHeader) }

// Replayed reports whether the answer is marked as a replay.
func (a Answer) Replayed() bool { return a.Header.Get(wire.ReplayedHeader) == "true" }

// Want ends the test unless the answer has this status, and is no refusal.
func (a Answer) Want(status int) Answer {
	a.t.Helper()
	return a.WantRefusal(status, "")
}

// WantRefusal ends the test unless the answer has this status and code.
func (a Answer) WantRefusal(status int, code refusal.Code) Answer {
	a.t.Helper()
	if a.Err != nil || a.Status != status || a.Code() != code {
		a.t.Fatalf("got %d %q (error %v), want %d %q; body: %.600s", a.Status, a.Code(), a.Err, status, code, a.Body)
	}
	return a
}

// WantHeld ends the test unless the call is waiting for approval.
func (a Answer) WantHeld() Answer {
	a.t.Helper()
	return a.WantRefusal(http.StatusPreconditionRequired, refusal.ApprovalRequired)
}

// Eventually ends the test unless the condition comes to hold.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
