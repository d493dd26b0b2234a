package proxy

import (
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolgate/internal/wire"
)

// hopByHop lists the headers that describe one connection, and so never cross a
// proxy (RFC 9110, section 7.6.1), with the older ones that clients still send.
var hopByHop = []string{
	"Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// dropHopByHop also drops the headers that Connection names.
func dropHopByHop(header http.Header) {
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			header.Del(textproto.TrimString(name))
		}
	}
	for _, name := range hopByHop {
		delete(header, name)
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
	header := x.r.Header.Clone()
	dropHopByHop(header)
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
