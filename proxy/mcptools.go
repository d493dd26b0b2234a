package proxy

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/guard"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// This file has the tools that the gateway adds to a server's list. They work on the
// caller's calls and sagas at every upstream, so a client needs them from only one.

const (
	waitTool     = "gateway_wait"
	beginTool    = "gateway_begin_saga"
	completeTool = "gateway_complete_saga"
	abortTool    = "gateway_abort_saga"
	// sagaArgument names a saga in a call's arguments, which are all that a model
	// can set. A saga that the gateway remembered instead would take in the calls of
	// the agent's other conversations, which share its token and often its sessions.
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
		description: "Wait for a person to decide on a call that was held for approval, by this server or another. Returns the call's result once it has run, or else what to do next.",
	},
	{
		name: beginTool, run: (*exchange).beginSaga,
		description: "Begin a group of changes that must stand or fall together. Pass the id that this returns as " + sagaArgument +
			" to each of them, on any server whose tools take that argument. If one fails, the earlier ones are undone.",
	},
	{
		name: completeTool, argument: "saga", about: "The saga's id.", run: (*exchange).completeSaga,
		description: "End a saga and keep all its changes.",
	},
	{
		name: abortTool, argument: "saga", about: "The saga's id.", run: (*exchange).abortSaga,
		description: "End a saga and undo its changes on every server, newest first. Reports what was undone and what was not, also for a saga that has already failed.",
	},
}

// ownToolsAt names an upstream that lists the gateway's tools to this caller: the
// request's own, if it does. It returns "" if none does.
func (x *exchange) ownToolsAt() (name string) {
	if x.upstream.GatewayTools {
		return x.upstream.Name
	}
	for _, u := range x.config.Upstreams {
		mayUse := u.Agents == nil || slices.Contains(u.Agents, x.in.Caller.Agent)
		if u.GatewayTools && mayUse && (name == "" || u.Name < name) {
			name = u.Name
		}
	}
	return name
}

func (x *exchange) hasOwnTools() bool { return x.ownToolsAt() != "" }

// pointTo names one of the gateway's tools, and says where it is if another server lists it.
func (x *exchange) pointTo(tool string) string {
	if x.upstream.GatewayTools {
		return tool
	}
	return tool + " (a tool of the server " + x.ownToolsAt() + ")"
}

// withCallerHint adds the likely cause to a refusal of another caller's call or saga,
// for a client whose connections to several servers may not sign in alike.
func (x *exchange) withCallerHint(refused *refusal.Error) *refusal.Error {
	if len(x.config.Upstreams) == 1 {
		return refused
	}
	return refusal.New(refused.Code, "%s If it was used through another server, tell the user that the gateway takes the two connections for different callers: "+
		"both must send the token of one agent in the gateway's config.", refused.Detail)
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
	message, err := t.call(ctx, x)
	if err != nil {
		if reply.Refusal = refusal.From(err, x.proxy.log); reply.Refusal.Code == refusal.NotFound {
			reply.Refusal = x.withCallerHint(reply.Refusal)
		}
		message = x.problemMessage(wire.NewProblem(reply.Refusal, nil))
	}
	return toolReply{reply, message}
}

func (t *ownTool) call(ctx context.Context, x *exchange) (mcp.JSON, error) {
	given := x.in.MCP.Request.Arguments.Get(t.argument).Text()
	if t.argument != "" && given == "" {
		return "", refusal.New(refusal.InvalidRequest, "%s did nothing. Call it again with the id in the argument %q.", t.name, t.argument)
	}
	return t.run(x, ctx, given)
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
	takesSaga := x.hasOwnTools()
	return x.in.MCP.EditTools(message, func(definition mcp.JSON) mcp.JSON {
		tool := x.proxy.guard.Offer(x.upstream.Name, x.in.Caller, definition)
		if tool == nil || x.ownTool(definition.Get("name").Text()) != nil {
			return ""
		}
		if !tool.Mask.Empty() { // a client would refuse a result whose masked values do not fit it
			definition = definition.With("", "outputSchema")
		}
		if !takesSaga || tool.Config != nil && tool.Config.Effect == config.Read {
			return definition
		}
		return definition.With(textSchema("Only inside a saga: the id from "+x.pointTo(beginTool)+"."), "inputSchema", "properties", sagaArgument)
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
