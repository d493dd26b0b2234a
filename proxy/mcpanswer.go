package proxy

import (
	"fmt"
	"net/http"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// This file presents the guard's reply to an MCP client. A model sees neither
// headers nor _meta, so whatever it must know of a call is in the text.

var asJSONMessage = http.Header{"Content-Type": {"application/json"}}

// toolResponse presents x.reply as a whole answer. What a server says about the
// transport, such as that a session or a token has expired, passes as it came.
func (x *exchange) toolResponse() *http.Response {
	answer := x.reply.Answer
	switch {
	case x.in.MCP.SessionGone:
		return mcp.NewResponse(http.StatusNotFound, "")
	case answer == nil:
		response := mcp.NewResponse(http.StatusOK, x.toolMessage())
		response.Header.Set(wire.ErrorHeader, string(x.reply.Refusal.Code))
		return response
	case answer.RPC() != "" || x.reply.Replayed:
		return mcp.NewResponse(http.StatusOK, x.toolMessage(), answer.Header, asJSONMessage)
	case isUnknown(x.reply.Call):
		return mcp.NewResponse(answer.Status, mcp.WithNote(x.in.MCP.ErrorFor(answer), unknownNote), answer.Header, asJSONMessage)
	}
	return mcp.NewResponse(answer.Status, mcp.JSON(answer.Body), answer.Header)
}

// toolMessage is x.reply as the JSON-RPC response to the request at hand.
func (x *exchange) toolMessage() mcp.JSON {
	reply := x.reply
	if reply.Refusal != nil {
		problem := wire.NewToolProblem(reply.Refusal, reply.Call)
		if x.upstream.GatewayTools && reply.Refusal.Code == refusal.ApprovalRequired {
			problem.Detail += " To wait for the decision, call " + waitTool + " with the call " + string(reply.Call.ID) + "."
		}
		return x.problemMessage(problem)
	}
	response := x.in.MCP.Response(reply.Answer, reply.Replayed)
	switch {
	case reply.Replayed:
		return mcp.WithNote(response, replayNote(reply.Call, time.Now()))
	case isUnknown(reply.Call):
		return withDoubt(response, reply.Call)
	}
	return response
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
func replayNote(rec *call.Call, now time.Time) string {
	lead := "EXECUTED EARLIER, NOT AGAIN."
	if rec.State == call.Failed {
		lead = "FAILED EARLIER, NOT SENT AGAIN."
	}
	return fmt.Sprintf("%s This is the stored result of an earlier call, %s, which was sent %s ago. Nothing was sent now, and things may have changed since.",
		lead, rec.ID, inWords(now.Sub(rec.Send.At)))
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
