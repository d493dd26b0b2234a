package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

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
	body, err := json.Marshal(d)
	if err != nil {
		return wire.AdminSaga{}, err
	}
	return ask[wire.AdminSaga](ctx, a.endpoint, http.MethodPost, adminSagaPath(id)+"/"+action, body)
}
