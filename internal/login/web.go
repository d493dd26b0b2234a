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
	web.Transport = guardedTransport{web.Transport, up.URL.Parsed}
	return &target{Upstream: up, web: &web}
}

// guardedTransport applies checkAddress to each request, and so to each redirect.
type guardedTransport struct {
	http.RoundTripper
	upstream *url.URL
}

func (t guardedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := checkAddress(req.URL, t.upstream); err != nil {
		return nil, err
	}
	return t.RoundTripper.RoundTrip(req)
}

// checkAddress keeps a server's metadata from sending the gateway or a browser over
// plain HTTP to another machine, and a remote server's from sending them to their own.
func checkAddress(address, upstream *url.URL) error {
	switch {
	case isLoopback(address) && !isLoopback(upstream):
		return errors.New("a login at a remote server uses no address on loopback")
	case address.Host == "" || address.Scheme != "https" && (address.Scheme != "http" || !isLoopback(address)):
		return errors.New("a login uses only https, except on loopback")
	default:
		return nil
	}
}

func isLoopback(address *url.URL) bool {
	return config.IsLoopback(net.JoinHostPort(address.Hostname(), "0"))
}
