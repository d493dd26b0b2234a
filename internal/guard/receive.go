package guard

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/internal/share"
)

// This file is the HTTP side of step 5. Most answers are read whole, recorded,
// and then given to the agent. One that is large, slow or a stream of events is
// passed on as it arrives, and only its end waits for the record.

const (
	// gatherFor is how long an answer of unknown length may take before it is
	// treated as a stream.
	gatherFor = 100 * time.Millisecond
	chunkSize = 32 << 10
)

func (a *attempt) sendHTTP(ctx context.Context) *sendResult {
	a.out.KeepRedirect = func(head *request.Answer) bool { return a.Tool.RedirectMayFollowWork(a.Scope, head) }
	a.out.CountsAsNotSent = countsAsNotSent(a.Tool, &a.Scope)
	response, err := a.setup.Clients[a.rec.Upstream].Send(ctx, a.out)
	if err != nil {
		return a.unanswered(err)
	}
	defer response.Body.Close()
	in := &arrival{attempt: a, response: response, announced: response.Trailer.Clone()}
	digest := a.guard.db.Digests.BeginAnswer()
	in.read(ctx, digest)

	var result *sendResult
	if sum := a.guard.db.Digests.EndAnswer(digest); in.whole() {
		result = a.answered(in.answer, sum)
	} else {
		a.setup.LogNoAnswer(a.rec.Upstream, in.endErr)
		result = a.result(call.Unknown, call.BrokenAnswer)
		result.Status = response.StatusCode
	}
	result.httpAnswer = in
	return result
}

// arrival is an answer being read.
type arrival struct {
	attempt  *attempt
	response *http.Response
	// announced names the trailers that were promised.
	announced http.Header

	// mu guards these against the timer that begins a stream.
	mu     sync.Mutex
	body   []byte
	ended  bool
	stream *stream

	// These are set when the body ends. EndErr is io.EOF unless it broke off.
	answer    *request.Answer
	endErr    error
	lastChunk []byte
}

func (in *arrival) whole() bool { return in.endErr == io.EOF } //nolint:errorlint // a wrapped EOF is an answer that broke off

// read reads the body to its end, and keeps it unless it is over the limit.
func (in *arrival) read(ctx context.Context, digest io.Writer) {
	response, limits := in.response, in.attempt.setup.Config.Limits
	limit := int64(limits.Answer)
	if in.attempt.readsAnswer() {
		limit = max(limit, int64(limits.Body))
	}
	length, size := response.ContentLength, int64(chunkSize)
	switch {
	case length > limit || strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream"):
		in.beginStream()
	case length < 0:
		defer time.AfterFunc(gatherFor, in.beginStream).Stop()
	}
	if length <= limit {
		share.Meter(ctx, response, limit)
	}
	if length >= 0 {
		size = min(size, length+1)
	}

	buffer := make([]byte, size)
	for total := int64(0); ; {
		n, err := response.Body.Read(buffer)
		chunk := buffer[:n]
		if total += int64(n); err == nil && total == length {
			err = io.EOF // the agent would take the last byte for the end, so it waits for the record too
		}
		_, _ = digest.Write(chunk)
		if total > limit {
			in.beginStream()
		}
		s := in.keep(chunk, total > limit, err != nil)
		if err != nil {
			in.answer = &request.Answer{Status: response.StatusCode, Header: response.Header, Body: in.body, Trailer: response.Trailer, Partial: total > limit}
			in.endErr, in.lastChunk = err, chunk
			return
		}
		if s != nil && n > 0 {
			_, _ = s.writer.Write(chunk) // if the agent has left, the rest is still read for the record
		}
	}
}

// keep adds a chunk to the body, and returns the stream that must get it too, if one has begun.
func (in *arrival) keep(chunk []byte, overLimit, last bool) *stream {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.body, in.ended = append(in.body, chunk...), last
	if overLimit {
		in.body = nil
	}
	return in.stream
}

// beginStream gives the agent what has arrived so far, and the rest as it comes.
func (in *arrival) beginStream() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ended || in.stream != nil || !in.attempt.recipient.isListening() {
		return
	}
	if s := in.newStream(); in.attempt.recipient.giveStream(s) {
		in.stream = s
		in.attempt.watchdog.noteAnswering()
	}
}

// finish gives the agent the answer, or the end of it, once that is recorded. A
// body that broke off reaches the agent as it came, broken.
func (in *arrival) finish(reply Reply) {
	switch {
	case in.stream != nil:
		in.stream.trailer = in.answer.Trailer
		if len(in.lastChunk) > 0 {
			_, _ = in.stream.writer.Write(in.lastChunk)
		}
		in.stream.writer.CloseWithError(in.endErr)
	case in.whole():
		reply.Answer = in.answer
		in.attempt.recipient.give(reply)
	default:
		broken := in.newStream()
		broken.writer.CloseWithError(in.endErr)
		reply.Stream = broken.response
		reply.Stream.ContentLength = -1 // so that the listener flushes the part that came
		in.attempt.recipient.give(reply)
	}
}

// stream is the body of an answer that the agent reads while it arrives.
type stream struct {
	io.Reader
	pipe     *io.PipeReader
	writer   *io.PipeWriter
	response *http.Response
	// trailer is set before the pipe ends.
	trailer http.Header
}

// newStream starts with the body so far, and goes on with what its writer is given.
func (in *arrival) newStream() *stream {
	s := &stream{}
	s.pipe, s.writer = io.Pipe()
	s.Reader = io.MultiReader(bytes.NewReader(slices.Clip(in.body)), s.pipe)
	s.response = &http.Response{
		StatusCode: in.response.StatusCode, Header: maps.Clone(in.response.Header), Trailer: in.announced,
		ContentLength: in.response.ContentLength, Body: s,
	}
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err == io.EOF {
		s.response.Trailer = s.trailer
	}
	return n, err
}

func (s *stream) Close() error { return s.pipe.Close() }
