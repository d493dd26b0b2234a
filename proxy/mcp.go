package proxy

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/wire"
)

const oldTransport = "The gateway speaks MCP's Streamable HTTP transport, not the HTTP+SSE transport of 2024-11-05. " +
	"Set the client's transport to Streamable HTTP, or run it over stdio with `gateway connect`."

// exchangeMCP answers a request to an MCP upstream. A nil answer comes with a refusal in x.reply.
func (x *exchange) exchangeMCP() *http.Response {
	req := &x.in.Request
	envelope := &mcp.Envelope{Caller: x.in.Caller}
	var fault *mcp.Fault
	if req.Method == http.MethodPost {
		if err := x.in.Lease.TakeTurnToParse(x.r.Context(), false); err != nil {
			x.reply.Refusal = refusal.From(err, x.proxy.log)
			return nil
		}
		envelope.Request, fault = mcp.ReadRequest(req.Header, req.Body)
		x.in.Lease.Count(int64(len(envelope.Request.Message)))
		x.in.Lease.EndTurn()
	}
	envelope.Transport, x.in.MCP = mcp.TakeTransport(req.Header), envelope
	turnAway := func(status int, code mcp.Code, detail string) *http.Response {
		x.reply.Refusal = refusal.New(refusal.InvalidRequest, "%s", detail)
		x.proxy.guard.RecordRefusal(&x.in, refusal.InvalidRequest)
		response := mcp.NewResponse(status, mcp.NewError(envelope.Request.ID, code, "NOT EXECUTED. "+detail))
		response.Header.Set(wire.ErrorHeader, string(refusal.InvalidRequest))
		return response
	}
	claimsErr := x.readAttributionMeta()
	switch path := strings.Trim(req.Path, "/"); {
	case path == "sse", req.Method == http.MethodGet && path == "" && mcp.IsOldTransport(envelope.Transport):
		return turnAway(http.StatusMethodNotAllowed, mcp.InvalidRequest, oldTransport)
	case path != "" || req.Query != "":
		return turnAway(http.StatusNotFound, mcp.InvalidRequest, "This server's MCP endpoint is "+x.upstream.Prefix+", with no further path or query.")
	case req.Method != http.MethodPost && req.Method != http.MethodGet && req.Method != http.MethodDelete:
		return turnAway(http.StatusMethodNotAllowed, mcp.InvalidRequest, "An MCP endpoint takes POST, GET and DELETE.")
	case fault != nil:
		return turnAway(http.StatusBadRequest, fault.Code, fault.Detail)
	case envelope.Request.Tool == "":
		if claimsErr != nil {
			return turnAway(http.StatusBadRequest, mcp.InvalidRequest, refusal.From(claimsErr, x.proxy.log).Detail)
		}
		if task, own := x.ownTask(); own {
			return x.relaying(task.serve, x.toolResponse)
		}
		return x.passMCP()
	}
	req.Path, req.MCP, req.Body, req.Task = "", envelope.Request.Tool, []byte(envelope.Request.Arguments), string(envelope.Request.Task())
	if own := x.ownTool(req.MCP); own != nil && claimsErr == nil {
		return x.relaying(func(ctx context.Context) toolReply { return own.answer(ctx, x) }, ownToolResponse)
	}
	if err := cmp.Or(claimsErr, x.readMeta()); err != nil {
		x.reply.Refusal = refusal.From(err, x.proxy.log)
		return x.toolResponse(x.present(x.reply))
	}
	return x.relaying(x.callTool, x.toolResponse)
}

func (x *exchange) passMCP() *http.Response {
	x.reply = x.proxy.guard.PassMCP(x.r.Context(), &x.in, x.editTools)
	response, method := x.reply.Stream, x.in.MCP.Request.Message.Get("method").Text()
	if response != nil && (method == mcp.TaskGet || method == mcp.TaskResult) && mcp.Rewrite(response, x.editServerTask) != nil {
		x.reply.Refusal = refusal.New(refusal.UpstreamUnreachable, "The upstream %s broke off its answer about this task. Ask again.", x.upstream.Name)
		return nil
	}
	return response
}

// readMeta takes a tool call's key and saga from wherever they ride.
func (x *exchange) readMeta() error {
	message := x.in.MCP.Request
	key, sagas := message.Meta.Get(mcp.KeyMeta), []mcp.JSON{message.Meta.Get(mcp.SagaMeta)}
	if x.hasOwnTools() {
		named := message.Arguments.Get(sagaArgument)
		if named == `""` { // models fill in optional arguments, and the general advice would have one invent an id
			return refusal.New(refusal.InvalidRequest, "%s is empty. Outside a saga, leave it out. Inside one, give the id from %s.", sagaArgument, x.pointTo(beginTool))
		}
		sagas = append(sagas, named)
		x.in.Request.Body = []byte(message.Arguments.With("", sagaArgument))
	}
	for _, saga := range sagas {
		if saga.Present() {
			if err := x.joinSaga(saga.Text()); err != nil {
				return err
			}
		}
	}
	if !key.Present() {
		return nil
	}
	given, err := request.ParseKey([]string{key.Text()})
	if err != nil || given != cmp.Or(x.in.Key, given) {
		return refusal.New(refusal.InvalidRequest, "%s must be one string of 1 to 255 printable bytes, and agree with any Idempotency-Key header.", mcp.KeyMeta)
	}
	x.in.Key = given
	x.in.Request.Header.Set(request.KeyHeader, given)
	return nil
}

// relaying answers with what serve returns: in one piece, which whole makes, unless
// there is something for the client before it.
func (x *exchange) relaying(serve func(context.Context) toolReply, whole func(toolReply) *http.Response) *http.Response {
	ctx, cancel := context.WithCancel(x.r.Context())
	interim, done := make(chan mcp.JSON), make(chan struct{})
	x.in.MCP.Relay = func(message mcp.JSON) {
		select {
		case interim <- message:
		case <-ctx.Done():
		}
	}
	var last toolReply
	go func() {
		defer close(done)
		last = serve(ctx)
	}()
	finish := func() {
		cancel()
		<-done
		x.reply = last.Reply
	}
	next := func() (mcp.JSON, bool) {
		select {
		case message := <-interim:
			return message, false
		case <-done:
			finish()
			return last.message, true
		}
	}
	select {
	case first := <-interim:
		return mcp.Stream(first, next, finish)
	case <-done:
		finish()
		return whole(last)
	}
}
