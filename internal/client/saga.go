package client

import (
	"context"
	"net/http"
	"net/url"

	"toolgate/internal/wire"
)

func adminSagaPath(id string) string { return "/api/v1/sagas/" + url.PathEscape(id) }

// Sagas returns one page of sagas.
func (a Admin) Sagas(ctx context.Context, query url.Values) (wire.List[wire.AdminSaga], error) {
	return ask[wire.List[wire.AdminSaga]](ctx, a.endpoint, http.MethodGet, "/api/v1/sagas?"+query.Encode(), nil)
}

// Saga returns a saga, with the changes that held its undos back.
func (a Admin) Saga(ctx context.Context, id string) (wire.AdminSaga, error) {
	return ask[wire.AdminSaga](ctx, a.endpoint, http.MethodGet, adminSagaPath(id), nil)
}

// DecideSaga takes an action, such as "retry", on a saga.
func (a Admin) DecideSaga(ctx context.Context, id, action string, d wire.Decision) (wire.AdminSaga, error) {
	return post[wire.AdminSaga](ctx, a.endpoint, adminSagaPath(id)+"/"+action, d)
}
