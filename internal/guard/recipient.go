package guard

import (
	"context"
	"errors"
	"sync"

	"toolgate/internal/call"
)

// recipient is the request that waits for an attempt. The send and its watchdog
// may both have a reply for it, and it takes the first. The zero recipient
// stands for nobody, as when the gateway sends an approved call by itself.
type recipient struct {
	ctx context.Context
	// sending is a reply with the call as it stood when it was claimed, and no answer yet.
	sending Reply
	replies chan Reply

	mu      sync.Mutex
	replied bool
	// stream is set while the agent reads an answer that is still arriving.
	stream *stream
}

func newRecipient(ctx context.Context, sending Reply) *recipient {
	return &recipient{ctx: ctx, sending: sending, replies: make(chan Reply, 1)}
}

// awaitReply runs on the request's goroutine. The other methods are for the attempt and its timers.
func (r *recipient) awaitReply() Reply {
	select {
	case reply := <-r.replies:
		return reply
	case <-r.ctx.Done():
		return r.unknown()
	}
}

func (r *recipient) unknown() Reply {
	return Reply{Call: r.sending.Call, Refusal: call.ErrOutcomeUnknown}
}

// isListening reports whether the upstream's answer would still reach an agent.
func (r *recipient) isListening() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ctx != nil && r.ctx.Err() == nil && (!r.replied || r.stream != nil)
}

func (r *recipient) give(reply Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.giveLocked(reply)
}

func (r *recipient) giveLocked(reply Reply) (taken bool) {
	if r.ctx == nil || r.replied {
		return false
	}
	r.replied = true
	r.replies <- reply
	return true
}

// giveStream offers an answer that is still arriving, and reports whether it was taken.
func (r *recipient) giveStream(s *stream) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := r.sending
	reply.Stream = s.response
	if !r.giveLocked(reply) {
		return false
	}
	r.stream = s
	// Writing to a stream blocks until it is read, so close it if the agent leaves.
	context.AfterFunc(r.ctx, func() { s.Close() })
	return true
}

var errUnrecorded = errors.New("the outcome could not be recorded")

// giveUnknown says that the outcome is unknown, or breaks off the stream if one has begun.
func (r *recipient) giveUnknown() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stream != nil {
		r.stream.writer.CloseWithError(errUnrecorded)
		r.stream = nil
	}
	r.giveLocked(r.unknown())
}
