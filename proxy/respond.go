package proxy

import (
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"sync"

	"toolgate/internal/refusal"
)

const copyBufferSize = 32 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

// respond writes an answer to the agent. It is the only function that does, for
// upstreams' answers and the gateway's own, over HTTP and MCP.
//
// It treats an answer as httputil.ReverseProxy does. That type cannot be used
// here, since it insists on making the upstream's request itself.
func (x *exchange) respond(response *http.Response) {
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		if x.tunnel(response) {
			return
		}
		if x.reply.Refusal == nil {
			x.reply = refusalReply(refusal.New(refusal.UpstreamUnreachable, "The upstream did not complete the WebSocket handshake."))
		}
		response = x.refusalResponse() //nolint:bodyclose // it is in memory
	}

	header := x.w.Header()
	copyEndToEnd(header, response.Header)
	if _, labelled := header["Content-Type"]; !labelled {
		header["Content-Type"] = nil // or the server would guess one
	}
	announced := len(response.Trailer)
	if announced > 0 {
		header.Set("Trailer", strings.Join(slices.Collect(maps.Keys(response.Trailer)), ", "))
	}
	x.w.WriteHeader(response.StatusCode)

	if err := x.copyBody(response); err != nil {
		panic(http.ErrAbortHandler) // breaks the connection, so that half an answer does not look whole
	}
	if len(response.Trailer) == 0 {
		return
	}
	_ = x.control.Flush() // a short body would otherwise get a Content-Length, and no trailers
	prefix := ""
	if len(response.Trailer) != announced {
		prefix = http.TrailerPrefix
	}
	for name, values := range response.Trailer {
		header[prefix+name] = slices.Concat(header[prefix+name], values)
	}
}

// copyBody passes on each part of a stream as soon as it arrives.
func (x *exchange) copyBody(response *http.Response) error {
	to := bodyWriter{x: x, flush: response.ContentLength < 0 || isEventStream(response.Header)}
	if to.flush {
		_ = x.control.Flush() // the headers, since the first part may be a long time coming
	}
	buffer := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(to, response.Body, buffer[:])
	return err
}

func isEventStream(header http.Header) bool {
	media, _, _ := mime.ParseMediaType(header.Get("Content-Type")) // a label that cannot be read is not this one
	return media == "text/event-stream"
}

type bodyWriter struct {
	x     *exchange
	flush bool
}

func (w bodyWriter) Write(p []byte) (int, error) {
	n, err := w.x.w.Write(p)
	if w.flush && err == nil {
		err = w.x.control.Flush()
	}
	return n, err
}
