package mcp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"toolgate/internal/upstream"
)

// refusalHeader marks the gateway's own answers, whose text says whether the call ran.
const refusalHeader = "Gateway-Error"

// bridge presents a Streamable HTTP endpoint to a client that speaks stdio.
type bridge struct {
	base *channel
	work sync.WaitGroup

	writing sync.Mutex
	out     io.Writer

	// renewing is held while a session is opened. mu guards the rest.
	renewing, mu  sync.Mutex
	session       *channel
	handshake     JSON
	stopListening context.CancelFunc
	// cancels ends the requests under way, by id.
	cancels map[string]context.CancelFunc
	// tools holds the definitions seen, by name, for the headers that they ask for.
	tools map[string]JSON
}

// Bridge relays between a stdio client and an endpoint until the client's input
// ends and its requests are answered. It sends no request twice, except one
// that an ended session turned away.
func Bridge(ctx context.Context, endpoint *upstream.Client, header http.Header, in io.Reader, out io.Writer) error {
	b := &bridge{out: out, stopListening: func() {}, cancels: map[string]context.CancelFunc{}, tools: map[string]JSON{}}
	b.base = &channel{transport: endpoint, header: header, relay: b.write}
	b.session = b.base
	defer func() {
		b.work.Wait()
		b.stopListening()
		b.current().goodbye()
	}()
	lines := bufio.NewReader(in)
	for {
		line, err := readLine(lines)
		if message := oneLine(line); message != "" {
			for _, one := range message.messages() {
				b.take(ctx, one)
			}
		} else if len(line) > 0 {
			b.write(NewError("", parseError, "The line is not JSON."))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (b *bridge) write(message JSON) {
	b.writing.Lock()
	defer b.writing.Unlock()
	_, _ = io.WriteString(b.out, string(message)+"\n") // a client that has gone also ends the input
}

func (b *bridge) current() *channel {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.session
}

func (b *bridge) take(ctx context.Context, message JSON) {
	switch method := message.method(); {
	case method == "initialize":
		r, err := b.open(ctx, message, nil)
		b.write(responseTo(message, r, err))
	case message.isRequest():
		asking, cancel := context.WithCancel(ctx)
		id := message.Get("id").key()
		b.mu.Lock()
		b.cancels[id] = cancel
		b.mu.Unlock()
		b.work.Go(func() {
			response := b.ask(ctx, asking, message)
			wanted := asking.Err() == nil
			if b.cancel(id); wanted {
				b.write(response)
			}
		})
	case method == initialized.method(): // open has sent it
	default:
		_ = b.current().tell(ctx, message) // there is no way to say that it was lost
		if method == cancelMethod {
			b.cancel(message.Get("params", "requestId").key())
		}
	}
}

func (b *bridge) cancel(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cancel := b.cancels[id]; cancel != nil {
		cancel()
		delete(b.cancels, id)
	}
}

// open starts a session, unless another request has already replaced the ended one.
func (b *bridge) open(ctx context.Context, handshake JSON, ended *channel) (*reply, error) {
	b.renewing.Lock()
	defer b.renewing.Unlock()
	if ended != nil && ended != b.current() {
		return nil, nil
	}
	session, r, err := b.base.initialize(ctx, handshake)
	if session == nil {
		return r, err
	}
	err = session.tell(ctx, initialized)
	stop := session.startListening(ctx) // servers drop what they send before the stream is open
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopListening()
	b.session, b.handshake, b.stopListening = session, handshake, stop
	return r, err
}

// ask sends a client's request, and returns the response. The context asking ends if
// the client cancels the request. ctx lasts as long as the bridge, and is for
// opening a new session if the server has ended the old one.
func (b *bridge) ask(ctx, asking context.Context, request JSON) JSON {
	b.mu.Lock()
	c, handshake, tool := b.session, b.handshake, b.tools[request.Get("params", "name").Text()]
	b.mu.Unlock()
	if version := request.Get("params", "_meta", versionMeta).Text(); version >= statelessVersion {
		c = b.base.with(paramHeaders(tool, request.Get("params", "arguments"))).with(http.Header{versionHeader: {version}})
	}
	r, err := c.ask(asking, request)
	if err == nil && c.sessionEnded(asking, r) {
		if _, failed := b.open(ctx, handshake.With(newID(), "id"), c); failed == nil {
			r, err = b.current().ask(asking, request)
		}
	}
	response := responseTo(request, r, err)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, tool := range response.Get("result", "tools").Members() {
		b.tools[tool.Get("name").Text()] = tool
	}
	return response
}

// responseTo always gives the client an answer. One to a tool call says first
// whether it ran, as the gateway's own do.
func responseTo(request JSON, r *reply, err error) JSON {
	var text string
	switch {
	case errors.Is(err, upstream.ErrNotSent):
		text = fmt.Sprintf("NOT EXECUTED. The gateway cannot be reached; is `gateway serve` running? (%v)", err)
	case err != nil:
		text = fmt.Sprintf("MAY HAVE BEEN EXECUTED. The connection to the gateway broke. Check before you repeat this. (%v)", err)
	case r.message != "":
		return r.message
	default:
		body := oneLine(r.body)
		text = cmp.Or(body.Get("detail").Text(), body.Get("error", "message").Text(), fmt.Sprintf("The answer had the status %d.", r.status))
		if request.method() == callMethod && r.status >= http.StatusInternalServerError && r.header.Get(refusalHeader) == "" {
			text = "MAY HAVE BEEN EXECUTED. Check before you repeat this. " + text // something in front of the gateway broke
		}
	}
	if request.method() == callMethod {
		return NewResult(request.Get("id"), TextResult(text, true))
	}
	return NewError(request.Get("id"), InternalError, text)
}
