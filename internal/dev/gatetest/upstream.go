package gatetest

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Hit is a request that reached an upstream.
type Hit struct {
	// Line is the method and the target as sent, such as "POST /pay?x=1".
	Line   string
	Host   string
	Header http.Header
	Body   string
}

// Upstream is a service on loopback that keeps its own record of what reached it.
type Upstream struct {
	*httptest.Server
	mu   sync.Mutex
	hits []Hit
}

// NewUpstream starts an upstream. A nil handler answers 201 with a new id.
func NewUpstream(t testing.TB, handler http.HandlerFunc) *Upstream {
	return NewUpstreamAt(t, "127.0.0.1:0", handler)
}

// NewUpstreamAt is NewUpstream at a fixed address. A kept store needs one, since an
// approval is bound to its upstream's address.
func NewUpstreamAt(t testing.TB, address string, handler http.HandlerFunc) *Upstream {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	u := &Upstream{}
	record := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		u.mu.Lock()
		u.hits = append(u.hits, Hit{Line: r.Method + " " + r.RequestURI, Host: r.Host, Header: r.Header.Clone(), Body: string(body)})
		n := len(u.hits)
		u.mu.Unlock()
		if handler == nil {
			JSON(w, http.StatusCreated, fmt.Sprintf(`{"id":"obj_%d"}`, n))
			return
		}
		handler(w, r)
	})
	u.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: record}}
	u.Start()
	t.Cleanup(func() {
		u.CloseClientConnections()
		u.Close()
	})
	return u
}

// Hits returns the requests whose line starts with prefix, in order of arrival.
func (u *Upstream) Hits(prefix string) []Hit {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(u.hits), func(hit Hit) bool { return !strings.HasPrefix(hit.Line, prefix) })
}

// WantHits fails the test unless n requests have a line that starts with prefix.
func (u *Upstream) WantHits(t testing.TB, prefix string, n int) []Hit {
	t.Helper()
	hits := u.Hits(prefix)
	if len(hits) != n {
		t.Fatalf("the upstream counts %d of %q, want %d; all: %q", len(hits), prefix, n, u.Lines())
	}
	return hits
}

// Lines returns the line of every request so far.
func (u *Upstream) Lines() (lines []string) {
	for _, hit := range u.Hits("") {
		lines = append(lines, hit.Line)
	}
	return lines
}

// JSON answers with a JSON body.
func JSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// Drop closes the connection, with whatever has been flushed so far.
func Drop() { panic(http.ErrAbortHandler) }
