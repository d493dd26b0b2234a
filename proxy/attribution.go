package proxy

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// claim is one thing that an agent may say of its call.
type claim struct {
	header, meta string
	// limit is in bytes, once percent-encoding is undone.
	limit int
	field func(*call.Attribution) *string
}

var claims = []claim{
	{wire.UserHeader, mcp.UserMeta, 256, func(a *call.Attribution) *string { return &a.User }},
	{wire.IntentHeader, mcp.IntentMeta, 2000, func(a *call.Attribution) *string { return &a.Intent }},
	{wire.SessionHeader, mcp.SessionMeta, 256, func(a *call.Attribution) *string { return &a.Session }},
}

// takeAttribution moves the claims out of the request's headers, so that they reach
// neither the upstream nor the fingerprint.
func (x *exchange) takeAttribution() (err error) {
	for _, c := range claims {
		values := x.r.Header[c.header]
		if len(values) == 0 {
			continue
		}
		delete(x.r.Header, c.header)
		if len(slices.Compact(values)) > 1 {
			return refusal.New(refusal.InvalidRequest, "The request has two different %s headers. Send one.", c.header)
		}
		if *c.field(&x.in.Attribution), err = c.read(c.header, values[0]); err != nil {
			return err
		}
	}
	return nil
}

// readAttributionMeta lets an MCP request's own claims replace those of its headers,
// which most clients can set only once for a whole connection.
func (x *exchange) readAttributionMeta() (err error) {
	for _, c := range claims {
		value := x.in.MCP.Request.Claims.Get(c.meta)
		if !value.Present() {
			continue
		}
		if !value.IsString() {
			return refusal.New(refusal.InvalidRequest, "%s in _meta must be a string.", c.meta)
		}
		if *c.field(&x.in.Attribution), err = c.read(c.meta, value.Text()); err != nil {
			return err
		}
	}
	return nil
}

// read undoes percent-encoding if all of the value can be read that way, so that
// "10% off" stays as it is. A refusal is logged, and so never quotes the value.
func (c claim) read(name, value string) (string, error) {
	if decoded, err := url.PathUnescape(value); err == nil && utf8.ValidString(decoded) {
		value = decoded
	}
	switch value = strings.TrimSpace(value); {
	case !utf8.ValidString(value):
		return "", refusal.New(refusal.InvalidRequest, "%s is not UTF-8. Many clients send headers as Latin-1, so percent-encode its UTF-8 bytes, as in Zo%%C3%%AB.", name)
	case len(value) > c.limit:
		return "", refusal.New(refusal.InvalidRequest, "%s has %d bytes, and may have at most %d. Shorten it, and send the request again.", name, len(value), c.limit)
	}
	return strings.Clone(value), nil // it may be part of a large message
}
