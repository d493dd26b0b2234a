package proxy

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"toolgate/config"
)

var (
	// linkTarget finds the targets of a Link header, stepping over quoted parameters.
	linkTarget = regexp.MustCompile(`<[^>]*>|"(?:[^"\\]|\\.)*"`)
	// refreshTarget splits a Refresh header around its target.
	refreshTarget = regexp.MustCompile(`(?i)^([\d.\s]*[;,]\s*(?:url\s*=\s*)?['"]?)([^'"]+)(.*)$`)
	// wholeURL finds a URL that has a path. One that has none names an origin, and is no link.
	wholeURL = regexp.MustCompile(`(?i)https?://[^\s<>"',;/]+/[^\s<>"',;]*`)
	// notLinks finds the headers whose URLs must stay as they are: those of sign-in, of a
	// browser's policy, and what users have stored with an object, as in X-Amz-Meta-Source.
	notLinks = regexp.MustCompile(`^(Set-Cookie|Www-Authenticate|Content-Security-Policy.*|.*-Meta-.*)$`)
)

// mapLinks points an answer's references to the upstream back at the gateway;
// otherwise a client would follow them round it.
func (x *exchange) mapLinks(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			if mapped := x.mapHeader(name, value); mapped != value {
				header[name] = slices.Clone(header[name]) // the guard may share the old slice
				header[name][i] = mapped
			}
		}
	}
}

func (x *exchange) mapHeader(name, value string) string {
	switch {
	case name == "Location", name == "Content-Location":
		return x.mapURL(value)
	case name == "Link":
		return linkTarget.ReplaceAllStringFunc(value, func(match string) string {
			if match[0] != '<' {
				return match
			}
			return "<" + x.mapURL(match[1:len(match)-1]) + ">"
		})
	case name == "Refresh":
		if parts := refreshTarget.FindStringSubmatch(value); parts != nil {
			return parts[1] + x.mapURL(parts[2]) + parts[3]
		}
	case strings.Contains(value, "://") && !notLinks.MatchString(name):
		return wholeURL.ReplaceAllStringFunc(value, x.mapURL)
	}
	return value
}

func (x *exchange) mapURL(reference string) string {
	base := x.upstream.URL.Parsed
	target, err := url.Parse(reference)
	if err != nil || base == nil || target.Host == "" && !strings.HasPrefix(reference, "/") {
		return reference
	}
	// An upstream that is told the agent's host may use it.
	atGateway, gateway := target.Host != "" && !sameServer(target, base), ""
	if atGateway && !strings.EqualFold(target.Host, x.r.Host) {
		return reference
	}
	if target.Host != "" {
		if gateway = "http://" + x.r.Host; x.r.TLS != nil || x.r.Header.Get("X-Forwarded-Proto") == "https" {
			gateway = "https://" + x.r.Host
		}
	}
	rest, ok := x.belowUpstream(target.EscapedPath(), atGateway)
	if !ok {
		return reference
	}
	if i := strings.IndexAny(reference, "?#"); i >= 0 {
		rest += reference[i:]
	}
	path := x.gatewayPath() + rest
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	} else if gateway == "" && strings.HasPrefix(path, "//") {
		return reference // it would name another host
	}
	return gateway + path
}

// gatewayPath is where the agent has reached the upstream, and upstreamPath is what
// takes its place on the way there. Neither ends with a slash.
func (x *exchange) gatewayPath() string { return x.base + strings.TrimSuffix(x.upstream.Prefix, "/") }

func (x *exchange) upstreamPath() string {
	if base := x.upstream.URL.Parsed; base != nil {
		return strings.TrimSuffix(base.EscapedPath(), "/")
	}
	return ""
}

// forwardedPrefix is what the upstream must put before its own paths, so that they lead through the gateway.
// It reports false if the upstream is not told.
//
// A link does not show whether /orders/7 has the prefix /orders, or is a path of an upstream that ignores the
// header. So unless the config says, only a GET gets it, whose answer may have a next link, and only if
// its own path could not be misread. A write's Location is then never in doubt.
func (x *exchange) forwardedPrefix() (prefix string, sent bool) {
	prefix = strings.TrimSuffix(x.gatewayPath(), x.upstreamPath())
	if stated := x.upstream.ForwardPrefix; stated != nil {
		return prefix, *stated
	}
	_, startsLikePrefix := under(x.upstreamPath()+x.in.Request.Path, prefix)
	return prefix, x.upstream.Protocol == config.HTTP && x.r.Method == http.MethodGet && !startsLikePrefix
}

// belowUpstream returns what a link's path adds to the upstream's URL. It reports false for a link that is to stay as it is.
func (x *exchange) belowUpstream(path string, atGateway bool) (rest string, ok bool) {
	prefix, sent := x.forwardedPrefix()
	if own, prefixed := under(path, prefix); sent && prefixed && prefix != "" {
		// The upstream has used X-Forwarded-Prefix: before its whole path, or in place of the path at which it is mounted.
		if rest, ok = under(own, x.upstreamPath()); ok {
			return rest, true
		}
		return under(path, x.gatewayPath())
	}
	if _, prefixed := under(path, strings.TrimSuffix(x.upstream.Prefix, "/")); prefixed && atGateway {
		return "", false // it knows its address at the gateway
	}
	return under(path, x.upstreamPath())
}

// under returns what follows prefix in a path, at a segment's boundary.
func under(path, prefix string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, prefix)
	return rest, ok && (rest == "" || rest[0] == '/')
}

func sameServer(target, base *url.URL) bool {
	port := func(u *url.URL) string {
		if p := u.Port(); p != "80" && p != "443" {
			return p
		}
		return ""
	}
	return strings.EqualFold(target.Hostname(), base.Hostname()) && port(target) == port(base)
}
