package guard

import (
	"cmp"
	"context"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// This file is how an MCP client follows a call without making it again: as a task,
// or with the gateway's tool for waiting.

// announceTask tells the agent that its call has become a task. The attempt goes
// on until the task ends, and records that as the call's result.
func (a *attempt) announceTask(task string, announcement *request.Answer) {
	a.watchdog.follow(taskPatience)
	if g := a.guard; a.envelope != nil { // a task in the gateway's own session is out of the agent's reach
		g.life.LogFailure(g.db.Update(g.life.Alive(), func(tx *change.Tx) error {
			if rec := tx.Call(a.rec.ID); rec != nil && rec.Send.Claim == a.rec.Send.Claim {
				rec.Send.Task = task
				tx.Save(rec)
				tx.BindKey(g.taskID(rec.Caller, rec.Upstream, a.envelope, task), rec)
			}
			return nil
		}))
	}
	reply := a.recipient.sending
	reply.Answer = announcement
	a.recipient.give(reply)
}

func (g *Guard) taskID(caller request.Caller, upstream string, e *mcp.Envelope, task string) string {
	return g.db.Digests.MCPID(caller, upstream, e.Session(), "task", task)
}

// CallOfTask returns the call that one of a server's tasks is for, or nil. It waits
// while the call is still being followed.
func (g *Guard) CallOfTask(ctx context.Context, in *Incoming, task string, wait time.Duration) (*call.Call, error) {
	binding, err := records.Keys.ReadOne(ctx, g.db.Records, g.taskID(in.Caller, in.Request.Upstream, in.MCP, task))
	if binding == nil {
		return nil, err
	}
	return g.awaitCall(ctx, in, binding.Call, wait, func(rec *call.Call) bool { return rec.State == call.Sending })
}

// awaitCall reads one of the caller's calls to the request's upstream.
func (g *Guard) awaitCall(ctx context.Context, in *Incoming, id call.ID, wait time.Duration, waiting func(*call.Call) bool) (*call.Call, error) {
	own := func(rec *call.Call) bool {
		return rec != nil && rec.Caller == in.Caller && rec.Upstream == in.Request.Upstream
	}
	rec, err := readWhile(ctx, g, &records.Calls, string(id), wait, func(rec *call.Call) bool { return own(rec) && waiting(rec) })
	if err == nil && !own(rec) {
		return nil, refusal.NoSuchCall
	}
	return rec, err
}

// WaitMCP is OwnCall for a client that may cancel its request, and so withdraw the call.
// The error is a refusal that concerns no call.
func (g *Guard) WaitMCP(ctx context.Context, in *Incoming, id call.ID, watcher HoldWatcher) (reply Reply, err error) {
	reply = g.attend(ctx, in, watcher, func() Reply {
		if reply, err = g.CollectMCP(ctx, in, id); err != nil || !reply.Call.State.Pending() && reply.Call.State != call.Sending {
			return reply
		}
		g.noteWaiting(in, reply.Call)
		waiting := func(rec *call.Call) bool {
			if rec.State == call.Held {
				watcher.Waiting(rec)
			}
			return isUnderWay(rec)
		}
		_, _ = readWhile(in.open.waiting, g, &records.Calls, string(id), MCPPatience, waiting) // the read below reports a failure
		if in.open.waiting.Err() == nil {                                                      // or else nobody would receive the result
			reply, err = g.CollectMCP(ctx, in, id)
		}
		return reply
	})
	return reply, err
}

// isUnderWay reports whether a call will move on with no help from its agent.
func isUnderWay(rec *call.Call) bool {
	return rec.State == call.Held || rec.State == call.Sending || rec.State == call.Approved && !rec.Hold.RunAt.IsZero()
}

// CollectMCP is OwnCall with no wait. It also has the state of the call's saga, and
// the answer, if any, that left a call unknown.
func (g *Guard) CollectMCP(ctx context.Context, in *Incoming, id call.ID) (Reply, error) {
	reply, err := g.OwnCall(in.Lease.Metering(ctx, time.Time{}), in, id, 0)
	if err == nil && reply.Call.Saga != "" {
		// Without it the result is still given, since it now counts as delivered.
		if saga, _ := records.Sagas.ReadOne(ctx, g.db.Records, reply.Call.Saga); saga != nil {
			reply.Saga = saga.State
		}
	}
	if err != nil || reply.Call.State != call.Unknown {
		return reply, err
	}
	reply.Answer, err = records.Answers.ReadOne(ctx, g.db.Records, string(id))
	return g.finishReply(&liveRequest{Incoming: in, ctx: ctx, setup: g.db.Setup()}, reply), err
}

// TaskPoll is how a call that was made as a task stands.
type TaskPoll struct {
	Call *call.Call
	// Setback is set if the call is approved, and this poll could not run it.
	Setback *Reply
	// ServerTask is what the server says of its own task for the call, if it has one.
	ServerTask mcp.JSON
}

// PollTask answers tasks/get. A client that polls never makes its call again, so its
// poll does what a retry would, and sends a call that has been approved.
func (g *Guard) PollTask(ctx context.Context, in *Incoming, id call.ID) (TaskPoll, error) {
	return g.advanceTask(ctx, in, id, mcp.TaskGet, 0)
}

// AwaitTask is PollTask until the call has ended, or the upstream has an answer for the
// client that is not the call's result. It gives up only if the client or the gateway does.
func (g *Guard) AwaitTask(ctx context.Context, in *Incoming, id call.ID) (TaskPoll, error) {
	for {
		poll, err := g.advanceTask(ctx, in, id, mcp.TaskResult, MCPPatience)
		switch {
		case err != nil, poll.Setback != nil && poll.Setback.Answer != nil, !poll.Call.State.Pending() && poll.Call.State != call.Sending:
			return poll, err
		case poll.Setback != nil:
			g.sleep(ctx, nil, runAgainAfter)
		case poll.Call.State == call.Sending: // the server's task has ended, and its result is about to be recorded
			_, err = g.awaitCall(ctx, in, id, MCPPatience, isUnderWay)
		}
		if err != nil || ctx.Err() != nil || g.life.Serving().Err() != nil {
			return poll, err
		}
	}
}

// advanceTask waits for something to do about a call, and does it. If the server has a
// task for the call, that is to ask it this method.
func (g *Guard) advanceTask(ctx context.Context, in *Incoming, id call.ID, method string, wait time.Duration) (poll TaskPoll, err error) {
	hasTask := func(rec *call.Call) bool { return rec.State == call.Sending && rec.Send.Task != "" }
	if poll.Call, err = g.awaitCall(ctx, in, id, wait, func(rec *call.Call) bool { return isUnderWay(rec) && !hasTask(rec) }); err != nil {
		return poll, err
	}
	if poll.Call.State == call.Approved && !isUnderWay(poll.Call) {
		reply := g.sendForTask(ctx, in, poll.Call)
		if poll.Call, err = g.awaitCall(ctx, in, id, 0, isUnderWay); err != nil {
			return poll, err
		}
		if poll.Call.State == call.Approved {
			poll.Setback = &reply
		}
		if reply.Refusal == errTokenReplaced {
			return poll, errTokenReplaced
		}
	}
	if server := g.db.Setup().Servers[in.Request.Upstream]; server != nil && hasTask(poll.Call) {
		// The attempt follows that task too, and it alone decides how the call ends.
		if req := (&liveRequest{Incoming: in, ctx: ctx, setup: g.db.Setup()}); g.markOnce(req, poll.Call)() {
			poll.ServerTask, _ = g.askTask(req, server, poll.Call, method)
		}
	}
	return poll, nil
}

// askTask returns what a server says of its task for a call, masked.
func (g *Guard) askTask(req *liveRequest, server *mcp.Server, rec *call.Call, method string) (mcp.JSON, error) {
	task, err := server.AskTask(req.ctx, &req.Request, req.Host, req.MCP, method, rec.Send.Task)
	return mcp.Mask(req.setup.Masker(g.maskOf(req, rec)), task), err
}

// sendForTask joins write.go at step 3. It sends the stored request in the session
// of the poll, unless that has other roots.
func (g *Guard) sendForTask(ctx context.Context, poll *Incoming, rec *call.Call) Reply {
	body, err := records.ReadBody(ctx, g.db.Records, rec.ID)
	if body == nil {
		return g.replyWithError(cmp.Or(err, error(refusal.NoSuchCall)))
	}
	req := &liveRequest{Incoming: new(*poll), ctx: ctx, arrived: time.Now(), setup: g.db.Setup(), ownCall: rec.ID, unparsedSize: poll.Lease.Held()}
	if instead := g.findRoots(req); instead != nil {
		return g.finishReply(req, *instead)
	}
	req.MCP = nil
	if req.Request.Roots == body.Request.Roots {
		req.MCP = poll.MCP.AsCall(mcp.JSON(body.Request.Task))
	}
	req.Request, req.Saga = body.Request, rec.Saga
	defer req.Lease.EndTurn()
	if err := g.judge(req); err != nil {
		return g.replyWithError(err)
	}
	if !g.life.Enter() {
		return Reply{Refusal: refusal.ShuttingDown}
	}
	defer g.life.Leave()
	next, err := g.commitAndSend(ctx, req, snapshot{}, func(tx *writeTx) nextAction {
		if rec := tx.Call(rec.ID); rec != nil {
			if tx.ExpireIfDue(rec); rec.State == call.Approved {
				return tx.sendApproved(rec)
			}
		}
		return nextAction{}
	})
	if err != nil {
		return g.replyWithError(err)
	}
	reply := next.reply
	if req.sent = next.attempt != nil; req.sent {
		reply = next.attempt.recipient.awaitReply()
	}
	reply = g.finishReply(req, reply)
	if _, renewed := request.NewRenewal(body.Request.Header, poll.Request.Header); renewed && refusesToken(reply.Answer) {
		return Reply{Refusal: errTokenReplaced} // the 401 would have the client renew a token that is good
	}
	return reply
}

var errTokenReplaced = refusal.New(refusal.Conflict,
	"NOT EXECUTED. This call was approved with a token that the server no longer takes, and its approval does not pass to another. Make the call again.")

// CancelTask answers tasks/cancel. It withdraws a call that has not left, and otherwise
// passes the request on if the server has a task for it.
func (g *Guard) CancelTask(ctx context.Context, in *Incoming, id call.ID) (poll TaskPoll, err error) {
	if poll.Call, err = g.awaitCall(ctx, in, id, 0, isUnderWay); err != nil {
		return poll, err
	}
	rec, server := poll.Call, g.db.Setup().Servers[in.Request.Upstream]
	switch {
	case rec.State.Pending():
		poll.Call, err = g.CancelOwnCall(ctx, in.Caller, id)
		return poll, err
	case rec.State == call.Sending && rec.Send.Task != "" && server != nil:
		if poll.ServerTask, err = g.askTask(&liveRequest{Incoming: in, ctx: ctx, setup: g.db.Setup()}, server, rec, mcp.TaskCancel); err == nil {
			return poll, nil
		}
	}
	return poll, refusal.New(refusal.Conflict, "This call is %s, so it cannot be cancelled.", rec.State)
}
