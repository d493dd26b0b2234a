package proxy

import (
	"bytes"
	"math"
	"net/http"
	"strconv"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/guard"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/share"
	"toolgate/internal/wire"
)

// exchange is one request and its answer.
type exchange struct {
	proxy   *Proxy
	config  *config.Config
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	began   time.Time

	// base is the /_gateway/in/SAGA that starts the path, if the request names its saga there.
	base     string
	upstream *config.Upstream
	in       guard.Incoming
	bodyRead bool
	// idle gives up the connection's claim to stay open. It is set together with in.Lease.
	idle func()

	reply guard.Reply
	// status stays 0 for the gateway's own routes, which are not reported as calls.
	status int
}

func newExchange(p *Proxy, w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{proxy: p, config: p.guard.Config(), w: w, r: r, control: http.NewResponseController(w), began: time.Now()}
	x.in.Host = r.Host
	if r.ContentLength != 0 {
		// Set before any refusal, since the server reads on to find the next request.
		_ = x.control.SetReadDeadline(x.began.Add(x.config.Limits.BodyTimeout))
	}
	return x
}

// openLease counts the request against its caller's share.
func (x *exchange) openLease() (err error) {
	caller := x.in.Caller.ID()
	x.in.Lease, err = x.proxy.memory.Open(caller, int64(len(x.r.RequestURI))+request.HeaderSize(x.r.Header), int64(x.config.Limits.Memory))
	if err == nil {
		x.idle = share.Busy(x.r, caller)
	}
	return err
}

// label adds what the gateway says of a call to its answer.
func label(header http.Header, reply guard.Reply) {
	if reply.Call != nil {
		header[wire.CallHeader] = []string{string(reply.Call.ID)}
	}
	if reply.Saga != "" {
		header[wire.SagaStateHeader] = []string{string(reply.Saga)}
	}
	if reply.Replayed {
		header[wire.ReplayedHeader] = []string{"true"}
	}
	if reply.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(reply.RetryAfter.Seconds()))))
	}
}

func refusalReply(refused *refusal.Error) guard.Reply { return guard.Reply{Refusal: refused} }

// toolProblem describes the refusal of a tool call. That of a hold leads to its page.
func (x *exchange) toolProblem(refused *refusal.Error, rec *call.Call) wire.Problem {
	if refused.Code != refusal.ApprovalRequired {
		return wire.NewToolProblem(refused, rec)
	}
	link := x.proxy.linkTo(rec.ID)
	problem := wire.NewToolProblem(&refusal.Error{Code: refused.Code, Detail: withLink(refused.Detail, link)}, rec)
	problem.Call.URL = link
	return problem
}

// withLink puts a hold's link last, so that no full stop is taken for part of it.
func withLink(text, link string) string {
	return text + " Pass on this link, where a reviewer can decide: " + link
}

// refusalResponse presents the refusal in x.reply as an HTTP answer.
func (x *exchange) refusalResponse() *http.Response {
	problem := x.toolProblem(x.reply.Refusal, x.reply.Call)
	x.status = x.shapedStatus(problem)
	response := x.shapedResponse(x.status, problem.Header(), problem)
	label(response.Header, x.reply)
	if x.reply.Refusal.Code == refusal.Overloaded && x.r.ProtoMajor == 1 && !x.bodyRead {
		// The server would otherwise keep the connection, and wait for the rest of the body.
		x.w.Header().Set("Connection", "close")
		_ = x.control.SetReadDeadline(time.Now().Add(lingerForBody))
	}
	return response
}

func problemResponse(problem wire.Problem) *http.Response {
	return jsonResponse(problem.Status, problem.Header(), problem)
}

func jsonResponse[T any](status int, header http.Header, value T) *http.Response {
	var body bytes.Buffer
	wire.EncodeJSON(&body, value)
	response := inMemory(status, header, body.Bytes())
	wire.SetJSONHeaders(response.Header)
	return response
}

// finish frees the request's memory, and reports the call.
func (x *exchange) finish() {
	if x.in.Lease != nil {
		x.in.Lease.Close()
		x.idle()
	}
	if x.status == 0 {
		return
	}
	summary := Summary{
		Agent: x.in.Caller.Name(), Upstream: x.in.Request.Upstream, Tool: x.reply.Tool, Method: x.r.Method,
		Saga: x.in.Saga, Risk: x.reply.Risk, Status: x.status, Replayed: x.reply.Replayed, Took: time.Since(x.began),
	}
	if rec := x.reply.Call; rec != nil {
		summary.Call, summary.State = rec.ID, rec.State
	}
	if refused := x.reply.Refusal; refused != nil {
		summary.Code = refused.Code
	}
	summary.log(x.proxy.log)
	if x.proxy.observe != nil {
		x.proxy.observe(x.r, summary)
	}
}
