package client

import (
	"context"
	"net/http"
	"net/url"

	"toolgate/internal/call"
	"toolgate/internal/wire"
)

// This file has the routes of grants and counter-offers. A grant is given by Decide, with an approval.

const grantsPath = "/api/v1/grants"

// PreviewGrant says what a grant would cover, if it were given now with the approval of a call.
func (a Admin) PreviewGrant(ctx context.Context, id call.ID, asked *wire.GrantOffer) (wire.GrantPreview, error) {
	return ask[wire.GrantPreview](ctx, a.endpoint, http.MethodGet, callPath(id)+"/grant?"+asked.Query().Encode(), nil)
}

// Grants returns all those that have time and calls left.
func (a Admin) Grants(ctx context.Context) (wire.List[wire.Grant], error) {
	return ask[wire.List[wire.Grant]](ctx, a.endpoint, http.MethodGet, grantsPath, nil)
}

// RevokeGrant ends a grant, and returns it.
func (a Admin) RevokeGrant(ctx context.Context, id string) (wire.Grant, error) {
	return ask[wire.Grant](ctx, a.endpoint, http.MethodDelete, grantsPath+"/"+url.PathEscape(id), nil)
}

// Amend rejects a call with a counter-offer, and returns the one that it rejected.
func (a Admin) Amend(ctx context.Context, id call.ID, offer wire.CounterOffer) (wire.AdminCall, error) {
	return post[wire.AdminCall](ctx, a.endpoint, callPath(id)+"/amend", offer)
}
