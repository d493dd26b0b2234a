package config

import (
	"net/url"
	"strings"
)

// Route finds the upstream for a request, and the rest of its escaped path after
// the prefix. Listen is an upstream's own address as configured, or empty for
// the main listener; host has no port. An upstream that names the host wins
// over one that does not, and then the longest prefix wins.
func (c *Config) Route(listen, host, escapedPath string) (up *Upstream, rest string) {
	for _, candidate := range c.Upstreams {
		if candidate.Protocol == Hook || candidate.Listen != listen || candidate.Host != "" && !strings.EqualFold(candidate.Host, host) {
			continue
		}
		if after, ok := cutPrefix(escapedPath, candidate.Prefix); ok && (up == nil || candidate.outranks(up)) {
			up, rest = candidate, after
		}
	}
	return up, rest
}

func (u *Upstream) outranks(other *Upstream) bool {
	if (u.Host == "") != (other.Host == "") {
		return u.Host != ""
	}
	return len(u.Prefix) > len(other.Prefix)
}

// cutPrefix matches as patterns do, ignoring escapes, letter case and doubled
// slashes, so that no spelling reaches a shorter prefix's laxer rules.
func cutPrefix(path, prefix string) (rest string, ok bool) {
	for want := range strings.FieldsFuncSeq(prefix, func(r rune) bool { return r == '/' }) {
		path = strings.TrimLeft(path, "/")
		segment, _, _ := strings.Cut(path, "/")
		if decoded, err := url.PathUnescape(segment); err != nil || !strings.EqualFold(decoded, want) {
			return "", false
		}
		path = path[len(segment):]
	}
	return path, true
}
