package proxy

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/guard"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// maxWait bounds one wait on a call or saga.
const maxWait = 5 * time.Minute

// ownRequest is a request about one of the caller's own calls or sagas.
type ownRequest struct {
	guard   *guard.Guard
	queries *console.Queries
	ctx     context.Context
	in      *guard.Incoming
	id      string
	wait    time.Duration
	query   url.Values
}

type route struct{ method, pattern string }

// ownHandler answers a route, whose query may have only these parameters.
type ownHandler struct {
	answer     func(ownRequest) (*http.Response, error)
	parameters []string
}

// ownRoutes are the gateway's own routes on the agents' listener.
var ownRoutes = map[route]ownHandler{
	{http.MethodGet, ownPrefix + "calls"}:                asJSON(ownRequest.listCalls, "session", "state", "cursor", "limit"),
	{http.MethodGet, ownPrefix + "calls/{id}"}:           asJSON(ownRequest.pollCall, "wait"),
	{http.MethodDelete, ownPrefix + "calls/{id}"}:        asJSON(ownRequest.cancelCall, "wait"),
	{http.MethodGet, ownPrefix + "sagas/{id}"}:           asJSON(ownRequest.pollSaga, "wait"),
	{http.MethodPost, ownPrefix + "sagas/{id}/complete"}: asJSON(ownRequest.completeSaga, "wait"),
	{http.MethodPost, ownPrefix + "sagas/{id}/abort"}:    asJSON(ownRequest.abortSaga, "wait"),
}

// ownRouter only finds a path's pattern. Its handlers are never called, since
// every answer is written by respond.
func ownRouter() *chi.Mux {
	router := chi.NewRouter()
	for r := range ownRoutes {
		router.Method(r.method, r.pattern, http.NotFoundHandler())
	}
	return router
}

func asJSON[T any](handle func(ownRequest) (T, error), parameters ...string) ownHandler {
	return ownHandler{parameters: parameters, answer: func(r ownRequest) (*http.Response, error) {
		result, err := handle(r)
		if err != nil {
			return nil, err
		}
		return jsonResponse(http.StatusOK, nil, result), nil
	}}
}

func (x *exchange) serveOwn(escapedPath string) *http.Response {
	response, err := x.routeOwn(escapedPath)
	if err != nil {
		return problemResponse(wire.NewProblem(refusal.From(err, x.proxy.log), nil))
	}
	return response
}

func (x *exchange) routeOwn(escapedPath string) (*http.Response, error) {
	if err := x.takeAttribution(); err != nil { // a poll marks the session that it names
		return nil, err
	}
	body, err := x.readBody()
	if err != nil {
		return nil, err
	}
	params := chi.NewRouteContext()
	handler, found := ownRoutes[route{x.r.Method, x.proxy.own.Find(params, x.r.Method, escapedPath)}]
	if !found {
		return nil, refusal.New(refusal.NotFound, "The gateway has no such route.")
	}
	id, _ := url.PathUnescape(params.URLParam("id")) // the server has refused bad escapes
	if err := wire.ReadBody(body, &wire.NoFields{}); err != nil {
		return nil, err
	}
	query, err := wire.ReadQuery(x.r.URL.RawQuery, handler.parameters...)
	if err != nil {
		return nil, err
	}
	wait, err := readWait(query, 0)
	if err != nil {
		return nil, err
	}
	r := x.ownRequest(x.r.Context(), id, min(wait, maxWait))
	r.query = query
	return handler.answer(r)
}

// readWait returns the fallback for a query that does not say how long to wait.
func readWait(query url.Values, fallback time.Duration) (time.Duration, error) {
	text := query.Get("wait")
	if text == "" {
		return fallback, nil
	}
	wait, err := config.ParseDuration(text)
	if err != nil {
		return 0, refusal.New(refusal.InvalidRequest, "wait needs a duration with a unit, such as 20s.")
	}
	return wait, nil
}

func (x *exchange) ownRequest(ctx context.Context, id string, wait time.Duration) ownRequest {
	return ownRequest{
		guard: x.proxy.guard, queries: x.proxy.queries, ctx: x.in.Lease.Metering(ctx, time.Time{}),
		in: &x.in, id: id, wait: wait,
	}
}

func (r ownRequest) pollCall() (wire.PolledCall, error) {
	reply, err := r.guard.OwnCall(r.ctx, r.in, call.ID(r.id), r.wait)
	if err != nil {
		return wire.PolledCall{}, err
	}
	polled := wire.NewPolledCall(reply.Call, reply.Answer)
	if polled.Undo = reply.Undo; reply.Refusal != nil {
		polled.Detail = wire.NewToolProblem(reply.Refusal, reply.Call).Detail
	}
	return polled, nil
}

func (r ownRequest) cancelCall() (wire.PolledCall, error) {
	rec, err := r.guard.CancelOwnCall(r.ctx, r.in.Caller, call.ID(r.id))
	if err != nil {
		return wire.PolledCall{}, err
	}
	return wire.NewPolledCall(rec, nil), nil
}

func (r ownRequest) pollSaga() (wire.Saga, error) {
	return describeSaga(r.guard.OwnSaga(r.ctx, r.in.Caller, r.id, r.wait))
}

func (r ownRequest) completeSaga() (wire.Saga, error) {
	return describeSaga(r.guard.CompleteOwnSaga(r.ctx, r.in.Caller, r.id))
}

func (r ownRequest) abortSaga() (wire.Saga, error) {
	if err := r.guard.AbortOwnSaga(r.ctx, r.in.Caller, r.id); err != nil {
		return wire.Saga{}, err
	}
	return r.pollSaga()
}

func describeSaga(s *compensate.Whole, err error) (wire.Saga, error) {
	if err != nil {
		return wire.Saga{}, err
	}
	return wire.NewSaga(s), nil
}
