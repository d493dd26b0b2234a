// Package proxy is the agents' listener: it routes a request, identifies its
// caller, reads it for the guard, and writes the guard's answer.
package proxy

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/guard"
	"toolgate/internal/hook"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/internal/wire"
)

const (
	ownPrefix  = "/_gateway/"
	sagaPrefix = ownPrefix + "in/"
)

// Proxy serves agents on any number of listeners.
type Proxy struct {
	guard   *guard.Guard
	queries *console.Queries
	linkTo  func(call.ID) string
	log     zerolog.Logger
	own     *chi.Mux
	observe func(*http.Request, Summary)
	memory  share.Memory
}

// New returns a Proxy in front of g. LinkTo gives the address of a call's page.
// Observe, unless it is nil, is told of each call once it has been answered.
func New(g *guard.Guard, queries *console.Queries, linkTo func(call.ID) string, log zerolog.Logger, observe func(*http.Request, Summary)) *Proxy {
	return &Proxy{guard: g, queries: queries, linkTo: linkTo, log: log, own: ownRouter(), observe: observe}
}

// Handler serves one listener: an upstream's own, named by its address as
// configured, or the main one for "".
func (p *Proxy) Handler(listen string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := newExchange(p, w, r)
		defer x.finish()
		response, err := x.serve(listen) //nolint:bodyclose // respond closes it
		if err != nil {
			x.reply = refusalReply(refusal.From(err, p.log))
			if x.upstream == nil {
				x.upstream = x.addressedUpstream(listen)
			}
			response = x.refusalResponse()
		}
		x.respond(response)
	})
}

// serve reads a request, and returns its answer or why it cannot be read.
func (x *exchange) serve(listen string) (*http.Response, error) {
	cfg, r := x.config, x.r
	if err := checkSite(cfg, listen, r); err != nil {
		return nil, err
	}
	path, err := requestPath(r)
	if err != nil {
		return nil, err
	}
	if path, err = x.readSaga(path); err != nil {
		return nil, err
	}
	wire.DropOwnCookies(r.Header)
	x.takeAccessKey(listen)
	if x.in.Caller, err = x.identify(); err != nil {
		return nil, err
	}
	if err := x.openLease(); err != nil {
		return nil, err
	}
	if host, isHook := strings.CutPrefix(path, hookPrefix); isHook {
		return x.serveHook(hook.Host(host)), nil
	}
	if strings.HasPrefix(path, ownPrefix) {
		return x.serveOwn(path), nil
	}
	var rest string
	if x.upstream, rest = cfg.Route(listen, hostName(r.Host), path); x.upstream == nil {
		return nil, refusal.New(refusal.NotFound, "No upstream is at this address. A tool's URL starts with its upstream's prefix, which is /NAME unless the gateway's config sets another.")
	}
	x.in.Request = request.Request{Upstream: x.upstream.Name, Method: r.Method, Path: rest, Query: r.URL.RawQuery}
	if x.in.Key, err = request.ParseKey(r.Header[request.KeyHeader]); err != nil {
		return nil, err
	}
	if err := x.takeAttribution(); err != nil {
		return nil, err
	}
	if x.in.Request.Body, err = x.readBody(); err != nil {
		return nil, err
	}
	return x.forward(), nil
}

// requestPath returns the path exactly as it was sent; url.URL would escape
// some bytes anew.
func requestPath(r *http.Request) (string, error) {
	if r.Method == http.MethodConnect || r.RequestURI == "*" {
		return "", refusal.New(refusal.InvalidRequest, "The gateway is not a forward proxy. Use its address as the tool's base URL.")
	}
	if strings.Contains(r.RequestURI, "#") {
		return "", refusal.New(refusal.InvalidRequest, "The URL has a fragment, at which some servers would cut it short. Write a literal # as %%23.")
	}
	if !strings.HasPrefix(r.RequestURI, "/") {
		return r.URL.EscapedPath(), nil
	}
	path, _, _ := strings.Cut(r.RequestURI, "?")
	return path, nil
}

// readSaga takes the saga's id from its header or from the path, and returns
// the path without it.
func (x *exchange) readSaga(path string) (string, error) {
	ids := x.r.Header[wire.SagaHeader]
	if segment, rest, ok := cutSagaURL(path); ok {
		x.base, path = sagaPrefix+segment, rest
		id, _ := url.PathUnescape(segment) // the server has refused bad escapes
		ids = append([]string{id}, ids...)
	}
	for _, id := range ids {
		if err := x.joinSaga(id); err != nil {
			return "", err
		}
	}
	return path, nil
}

// cutSagaURL splits /_gateway/in/SAGA/rest into SAGA, still escaped, and /rest. Any other path is all rest.
func cutSagaURL(path string) (segment, rest string, found bool) {
	after, found := strings.CutPrefix(path, sagaPrefix)
	if !found {
		return "", path, false
	}
	segment, _, _ = strings.Cut(after, "/")
	return segment, after[len(segment):], true
}

func (x *exchange) joinSaga(id string) error {
	if x.in.Saga != "" && x.in.Saga != id {
		return refusal.New(refusal.InvalidRequest, "The request names two sagas. Name one, in one place.")
	}
	err := call.CheckSagaID(id)
	if err == nil {
		x.in.Saga = id
	}
	return err
}
