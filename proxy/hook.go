package proxy

import (
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"toolgate/internal/display"
	"toolgate/internal/guard"
	"toolgate/internal/hook"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/wire"
)

// hookPrefix is followed by the name of a coding agent's host.
const hookPrefix = ownPrefix + "hooks/"

// intentRoom bounds the prose of a tool call that is kept as its intent.
const intentRoom display.Room = 500

const retryTool = "Make the same tool call again later, and tell the user if this goes on."

// hookAdvice replaces the advice of refusals that are worded for an HTTP client, with its keys and earlier attempts.
var hookAdvice = map[refusal.Code]string{
	refusal.StoreUnavailable: retryTool,
	refusal.Overloaded:       retryTool,
	refusal.BodyTooLarge:     "Do this in smaller parts.",
	refusal.Internal:         "Stop and tell the user, who will find the cause in the gateway's log.",
}

// serveHook answers an event of a coding agent's host.
func (x *exchange) serveHook(host hook.Host) *http.Response {
	response, err := x.answerEvent(host)
	if err == nil {
		return response
	}
	if x.reply.Refusal == nil { // it did not reach the guard
		x.reply = refusalReply(refusal.From(err, x.proxy.log))
	}
	if refused := x.reply.Refusal; hookAdvice[refused.Code] != "" {
		cause, _, _ := strings.Cut(refused.Detail+" ", ". ")
		x.reply.Refusal = refusal.New(refused.Code, "%s. %s", cause, hookAdvice[refused.Code])
	}
	return x.refusalResponse()
}

func (x *exchange) answerEvent(host hook.Host) (*http.Response, error) {
	x.upstream = x.config.HookUpstream()
	switch {
	case x.r.Method != http.MethodPost:
		return nil, refusal.New(refusal.NotFound, "The gateway has no such route. A hook's event is sent with POST.")
	case x.upstream == nil:
		return nil, refusal.New(refusal.NotFound, `This gateway takes no hooks. Its config needs an upstream with "protocol: hook", which "gateway init --coding" writes.`)
	case x.in.Saga != "":
		return nil, refusal.New(refusal.InvalidRequest, "A hook's call cannot be a step of a saga, since the gateway could not undo it.")
	}
	x.in.Request = request.Request{Upstream: x.upstream.Name, Method: request.HookMethod}
	home, wait, err := readHookQuery(x.r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	event, err := x.readEvent(host)
	if err != nil {
		x.proxy.guard.RecordRefusal(&x.in, refusal.From(err, x.proxy.log).Code)
		return nil, err
	}
	x.in.Attribution.Session = event.Session
	x.in.Hook = &guard.HookRun{Ref: event.Ref, ParentRef: event.ParentRef, Wait: wait}

	var reply guard.Reply
	switch ctx := x.r.Context(); event.Moment {
	case hook.SessionStart:
		_, err = x.proxy.guard.Workspace(ctx, &x.in, event.Workspace)
	case hook.BeforeTool:
		return x.askToRun(event, home)
	case hook.AfterTool:
		reply.Call, err = x.proxy.guard.ReportOutcome(ctx, &x.in, event.Outcome)
	}
	if err != nil {
		return problemResponse(wire.NewProblem(refusal.From(err, x.proxy.log), nil)), nil // no tool has been stopped
	}
	return hookResponse(reply), nil
}

func readHookQuery(raw string) (home string, wait time.Duration, err error) {
	var query url.Values
	if query, err = wire.ReadQuery(raw, "wait", "home"); err != nil {
		return "", 0, err
	}
	if home = query.Get("home"); home != "" {
		if home, err = hook.Folder("", home); err != nil {
			return "", 0, refusal.New(refusal.InvalidRequest, "The home folder %v.", err)
		}
	}
	wait, err = readWait(query, math.MaxInt64)
	return home, wait, err
}

func (x *exchange) readEvent(host hook.Host) (*hook.Event, error) {
	if err := x.takeAttribution(); err != nil {
		return nil, err
	}
	body, err := x.readBody()
	if err != nil {
		return nil, err
	}
	if err := x.in.Lease.TakeTurn(x.r.Context()); err != nil {
		return nil, err
	}
	defer x.in.Lease.EndTurn()
	event, err := hook.Read(host, body)
	if err != nil || event.Moment != hook.BeforeTool {
		return event, err
	}
	// The host runs the input as it is, so a token cannot be taken out of it.
	return event, x.callersTokens().Refuse("tool call", string(event.Arguments), event.Intent)
}

// askToRun hands the guard a tool that its host is about to run.
func (x *exchange) askToRun(event *hook.Event, home string) (_ *http.Response, err error) {
	ctx, tool := x.r.Context(), &event.Tool
	if tool.Workspace, err = x.proxy.guard.Workspace(ctx, &x.in, event.Workspace); err != nil {
		return nil, err
	}
	tool.Home = home
	x.in.Request.Hook, x.in.Request.Body = tool, event.Arguments
	if intent := strings.TrimSpace(event.Intent); intent != "" {
		x.in.Attribution.Intent = strings.Clone(display.Clip(intent, intentRoom))
	}
	if x.reply = x.proxy.guard.Handle(ctx, &x.in); !x.reply.Allowed {
		return nil, x.reply.Refusal
	}
	x.status = http.StatusOK
	return hookResponse(x.reply), nil
}

func hookResponse(reply guard.Reply) *http.Response {
	answer := wire.HookAnswer{Allowed: reply.Allowed}
	if reply.Call != nil {
		answer.Call = reply.Call.ID
	}
	response := jsonResponse(http.StatusOK, nil, answer)
	label(response.Header, reply)
	return response
}
