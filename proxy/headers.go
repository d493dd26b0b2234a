package proxy

import (
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolgate/internal/wire"
)

// isHopByHop is true of the headers that describe one connection, and so never cross a
// proxy (RFC 9110, section 7.6.1), and of the older ones that clients still send.
func isHopByHop(name string) bool {
	switch name {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}

// copyEndToEnd copies a header without its hop-by-hop fields, and without those that
// Connection names. The two then share their slices of values.
func copyEndToEnd(to, from http.Header) {
	for name, values := range from {
		if !isHopByHop(name) {
			to[name] = values
		}
	}
	for _, line := range from["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			to.Del(textproto.TrimString(name))
		}
	}
}

// isWebSocket compares in ASCII only, as header values are. The length keeps out
// the other letters that Unicode folds to these.
func isWebSocket(protocol string) bool {
	return len(protocol) == len("websocket") && strings.EqualFold(protocol, "websocket")
}

// upgradeOf returns the protocol that a request or an answer switches to, or "".
func upgradeOf(header http.Header) string {
	if !httpguts.HeaderValuesContainsToken(header["Connection"], "Upgrade") {
		return ""
	}
	return header.Get("Upgrade")
}

// forwardedHeader returns the request's headers as the upstream is to get them,
// before credentials are injected. Rules and reviewers see exactly these.
func (x *exchange) forwardedHeader() http.Header {
	const added = 3 // by SetXForwarded
	header := make(http.Header, len(x.r.Header)+added)
	copyEndToEnd(header, x.r.Header)
	if httpguts.HeaderValuesContainsToken(x.r.Header["Te"], "trailers") {
		header.Set("Te", "trailers")
	}
	if protocol := upgradeOf(x.r.Header); protocol != "" {
		header.Set("Connection", "Upgrade")
		header.Set("Upgrade", protocol)
	}

	// What the agent says of where the request came from is not believed.
	delete(header, "Forwarded")
	delete(header, "X-Forwarded-For")
	(&httputil.ProxyRequest{In: x.r, Out: &http.Request{Header: header}}).SetXForwarded()
	if prefix, sent := x.forwardedPrefix(); sent && prefix != "" {
		header.Set("X-Forwarded-Prefix", prefix)
	} else if sent {
		delete(header, "X-Forwarded-Prefix")
	}

	delete(header, wire.SagaHeader)
	if header.Get("User-Agent") == "" {
		delete(header, "User-Agent")
	}
	for _, name := range x.upstream.InjectedHeaders() {
		delete(header, name) // it will be replaced, so nobody must take the agent's value for the one sent
	}
	return header
}
