package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolgate/internal/request"
)

// The methods that ask about a task.
const (
	TaskGet    = "tasks/get"
	TaskResult = "tasks/result"
	TaskCancel = "tasks/cancel"
)

const (
	minPoll = 100 * time.Millisecond
	maxPoll = 30 * time.Second
)

// taskOf returns the task that a result announces, in the form of 2025-11-25 or
// of the later extension; "" for any other result.
func taskOf(result JSON) JSON {
	if result.Get("resultType").Text() == "task" {
		return result
	}
	if task := result.Get("task"); task.Get("taskId") != "" {
		return task
	}
	return ""
}

// followTask polls a task until it ends, and returns the response that the call
// would have had. It does not answer a task's requests for input: the agent, which
// polls the task too, does that.
func (c *channel) followTask(ctx context.Context, task JSON) (JSON, error) {
	params := JSON("{}").With(task.Get("taskId"), "taskId")
	for failures := 0; ; {
		ms, err := strconv.ParseUint(string(task.Get("pollIntervalMs")+task.Get("pollInterval")), 10, 24)
		if err != nil {
			ms = 1000
		}
		if !sleep(ctx, min(max(time.Duration(ms)*time.Millisecond, minPoll), maxPoll)) {
			return "", ctx.Err()
		}
		poll, cancel := context.WithTimeout(ctx, maxPoll)
		var response JSON
		if task, err = c.result(poll, TaskGet, params); err == nil {
			response, err = c.taskResponse(poll, task, params)
		}
		cancel()
		switch failures++; {
		case response != "":
			return response, nil
		case err == nil:
			failures = 0
		case failures == maxFailures || errors.Is(err, errTaskCancelled):
			// Not wrapped with %w: if the poll failed with ErrNotSent, the caller
			// would conclude that the tool call itself was not sent.
			return "", fmt.Errorf("the call's task has no known end: %s", err.Error())
		}
	}
}

var errTaskCancelled = errors.New("it was cancelled, perhaps half-way")

// taskResponse is "" while the task goes on.
func (c *channel) taskResponse(ctx context.Context, task, params JSON) (JSON, error) {
	switch status := task.Get("status").Text(); {
	case status == "cancelled":
		return "", errTaskCancelled
	case status != "completed" && status != "failed":
		return "", nil
	case task.isResponse():
		return JSON(`{"jsonrpc":"2.0"}`).With(task.Get("result"), "result").With(task.Get("error"), "error"), nil
	}
	r, err := c.ask(ctx, newRequest(TaskResult, params))
	switch {
	case err != nil:
		return "", err
	case !r.message.Get("result").Present():
		// The error may be the call's, or say that its result is lost. Either way
		// the server had taken the call on, so it shows no refusal.
		return "", &refusedError{method: TaskResult, reply: r}
	}
	return r.message, nil
}

// Task is what a tools/call asks of its task; "" if it is not made as one.
func (r *Request) Task() JSON {
	task := r.Message.Get("params", "task")
	if !task.isObject() {
		return ""
	}
	if ttl := task.Get("ttl"); len(ttl) <= maxNumber {
		return JSON("{}").With(ttl, "ttl")
	}
	return "{}"
}

const maxNumber = 32

// AsksAboutTasks reports whether the request, or any in its batch, is about tasks.
func (r *Request) AsksAboutTasks() bool {
	return slices.ContainsFunc(r.Message.messages(), func(message JSON) bool { return strings.HasPrefix(message.method(), "tasks/") })
}

// AsCall returns an envelope in which the poll of a task makes the call that the task stands for.
func (e *Envelope) AsCall(task JSON) *Envelope {
	asCall := *e
	asCall.Request.Message = JSON("{}").With(task, "params", "task")
	return &asCall
}

// AskTask asks about one of the server's tasks in the agent's session, and returns
// the result. Questions that the task has for the agent are relayed.
func (s *Server) AskTask(ctx context.Context, req *request.Request, host string, e *Envelope, method, task string) (JSON, error) {
	return s.channelOf(e, req.Header, host).result(ctx, method, JSON("{}").With(Encode(task), "taskId"))
}
