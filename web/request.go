package web

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-chi/chi/v5"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

const (
	// minBody leaves room for a comment and the ids of 10,000 calls, each on an indented
	// line, however small the answers that the gateway keeps.
	minBody = 1 << 20
)

// request is a request from a reviewer who has signed in.
type request struct {
	*http.Request
	reviewer approvals.Reviewer
	query    url.Values
	// form is what a page has posted. It is nil in the API.
	form url.Values
	// id is the call, saga or pause that the path names.
	id string
}

func (c *Console) newRequest(r *http.Request) (req request, err error) {
	req.Request = r
	if req.reviewer, err = c.identify(r); err != nil {
		return req, err
	}
	if req.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return req, refusal.New(refusal.InvalidRequest, "The query cannot be read: %v.", err)
	}
	req.id, _ = url.PathUnescape(chi.URLParam(r, "id")) // the server has checked the path
	return req, nil
}

// routeEscaped matches routes against the escaped path, so that an id may hold
// a slash or a percent sign and is unescaped exactly once.
func routeEscaped(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chi.RouteContext(r.Context()).RoutePath = r.URL.EscapedPath()
		next.ServeHTTP(w, r)
	})
}

// limitBodies bounds a body in size and time. The deadline also ends the
// server's own draining of a body that no handler read.
func (c *Console) limitBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			limits := c.config().Limits
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(limits.BodyTimeout))
			r.Body = http.MaxBytesReader(w, r.Body, max(int64(limits.Answer), minBody))
		}
		next.ServeHTTP(w, r)
	})
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, refusal.New(refusal.BodyTooLarge, "The body is larger than %s.", humanize.IBytes(uint64(tooLarge.Limit)))
	}
	if err != nil {
		return nil, refusal.New(refusal.InvalidRequest, "The body did not arrive whole and in time.")
	}
	return body, nil
}

func readJSON[T any](r *http.Request, into *T) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	return wire.ReadBody(body, into)
}

func (r request) callID() call.ID { return call.ID(r.id) }

func (r request) paging() (console.Paging, error) { return console.ParsePaging(r.query) }

func (c *Console) listCalls(r request, searchBodies bool) (console.Page[console.ListedCall], error) {
	paging, err := r.paging()
	if err != nil {
		return console.Page[console.ListedCall]{}, err
	}
	filter, err := console.ParseCallFilter(r.query, time.Now())
	if err != nil {
		return console.Page[console.ListedCall]{}, err
	}
	filter.SearchBodies = searchBodies
	return c.Queries.Calls(r.Context(), r.reviewer, filter, paging)
}

func (c *Console) listSagas(r request) (console.Page[compensate.Saga], error) {
	paging, err := r.paging()
	if err != nil {
		return console.Page[compensate.Saga]{}, err
	}
	return c.Queries.Sagas(r.Context(), r.reviewer, compensate.State(r.query.Get("state")), paging)
}
