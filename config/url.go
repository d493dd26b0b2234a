package config

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// URL is an http or https address with no credentials in it.
type URL struct {
	// Text is the address after expansion; an unset name stays as typed. It is fit
	// to show: a query, which may hold a key, is replaced with its digest.
	Text string
	// Parsed is nil if the address is not given or uses an unset name.
	Parsed *url.URL
}

func (u *URL) decode(d *decoder, n *node, f field) bool {
	text, ok := d.text(n, f)
	if !ok {
		return false
	}
	if text.unset {
		u.Text = withoutQuery(text.value)
		return true
	}
	// No message repeats the address, which may hold a password.
	parsed, ok := parseWebURL(text.value)
	switch {
	case !ok:
		d.rejectf(n, "%s is not an http or https address; write it as in https://api.example.com", f.key)
	case parsed.User != nil:
		d.rejectf(n, "%s has a user name or password in it; send credentials with headers instead", f.key)
	case strings.Contains(text.value, "#"), strings.Contains(text.value, "?") && !f.is(optQuery):
		d.rejectf(n, "%s "+hasQuery, f.key)
	default:
		*u = URL{Text: withoutQuery(text.value), Parsed: parsed}
	}
	return u.Parsed != nil
}

const hasQuery = "has a query or fragment; end it after the path"

func withoutQuery(address string) string {
	if base, query, found := strings.Cut(address, "?"); found {
		return fmt.Sprintf("%s?sha256:%x", base, sha256.Sum256([]byte(query)))
	}
	return address
}

func parseWebURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	ok := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		(u.Port() == "" || isPort(u.Port())) && !strings.ContainsFunc(text, unicode.IsSpace)
	return u, ok
}
