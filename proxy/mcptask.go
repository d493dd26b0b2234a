package proxy

import (
	"cmp"
	"context"
	"strings"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/guard"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// A client that makes a call as a task accepts only a task or an error in return. Where
// the server is not there to give it one, the gateway does. Such a task is only a view
// of the call: its id names the call, so any replica can answer for it.

const (
	taskPrefix   = "gateway-call-"
	replayPrefix = "gateway-replay-"

	pollInterval = time.Second
	// setbackInterval slows the polls of an approved call that cannot be sent, since each tries again.
	setbackInterval = 5 * time.Second
	// recordWait is how long a task's good result waits for the gateway to record it.
	recordWait = 2 * time.Second
)

// taskStatus is as in the protocol.
type taskStatus string

const (
	taskWorking       taskStatus = "working"
	taskInputRequired taskStatus = "input_required"
	taskCompleted     taskStatus = "completed"
	taskFailed        taskStatus = "failed"
	taskCancelled     taskStatus = "cancelled"
)

func statusOf(task mcp.JSON) taskStatus { return taskStatus(task.Get("status").Text()) }

// taskState is the protocol's Task.
type taskState struct {
	ID           string     `json:"taskId"`
	Status       taskStatus `json:"status"`
	Message      string     `json:"statusMessage,omitempty"`
	CreatedAt    time.Time  `json:"createdAt"`
	UpdatedAt    time.Time  `json:"lastUpdatedAt"`
	TTL          *int       `json:"ttl"` // null: it lasts as long as the call is kept
	PollInterval int64      `json:"pollInterval"`
}

// ownTask is a request about a task of the gateway's.
type ownTask struct {
	x    *exchange
	call call.ID
	// replay says that the call had ended before the request that got the task.
	replay bool
}

func (t ownTask) id() string {
	if t.replay {
		return replayPrefix + string(t.call)
	}
	return taskPrefix + string(t.call)
}

// ownTask reports whether the request at hand is about one of the gateway's tasks.
func (x *exchange) ownTask() (ownTask, bool) {
	request := x.in.MCP.Request
	if method := request.Message.Get("method").Text(); request.ID == "" || method != mcp.TaskGet && method != mcp.TaskResult && method != mcp.TaskCancel {
		return ownTask{}, false
	}
	name := request.Message.Get("params", "taskId").Text()
	if id, ok := strings.CutPrefix(name, replayPrefix); ok {
		return ownTask{x: x, call: call.ID(id), replay: true}, true
	}
	id, ok := strings.CutPrefix(name, taskPrefix)
	return ownTask{x: x, call: call.ID(id)}, ok
}

// asTask answers a call that was made as a task, and was replayed or refused.
func (x *exchange) asTask(reply guard.Reply) mcp.JSON {
	if refused := reply.Refusal; refused != nil && refused.Code != refusal.ApprovalRequired && refused.Code != refusal.InFlight {
		code := mcp.InvalidRequest // which says, as the text does, that nothing ran
		if refused.Code == refusal.OutcomeUnknown || reply.Call != nil && reply.Call.State == call.Succeeded {
			code = mcp.InternalError
		}
		return x.withSagaFailure(x.problemError(code, wire.NewToolProblem(refused, reply.Call)), reply)
	}
	state := ownTask{x: x, call: reply.Call.ID, replay: reply.Replayed}.state(guard.TaskPoll{Call: reply.Call})
	state.Status = taskWorking // every task begins so
	return mcp.NewResult(x.in.MCP.Request.ID, mcp.JSON("{}").With(mcp.Encode(state), "task"))
}

func (x *exchange) problemError(code mcp.Code, problem wire.Problem) mcp.JSON {
	return mcp.NewError(x.in.MCP.Request.ID, code, problem.Detail).With(problemDetails(problem), "error", "data", mcp.ErrorMeta)
}

// state describes a call as a task. One that has ended badly is completed too, with an
// error for its result. A client that is told "failed" does not fetch the result, and
// its model would never learn why, or that the call may have run.
func (t ownTask) state(poll guard.TaskPoll) taskState {
	rec := poll.Call
	state := taskState{ID: t.id(), Status: taskWorking, CreatedAt: rec.CreatedAt, UpdatedAt: rec.CreatedAt, PollInterval: pollInterval.Milliseconds()}
	if rec.Send != nil {
		state.UpdatedAt = rec.Send.At
	}
	switch rec.State {
	case call.Held:
		state.Message = t.x.stillHeld(rec)
	case call.Approved:
		state.Message = "NOT EXECUTED yet. The call is approved, and is waiting to be sent."
		if poll.Setback != nil {
			state.PollInterval = max(setbackInterval, poll.Setback.RetryAfter).Milliseconds()
		}
	case call.Sending:
		state.Message = poll.ServerTask.Get("statusMessage").Text()
		if status := statusOf(poll.ServerTask); status == taskInputRequired {
			state.Status = status
		}
	default:
		state.Status, state.UpdatedAt = taskCompleted, cmp.Or(rec.EndedAt, state.UpdatedAt)
		if rec.State == call.Cancelled && rec.Cause == call.ByAgent {
			state.Status = taskCancelled
		}
		if rec.State != call.Succeeded && rec.State != call.Failed {
			state.Message = wire.NewToolProblem(rec.StatusRefusal(), rec).Detail
		}
	}
	return state
}

func (t ownTask) serve(ctx context.Context) toolReply {
	x, g := t.x, t.x.proxy.guard
	method := x.in.MCP.Request.Message.Get("method").Text()
	ask := map[string]func(context.Context, *guard.Incoming, call.ID) (guard.TaskPoll, error){
		mcp.TaskGet: g.PollTask, mcp.TaskResult: g.AwaitTask, mcp.TaskCancel: g.CancelTask,
	}[method]
	poll, err := ask(ctx, &x.in, t.call)
	switch {
	case err != nil:
		return t.refuse(err)
	case poll.Setback != nil && poll.Setback.Answer != nil: // such as a 401, on which only the client can act
		return toolReply{*poll.Setback, x.answerMessage(*poll.Setback)}
	case method == mcp.TaskResult:
		return t.result(ctx)
	}
	state := t.state(poll)
	if method == mcp.TaskCancel && statusOf(poll.ServerTask) == taskCancelled {
		state.Status, state.Message = taskCancelled, unknownNote
	}
	return toolReply{guard.Reply{Call: poll.Call}, mcp.NewResult(x.in.MCP.Request.ID, mcp.Encode(state))}
}

func (t ownTask) result(ctx context.Context) toolReply {
	reply, err := t.x.proxy.guard.CollectMCP(ctx, &t.x.in, t.call)
	if err != nil {
		return t.refuse(err)
	}
	reply.Replayed = t.replay && !isUnknown(reply.Call)
	message := t.x.endMessage(reply)
	if message.Get("result").Present() {
		message = message.With(mcp.Encode(t.id()), "result", "_meta", mcp.TaskMeta, "taskId")
	}
	return toolReply{guard.Reply{Call: reply.Call}, message}
}

func (t ownTask) refuse(err error) toolReply {
	refused, code := refusal.From(err, t.x.proxy.log), mcp.InternalError
	if refused.Code == refusal.NotFound || refused.Code == refusal.Conflict {
		code = mcp.InvalidParams
	}
	return toolReply{guard.Reply{Refusal: refused}, t.x.problemError(code, wire.NewProblem(refused, nil))}
}

// editServerTask sees to it that a server's word on how its task ended agrees with the
// gateway's record of the call. If that is unknown, "failed" would invite a second try.
func (x *exchange) editServerTask(message mcp.JSON) mcp.JSON {
	asked, result := x.in.MCP.Request.Message, message.Get("result")
	isResult := asked.Get("method").Text() == mcp.TaskResult && (result.Present() || message.Get("error").Present())
	if status := statusOf(result); !isResult && status != taskFailed && status != taskCancelled {
		return message
	}
	wait, good := guard.MCPPatience, isResult && result.Present() && result.Get("isError") != "true"
	if good {
		wait = recordWait
	}
	ctx, g := x.r.Context(), x.proxy.guard
	rec, _ := g.CallOfTask(ctx, &x.in, asked.Get("params", "taskId").Text(), wait) // without the store, the server's word stands
	switch {
	case rec == nil:
	case isUnknown(rec) && isResult && !good:
		return withDoubt(message, rec)
	case isUnknown(rec) && !isResult:
		result = result.With(mcp.Encode(strings.TrimSpace(result.Get("statusMessage").Text()+" "+unknownNote)), "statusMessage")
		if result.Get("error").Present() { // in the later form of tasks, which has no tasks/result
			result = mcp.WithNote(result, unknownNote)
		} else if statusOf(result) == taskFailed {
			result = result.With(mcp.Encode(taskCompleted), "status") // so that the client fetches the result
		}
		return message.With(result, "result")
	case isResult:
		_, _ = g.OwnCall(ctx, &x.in, rec.ID, 0) // notes the delivery; if it cannot, a retry gets one replay
	}
	return message
}
