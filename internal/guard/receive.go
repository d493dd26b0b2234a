package guard

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/request"
)

const (
	// gatherFor is how long an answer of unknown length may take before it is
	// treated as a stream. One that ends sooner is recorded before it is given.
	gatherFor = 100 * time.Millisecond
	chunkSize = 32 << 10
)

var errUnrecorded = errors.New("the outcome could not be recorded")

// stream is an answer's body, handed to the agent as it arrives.
type stream struct {
	io.Reader
	pipe     *io.PipeReader
	writer   *io.PipeWriter
	response *http.Response
	// trailer is set before the pipe ends.
	trailer http.Header
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err == io.EOF {
		s.response.Trailer = s.trailer
	}
	return n, err
}

func (s *stream) Close() error { return s.pipe.Close() }

// arrival is an answer being read. The flight's lock guards body and ended.
type arrival struct {
	*flight
	response *http.Response
	// announced names the trailers that were promised.
	announced http.Header
	body      []byte
	ended     bool
}

// receive reads an answer to its end, records the outcome, and only then lets
// the agent see that end.
func (f *flight) receive(response *http.Response) {
	limits := f.policy.Config.Limits
	limit := int64(limits.Answer)
	if f.needsAnswer() {
		limit = max(limit, int64(limits.Body))
	}
	a := &arrival{flight: f, response: response, announced: response.Trailer.Clone()}
	length := response.ContentLength
	switch {
	case length > limit || strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream"):
		a.beginStream()
	case length < 0:
		defer time.AfterFunc(gatherFor, a.beginStream).Stop()
	}

	size := int64(chunkSize)
	if length >= 0 {
		size = min(size, length+1)
	}
	chunk := make([]byte, size)
	digest := f.g.digests.beginAnswer()
	var total int64
	for {
		n, err := response.Body.Read(chunk)
		if total += int64(n); err == nil && total == length {
			err = io.EOF // with a known length, the last byte signals the end
		}
		digest.Write(chunk[:n])
		if total > limit {
			a.beginStream()
		}
		s := a.take(chunk[:n], total > limit, err != nil)
		if err != nil {
			answer := &request.Answer{Status: response.StatusCode, Header: response.Header, Body: a.body, Trailer: response.Trailer, Partial: total > limit}
			a.end(answer, f.g.digests.end(digest), err, s, chunk[:n])
			return
		}
		if s != nil && n > 0 {
			_, _ = s.writer.Write(chunk[:n]) // an agent that has left changes nothing
		}
	}
}

// take keeps a chunk, and returns the stream that is owed it, if there is one.
func (a *arrival) take(chunk []byte, overLimit, last bool) *stream {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.body, a.ended = append(a.body, chunk...), last
	if overLimit {
		a.body = nil
	}
	return a.stream
}

// beginStream gives the agent what has arrived so far, and the rest as it comes.
func (a *arrival) beginStream() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ended || a.replied || a.agent == nil {
		return
	}
	s := &stream{}
	s.pipe, s.writer = io.Pipe()
	s.Reader = io.MultiReader(bytes.NewReader(slices.Clip(a.body)), s.pipe)
	s.response = a.present(s) //nolint:bodyclose // the listener closes it
	context.AfterFunc(a.agent, func() { s.pipe.Close() })
	a.stream = s
	a.prolongLocked()
	reply := a.first
	reply.Response = s.response
	a.replyLocked(reply)
}

func (a *arrival) present(body io.ReadCloser) *http.Response {
	return &http.Response{
		StatusCode: a.response.StatusCode, Header: maps.Clone(a.response.Header), Trailer: a.announced,
		ContentLength: a.response.ContentLength, Body: body,
	}
}

// end settles the call and finishes the agent's answer. A body that broke off
// reaches the agent as it came, broken.
func (a *arrival) end(answer *request.Answer, digest request.Digest, readErr error, s *stream, last []byte) {
	e := ending{state: call.Unknown, cause: call.BrokenAnswer, status: answer.Status}
	whole := readErr == io.EOF //nolint:errorlint // a wrapped EOF is an answer that broke off
	if whole {
		e = ending{state: outcome(a.tool, a.scope, answer), status: answer.Status, answer: answer, digest: digest.String()}
	} else {
		a.g.logUpstream(a.call.Upstream, readErr)
	}
	reply, ok := a.settle(e)
	switch {
	case !ok:
	case s != nil:
		s.trailer = answer.Trailer
		if len(last) > 0 {
			_, _ = s.writer.Write(last)
		}
		s.writer.CloseWithError(readErr)
	case whole:
		reply.Response = response(answer, a.call.Method) //nolint:bodyclose // the listener closes it
		a.reply(reply)
	default:
		rest, writer := io.Pipe()
		writer.CloseWithError(readErr)
		reply.Response = a.present(io.NopCloser(io.MultiReader(bytes.NewReader(answer.Body), rest))) //nolint:bodyclose // as above
		reply.Response.ContentLength = -1                                                            // so that the listener flushes the part that came
		a.reply(reply)
	}
}
