package request

import (
	"net/http"
	"slices"
	"strings"
)

// varying lists the headers that change from one attempt to the next without
// changing what a call does. docs/fingerprint.md has the same list.
var varying = []string{
	// Tracing.
	"Traceparent", "Tracestate", "Baggage", "B3", "X-B3-*", "Sentry-Trace", "Uber-Trace-Id", "Uberctx-*", "Ot-Tracer-*",
	"X-Amzn-Trace-Id", "X-Cloud-Trace-Context", "X-Datadog-*", "Newrelic", "Elastic-Apm-Traceparent", "Grpc-Trace-Bin",
	// Request ids.
	"Request-Id", "X-Request-Id", "Correlation-Id", "X-Correlation-Id", "X-Client-Request-Id", "X-Ms-Client-Request-Id",
	"Client-Request-Id", "Request-Context", "Amz-Sdk-Invocation-Id",
	// Retry counters and deadlines.
	"X-Retry-Count", "X-Retry-Attempt", "Retry-Attempt", "X-Attempt", "Amz-Sdk-Request", "Amz-Sdk-Retry",
	"X-Envoy-Attempt-Count", "X-Envoy-Expected-Rq-Timeout-Ms",
	// Dates.
	"Date", "X-Date", "X-Amz-Date", "X-Ms-Date", "X-Request-Start",
	// The client, and what it accepts.
	"User-Agent", "X-User-Agent", "X-Amz-User-Agent", "X-Goog-Api-Client", "X-Stripe-Client-*", "X-Stainless-*",
	"Accept*", "Sec-Fetch-*", "Sec-Ch-*", "Priority",
	// The way here.
	"Expect", "Via", "Forwarded", "X-Forwarded-*", "X-Real-Ip",
	// MCP's transport.
	"Mcp-Session-Id", "Mcp-Protocol-Version", "Last-Event-ID",
}

// nameSet matches header names in any letter case.
type nameSet struct {
	// exact holds canonical names.
	exact    map[string]bool
	prefixes []string
}

// newNameSet takes names, in which a last "*" matches any ending.
func newNameSet(names ...string) nameSet {
	s := nameSet{exact: make(map[string]bool, len(names))}
	for _, name := range names {
		if prefix, open := strings.CutSuffix(name, "*"); open {
			s.prefixes = append(s.prefixes, http.CanonicalHeaderKey(prefix))
		} else {
			s.exact[http.CanonicalHeaderKey(name)] = true
		}
	}
	return s
}

func (s nameSet) has(name string) bool {
	name = http.CanonicalHeaderKey(name)
	return s.exact[name] || slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// HeaderFilter knows which headers are part of a call, and which only of an attempt.
type HeaderFilter struct {
	ignored, read nameSet
}

// NewHeaderFilter ignores the built-in list and the names in ignore, where a
// last "*" matches any ending, but no header that a rule reads.
func NewHeaderFilter(ignore []string, readByRules []string) *HeaderFilter {
	return &HeaderFilter{ignored: newNameSet(slices.Concat(varying, ignore)...), read: newNameSet(readByRules...)}
}

// Counts reports whether a header is part of the call. Idempotency-Key never is.
// Content-Type, Content-Encoding and Content-Length always are: they must stay
// with the bytes they describe, though the fingerprint takes only their meaning.
// So is a method override, which changes how the call is judged.
func (f *HeaderFilter) Counts(name string) bool {
	switch name = http.CanonicalHeaderKey(name); name {
	case "Idempotency-Key":
		return false
	case "Content-Type", "Content-Encoding", "Content-Length", overrideHeader:
		return true
	}
	return !f.ignored.has(name) || f.read.has(name)
}

// Inherited returns a copy of the headers that a call's snapshot, probe and undo
// carry: those that count, and its credentials even where they do not.
func (f *HeaderFilter) Inherited(h http.Header) http.Header {
	inherited := make(http.Header, len(h))
	for name, values := range h {
		if f.Counts(name) || IsCredential(name) {
			inherited[name] = slices.Clone(values)
		}
	}
	return inherited
}

// sameHeader compares names as CGI does, which cannot tell "-" from "_".
func sameHeader(a, b string) bool {
	return len(a) == len(b) && strings.EqualFold(strings.ReplaceAll(a, "_", "-"), strings.ReplaceAll(b, "_", "-"))
}
