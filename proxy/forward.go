package proxy

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"

	"toolgate/config"
	"toolgate/internal/guard"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

const copyBuffer = 32 << 10

type bufferPool struct{ sync.Pool }

func (p *bufferPool) Get() []byte  { return p.Pool.Get().(*[copyBuffer]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.Pool.Put((*[copyBuffer]byte)(b)) }

var (
	buffers = &bufferPool{sync.Pool{New: func() any { return new([copyBuffer]byte) }}}
	// The guard logs what goes wrong upstream, without quoting requests.
	quiet = log.New(io.Discard, "", 0)
)

// forward takes proxy semantics from httputil.ReverseProxy, with the guard as
// its transport. The URL that it builds goes unused: the guard has the path and
// query as they were sent, which ReverseProxy would clean.
func (x *exchange) forward() {
	r := x.r
	if x.in.Upgrade = strings.EqualFold(r.Header.Get("Upgrade"), "websocket") && x.upstream.Protocol == config.HTTP; !x.in.Upgrade {
		delete(r.Header, "Upgrade") // an offer such as h2c, which a server may ignore
	}
	proxy := httputil.ReverseProxy{
		Rewrite: (*httputil.ProxyRequest).SetXForwarded, Transport: x, ErrorHandler: x.fail,
		BufferPool: buffers, ErrorLog: quiet,
	}
	proxy.ServeHTTP(x.w, r)
}

// RoundTrip hands the guard a request that has lost its hop-by-hop headers.
func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	header := out.Header
	delete(header, wire.SagaHeader)
	if header.Get("User-Agent") == "" {
		delete(header, "User-Agent")
	}
	for name := range x.upstream.Headers {
		delete(header, name) // it is replaced, so rules and reviewers must not take it for sent
	}
	x.in.Request.Header = header

	var response *http.Response
	if x.upstream.Protocol == config.MCP {
		response = x.exchangeMCP()
	} else {
		x.reply = x.proxy.guard.Handle(x.r.Context(), &x.in)
		response = x.reply.Response
	}
	if response == nil {
		return nil, x.reply.Refusal
	}
	wire.DropOwnCookies(response.Header)
	response.Request, x.status = out, response.StatusCode
	label(response.Header, x.reply)
	x.mapLinks(response.Header)
	if _, typed := response.Header["Content-Type"]; !typed {
		x.w.Header()["Content-Type"] = nil // or the server would guess one
	}
	if length := response.ContentLength; (length < 0 || length > copyBuffer) && response.StatusCode != http.StatusSwitchingProtocols {
		response.Body = pacedBody{ReadCloser: response.Body, control: x.control, timeout: x.config.Limits.BodyTimeout}
	}
	return response, nil
}

func (x *exchange) fail(http.ResponseWriter, *http.Request, error) {
	if x.reply.Refusal == nil {
		x.reply = guard.Reply{Refusal: refusal.New(refusal.UpstreamUnreachable, "The upstream did not complete the WebSocket handshake.")}
	}
	x.refuse(x.reply)
}
