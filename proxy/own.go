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
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/wire"
)

// maxWait bounds one wait on a call or saga.
const maxWait = 5 * time.Minute

type callerKey struct{}

// ownRequest is a request about one of the caller's own calls or sagas.
type ownRequest struct {
	ctx    context.Context
	caller request.Caller
	id     string
	wait   time.Duration
}

func (p *Proxy) ownRoutes() chi.Router {
	g := p.guard
	router := chi.NewRouter()
	missing := func(w http.ResponseWriter, _ *http.Request) {
		wire.NewProblem(refusal.New(refusal.NotFound, "The gateway has no such route."), nil).Write(w)
	}
	router.NotFound(missing)
	router.MethodNotAllowed(missing)
	router.Get(ownPrefix+"calls/{id}", ownRoute(p, func(r ownRequest) (wire.PolledCall, error) {
		return outcome(g.OwnCall(r.ctx, r.caller, call.ID(r.id), r.wait))
	}))
	router.Delete(ownPrefix+"calls/{id}", ownRoute(p, func(r ownRequest) (wire.PolledCall, error) {
		rec, err := g.Cancel(r.ctx, r.caller, call.ID(r.id))
		return outcome(rec, nil, err)
	}))
	router.Get(ownPrefix+"sagas/{id}", ownRoute(p, func(r ownRequest) (wire.Saga, error) {
		return saga(g.OwnSaga(r.ctx, r.caller, r.id, r.wait))
	}))
	router.Post(ownPrefix+"sagas/{id}/complete", ownRoute(p, func(r ownRequest) (wire.Saga, error) {
		return saga(g.CompleteOwnSaga(r.ctx, r.caller, r.id))
	}))
	router.Post(ownPrefix+"sagas/{id}/abort", ownRoute(p, p.abort))
	return router
}

func (p *Proxy) abort(r ownRequest) (wire.Saga, error) {
	if _, err := p.guard.AbortOwnSaga(r.ctx, r.caller, r.id); err != nil {
		return wire.Saga{}, err
	}
	return saga(p.guard.OwnSaga(r.ctx, r.caller, r.id, r.wait))
}

func (x *exchange) serveOwn(escapedPath string) {
	if x.r.ContentLength != 0 {
		if _, err := x.readBody(); err != nil {
			wire.NewProblem(x.proxy.guard.Refusal(err), nil).Write(x.w)
			return
		}
	}
	route := chi.NewRouteContext()
	route.RoutePath = escapedPath
	ctx := context.WithValue(context.WithValue(x.r.Context(), chi.RouteCtxKey, route), callerKey{}, x.in.Caller)
	x.proxy.own.ServeHTTP(x.w, x.r.WithContext(ctx))
}

func ownRoute[T any](p *Proxy, handle func(ownRequest) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result T
		own, err := readOwn(r)
		if err == nil {
			result, err = handle(own)
		}
		if err != nil {
			wire.NewProblem(p.guard.Refusal(err), nil).Write(w)
			return
		}
		wire.WriteJSON(w, http.StatusOK, result)
	}
}

func readOwn(r *http.Request) (own ownRequest, err error) {
	own.ctx, own.caller = r.Context(), r.Context().Value(callerKey{}).(request.Caller)
	own.id, _ = url.PathUnescape(chi.URLParam(r, "id")) // the server has refused bad escapes
	if text := r.URL.Query().Get("wait"); text != "" {
		if own.wait, err = config.ParseDuration(text); err != nil {
			return own, refusal.New(refusal.InvalidRequest, "wait needs a duration with a unit, such as 20s.")
		}
		own.wait = min(own.wait, maxWait)
	}
	return own, nil
}

func outcome(rec *call.Call, answer *request.Answer, err error) (wire.PolledCall, error) {
	if err != nil {
		return wire.PolledCall{}, err
	}
	return wire.NewPolledCall(rec, answer), nil
}

func saga(s *compensate.Saga, err error) (wire.Saga, error) {
	if err != nil {
		return wire.Saga{}, err
	}
	return wire.NewSaga(s), nil
}
