package proxy

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/guard"
	"toolgate/internal/mcp"
	"toolgate/internal/wire"
)

// This file is how a model steers a saga with the gateway's tools, and what it is told of one.

func (x *exchange) beginSaga(context.Context, string) (mcp.JSON, error) {
	if x.in.Saga != "" {
		return x.say(false, "No new saga was begun: every write on this connection is already a step of the saga %q, and sagas do not nest. Make the calls without %s, "+
			"and leave the saga for whoever began it to complete. To undo all its steps, earlier ones too, call %s.", x.in.Saga, sagaArgument, abortTool)
	}
	return x.say(false, "Pass %s: %q to each call of this saga, on every server. A call without it is not undone. Then call %s to keep the changes, or %s to undo them.",
		sagaArgument, "saga-"+call.NewID(), completeTool, abortTool)
}

func (x *exchange) completeSaga(ctx context.Context, id string) (mcp.JSON, error) {
	if _, err := x.proxy.guard.CompleteOwnSaga(ctx, x.in.Caller, id); err != nil {
		return "", err
	}
	return x.say(false, "The saga is completed, and its changes stand.")
}

func (x *exchange) abortSaga(ctx context.Context, id string) (mcp.JSON, error) {
	g, ctx := x.proxy.guard, x.in.Lease.Metering(ctx, time.Time{})
	if err := g.AbortOwnSaga(ctx, x.in.Caller, id); err != nil {
		return "", err
	}
	saga, err := g.OwnSaga(ctx, x.in.Caller, id, guard.MCPPatience)
	if err != nil {
		return "", err
	}
	calls, err := g.CallsOf(ctx, saga)
	if err != nil {
		return "", err
	}
	return x.say(saga.State != compensate.Compensated, "%s", undoReport(wire.NewSaga(saga), calls))
}

// undoReport says what is left of a failed saga. Calls has the call of each step, or nil.
func undoReport(saga wire.Saga, calls []*call.Call) string {
	standing := saga.Standing()
	switch {
	case len(saga.Steps) == 0:
		standing = "No call was made in it, so NOTHING WAS UNDONE."
	case saga.State == compensate.Compensating:
		standing += " Call " + abortTool + " again to learn how that ends."
	case saga.State == compensate.NeedsAttention:
		standing += " Tell the user: it is in the reviewers' inbox."
	}
	lines := []string{"The saga is " + string(saga.State) + ". " + standing}
	for i, step := range saga.Steps {
		name, where := step.Tool, "call "+string(step.Call)
		if rec := calls[i]; rec != nil {
			// Where no tool matched, the summary is only what the agent called.
			name, where = cmp.Or(name, rec.Summary), where+" to "+rec.Upstream
		}
		lines = append(lines, fmt.Sprintf("%s: %s [%s]", name, step.Describe(), where))
	}
	return strings.Join(append(lines, "Any call that is not listed here was not a step of this saga, and has not been undone with it."), "\n")
}

// withSagaFailure tells a model that its call's saga has failed: one step's failure undoes the others,
// on servers that the model hears nothing from. Until then a step's result is the server's alone, as programs parse it.
func (x *exchange) withSagaFailure(response mcp.JSON, reply guard.Reply) mcp.JSON {
	failed := reply.Saga != "" && reply.Saga != compensate.Open && reply.Saga != compensate.Completed
	if !failed || reply.Call == nil || !x.hasOwnTools() {
		return response
	}
	note := fmt.Sprintf("This call, %s, is a step of the saga %q, which %s. That goes for its steps on every server. "+
		"To undo what can be and learn what is left, call %s.", reply.Call.ID, reply.Call.Saga, reply.Saga.Phrase(), x.pointTo(abortTool))
	return mcp.WithNote(response, note)
}
