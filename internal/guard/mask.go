package guard

import (
	"context"
	"errors"
	"net/http"
	"time"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/mask"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules"
)

// This file is which mask an answer gets on its way out, and what the agent is told if
// that cannot be applied. What is stored is always the original.

// endPatience is how long a withheld write's reply waits for the rest of its answer, to say how the call ended.
const endPatience = 5 * time.Second

// maskReply applies the mask of the request's tool, and that of the reply's call.
func (g *Guard) maskReply(req *liveRequest, reply Reply) Reply {
	if reply.Answer == nil && reply.Stream == nil {
		return reply
	}
	masker := g.setupNow(req).Masker(g.maskOf(req, reply.Call))
	if masker == nil {
		return reply
	}
	if reply.Call != nil && reply.Call.Cause == call.ByProbe { // its answer is that of another request
		masker = masker.AtAnyDepth()
	}
	original, stream, upstream := reply.Answer, reply.Stream, req.Request.Upstream
	if reply.Call != nil {
		upstream = reply.Call.Upstream
	}
	var err error
	switch {
	case stream != nil:
		ctx := req.ctx
		if req.sent { // its record waits for this read, so it may not wait long for memory
			ctx = req.Lease.Metering(ctx, reply.Call.Send.Deadline)
		}
		if reply.Stream, err = masker.Response(ctx, stream); err != nil { //nolint:bodyclose // the listener closes it
			stream.Body.Close()
			original = &request.Answer{Status: stream.StatusCode, Header: stream.Header}
		}
	case original.RPC() != "", req.setup.Servers[upstream] != nil:
		reply.Answer, err = mcp.MaskAnswer(masker, original)
	default:
		if reply.Answer, err = masker.Answer(original); err == nil {
			req.Lease.Count(max(reply.Answer.Size()-original.Size(), 0)) // it may have been decompressed
		}
	}
	if err == nil {
		return reply
	}
	if reply.Call == nil && stream != nil && errors.Is(err, mask.ErrCutShort) {
		return Reply{Refusal: refusal.New(refusal.UpstreamUnreachable, "The upstream %s broke off its answer to this read. Send it again later.", upstream)}
	}
	if reply.Answer == nil {
		reply.Answer = &request.Answer{Status: original.Status, Header: masker.Header(original.Header)}
	}
	if (req.sent || reply.First) && reply.Call.Effect != config.Read {
		reply.Call = g.keepWithheld(req, reply.Call)
	}
	if reply.Refusal == nil { // a poll may have one that matters more
		reply.Refusal = withheld(reply, err)
	}
	return reply
}

// setupNow is the setup in force, unless that has lost the request's upstream. While a request
// waited, a reload may have brought a new mask, or a new credential with which its call was then sent.
func (g *Guard) setupNow(req *liveRequest) *active.Setup {
	if now := g.db.Setup(); now != req.setup && now.Config.Upstreams[req.Request.Upstream] != nil {
		return now
	}
	return req.setup
}

// outlivesReloads reports whether an answer is an MCP server's GET stream, which may stay open for hours.
func (req *liveRequest) outlivesReloads(response *http.Response) bool {
	return req.Request.Method == http.MethodGet && mcp.IsStream(response)
}

// maskOf returns the mask of an answer. A request or a stored call keeps the one under which it was
// made, and gains whatever the config would give it now. With no call and no tool, any tool's may apply.
func (g *Guard) maskOf(req *liveRequest, rec *call.Call) (m rules.Mask) {
	switch now := g.setupNow(req); {
	case req.tool != nil && now == req.setup:
		m = req.tool.Mask
	case req.tool != nil:
		m = maskOfRequest(now, &req.Request, req.Caller).AndNamed(req.tool.Mask.Names())
	case rec != nil:
		m = g.maskOfStored(req.ctx, now, rec)
	default:
		m = now.WidestMask(req.Request.Upstream)
	}
	if rec != nil {
		m = m.AndNamed(rec.Mask)
	}
	return m
}

// maskOfStored goes by the call's request, since its tool may have been renamed, or be one that it only looks like.
func (g *Guard) maskOfStored(ctx context.Context, setup *active.Setup, rec *call.Call) rules.Mask {
	widest := setup.WidestMask(rec.Upstream)
	if widest.Empty() {
		return widest
	}
	body, _ := records.Bodies.ReadOne(ctx, g.db.Records, string(rec.ID)) // with an error, it is nil
	if body == nil {
		return widest
	}
	return maskOfRequest(setup, &body.Request, rec.Caller)
}

// maskOfRequest leaves the body out, which does not choose a tool and would have to be parsed.
func maskOfRequest(setup *active.Setup, r *request.Request, caller request.Caller) rules.Mask {
	tool, _, err := setup.Read(&request.Request{Upstream: r.Upstream, Method: r.Method, Path: r.Path, Header: r.Header, MCP: r.MCP}, caller)
	if err != nil {
		return setup.WidestMask(r.Upstream)
	}
	return tool.Mask
}

// keepWithheld sees to it that a write whose answer is withheld is not made again by an identical
// request, under any key or none: its agent's client takes the refusal for a failure.
// It returns the call as it now stands.
func (g *Guard) keepWithheld(req *liveRequest, rec *call.Call) *call.Call {
	sending := func(rec *call.Call) bool { return rec.State == call.Sending }
	if sending(rec) {
		_, _ = readWhile(req.ctx, g, &records.Calls, string(rec.ID), endPatience, sending) // the update reports a failure
	}
	g.life.LogFailure(g.db.Update(context.Background(), func(tx *change.Tx) error {
		stored := tx.Call(rec.ID)
		if stored == nil {
			return nil
		}
		if rec = stored; rec.State != call.Succeeded && !sending(rec) {
			return nil
		}
		if req.sent {
			tx.KeepForRetry(rec)
		}
		rec.Dedupe = max(rec.Dedupe, call.DefaultDedupe) // for the retries after the first
		tx.Save(rec)
		tx.BindAlias(rec.Fingerprint, rec)
		return nil
	}))
	return rec
}

// withheld is the refusal that stands in for a reply's answer.
func withheld(reply Reply, why error) *refusal.Error {
	rec, status := reply.Call, reply.Answer.Status
	state := stateOfRead(status)
	if rec != nil && rec.Effect != config.Read {
		state = rec.State
	}
	return refusal.New(refusal.AnswerWithheld, "%s", withheldWords(state, reply.Replayed, why))
}

// stateOfRead is never Unknown, since a read has no effect to be in doubt about.
func stateOfRead(status int) call.State {
	switch {
	case status < http.StatusBadRequest:
		return call.Succeeded
	case call.StateForStatus(status) == call.NotSent:
		return call.NotSent
	}
	return call.Failed
}

// withheldWords says first whether the call ran.
func withheldWords(state call.State, replayed bool, why error) string {
	lead, advice := "NOT EXECUTED.", "Send the same request again later, or tell a person."
	switch {
	case state == call.Succeeded && replayed:
		lead, advice = "EXECUTED EARLIER, NOT AGAIN.", "Do not repeat the call to see its answer."
	case state == call.Succeeded:
		lead, advice = "EXECUTED.", "Do not repeat the call to see its answer."
	case state == call.Failed && replayed:
		lead, advice = "FAILED EARLIER, NOT SENT AGAIN.", "Tell a person if you need to know why it failed."
	case state == call.Failed:
		lead, advice = "FAILED.", "Tell a person if you need to know why it failed."
	case state == call.Sending, state == call.Unknown:
		lead, advice = "MAY HAVE BEEN EXECUTED.", "Do not try it another way; send the same request later to learn whether it ran, or tell a person."
	}
	return lead + " The gateway withholds the upstream's answer, because it cannot look there for what it must mask: " + why.Error() + ". " + advice
}

// maskPassing masks the answer to an MCP request that calls no tool.
func (g *Guard) maskPassing(req *liveRequest, reply Reply) Reply {
	name, response := req.Request.Upstream, reply.Stream
	setup := g.setupNow(req)
	widest := setup.Masker(setup.WidestMask(name))
	if widest == nil && !req.outlivesReloads(response) {
		return reply
	}
	if response.StatusCode != http.StatusOK {
		return req.maskErrorPage(widest, reply)
	}
	if widest != nil {
		response.Header = widest.Header(response.Header)
	}
	err := mcp.Rewrite(response, func(message mcp.JSON) mcp.JSON {
		setup := g.setupNow(req)
		m := setup.WidestMask(name)
		if isResponse := message.Get("method") == ""; isResponse && req.Request.Method != http.MethodGet {
			m = g.maskOfResponse(req)
		}
		return mcp.MaskResponse(setup.Masker(m), message, func(failed bool, why error) string {
			state := call.Succeeded
			if rec := g.callAskedAbout(req, endPatience); rec != nil {
				state = rec.State
			} else if failed {
				state = call.Failed
			}
			return withheldWords(state, false, why)
		})
	})
	if err != nil {
		return req.unansweredRead(err)
	}
	return reply
}

// maskOfResponse is the upstream's own mask, unless the response may have a tool's result.
func (g *Guard) maskOfResponse(req *liveRequest) rules.Mask {
	if !req.MCP.Request.AsksAboutTasks() {
		return g.setupNow(req).Rules.Tool(req.Request.Upstream, "").Mask
	}
	return g.maskOf(req, g.callAskedAbout(req, 0))
}

// callAskedAbout returns the call whose task a request names, or nil. The task of a plain read has no call.
func (g *Guard) callAskedAbout(req *liveRequest, wait time.Duration) *call.Call {
	rec, _ := g.CallOfTask(req.ctx, req.Incoming, req.MCP.Request.Message.Get("params", "taskId").Text(), wait) // with an error, it is nil
	return rec
}

// maskErrorPage keeps the status and the headers, by which a client knows to renew its session or token.
func (req *liveRequest) maskErrorPage(masker *mask.Masker, reply Reply) Reply {
	if masker == nil {
		return reply
	}
	page, err := mcp.Gather(reply.Stream)
	if err != nil {
		return req.unansweredRead(err)
	}
	masked, err := mcp.MaskAnswer(masker, page)
	if err != nil {
		masked = &request.Answer{Header: request.WithHeader(masker.Header(page.Header), "Content-Type", "text/plain; charset=utf-8")}
		masked.Body = []byte(withheldWords(stateOfRead(page.Status), false, err))
	}
	reply.Stream = mcp.NewResponse(page.Status, mcp.JSON(masked.Body), masked.Header) //nolint:bodyclose // the listener closes it
	return reply
}
