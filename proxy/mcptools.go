package proxy

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/guard"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

const (
	waitTool = "gateway_wait"
	// sagaArgument names a saga in a call's arguments, which are all that a model
	// can set. A saga that the gateway remembered instead would, without
	// sessions, take in the calls of the agent's other conversations.
	sagaArgument = "gateway_saga"
)

// ownTool is a tool that the gateway adds to a server's list.
type ownTool struct {
	name, description string
	// argument is its one argument, if it has any.
	argument, about string
	run             func(x *exchange, ctx context.Context, argument string) (mcp.JSON, error)
}

var ownTools = []ownTool{
	{
		name: waitTool, argument: "call", about: "The id of the held call.", run: (*exchange).waitForCall,
		description: "Wait for a person to decide on a call that was held for approval. Returns the call's result once it has run, or else what to do next.",
	},
	{
		name: "gateway_begin_saga", run: (*exchange).beginSaga,
		description: "Begin a group of changes that must stand or fall together. Pass the id that this returns as " + sagaArgument +
			" to each of them. If one fails, the earlier ones are undone.",
	},
	{
		name: "gateway_complete_saga", argument: "saga", about: "The saga's id.", run: (*exchange).completeSaga,
		description: "End a saga and keep all its changes.",
	},
	{
		name: "gateway_abort_saga", argument: "saga", about: "The saga's id.", run: (*exchange).abortSaga,
		description: "End a saga and undo its changes, newest first.",
	},
}

func (x *exchange) ownTool(name string) *ownTool {
	if i := slices.IndexFunc(ownTools, func(t ownTool) bool { return t.name == name }); i >= 0 && x.upstream.GatewayTools {
		return &ownTools[i]
	}
	return nil
}

func textSchema(description string) mcp.JSON {
	return `{"type":"string","description":` + mcp.Encode(description) + `}`
}

func (t *ownTool) definition() mcp.JSON {
	schema := mcp.JSON(`{"type":"object","properties":{}}`)
	if t.argument != "" {
		schema = schema.With(textSchema(t.about), "properties", t.argument).With(mcp.Encode([]string{t.argument}), "required")
	}
	return mcp.Encode(map[string]string{"name": t.name, "description": t.description}).With(schema, "inputSchema")
}

func (t *ownTool) answer(ctx context.Context, x *exchange) toolReply {
	reply := guard.Reply{Tool: t.name}
	message, err := t.run(x, ctx, x.in.MCP.Request.Arguments.Get(t.argument).Text())
	if err != nil {
		reply.Refusal = refusal.From(err, x.proxy.log)
		message = x.problemMessage(wire.NewProblem(reply.Refusal, nil))
	}
	return toolReply{reply, message}
}

func ownToolResponse(reply toolReply) *http.Response {
	return mcp.NewResponse(http.StatusOK, reply.message)
}

// editTools makes a server's list of tools into this agent's.
func (x *exchange) editTools(message mcp.JSON) mcp.JSON {
	var more []mcp.JSON
	if x.upstream.GatewayTools {
		for _, t := range ownTools {
			more = append(more, t.definition())
		}
	}
	return x.in.MCP.EditTools(message, func(definition mcp.JSON) mcp.JSON {
		tool := x.proxy.guard.Offer(x.upstream.Name, x.in.Caller, definition)
		if tool == nil || x.ownTool(definition.Get("name").Text()) != nil {
			return ""
		}
		if !tool.Mask.Empty() { // a client would refuse a result whose masked values do not fit it
			definition = definition.With("", "outputSchema")
		}
		if !x.upstream.GatewayTools || tool.Config != nil && tool.Config.Effect == config.Read {
			return definition
		}
		return definition.With(textSchema("Only inside a saga: the id from gateway_begin_saga."), "inputSchema", "properties", sagaArgument)
	}, more)
}

func (x *exchange) say(isError bool, format string, args ...any) (mcp.JSON, error) {
	return mcp.NewResult(x.in.MCP.Request.ID, mcp.TextResult(fmt.Sprintf(format, args...), isError)), nil
}

func (x *exchange) waitForCall(ctx context.Context, id string) (mcp.JSON, error) {
	reply, err := x.proxy.guard.WaitMCP(ctx, &x.in, call.ID(id), x.watchHolds(ctx))
	if err != nil {
		return "", err
	}
	switch reply.Call.State {
	case call.Held:
		reply.Refusal = refusal.New(refusal.ApprovalRequired, "Nobody has decided yet. Call %s again, or tell the user that the call needs approval.", waitTool)
	case call.Approved:
		reply.Refusal = refusal.New(refusal.Conflict, "The call is approved. Make it again, with exactly the same arguments, to run it.")
	default:
		reply.Replayed = !isUnknown(reply.Call)
	}
	return x.endMessage(reply), nil
}

func (x *exchange) beginSaga(context.Context, string) (mcp.JSON, error) {
	return x.say(false, "Pass %s: %q to each call of this saga. Then call gateway_complete_saga to keep its changes, or gateway_abort_saga to undo them.",
		sagaArgument, "saga-"+call.NewID())
}

func (x *exchange) completeSaga(ctx context.Context, id string) (mcp.JSON, error) {
	if _, err := x.proxy.guard.CompleteOwnSaga(ctx, x.in.Caller, id); err != nil {
		return "", err
	}
	return x.say(false, "The saga is completed, and its changes stand.")
}

func (x *exchange) abortSaga(ctx context.Context, id string) (mcp.JSON, error) {
	s, err := x.ownRequest(ctx, id, guard.MCPPatience).abortSaga()
	if err != nil {
		return "", err
	}
	lines := []string{"The saga is " + string(s.State) + "."}
	for _, step := range s.Steps {
		lines = append(lines, step.Tool+": "+step.Describe())
	}
	return x.say(s.State != compensate.Compensated, "%s", strings.Join(lines, "\n"))
}
