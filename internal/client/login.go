package client

import (
	"context"
	"net/http"
	"net/url"

	"toolgate/internal/wire"
)

const loginsPath = "/api/v1/logins"

func loginPath(upstream string) string { return loginsPath + "/" + url.PathEscape(upstream) }

// Logins lists the upstreams that take a login.
func (a Admin) Logins(ctx context.Context) (wire.List[wire.Login], error) {
	return ask[wire.List[wire.Login]](ctx, a.endpoint, http.MethodGet, loginsPath, nil)
}

// BeginLogin returns the address to open in a browser.
func (a Admin) BeginLogin(ctx context.Context, upstream, callback string) (string, error) {
	begun, err := post[wire.LoginBegun](ctx, a.endpoint, loginPath(upstream)+"/begin", wire.LoginRequest{Callback: callback})
	return begun.URL, err
}

// FinishLogin passes on the query with which the browser has come to the callback.
func (a Admin) FinishLogin(ctx context.Context, upstream, query string) (wire.Login, error) {
	return post[wire.Login](ctx, a.endpoint, loginPath(upstream)+"/finish", wire.LoginCallback{Query: query})
}

// LogOut deletes an upstream's tokens.
func (a Admin) LogOut(ctx context.Context, upstream string) (wire.Logout, error) {
	return ask[wire.Logout](ctx, a.endpoint, http.MethodDelete, loginPath(upstream), nil)
}
