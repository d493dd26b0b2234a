package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/guard"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// This file presents the guard's reply to an MCP client. A model sees neither
// headers nor _meta, so whatever it must know of a call is in the text.

// toolReply is a reply of the guard's, and the JSON-RPC response that says it.
type toolReply struct {
	guard.Reply
	message mcp.JSON
}

// toolResponse is a reply as a whole answer. What a server says about the
// transport, such as that a session or a token has expired, passes as it came.
func (x *exchange) toolResponse(reply toolReply) *http.Response {
	own := http.Header{"Content-Type": {"application/json"}}
	if reply.Refusal != nil {
		own.Set(wire.ErrorHeader, string(reply.Refusal.Code))
	}
	switch answer := reply.Answer; {
	case answer == nil:
		return mcp.NewResponse(http.StatusOK, reply.message, own)
	case answer.RPC() != "" || reply.Replayed:
		return mcp.NewResponse(http.StatusOK, reply.message, answer.Header, own)
	case reply.Refusal != nil: // its body is withheld
		return mcp.NewResponse(answer.Status, x.problemError(mcp.InternalError, x.toolProblem(reply.Refusal, reply.Call)), answer.Header, own)
	case isUnknown(reply.Call):
		return mcp.NewResponse(answer.Status, mcp.WithNote(x.withSagaFailure(x.in.MCP.ErrorFor(answer), reply.Reply), unknownNote), answer.Header, own)
	default:
		return mcp.NewResponse(answer.Status, mcp.JSON(answer.Body), answer.Header)
	}
}

// present makes the guard's reply to a tools/call into its response.
func (x *exchange) present(reply guard.Reply) toolReply {
	if x.in.Request.Task != "" && (reply.Refusal != nil || reply.Replayed) {
		return toolReply{reply, x.asTask(reply)}
	}
	if reply.Refusal == nil {
		return toolReply{reply, x.answerMessage(reply)}
	}
	refused := reply.Refusal
	switch {
	case refused.Code == refusal.ApprovalRequired && x.hasOwnTools():
		refused = refusal.New(refused.Code, "%s To wait for the decision, call %s with the call %s.", refused.Detail, x.pointTo(waitTool), reply.Call.ID)
	case refused.Code == refusal.Forbidden && x.in.Saga != "":
		refused = x.withCallerHint(refused)
	}
	return toolReply{reply, x.withSagaFailure(x.problemMessage(x.toolProblem(refused, reply.Call)), reply)}
}

// answerMessage is the upstream's answer in a reply, with what the model must know of it.
func (x *exchange) answerMessage(reply guard.Reply) mcp.JSON {
	response := x.withSagaFailure(x.in.MCP.Response(reply.Answer, reply.Replayed), reply)
	switch {
	case isUnknown(reply.Call):
		return withDoubt(response, reply.Call)
	case reply.Replayed:
		return mcp.WithNote(response, replayNote(reply, time.Now()))
	}
	return response
}

// endMessage is how a call ended, for a client that has followed it and not made it again.
func (x *exchange) endMessage(reply guard.Reply) mcp.JSON {
	if reply.Refusal == nil && reply.Answer != nil && !reply.Answer.Partial {
		return x.answerMessage(reply)
	}
	return x.withSagaFailure(x.problemMessage(x.toolProblem(cmp.Or(reply.Refusal, reply.Call.StatusRefusal()), reply.Call)), reply)
}

// stillHeld is the status of a held call, for a client that goes on waiting for it.
func (x *exchange) stillHeld(rec *call.Call) string {
	codes, _ := call.ReasonText(rec.Reasons)
	return withLink("NOT EXECUTED yet. A person must approve this call ("+codes+").", x.proxy.linkTo(rec.ID))
}

func (x *exchange) problemMessage(problem wire.Problem) mcp.JSON {
	return mcp.NewResult(x.in.MCP.Request.ID, mcp.TextResult(problem.Detail, true).With(problemDetails(problem), "_meta", mcp.ErrorMeta))
}

// problemDetails is what a program reads of a problem.
func problemDetails(problem wire.Problem) mcp.JSON {
	details := mcp.JSON("{}").With(mcp.Encode(problem.Error.Code), "code")
	if problem.Call != nil {
		details = details.With(mcp.Encode(problem.Call), "call")
	}
	return details
}

func isUnknown(rec *call.Call) bool { return rec != nil && rec.State == call.Unknown }

var unknownNote = wire.NewToolProblem(refusal.New(refusal.OutcomeUnknown,
	"The server's answer does not show whether the call took effect. %s", call.ErrOutcomeUnknown.Detail), nil).Detail

// withDoubt marks the server's response to a call that it left unknown.
func withDoubt(response mcp.JSON, rec *call.Call) mcp.JSON {
	if response.Get("result").Present() {
		response = response.With(problemDetails(wire.NewProblem(call.ErrOutcomeUnknown, rec)), "result", "_meta", mcp.ErrorMeta)
	}
	return mcp.WithNote(response, unknownNote)
}

// replayNote tells a model that the result before it was not made just now.
func replayNote(reply guard.Reply, now time.Time) string {
	rec, lead := reply.Call, "EXECUTED EARLIER, NOT AGAIN."
	if rec.State == call.Failed {
		lead = "FAILED EARLIER, NOT SENT AGAIN."
	}
	rest := "Nothing was sent now, and things may have changed since."
	if reply.First {
		rest = "This is the first time that it has been delivered."
	}
	return fmt.Sprintf("%s This is the stored result of an earlier call, %s, which was sent %s ago. %s", lead, rec.ID, inWords(now.Sub(rec.Send.At)), rest)
}

// inWords rounds a duration down to its largest unit.
func inWords(d time.Duration) string {
	n, unit := max(d/time.Second, 0), "second"
	switch {
	case d >= 48*time.Hour:
		n, unit = d/(24*time.Hour), "day"
	case d >= 2*time.Hour:
		n, unit = d/time.Hour, "hour"
	case d >= 2*time.Minute:
		n, unit = d/time.Minute, "minute"
	}
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprintf("%d %s", n, unit)
}
