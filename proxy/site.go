package proxy

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/refusal"
)

// hostName is a host without its port or brackets.
func hostName(host string) string { return (&url.URL{Host: host}).Hostname() }

// checkSite refuses what a web page could make a browser send: a request from
// another origin, or to a name of the page's own that resolves to the gateway.
func checkSite(cfg *config.Config, listen string, r *http.Request) error {
	if !knownHost(cfg, cmp.Or(listen, cfg.Listen), hostName(r.Host)) {
		return refusal.New(refusal.Forbidden, "The gateway does not answer to this Host. Its operator can add the name under `hosts`.")
	}
	origin := r.Header.Get("Origin")
	_, originHost, _ := strings.Cut(origin, "://")
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case origin == "" && site != "cross-site" && site != "same-site":
	case origin != "" && (strings.EqualFold(originHost, r.Host) || containsFold(cfg.Origins, origin)):
	default:
		return refusal.New(refusal.Forbidden, "The gateway does not take requests from this web page. Its operator can add the Origin under `origins`.")
	}
	return nil
}

func knownHost(cfg *config.Config, listen, host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true // an address is nobody's name
	}
	if strings.EqualFold(host, "localhost") || strings.EqualFold(host, hostName(listen)) || containsFold(cfg.Hosts, host) {
		return true
	}
	for _, up := range cfg.Upstreams {
		if up.Host != "" && strings.EqualFold(up.Host, host) {
			return true
		}
	}
	// On a network it has names that it cannot know, and tokens keep pages out.
	return len(cfg.Hosts) == 0 && len(cfg.Agents) > 0 && !config.IsLoopback(listen)
}

func containsFold(list []string, want string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, want) })
}
