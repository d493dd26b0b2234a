package guard

import (
	"context"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/mark"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/rules"
)

// Incoming is an agent's request, as a listener has read it.
type Incoming struct {
	Caller  request.Caller
	Request request.Request
	// Taken is nil unless the listener has taken the agent's tokens out of Request.
	Taken *request.Taken
	// Lease counts what the request holds against its caller's share. The listener closes it.
	Lease *share.Lease
	// Host is the one the agent addressed.
	Host string
	// Key and Saga are empty where the request has none.
	Key, Saga   string
	Attribution call.Attribution
	// Upgrade says that the request asks for a WebSocket.
	Upgrade bool
	// MCP is nil unless the upstream is an MCP server.
	MCP *mcp.Envelope
	// Hook is nil unless a coding agent's host asks about a tool of its own.
	Hook *HookRun
	// open is set while an MCP client can cancel the request.
	open *openRequest
}

// liveRequest is a request whose agent is waiting for its answer. It is not the
// same as a call: many requests can join one call, and a call outlives them.
type liveRequest struct {
	*Incoming
	ctx     context.Context
	arrived time.Time

	// judge sets these.
	setup *active.Setup
	tool  *rules.Tool
	scope request.Scope
	// unparsedSize is what the lease holds with nothing parsed or fetched.
	unparsedSize int64
	// large says that the request keeps its turn while it is stored or read from the store.
	large bool
	// verdict leaves out what a `before` read could decide.
	verdict rules.Verdict
	// verdictErr is why the rules gave no verdict. It is held back until it is
	// clear that no earlier call answers the request.
	verdictErr error
	// marks is the request's session as it was read, and marksSeen what the rules saw of it. They are zero under a policy with no marks.
	marks     mark.State
	marksSeen mark.Set

	// identify sets these. KeyID is empty for a request with no key.
	identity request.Identity
	keyID    string
	// withTokens is the identity of the request as it was sent. It is nil where no token was taken out.
	withTokens *request.Identity

	// rootsUnheard says that the request's MCP server has not been given its client's present roots.
	rootsUnheard bool
	// snapshot is set where one was fetched before the request was admitted.
	snapshot snapshot
	// ownCall is the call that this request created or sent, if it did.
	ownCall call.ID
	// sent says that it has claimed that call.
	sent bool
}

var errWebSocket = refusal.New(refusal.Denied,
	"The gateway cannot judge WebSocket frames. It lets a WebSocket through only for a tool that says `upgrade: true`, and whose rules pass the request.")

var errMaskedWebSocket = refusal.New(refusal.Denied, "The gateway cannot mask WebSocket frames, so it lets no WebSocket through for a tool that has a mask.")

// Handle judges a request for a tool, and answers it. A send that it starts
// goes on after ctx ends.
func (g *Guard) Handle(ctx context.Context, in *Incoming) Reply {
	req := &liveRequest{Incoming: in, ctx: in.Lease.Metering(ctx, time.Time{}), arrived: time.Now(), unparsedSize: in.Lease.Held()}
	reply := g.finishReply(req, g.serve(req))
	g.recordReply(req, reply)
	return reply
}

func (g *Guard) serve(req *liveRequest) Reply {
	defer req.Lease.EndTurn()
	if err := g.judge(req); err != nil {
		return g.replyWithError(err)
	}
	plainRead := req.isPlainRead()
	if mayUpgrade := plainRead && req.tool.MayUpgrade(); req.Upgrade && !mayUpgrade {
		return Reply{Refusal: errWebSocket}
	}
	if req.Upgrade && req.setup.Masker(req.tool.Mask) != nil {
		return Reply{Refusal: errMaskedWebSocket}
	}
	if plainRead { // anything else meets the pauses in its transaction
		if p := req.tool.PausedBy(g.db.Pauses().Set, req.Caller); p != nil {
			return Reply{Refusal: p.Refusal()}
		}
	}
	if plainRead || req.MCP != nil { // these may wait on the network next
		req.Lease.EndTurn()
	}
	if plainRead && req.Hook != nil {
		return g.allowRead(req)
	}
	if plainRead && g.toolIsAsPinned(req) {
		return g.passRead(req)
	}
	if !g.life.Enter() {
		return Reply{Refusal: refusal.ShuttingDown}
	}
	defer g.life.Leave()
	if instead := g.findRoots(req); instead != nil {
		return *instead
	}
	return g.runWrite(req)
}

// judge finds the request's tool and verdict under the setup in force. It leaves the
// request with its caller's turn.
func (g *Guard) judge(req *liveRequest) (err error) {
	setup := g.db.Setup()
	req.setup = setup
	req.forgetParsed()
	if !approvals.KnownCaller(setup.Config, req.Caller) {
		return refusal.New(refusal.Unauthenticated, "This agent is no longer configured as it was.")
	}
	marksErr := g.seeMarks(req) // before the turn, which is not for waiting on the store
	if err := req.Lease.TakeTurnToParse(req.ctx, req.Request.Header["Content-Encoding"] != nil); err != nil {
		return err
	}
	if req.tool, req.scope, err = setup.Read(&req.Request, req.Caller); err != nil {
		return err
	}
	parsed := req.scope.Input.Size()
	req.Lease.Count(parsed)
	req.large = int64(len(req.Request.Body))+parsed > largeRequest
	if req.scope.Marks = req.marksSeen.Names(); marksErr != nil && req.tool.ReadsMarks() {
		return marksErr // a call that no mark could stop goes on without them
	}
	req.verdict, req.verdictErr = req.tool.JudgeAheadOfSnapshot(req.ctx, &req.scope)
	return req.ctx.Err()
}

// isPlainRead reports whether the request is a read that passes and needs no
// record of its own. It is decided without the store. Any other read takes the
// same way as a write.
func (req *liveRequest) isPlainRead() bool {
	if req.verdictErr != nil || req.verdict.Effect != config.Read || len(req.verdict.Charges) > 0 || req.tool.ReadsBefore() || req.tool.KeepsReads() {
		return false
	}
	decision := req.tool.Decide(rules.Facts{Verdict: req.verdict})
	return decision.Action == rules.Pass && decision.Shadowed == ""
}

// identify works out the digests by which the request finds earlier calls.
func (g *Guard) identify(req *liveRequest) {
	if req.verdict.Effect == config.Read {
		req.Key, req.Saga = "", ""
	}
	req.identity = g.hasher.Identify(req.scope.Input, req.Caller, req.setup.Config.Environment, req.Saga, req.tool.Headers)
	req.keyID, req.withTokens = "", nil
	if req.Taken != nil {
		if tool, scope, err := req.setup.Read(req.Taken.PutBack(req.Request), req.Caller); err == nil { // otherwise it was never stored
			req.withTokens = new(g.hasher.Identify(scope.Input, req.Caller, req.setup.Config.Environment, req.Saga, tool.Headers))
		}
	}
	if req.Key != "" {
		req.keyID = g.db.Digests.KeyID(req.Caller, req.Request.Upstream, req.Key)
	}
}
