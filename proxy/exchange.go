package proxy

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"toolgate/config"
	"toolgate/internal/guard"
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

	// base is the saga's part of the path, if it has one.
	base     string
	upstream *config.Upstream
	in       guard.Incoming
	reserved int64

	reply guard.Reply
	// status is 0 for the gateway's own routes.
	status int
}

func newExchange(p *Proxy, w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{proxy: p, config: p.guard.Policy().Config, w: w, r: r, control: http.NewResponseController(w), began: time.Now()}
	x.in.Host = r.Host
	if r.ContentLength != 0 {
		// Set before any refusal, since the server reads on to find the next request.
		_ = x.control.SetReadDeadline(x.began.Add(x.config.Limits.BodyTimeout))
	}
	return x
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

func (x *exchange) refuse(reply guard.Reply) {
	problem := wire.NewToolProblem(reply.Refusal, reply.Call)
	x.reply, x.status = reply, problem.Status
	label(x.w.Header(), reply)
	problem.Write(x.w)
}

// finish frees the request's memory, and reports the call.
func (x *exchange) finish() {
	x.proxy.buffered.Add(-x.reserved)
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
	if refusal := x.reply.Refusal; refusal != nil {
		summary.Code = refusal.Code
	}
	summary.log(x.proxy.log)
	if x.proxy.observe != nil {
		x.proxy.observe(x.r, summary)
	}
}
