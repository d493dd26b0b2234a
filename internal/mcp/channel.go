package mcp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/internal/upstream"
)

const (
	// resumePause is the wait before a stream is resumed, where the server names none.
	resumePause = 250 * time.Millisecond
	// relistenPause is the wait before the stream of unasked messages is opened again.
	relistenPause = time.Second
	// maxFailures is how many times in a row resuming a stream, or asking after a task, may fail.
	maxFailures = 3
)

// transport is upstream.Client, or a stdio server that acts like one.
type transport interface {
	Send(context.Context, *upstream.Request) (*http.Response, error)
}

// channel sends messages to a server under one set of headers: those of a session,
// or those of a client that has no session.
type channel struct {
	transport transport
	header    http.Header
	host      string
	// meta is the _meta (protocol version, capabilities and client) that requests
	// carry when there is no session; "" in a session.
	meta JSON
	// relay takes what the server sends before an answer. Without one, requests
	// are declined and notifications dropped.
	relay func(JSON)
	// roots is set in a session of the gateway's own that stands in for a client with roots.
	roots   *rootsGiver
	startBy time.Time
	// callCountsAsNotSent is upstream.Request's CountsAsNotSent for a tools/call.
	callCountsAsNotSent func(answer *request.Answer) bool
}

// reply is a server's answer to a request.
type reply struct {
	status int
	header http.Header
	// message is the JSON-RPC response; "" if the answer, which is then in body, is not one.
	message JSON
	body    []byte
}

func (c *channel) stateless() bool { return c.header.Get(versionHeader) >= statelessVersion }

// with returns a channel that also sends these headers.
func (c channel) with(header http.Header) *channel {
	merged := make(http.Header, len(c.header)+len(header))
	maps.Copy(merged, c.header)
	maps.Copy(merged, header)
	c.header = merged
	return &c
}

// send makes one HTTP request. The message is "" unless the method is POST.
func (c *channel) send(ctx context.Context, method string, message JSON) (*http.Response, error) {
	header := c.with(http.Header{"Accept": {streamType}}).header
	if method == http.MethodPost {
		header.Set("Accept", jsonType+", "+streamType)
		header.Set("Content-Type", jsonType)
		header.Del(resumeHeader)
	}
	out := &upstream.Request{Method: method, Header: header, Body: []byte(message), Host: c.host, StartBy: c.startBy, Safe: method == http.MethodGet}
	if message.method() == callMethod {
		out.CountsAsNotSent = c.callCountsAsNotSent
	} else {
		// The idempotency key goes only with the tools/call itself.
		header.Del(keyHeader)
	}
	if c.stateless() && message.method() != "" {
		header.Set(methodHeader, message.method())
		params := message.Get("params")
		if name := cmp.Or(params.Get("name").Text(), params.Get("uri").Text(), params.Get("taskId").Text()); name != "" {
			header.Set(nameHeader, encodeHeader(name))
		}
	}
	return c.transport.Send(ctx, out)
}

// tell sends a message that has no answer.
func (c *channel) tell(ctx context.Context, message JSON) error {
	response, err := c.send(ctx, http.MethodPost, message)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// ask sends a request once, and waits for its answer. The error wraps
// upstream.ErrNotSent only if the request cannot have arrived.
func (c *channel) ask(ctx context.Context, request JSON) (*reply, error) {
	response, err := c.send(ctx, http.MethodPost, request) //nolint:bodyclose // await closes it
	if err != nil {
		return nil, err
	}
	share.Meter(ctx, response, maxMessage)
	r, id := &reply{status: response.StatusCode, header: response.Header}, request.Get("id")
	if IsStream(response) {
		later := c.with(nil)
		later.startBy = time.Time{}
		if session := response.Header[SessionHeader]; session != nil {
			later.header[SessionHeader] = session
		}
		r.message, err = later.await(ctx, response, id)
		return r, err
	}
	defer response.Body.Close()
	if r.body, err = readWhole(response.Body); err != nil {
		return nil, err
	}
	if message := oneLine(r.body); answers(message, id) {
		r.message = message
	} else if isInternalError(message) { // a server's last resort often has no id at hand
		r.message = message.With(id, "id")
	} else if r.status < http.StatusBadRequest {
		return nil, fmt.Errorf("the server answered %d with no JSON-RPC response; is this its Streamable HTTP endpoint?", r.status)
	}
	return r, nil
}

func answers(message, id JSON) bool {
	return message.isResponse() && message.Get("id").key() == id.key()
}

// streamPosition is how far a stream has been read.
type streamPosition struct {
	last  string
	pause time.Duration
}

// await reads a stream up to a response. A server may end the connection first;
// the stream is then resumed with a GET, which calls nothing again.
func (c *channel) await(ctx context.Context, stream *http.Response, id JSON) (JSON, error) {
	at := streamPosition{pause: resumePause}
	for {
		message, err := c.read(ctx, stream, id, &at)
		if err == nil {
			return message, nil
		}
		if at.last != "" && !errors.Is(err, errTooLarge) {
			stream = c.resume(ctx, at) //nolint:bodyclose // read closes it
		} else {
			stream = nil
		}
		if stream == nil {
			return "", fmt.Errorf("the stream ended before its response: %w", cmp.Or(ctx.Err(), err))
		}
	}
}

func (c *channel) read(ctx context.Context, stream *http.Response, id JSON, at *streamPosition) (JSON, error) {
	defer stream.Body.Close()
	lines := bufio.NewReader(stream.Body)
	for {
		e, err := readEvent(lines)
		if err != nil {
			return "", err
		}
		at.last = cmp.Or(e.id, at.last)
		if ms, err := strconv.ParseUint(e.retry, 10, 24); err == nil {
			at.pause = max(time.Duration(ms)*time.Millisecond, resumePause/10)
		}
		for _, message := range e.message.messages() {
			switch {
			case id != "" && answers(message, id):
				return message, nil
			case message.Get("method") == "":
			case c.relay != nil:
				c.relay(message)
			case message.isRequest():
				c.roots.respond(message, func(response JSON) error { return c.tell(ctx, response) })
			}
		}
	}
}

func (c *channel) resume(ctx context.Context, at streamPosition) *http.Response {
	for range maxFailures {
		if !sleep(ctx, at.pause) {
			return nil
		}
		if response, err := c.with(http.Header{resumeHeader: {at.last}}).send(ctx, http.MethodGet, ""); err == nil {
			if IsStream(response) {
				return response
			}
			response.Body.Close()
		}
	}
	return nil
}

// result makes a request that changes nothing, and returns its result.
func (c *channel) result(ctx context.Context, method string, params JSON) (JSON, error) {
	r, err := c.ask(ctx, newRequest(method, params.With(c.meta, "_meta")))
	switch {
	case err != nil:
		return "", err
	case r.message.Get("result") == "":
		return "", &refusedError{method: method, reply: r, turnedAway: c.turnedAway(ctx, r)}
	}
	return r.message.Get("result"), nil
}

// startListening runs listen, and waits a little for its stream to open.
func (c *channel) startListening(ctx context.Context) (stop context.CancelFunc) {
	ctx, stop = context.WithCancel(ctx)
	tried := make(chan struct{})
	go c.with(nil).listen(ctx, sync.OnceFunc(func() { close(tried) }))
	select {
	case <-tried:
	case <-time.After(relistenPause):
	}
	return stop
}

// listen relays what the server sends unasked, for as long as it offers to.
func (c *channel) listen(ctx context.Context, tried func()) {
	for {
		stream, err := c.send(ctx, http.MethodGet, "")
		if tried(); err == nil && !IsStream(stream) {
			stream.Body.Close()
			return
		} else if err == nil {
			_, _ = c.read(ctx, stream, "", &streamPosition{}) // it returns when the stream ends
		}
		if !sleep(ctx, relistenPause) {
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
