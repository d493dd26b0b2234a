package guard

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strconv"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// follow answers a request from the call that it is identical to.
func (c *change) follow(v *visit, rec *call.Call) step {
	if rec == nil {
		return step{action: readmit}
	}
	c.expire(rec)
	standing := Reply{Call: rec, Refusal: Standing(rec)}
	switch {
	case rec.State == call.Held, rec.State == call.Sending:
		return step{action: await, reply: standing}
	case rec.State == call.Approved:
		return c.spend(rec, v.Incoming, v.snapshot)
	case rec.State == call.Unknown:
		return c.repeat(rec, v.Incoming)
	case rec.State == call.Succeeded, rec.State == call.Failed:
		return c.replay(v, rec)
	case rec.State == call.Denied, rec.FreesKey():
		return step{action: readmit}
	}
	return step{reply: standing}
}

// Standing tells a call's agent where it stands, if there is no result to give.
func Standing(rec *call.Call) *refusal.Error {
	switch {
	case rec.State.Pending():
		codes, _ := reasonText(rec)
		return refusal.New(refusal.ApprovalRequired, "A person must approve this call (%s). Send the same request again later; do not change or split it.", codes)
	case rec.State == call.Sending:
		return refusal.New(refusal.InFlight, "This call has been sent and has not ended yet. Send the same request again to get its result; do not change it.")
	case rec.State == call.Unknown:
		return errUnknown
	case rec.State == call.Succeeded, rec.State == call.Failed:
		return errNotKept
	case rec.State == call.Rejected:
		comment := ""
		if text := rec.Hold.Rejection.Comment; text != "" {
			comment = " Their comment: " + strconv.Quote(text)
		}
		return refusal.New(refusal.ApprovalRejected, "A reviewer rejected this call. Do not send it again or work around it.%s", comment)
	case rec.State == call.Expired:
		return refusal.New(refusal.ApprovalExpired, "This call's hold expired before it was approved and run. To ask again, send it under a new idempotency key, or none.")
	case rec.State == call.Denied:
		return price{reasons: rec.Reasons}.denial(rec).reply.Refusal
	case rec.FreesKey():
		return refusal.New(refusal.Conflict, "This call ended without running. Send it again to have it judged anew.")
	case rec.Cause == call.SagaEnded:
		return refusal.New(refusal.SagaClosed, "This call was cancelled because its saga ended. Start again under a new saga id.")
	}
	return refusal.New(refusal.ApprovalExpired, "This call's hold was cancelled by its agent. To ask again, send it under a new idempotency key, or none.")
}

var (
	errUnknown = refusal.New(refusal.OutcomeUnknown, "This write was sent once, and the gateway has no trustworthy answer. It will not be sent again until that is settled. Do not try it another way; send the same request later to learn the result, or tell a person.")
	errNotKept = refusal.New(refusal.ResultNotKept, "The gateway does not have this call's answer to give again. Do not repeat the call; read the current state from the upstream instead.")
)

// expire ends a hold that has run out, whether or not its timer has fired yet.
func (c *change) expire(rec *call.Call) {
	if rec.HoldExpired(c.Now) {
		c.move(rec, call.Expired, "", ledger.Entry{})
	}
}

// outcomeUnknown refuses a write that may already have run. The call is nil
// where it is another caller's.
func outcomeUnknown(rec *call.Call) step { return step{reply: Reply{Call: rec, Refusal: errUnknown}} }

// Superseded says why a step's result must not be given, if its saga has failed since. The saga may be nil.
func Superseded(s *compensate.Saga, rec *call.Call) *refusal.Error {
	if s == nil || !s.Failed() || s.Step(rec.ID) == nil {
		return nil
	}
	switch undo := s.Step(rec.ID).Undo(); undo {
	case compensate.NoUndo, compensate.Missing:
		return nil
	case compensate.Undone:
		return refusal.New(refusal.SagaClosed, "Its saga has since failed, and it was undone. Start again under a new saga id.")
	default:
		return refusal.New(refusal.SagaClosed, "Its saga has since failed, but it is not known to be undone (undo: %s), so it may still stand. Do not repeat it; read the saga's state, or tell a person.", undo)
	}
}

// replay answers from a finished call.
func (c *change) replay(v *visit, rec *call.Call) step {
	if rec.Saga != "" {
		if refusal := Superseded(sagas.Get(c.Tx, rec.Saga), rec); refusal != nil {
			return step{reply: Reply{Call: rec, Refusal: refusal}}
		}
	}
	if rec.Uncollected {
		rec.Uncollected, rec.CollectedAt = false, c.Now
		c.save(rec)
	}
	answer := answers.Get(c.Tx, string(rec.ID))
	if answer != nil && !answer.Partial && !acceptsGzip(v.Request.Header) {
		// An encoding that the gateway cannot read is replayed as it came.
		if plain, err := answer.Decoded(int64(c.policy.Config.Limits.Body)); err == nil {
			answer = plain
		}
	}
	if answer == nil || answer.Partial {
		return step{reply: Reply{Call: rec, Refusal: errNotKept}}
	}
	reply := Reply{Call: rec, Answer: answer, Replayed: rec.ID != v.made}
	if v.MCP == nil {
		reply.Answer, reply.Response = nil, response(answer, rec.Method) //nolint:bodyclose // the listener closes it
	}
	return step{reply: reply}
}

// response presents a whole answer as the upstream's.
func response(answer *request.Answer, method string) *http.Response {
	header := maps.Clone(answer.Header)
	if header == nil {
		header = http.Header{}
	}
	r := &http.Response{
		StatusCode: answer.Status, Header: header, Trailer: answer.Trailer,
		Body: io.NopCloser(bytes.NewReader(answer.Body)), ContentLength: int64(len(answer.Body)),
	}
	switch {
	case len(answer.Trailer) > 0:
		r.ContentLength = -1
	case method != http.MethodHead && len(answer.Body) > 0:
		header["Content-Length"] = []string{strconv.Itoa(len(answer.Body))}
	}
	return r
}

// storable is an answer as it is kept: without cookies, which belong to the
// first caller's session, and without a body over the limit.
func storable(answer *request.Answer, limit int64) *request.Answer {
	kept := *answer
	if _, ok := kept.Header["Set-Cookie"]; ok {
		kept.Header = maps.Clone(kept.Header)
		delete(kept.Header, "Set-Cookie")
	}
	if int64(max(len(kept.Body), mcp.Size(answer))) > limit {
		kept.Body, kept.Trailer, kept.Partial = nil, nil, true
	}
	return &kept
}

// withHeader returns a copy of header in which name has one value.
func withHeader(header http.Header, name, value string) http.Header {
	out := make(http.Header, len(header)+1)
	maps.Copy(out, header)
	out[name] = []string{value}
	return out
}
