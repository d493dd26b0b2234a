package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"toolgate/config"
	"toolgate/internal/refusal"
)

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	// Under no-referrer, browsers would send the pages' own forms with "Origin: null".
	"Referrer-Policy":        "same-origin",
	"X-Content-Type-Options": "nosniff",
	"X-Frame-Options":        "DENY",
}

var (
	errForeignHost   = refusal.New(refusal.Forbidden, "The admin listener does not answer to this Host. Its operator can name it in `admin.url`.")
	errForeignOrigin = refusal.New(refusal.Forbidden, "The admin listener takes no decisions from another site's pages.")
)

// secure refuses what another site's page could make a reviewer's browser send.
func (c *Console) secure(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		switch public := c.publicURL(); {
		case !c.knownHost(r.Host, public):
			c.fail(w, request{Request: r}, errForeignHost)
		// A proxy in front may have changed the Host that the Origin is compared with.
		case origins.Check(r) != nil && r.Header.Get("Origin") != public.Scheme+"://"+public.Host:
			c.fail(w, request{Request: r}, errForeignOrigin)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// knownHost keeps a page from reaching a loopback listener under a name of its
// own. On a network the listener has names that it cannot know, and cookies are
// sent only to the one that set them.
func (c *Console) knownHost(host string, public *url.URL) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost") || strings.EqualFold(name, public.Hostname()) ||
		!config.IsLoopback(c.config().Admin.Listen)
}

// publicURL is where people reach the listener.
func (c *Console) publicURL() *url.URL {
	public, _ := url.Parse(c.config().Admin.PublicURL(c.URL)) // the config or the listener has checked it
	return public
}
