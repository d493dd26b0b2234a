package client

import (
	"context"
	"net/http"
	"net/url"

	"toolgate/internal/call"
	"toolgate/internal/wire"
)

// Admin calls the admin API.
type Admin struct{ endpoint }

// NewAdmin returns an Admin that acts as the reviewer with that token.
func NewAdmin(base, token string) Admin {
	return Admin{newEndpoint(base, http.Header{"Authorization": {"Bearer " + token}})}
}

func callPath(id call.ID) string { return "/api/v1/calls/" + url.PathEscape(string(id)) }

// Calls returns one page of calls.
func (a Admin) Calls(ctx context.Context, query url.Values) (wire.List[wire.AdminCall], error) {
	return ask[wire.List[wire.AdminCall]](ctx, a.endpoint, http.MethodGet, "/api/v1/calls?"+query.Encode(), nil)
}

// Call returns all that the reviewer may read of a call.
func (a Admin) Call(ctx context.Context, id call.ID) (wire.CallDetail, error) {
	return ask[wire.CallDetail](ctx, a.endpoint, http.MethodGet, callPath(id), nil)
}

// Decide takes an action, such as "approve", on a call.
func (a Admin) Decide(ctx context.Context, id call.ID, action string, d wire.Decision) (wire.AdminCall, error) {
	return post[wire.AdminCall](ctx, a.endpoint, callPath(id)+"/"+action, d)
}
