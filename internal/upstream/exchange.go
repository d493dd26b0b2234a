package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

const (
	// maxHeadBytes bounds an answer's head, together with any 1xx before it.
	maxHeadBytes = 256 << 10
	// uploadGrace is how long a body may go on being written after the
	// upstream has finished a successful answer to it.
	uploadGrace = 5 * time.Second
)

var (
	errNoAnswer     = errors.New("the connection ended without an answer")
	errMalformed    = errors.New("the answer is not valid HTTP/1.1")
	errHeadTooLarge = fmt.Errorf("the answer's headers are larger than %d KiB", maxHeadBytes>>10)
	errUnasked      = errors.New("the upstream switched protocols without being asked")
)

// headRequest tells http.ReadResponse that an answer has no body.
var headRequest = &http.Request{Method: http.MethodHead}

// exchange is one request and its answer on one connection. It serves as the
// answer's Body, and gives up the connection when that ends.
type exchange struct {
	ctx  context.Context
	conn *conn
	pool *pool

	unwatch   func() bool // false if ctx has closed the connection
	uploading chan error  // the result of a background write; nil if there is none
	succeeded bool        // the status is 2xx
	reusable  bool

	body    io.Reader
	readErr error
	ended   atomic.Bool
}

func (x *exchange) run(msg *message, answerBy time.Time) (*http.Response, error) {
	cn := x.conn
	x.unwatch = context.AfterFunc(x.ctx, cn.abort)

	// An upstream may answer and stop reading, so a failed write is still
	// followed by a read, and a long write runs beside it.
	x.reusable = true
	if msg.inline() {
		x.reusable = cn.write(msg) == nil
	} else {
		x.uploading = make(chan error, 1)
		go func() { x.uploading <- cn.write(msg) }()
	}

	resp, err := x.readHead(msg, answerBy)
	if err != nil {
		x.end(false)
		return nil, err
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		x.body = cn.reader
		resp.Body = tunnel{x}
		return resp, nil
	}
	x.succeeded = resp.StatusCode < http.StatusMultipleChoices
	x.reusable = x.reusable && !resp.Close
	// Count idle time from now, and not from when the body has been read: the
	// upstream may have finished writing, and started its keep-alive timer.
	cn.expires = time.Now().Add(idleLimit(resp.Header))
	if resp.Body == http.NoBody {
		x.end(true)
	} else {
		x.body, resp.Body = resp.Body, x
	}
	return resp, nil
}

// readHead reads up to the body of the final answer.
func (x *exchange) readHead(msg *message, answerBy time.Time) (*http.Response, error) {
	cn := x.conn
	if !answerBy.IsZero() {
		// These fail only on a closed connection, which the read reports.
		_ = cn.stream.SetReadDeadline(answerBy)
		defer func() { _ = cn.stream.SetReadDeadline(time.Time{}) }()
	}
	cn.allowance = maxHeadBytes
	if _, err := cn.reader.Peek(1); err != nil {
		if x.ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, fmt.Errorf("waiting for the answer: %w", x.failure())
		}
		return nil, fmt.Errorf("%w: %w", errNoAnswer, x.failure())
	}
	var asked *http.Request
	if msg.isHead {
		asked = headRequest
	}
	for {
		resp, err := http.ReadResponse(cn.reader, asked)
		switch {
		case err != nil:
			return nil, fmt.Errorf("reading the answer: %w", x.failure())
		case resp.ProtoMajor != 1 || resp.StatusCode < http.StatusContinue:
			return nil, errMalformed
		case resp.StatusCode == http.StatusSwitchingProtocols && !msg.upgrade:
			return nil, errUnasked
		case resp.StatusCode == http.StatusSwitchingProtocols || resp.StatusCode >= http.StatusOK:
			cn.allowance, resp.Request = unlimited, nil
			return resp, nil
		}
	}
}

// failure says why a read failed. The parser's own errors are never passed on,
// since they quote the answer.
func (x *exchange) failure() error {
	switch err := x.conn.readErr; {
	case x.ctx.Err() != nil:
		return context.Cause(x.ctx)
	case x.conn.cutOff.Load():
		return errTooLate
	case err == nil:
		return errMalformed
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	default:
		return err
	}
}

// Read reads the answer's body. A body cut short never ends in io.EOF.
func (x *exchange) Read(p []byte) (int, error) {
	if x.readErr != nil {
		return 0, x.readErr
	}
	if x.ended.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := x.body.Read(p)
	if err != nil {
		complete := errors.Is(err, io.EOF)
		if !complete {
			err = x.failure()
		}
		x.readErr = err
		x.end(complete)
	}
	return n, err
}

// Close abandons what is left of the answer. It may interrupt a Read.
func (x *exchange) Close() error {
	x.end(false)
	return nil
}

// end pools the connection if both request and answer went through whole, and
// otherwise closes it. Nothing is being written once it returns.
func (x *exchange) end(complete bool) {
	if x.ended.Swap(true) {
		return
	}
	reuse := complete && x.reusable
	if x.uploading != nil {
		var grace time.Duration
		if reuse && x.succeeded {
			grace = uploadGrace
		}
		reuse = x.awaitUpload(grace) && reuse
	}
	if x.unwatch() && reuse {
		x.pool.put(x.conn)
	} else {
		x.conn.abort()
	}
}

// awaitUpload lets the background write run for up to grace, and reports
// whether it finished and left the connection open.
func (x *exchange) awaitUpload(grace time.Duration) bool {
	cutOff := time.AfterFunc(grace, x.conn.abort)
	err := <-x.uploading
	return cutOff.Stop() && err == nil
}

// tunnel is the Body of a 101 answer. Each direction ends on its own.
type tunnel struct{ *exchange }

func (t tunnel) Read(p []byte) (int, error)  { return t.body.Read(p) }
func (t tunnel) Write(p []byte) (int, error) { return t.conn.stream.Write(p) }

// CloseWrite lets ReverseProxy pass on a client's half-close.
func (t tunnel) CloseWrite() error { return t.conn.stream.CloseWrite() }
