package upstream

import (
	"net/http"
	"net/url"
	"strings"
)

// redirectsToOtherSlash reports whether an answer only asks for the same request
// again with a trailing slash added or dropped. Routers say that before any handler
// runs. Target and host are those that the request was sent with.
func redirectsToOtherSlash(resp *http.Response, target, host string) bool {
	if resp.StatusCode != http.StatusTemporaryRedirect && resp.StatusCode != http.StatusPermanentRedirect {
		return false
	}
	sent, err := url.Parse("http://" + host + target)
	if err != nil {
		return false
	}
	// The scheme is not compared: a server behind a proxy that ends TLS gets it wrong.
	to, err := sent.Parse(resp.Header.Get("Location"))
	return err == nil && sameHost(to, sent) && to.Path != "" && to.Path == otherSlash(sent.Path) && to.RawQuery == sent.RawQuery
}

func sameHost(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if p := u.Port(); p != "80" && p != "443" {
			return p
		}
		return ""
	}
	return strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// otherSlash adds a trailing slash to a path, or drops the one that it has.
func otherSlash(path string) string {
	if trimmed, had := strings.CutSuffix(path, "/"); had {
		return trimmed
	}
	return path + "/"
}
