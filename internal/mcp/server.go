package mcp

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/internal/upstream"
)

// Server is an MCP upstream. It is safe for concurrent use.
type Server struct {
	// Exactly one of client and stdio is set.
	client *upstream.Client
	stdio  *stdio
	// handedOn says that stdio now belongs to a newer Server.
	handedOn bool

	mu    sync.Mutex
	lists map[listKey]*listing
	// shown has, by caller and tool name, the digest of the definition that the
	// caller was last given, if that differed from the pin.
	shown map[[2]string]string
}

// NewServer starts nothing yet. The client is nil for a stdio server, whose
// processes are taken over from old if its command and environment are the same.
func NewServer(up *config.Upstream, client *upstream.Client, old *Server, log zerolog.Logger) *Server {
	s := &Server{client: client, lists: map[listKey]*listing{}, shown: map[[2]string]string{}}
	switch {
	case client != nil:
	case old != nil && old.stdio != nil && old.stdio.adopt(up):
		s.stdio, old.handedOn = old.stdio, true
	default:
		s.stdio = newStdio(up, log.With().Str("upstream", up.Name).Logger())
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
	// SessionGone is set if the server was found not to know the agent's session.
	SessionGone bool
}

func (e *Envelope) stateless() bool { return e.Transport.Get(versionHeader) >= statelessVersion }

// MayList reports whether the answer may hold a list of tools: a resumed stream can.
func (e *Envelope) MayList() bool { return e.Request.lists || e.Transport.Get(resumeHeader) != "" }

// channelOf returns a channel with the agent's own transport headers, and so in the
// agent's session if it has one.
func (s *Server) channelOf(e *Envelope, header http.Header, host string) *channel {
	c := channel{transport: s.transport(e.Caller.ID()), header: header, host: host, relay: e.Relay}
	for _, name := range []string{versionMeta, capabilitiesMeta, clientMeta} {
		c.meta = c.meta.With(e.Request.Meta.Get(name), name)
	}
	return c.with(e.Transport)
}

func (s *Server) transport(owner string) transport {
	if s.stdio != nil {
		return stdioAs{s.stdio, owner}
	}
	return s.client
}

// Pass forwards a request that is not a tools/call.
func (s *Server) Pass(ctx context.Context, req *request.Request, host string, e *Envelope) (*http.Response, error) {
	return s.channelOf(e, req.Header, host).send(ctx, req.Method, e.Request.Message)
}

// Call is one tools/call to make.
type Call struct {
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
	// Active, if set, is called when the server reports progress or asks the agent something.
	Active func()
	// Accepted, if set, is given the answer that announces a task, while the
	// call goes on until that task ends.
	Accepted func(*request.Answer)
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
			e.Relay(message)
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
		c, params = own, params.With(own.meta, "_meta")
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
	c.startBy = toolCall.StartBy
	r, err := c.ask(ctx, request)
	if err != nil {
		return CallResult{}, err
	}
	c.startBy = time.Time{}
	return toolCall.conclude(ctx, c, r)
}

// prepare opens the gateway's own session for a call.
func (s *Server) prepare(ctx context.Context, toolCall Call) (c *channel, leave func(), err error) {
	if !toolCall.StartBy.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, toolCall.StartBy)
		defer cancel()
	}
	if c, leave, err = s.ownChannel(ctx, toolCall.Request.Header, toolCall.Host); err != nil || !c.stateless() {
		return c, leave, err
	}
	tools, err := c.listTools(ctx)
	if err != nil {
		leave()
		return nil, nil, err
	}
	return c.with(paramHeaders(findTool(tools, toolCall.Request.MCP), oneLine(toolCall.Request.Body))), leave, nil
}

// transportRefusals are the statuses with which a server turns away a request
// before it looks for a tool: an ended session is a 404, or at some servers a 400.
var transportRefusals = []int{
	http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType,
}

func (toolCall Call) conclude(ctx context.Context, c *channel, r *reply) (CallResult, error) {
	code := r.message.Get("error", "code")
	misframed := code == Encode(headerMismatch) || code == Encode(missingCapability) || code == Encode(unsupportedVersion)
	turned := slices.Contains(transportRefusals, r.status) && (r.message == "" || misframed)
	if !turned && c.header.Get(SessionHeader) != "" && (r.status == http.StatusNotFound || r.status == http.StatusBadRequest) {
		// Some servers put the request's id in the error for an unknown session, and
		// others give a tool's own error such a status. A ping tells which this is.
		pong, err := c.ask(ctx, newRequest("ping", "{}"))
		turned = err == nil && pong.status == r.status && pong.message.Get("error", "code") == code
	}
	plain := &request.Answer{Status: r.status, Header: ownHeaders(r.header), Body: r.body}
	if state := call.StateForAnswer(plain); turned || r.message == "" || state == call.Unknown || state == call.NotSent {
		out := CallResult{Answer: plain}
		if r.message != "" && toolCall.Envelope != nil {
			out.Answer.Body = []byte(r.message.With(toolCall.Envelope.Request.ID, "id"))
		}
		if turned {
			out.Untouched = turnedAway
		}
		return out, nil
	}

	out, result := CallResult{Answer: newAnswer(r.header, r.message)}, r.message.Get("result")
	switch kind, task := result.Get("resultType").Text(), taskOf(result); {
	case toolCall.Read:
	case task != "":
		if toolCall.Accepted != nil {
			toolCall.Accepted(out.Answer)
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
