// Package urlrule judges a URL by its text. It never resolves or opens one.
package urlrule

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"toolgate/config"
	"toolgate/rules/finding"
	"toolgate/rules/internal/domain"
)

const (
	codeInvalid  = "URL_INVALID"
	codeHTTPS    = "URL_HTTPS_REQUIRED"
	codeInternal = "URL_INTERNAL_TARGET"
	codePort     = "URL_PORT_NOT_ALLOWED"
	codeHost     = "URL_HOST_NOT_ALLOWED"

	maxBytes = 16 << 10
)

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{
	codeInvalid: config.Deny, codeHTTPS: config.Deny, codeInternal: config.Deny, codePort: config.Deny, codeHost: config.Deny,
}}

type checker struct {
	finding.Catalog
	anyHost bool
	hosts   []pattern
}

// pattern is one entry of `hosts`.
type pattern struct {
	domain.Pattern
	port uint64 // allowed besides the scheme's own; 0 for none
}

// New returns the checker for a url rule.
func New(rule config.Rule) (finding.Checker, error) {
	c := &checker{Catalog: catalog, anyHost: rule.Hosts == nil}
	for _, entry := range rule.Hosts {
		authority, subdomains := strings.CutPrefix(entry, "*.")
		u, err := url.Parse("https://" + authority)
		var t target
		if err == nil {
			t, err = readTarget(u)
		}
		if err != nil || u.Host != authority || subdomains && t.address {
			return nil, fmt.Errorf(`hosts entry %q is not a host; write it as api.example.com, "*.example.com" or api.example.com:8443`, entry)
		}
		c.hosts = append(c.hosts, pattern{domain.Pattern{Name: t.name, Subdomains: subdomains}, t.port})
	}
	return c, nil
}

func (c *checker) Check(text string, _ bool) []finding.Finding {
	switch {
	case len(text) > maxBytes:
		return c.Refuse("The URL is longer than %d bytes.", maxBytes)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, readVariously):
		return c.Refuse("The URL has a space, a backslash or a control character; percent-encode it.")
	case strings.Contains(text, "#"):
		return c.Refuse("The URL has a fragment; leave out the # and what follows.")
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme == "":
		return c.Refuse("The text is not an absolute URL; write it as https://host/path.")
	case u.User != nil:
		return c.Refuse("The URL has a user name or password; leave them out.")
	}

	var found []finding.Finding
	if u.Scheme != "https" {
		found = append(found, c.Finding(codeHTTPS, "The URL does not use https."))
	}
	t, err := readTarget(u)
	if err != nil {
		return append(found, c.Refuse("The URL's %v.", err)...)
	}
	if t.address || t.loopback() || c.anyHost && t.private() {
		found = append(found, c.Finding(codeInternal, "The host "+finding.Quote(t.name)+" is an IP address or a local host."))
	}
	listed := func(p pattern) bool { return p.Matches(t.name) }
	portListed := func(p pattern) bool { return p.port == t.port && listed(p) }
	if t.port != 0 && t.port != defaultPort(u.Scheme) && !slices.ContainsFunc(c.hosts, portListed) {
		found = append(found, c.Finding(codePort, "Port "+strconv.FormatUint(t.port, 10)+" is not allowed."))
	}
	if !c.anyHost && !slices.ContainsFunc(c.hosts, listed) {
		found = append(found, c.Finding(codeHost, "The host "+finding.Quote(t.name)+" is not allowed."))
	}
	return found
}

// readVariously reports characters that one client drops, another rewrites and a third keeps.
func readVariously(r rune) bool { return r == '\\' || unicode.IsSpace(r) || unicode.IsControl(r) }

func defaultPort(scheme string) uint64 {
	if scheme == "http" {
		return 80
	}
	return 443
}
