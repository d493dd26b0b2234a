package login

import (
	"errors"
	"net"
	"net/http"
	"net/url"

	"toolgate/config"
	"toolgate/internal/active"
)

// target is an upstream that takes a login, with the client for its authorization server.
type target struct {
	*config.Upstream
	web *http.Client
}

// targetOf is nil unless a setup has an upstream of that name that takes a login.
func targetOf(setup *active.Setup, name string) *target {
	up := setup.Config.Upstreams[name]
	if up == nil || !takesLogin(up) {
		return nil
	}
	web := *setup.Clients[name].AuthClient()
	web.Timeout = 0 // each use has its own
	if !isLoopback(up.URL.Parsed) {
		web.Transport = remoteOnly{web.Transport}
	}
	return &target{Upstream: up, web: &web}
}

// remoteOnly keeps a remote server's metadata from sending the gateway to its own machine, or over plain HTTP.
type remoteOnly struct{ http.RoundTripper }

func (t remoteOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" || isLoopback(req.URL) {
		return nil, errors.New("a login at a remote server uses only https, and no address on loopback")
	}
	return t.RoundTripper.RoundTrip(req)
}

func isLoopback(address *url.URL) bool {
	return config.IsLoopback(net.JoinHostPort(address.Hostname(), "0"))
}
