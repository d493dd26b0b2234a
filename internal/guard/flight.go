package guard

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/upstream"
	"toolgate/ledger"
	"toolgate/rules"
)

// lateGrace is how long after its deadline a send still listens for an answer.
const lateGrace = time.Minute

// flight is one attempt to send a call. It outlives the request that began it.
type flight struct {
	g      *Guard
	policy *Policy
	tool   *rules.Tool
	scope  request.Scope
	out    *upstream.Request
	// call is the record as committed at version. Nothing changes it.
	call    *call.Call
	version store.Version

	// agent is the context of the request at hand; nil if there is none.
	agent context.Context
	// envelope is that request's, if it is an MCP one.
	envelope *mcp.Envelope
	reviewed bool
	// first is the reply as it stood when the flight began.
	first   Reply
	replies chan Reply
	ctx     context.Context
	cancel  context.CancelFunc

	mu       sync.Mutex
	watchdog *time.Timer
	deadline time.Time
	replied  bool
	// stream is set once the agent has been given an answer that is still arriving.
	stream *stream
	// lively says that the upstream has begun to answer, and followUntil how
	// long that earns it more time with no agent listening.
	lively      bool
	followUntil time.Time
}

func newClaim() call.Claim { return call.Claim(store.NewVersion()) }

// launch moves a call to Sending. The request at hand is nil if the stored one
// is that request, or if there is none.
func (c *change) launch(rec *call.Call, tool *rules.Tool, scope request.Scope, body *Body, hand *Incoming) step {
	attempt := &call.Send{Claim: newClaim(), At: c.Now, Deadline: c.Now.Add(tool.Upstream.Timeout), Repeat: rec.State == call.Unknown}
	var cause call.Cause
	if attempt.Repeat {
		attempt.At, cause = rec.Send.At, call.Repeated
	}
	rec.Send = attempt
	reviewed := rec.Hold != nil && rec.Cause != mcp.InputRequired
	c.move(rec, call.Sending, cause, ledger.Entry{})
	describe(&scope, rec)

	f := &flight{
		g: c.g, policy: c.policy, tool: tool, scope: scope, call: rec, version: c.Version(),
		out: outgoing(&body.Request, body.Host), deadline: attempt.Deadline, reviewed: reviewed,
	}
	if hand != nil {
		f.out.Header = freshen(body.Request.Header, hand.Request.Header, tool.Headers)
	}
	if _, asked := f.out.Header["Accept-Encoding"]; asked && f.needsAnswer() {
		// Ask only for an encoding that the gateway can read.
		coding := "identity"
		if acceptsGzip(f.out.Header) {
			coding = "gzip"
		}
		f.out.Header = withHeader(f.out.Header, "Accept-Encoding", coding)
	}
	return step{action: send, flight: f, reply: Reply{Call: rec}}
}

// freshen returns the stored headers, with those that vary by attempt taken
// from the request at hand. The key stays as stored.
func freshen(stored, hand http.Header, filter *request.HeaderFilter) http.Header {
	fixed := func(name string) bool { return filter.Counts(name) || name == keyHeader }
	out := make(http.Header, len(stored))
	for name, values := range stored {
		if fixed(name) {
			out[name] = values
		}
	}
	for name, values := range hand {
		if !fixed(name) {
			out[name] = values
		}
	}
	return out
}

// needsAnswer reports whether an outcome or an undo may read the answer's body.
func (f *flight) needsAnswer() bool { return f.call.Saga != "" || f.tool.ReadsAnswer() }

// fly sends the call and returns its reply, unless the agent leaves first.
func (f *flight) fly(v *visit, first Reply) Reply {
	f.agent, f.envelope, f.first, f.replies = v.ctx, v.MCP, first, make(chan Reply, 1)
	f.g.work.Go(f.run)
	select {
	case reply := <-f.replies:
		return reply
	case <-v.ctx.Done():
		return outcomeUnknown(f.call).reply
	}
}

// flyAlone sends a call for which no request is waiting.
func (f *flight) flyAlone() { f.g.work.Go(f.run) }

// abandon gives up a claim that may have been saved, and under which nothing left.
func (f *flight) abandon() { f.settle(ending{state: call.NotSent, cause: call.OwnerLost}) }

func (f *flight) run() {
	f.ctx, f.cancel = context.WithCancel(f.g.life)
	defer f.cancel()
	f.out.StartBy = startBy(f.deadline)
	f.mu.Lock()
	f.watchdog = time.AfterFunc(time.Until(f.deadline), f.watch)
	f.mu.Unlock()
	defer f.watchdog.Stop()

	if f.scope.Input.Request.MCP != "" {
		f.callTool()
		return
	}
	response, err := f.policy.clients[f.call.Upstream].Send(f.ctx, f.out)
	if err != nil {
		f.endWithError(err)
		return
	}
	defer response.Body.Close()
	f.receive(response)
}

func (f *flight) endWithError(err error) {
	f.g.logUpstream(f.call.Upstream, err)
	if errors.Is(err, upstream.ErrNotSent) {
		f.endUnanswered(ending{state: call.NotSent, cause: call.Unreachable})
	} else {
		f.endUnanswered(ending{state: call.Unknown, cause: call.NoAnswer})
	}
}

func (f *flight) endUnanswered(e ending) {
	reply, ok := f.settle(e)
	if !ok {
		return
	}
	if state := reply.Call.State; state == call.Unknown || state == call.Succeeded || state == call.Sending {
		reply.Refusal = errUnknown
	} else {
		reply.Refusal = refusal.New(refusal.UpstreamUnreachable, "The upstream %s could not be reached. Send the same request again later.", f.call.Upstream)
	}
	f.reply(reply)
}

// reply answers the agent, unless it has been answered or there is none.
func (f *flight) reply(reply Reply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replyLocked(reply)
}

func (f *flight) replyLocked(reply Reply) {
	if !f.replied && f.agent != nil {
		f.replies <- reply
	}
	f.replied = true
}

// attended reports whether an agent is there to receive the upstream's answer.
func (f *flight) attended() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.agent != nil && f.agent.Err() == nil && (!f.replied || f.stream != nil)
}

// prolong lets watch move the deadline, now that the upstream has begun to answer.
func (f *flight) prolong() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.prolongLocked()
}

func (f *flight) prolongLocked() {
	if left := time.Until(f.deadline); !f.lively && left > 0 {
		f.lively = true
		f.watchdog.Reset(left / 3)
	}
}

// watch runs when the deadline is near. A stream that its agent is still
// reading, or a task, earns a later one; anything else becomes unknown, though the flight
// listens a while longer for a late answer.
func (f *flight) watch() {
	if f.ctx.Err() != nil {
		return
	}
	f.mu.Lock()
	lively, following, left := f.lively, time.Now().Before(f.followUntil), time.Until(f.deadline)
	f.mu.Unlock()
	switch timeout := f.tool.Upstream.Timeout; {
	case lively && (following || f.attended()):
		f.renew(timeout)
		f.watchdog.Reset(timeout / 3)
	case left > 0:
		f.watchdog.Reset(left)
	default:
		f.endUnanswered(ending{state: call.Unknown, cause: call.TimedOut})
		grace := time.NewTimer(lateGrace)
		defer grace.Stop()
		select {
		case <-grace.C:
		case <-f.g.Draining():
		case <-f.ctx.Done():
		}
		f.cancel()
	}
}

func (f *flight) renew(timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	f.mu.Lock()
	f.deadline = deadline
	f.mu.Unlock()
	f.g.logDue(f.g.update(f.ctx, func(c *change) error {
		if rec := c.call(f.call.ID); rec != nil && rec.State == call.Sending && rec.Send.Claim == f.call.Send.Claim {
			rec.Send.Deadline = c.Now.Add(timeout)
			c.save(rec)
		}
		return nil
	}))
}
