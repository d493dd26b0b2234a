package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
)

const (
	// maxMessage bounds one message from a server.
	maxMessage = 64 << 20

	jsonType   = "application/json"
	streamType = "text/event-stream"
)

var errTooLarge = errors.New("a message is larger than 64 MiB")

// readLine returns a line without its ending. An unfinished one comes with an error.
func readLine(r *bufio.Reader) (line []byte, err error) {
	for {
		part, err := r.ReadSlice('\n')
		if line = append(line, part...); len(line) > maxMessage {
			return nil, errTooLarge
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.TrimRight(line, "\r\n"), err
		}
	}
}

func readWhole(body io.Reader) ([]byte, error) {
	whole, err := io.ReadAll(io.LimitReader(body, maxMessage+1))
	if len(whole) > maxMessage {
		return nil, errTooLarge
	}
	return whole, err
}

// event is a server-sent event. One with no message still primes or keeps alive a stream.
type event struct {
	id, retry string
	message   JSON
}

func readEvent(r *bufio.Reader) (e event, err error) {
	var name string
	var data []byte
	for {
		line, err := readLine(r)
		if err != nil {
			return event{}, err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "event":
			name = string(value)
		case "id":
			e.id = string(value)
		case "retry":
			e.retry = string(value)
		case "data":
			if data = append(append(data, value...), '\n'); len(data) > maxMessage {
				return event{}, errTooLarge
			}
		case "":
			if len(line) > 0 && data != nil {
				continue // a comment inside an event
			}
			if len(line) > 0 && e == (event{}) && name == "" {
				return e, nil // a keep-alive, which need not have a blank line after it
			}
			if len(line) == 0 {
				if name == "" || name == "message" {
					e.message = oneLine(data)
				}
				return e, nil
			}
		}
	}
}

func (e event) String() string {
	head := ""
	if e.id != "" {
		head += "id: " + e.id + "\n"
	}
	if e.retry != "" {
		head += "retry: " + e.retry + "\n"
	}
	switch {
	case e.message != "":
		return "event: message\n" + head + "data: " + string(e.message) + "\n\n"
	case head != "":
		return head + "data: \n\n"
	}
	return ":\n\n"
}

// eventBody is a stream that makes each event when it is read.
type eventBody struct {
	next  func() (event, error)
	close func() error
	rest  strings.Reader
}

func (b *eventBody) Read(p []byte) (int, error) {
	if b.rest.Len() == 0 {
		e, err := b.next()
		if err != nil {
			return 0, err
		}
		b.rest.Reset(e.String())
	}
	return b.rest.Read(p)
}

func (b *eventBody) Close() error { return b.close() }

// IsStream reports whether an answer is a stream of messages.
func IsStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), streamType)
}

// Stream is an answer of several messages. Its events have no ids, so nobody
// resumes it: a client that loses it makes the call again, and gets the replay.
func Stream(first JSON, next func() (message JSON, last bool), closed func()) *http.Response {
	ended := false
	return newStream(&eventBody{
		close: func() error { closed(); return nil },
		next: func() (e event, _ error) {
			switch {
			case first != "":
				e.message, first = first, ""
			case ended:
				return e, io.EOF
			default:
				e.message, ended = next()
			}
			return e, nil
		},
	})
}

func newStream(body io.ReadCloser) *http.Response {
	header := http.Header{"Content-Type": {streamType}, "Cache-Control": {"no-cache, no-transform"}, "X-Accel-Buffering": {"no"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: body, ContentLength: -1}
}

// NewResponse is an answer whose body is one message, or none. Later headers replace earlier ones.
func NewResponse(status int, message JSON, headers ...http.Header) *http.Response {
	response := &http.Response{StatusCode: status, Header: http.Header{}}
	if message != "" {
		response.Header.Set("Content-Type", jsonType)
	}
	for _, header := range headers {
		maps.Copy(response.Header, header.Clone())
	}
	setBody(response, message)
	return response
}

func setBody(response *http.Response, body JSON) {
	response.Body, response.ContentLength = io.NopCloser(strings.NewReader(string(body))), int64(len(body))
}

// Rewrite passes each message of an answer through edit, which drops one by
// returning "". The answer keeps its form. After an error its body is closed.
func Rewrite(response *http.Response, edit func(JSON) JSON) error {
	if response.StatusCode != http.StatusOK {
		return nil
	}
	each := func(body JSON) JSON {
		if !body.isArray() {
			return edit(body)
		}
		var kept []JSON
		for _, message := range body.messages() {
			if message = edit(message); message != "" {
				kept = append(kept, message)
			}
		}
		return array(kept)
	}
	body := response.Body
	response.Header.Del("Content-Length")
	if !IsStream(response) {
		defer body.Close()
		whole, err := readWhole(body)
		setBody(response, each(oneLine(whole)))
		return err
	}
	lines := bufio.NewReader(body)
	response.ContentLength, response.Body = -1, &eventBody{close: body.Close, next: func() (event, error) {
		e, err := readEvent(lines)
		e.message = each(e.message)
		return e, err
	}}
	return nil
}

// Interject makes a stream also carry the gateway's own messages, between the server's
// events. Closing it calls closed, which must end the request that the stream answers.
func Interject(response *http.Response, own <-chan JSON, closed func()) {
	if !IsStream(response) {
		response.Body = closingBody{response.Body, closed}
		return
	}
	type arrival struct {
		event
		err error
	}
	body, arrivals, left := response.Body, make(chan arrival), make(chan struct{})
	go func() {
		defer body.Close()
		for lines, next := bufio.NewReader(body), (arrival{}); next.err == nil; {
			next.event, next.err = readEvent(lines)
			select {
			case arrivals <- next:
			case <-left:
				return
			}
		}
	}()
	response.Header.Del("Content-Length")
	response.ContentLength, response.Body = -1, &eventBody{
		close: sync.OnceValue(func() error { close(left); closed(); return nil }),
		next: func() (event, error) {
			select {
			case next := <-arrivals:
				return next.event, next.err
			case message := <-own:
				return event{message: message}, nil
			}
		},
	}
}

type closingBody struct {
	io.ReadCloser
	closed func()
}

func (b closingBody) Close() error {
	defer b.closed()
	return b.ReadCloser.Close()
}
