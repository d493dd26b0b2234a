package proxy

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"toolgate/internal/guard"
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
		envelope.Request, fault = mcp.ReadRequest(req.Header, req.Body)
	}
	envelope.Transport, x.in.MCP = mcp.TakeTransport(req.Header), envelope
	turnAway := func(status int, code mcp.Code, detail string) *http.Response {
		x.reply.Refusal = refusal.New(refusal.InvalidRequest, "%s", detail)
		x.proxy.guard.RecordRefusal(&x.in, refusal.InvalidRequest)
		response := mcp.NewResponse(status, mcp.NewError(envelope.Request.ID, code, "NOT EXECUTED. "+detail))
		response.Header.Set(wire.ErrorHeader, string(refusal.InvalidRequest))
		return response
	}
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
		return x.passMCP()
	}
	req.Path, req.MCP, req.Body = "", envelope.Request.Tool, []byte(envelope.Request.Arguments)
	if own := x.ownTool(req.MCP); own != nil {
		return mcp.NewResponse(http.StatusOK, own.answer(x))
	}
	if err := x.readMeta(); err != nil {
		x.reply.Refusal = refusal.From(err, x.proxy.log)
		return x.toolResponse()
	}
	return x.callTool()
}

func (x *exchange) passMCP() *http.Response {
	x.reply = x.proxy.guard.PassMCP(x.r.Context(), &x.in)
	response, envelope := x.reply.Stream, x.in.MCP
	if response == nil || !envelope.MayList() {
		return response
	}
	if mcp.Rewrite(response, x.editTools) != nil {
		x.reply.Refusal = refusal.New(refusal.UpstreamUnreachable, "The upstream %s broke off its list of tools. Ask again.", x.upstream.Name)
		return nil
	}
	return response
}

// readMeta takes a tool call's key and saga from wherever they ride.
func (x *exchange) readMeta() error {
	message := x.in.MCP.Request
	key, sagas := message.Meta.Get(mcp.KeyMeta), []mcp.JSON{message.Meta.Get(mcp.SagaMeta)}
	if x.upstream.GatewayTools {
		sagas = append(sagas, message.Arguments.Get(sagaArgument))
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

// callTool answers in one piece, unless the server speaks before its result.
func (x *exchange) callTool() *http.Response {
	ctx, cancel := context.WithCancel(x.r.Context())
	interim, done := make(chan mcp.JSON), make(chan struct{})
	x.in.MCP.Relay = func(message mcp.JSON) {
		select {
		case interim <- message:
		case <-ctx.Done():
		}
	}
	var reply guard.Reply
	go func() {
		defer close(done)
		reply = x.proxy.guard.Handle(ctx, &x.in)
	}()
	finish := func() {
		cancel()
		<-done
		x.reply = reply
	}
	next := func() (message mcp.JSON, last bool) {
		select {
		case message = <-interim:
			return message, false
		case <-done:
			finish()
			return x.toolMessage(), true
		}
	}
	select {
	case first := <-interim:
		return mcp.Stream(first, next, finish)
	case <-done:
		finish()
		return x.toolResponse()
	}
}
