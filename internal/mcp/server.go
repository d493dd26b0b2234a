package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/mask"
	"toolgate/internal/request"
	"toolgate/internal/upstream"
)

// Server is an MCP upstream. It is safe for concurrent use.
type Server struct {
	// Mask, if it is set before any use, is for what the server relays that cannot be traced to one tool.
	Mask *mask.Masker

	// Exactly one of client and stdio is set.
	client *upstream.Client
	stdio  *stdio
	// handedOn says that stdio now belongs to a newer Server.
	handedOn bool

	habit *rootsHabit

	mu    sync.Mutex
	lists map[listKey]*listing
	// shown has, by caller and tool name, the definition in the caller's last list,
	// if that differed from the pin.
	shown map[[2]string]Definition
}

// NewServer starts nothing yet. The client is nil for a stdio server, whose
// processes are taken over from old if its command and environment are the same.
func NewServer(up *config.Upstream, client *upstream.Client, old *Server, log zerolog.Logger) *Server {
	s := &Server{client: client, lists: map[listKey]*listing{}, shown: map[[2]string]Definition{}, habit: &rootsHabit{}}
	switch {
	case client != nil:
	case old != nil && old.stdio != nil && old.stdio.adopt(up):
		s.stdio, old.handedOn = old.stdio, true
	default:
		s.stdio = newStdio(up, log.With().Str("upstream", up.Name).Logger())
	}
	if s.stdio != nil {
		s.habit = &s.stdio.habit
	}
	return s
}

// Close stops the server's processes, each once it has answered what it was asked.
func (s *Server) Close() {
	if s.stdio != nil && !s.handedOn {
		s.stdio.close()
	}
}

// Envelope is what an agent's open request supplies besides the call itself: its
// session, its JSON-RPC id, and the way to send messages back to it.
type Envelope struct {
	Caller request.Caller
	// Transport comes from TakeTransport.
	Transport http.Header
	Request   Request
	// Relay hands the agent what the server sends before its answer.
	Relay func(JSON)
}

// Stateless reports whether the client speaks a revision that has no sessions.
func (e *Envelope) Stateless() bool { return e.Transport.Get(versionHeader) >= statelessVersion }

// Session is the id of the agent's session; "" if it has none.
func (e *Envelope) Session() string { return e.Transport.Get(SessionHeader) }

// MayList reports whether the answer may hold a list of tools: a resumed stream can.
func (e *Envelope) MayList() bool { return e.Request.lists || e.Transport.Get(resumeHeader) != "" }

// channelOf returns a channel with the agent's own transport headers, and so in the
// agent's session if it has one.
func (s *Server) channelOf(e *Envelope, header http.Header, host string) *channel {
	c := channel{transport: s.transport(e.Caller), header: header, host: host}
	if e.Relay != nil {
		c.relay = func(message JSON) { e.Relay(Mask(s.Mask, message)) }
	}
	for _, name := range []string{versionMeta, capabilitiesMeta, clientMeta} {
		c.meta = c.meta.With(e.Request.Meta.Get(name), name)
	}
	return c.with(e.Transport)
}

func (s *Server) transport(caller request.Caller) transport {
	if s.stdio != nil {
		return stdioAs{s.stdio, caller.ID()}
	}
	return s.client
}

// Pass forwards a request that is not a tools/call.
func (s *Server) Pass(ctx context.Context, req *request.Request, host string, e *Envelope) (*http.Response, error) {
	if _, given := e.Request.Message.GivenRoots(); given {
		s.habit.usesRoots.Store(true)
	}
	return s.channelOf(e, req.Header, host).send(ctx, req.Method, e.Request.Message)
}

// Ping checks that the server answers in the agent's session.
func (s *Server) Ping(ctx context.Context, req *request.Request, host string, e *Envelope) error {
	_, err := s.channelOf(e, req.Header, host).result(ctx, "ping", "{}")
	return err
}

// Call is one tools/call to make.
type Call struct {
	// Caller is whom a call with no Envelope is made for, out of its share of a stdio server.
	Caller request.Caller
	// Request has the tool's name, its arguments and the headers of the call.
	Request *request.Request
	Host    string
	StartBy time.Time
	// Envelope is nil if the call is not made for an agent's open request, as with
	// an undo. The gateway then uses a session of its own.
	Envelope *Envelope
	// Read marks a call whose outcome nobody records. It keeps the agent's id,
	// so that the agent can cancel it, and a task that it starts is not followed.
	Read bool
	// Reviewed marks an approved call for which the server has not yet asked the
	// agent for input. Any inputResponses and requestState in the request are then
	// dropped, since no reviewer saw them.
	Reviewed bool
	// CountsAsNotSent is as in upstream.Request.
	CountsAsNotSent func(answer *request.Answer) bool
	// Mask, if set, is for what the server sends before its answer.
	Mask *mask.Masker
	// Active, if set, is called when the server reports progress or asks the agent something.
	Active func()
	// Accepted, if set, is given a task's id and the answer that announces it, while
	// the call goes on until that task ends.
	Accepted func(task string, announcement *request.Answer)
}

// CallResult is what came of a call.
type CallResult struct {
	Answer *request.Answer
	// Untouched, if set, is why the tool did not run, whatever the status says.
	Untouched call.Cause
}

// Why a server that answered did not run a tool.
const (
	InputRequired call.Cause = "input_required"
	turnedAway    call.Cause = "session_refused"
)

// Call calls a tool at most once. The error wraps upstream.ErrNotSent only if
// the call cannot have arrived.
func (s *Server) Call(ctx context.Context, toolCall Call) (CallResult, error) {
	params := JSON("{}").With(Encode(toolCall.Request.MCP), "name").With(oneLine(toolCall.Request.Body), "arguments")
	var c *channel
	if e := toolCall.Envelope; e != nil {
		c = s.channelOf(e, toolCall.Request.Header, toolCall.Host)
		c.relay = func(message JSON) {
			if toolCall.Active != nil {
				toolCall.Active()
			}
			masker := toolCall.Mask
			if s.stdio != nil && message.method() != progressMethod { // nothing else on a pipe says which call it is about
				masker = cmp.Or(s.Mask, masker)
			}
			e.Relay(Mask(masker, message))
		}
		// Copy only these members of the agent's params. Any other might change what
		// the call does, and was neither judged nor reviewed.
		names := []string{"_meta", "task"}
		if !toolCall.Reviewed {
			names = append(names, "inputResponses", "requestState")
		}
		for _, name := range names {
			params = params.With(e.Request.Message.Get("params", name), name)
		}
		params = params.With("", "_meta", SagaMeta).With("", "_meta", KeyMeta)
	} else {
		own, leave, err := s.prepare(ctx, toolCall)
		if err != nil {
			return CallResult{}, fmt.Errorf("%w: %w", upstream.ErrNotSent, err)
		}
		defer leave()
		c, params = own, params.With(own.meta, "_meta").With(JSON(toolCall.Request.Task), "task")
	}
	if key := toolCall.Request.Header.Get(keyHeader); key != "" {
		params = params.With(Encode(key), "_meta", KeyMeta)
	}
	// A write goes under an id that the agent does not know. Otherwise it could
	// cancel it half-way, or have another request's answer taken for its outcome.
	request := newRequest(callMethod, params)
	if toolCall.Read && toolCall.Envelope != nil {
		request = request.With(toolCall.Envelope.Request.ID, "id")
	}
	c.startBy, c.callCountsAsNotSent = toolCall.StartBy, toolCall.CountsAsNotSent
	r, err := c.ask(ctx, request)
	if err != nil {
		return CallResult{}, err
	}
	c.startBy = time.Time{}
	return toolCall.conclude(ctx, c, r)
}

// prepare opens the gateway's own session for a call.
func (s *Server) prepare(ctx context.Context, toolCall Call) (c *channel, leave func(), err error) {
	if toolCall.Request.Roots == request.RootsNotGiven && !toolCall.Read && s.habit.usesRoots.Load() {
		return nil, nil, errRootsUnknown
	}
	ctx, cancel := untilStartBy(ctx, toolCall.StartBy)
	defer cancel()
	c, leave, err = s.ownChannel(ctx, toolCall.Caller, toolCall.Request, toolCall.Host, !toolCall.Read)
	if needsHeaders := err == nil && c.stateless() && s.stdio == nil; !needsHeaders {
		return c, leave, err
	}
	tools, err := c.listTools(ctx)
	if err != nil {
		leave()
		return nil, nil, err
	}
	return c.with(paramHeaders(findTool(tools, toolCall.Request.MCP), oneLine(toolCall.Request.Body))), leave, nil
}

func (toolCall Call) conclude(ctx context.Context, c *channel, r *reply) (CallResult, error) {
	plain := r.asAnswer(toolCall.Envelope)
	switch state := call.StateForAnswer(plain); {
	case c.turnedAway(ctx, r):
		return CallResult{Answer: plain, Untouched: turnedAway}, nil
	case r.message == "", state == call.Unknown, state == call.NotSent:
		return CallResult{Answer: plain}, nil
	}

	out, result := CallResult{Answer: newAnswer(r.header, r.message)}, r.message.Get("result")
	switch kind, task := result.Get("resultType").Text(), taskOf(result); {
	case toolCall.Read:
	case !result.isObject() && !r.message.Get("error").Present():
		return CallResult{}, errors.New("the server's result is not an object")
	case task != "":
		if toolCall.Accepted != nil {
			toolCall.Accepted(task.Get("taskId").Text(), out.Answer)
		}
		response, err := c.followTask(ctx, task)
		if err != nil {
			return CallResult{}, err
		}
		out.Answer = newAnswer(r.header, response)
	case kind == "input_required":
		out.Untouched = InputRequired
	case kind != "" && kind != "complete":
		return CallResult{}, fmt.Errorf("the server answered with the unknown resultType %.40q", kind)
	}
	return out, nil
}
