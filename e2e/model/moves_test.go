package model

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"toolgate/internal/dev/gatetest"
)

var (
	wroteABA    = required("an agent wrote A, B and A")
	waited      = required("gateway_wait gave a result")
	holdDeleted = required("a hold was cancelled by DELETE")
	stopPressed = required("a hold was cancelled by notifications/cancelled")
	restarted   = required("a gateway was restarted")
)

// moves are what can happen next. One that finds nothing to work on does nothing.
var moves = []struct {
	weight int
	make   func(*world)
}{
	{16, func(w *world) { w.send(w.withKey(w.newIntent(pick(w.rng, w.agents...)))) }},
	{26, (*world).repeat},
	{3, (*world).writeABA},
	{4, (*world).runSaga},
	{4, func(w *world) { w.endSaga(pick(w.rng, w.agents...)) }},
	{14, onCall((*world).review, held, held, approved)},
	{9, onCall((*world).resolve, unknown)},
	{2, onCall((*world).cancel, held, approved)},
	{8, onCall((*world).poll)},
	{5, onCall((*world).gatewayWait)},
	{4, onCall(func(w *world, c *call) { w.edit(c.args.Doc) })},
	{3, onCall((*world).inspect)},
	{3, (*world).retrySaga},
	{1, (*world).restart},
}

func (w *world) move() {
	total := 0
	for _, m := range moves {
		total += m.weight
	}
	n := w.rng.IntN(total)
	for _, m := range moves {
		if n -= m.weight; n < 0 {
			m.make(w)
			return
		}
	}
}

// recent picks an element, and most often one of the last few.
func recent[T any](w *world, all []T) T {
	if !w.oneIn(4) {
		all = all[max(0, len(all)-4):]
	}
	return pick(w.rng, all...)
}

// onCall makes a move of something that is done to a call in one of the states, or in any.
func onCall(do func(*world, *call), states ...callState) func(*world) {
	return func(w *world) {
		if calls := w.callsWhere(func(c *call) bool { return states == nil || slices.Contains(states, c.state) }); len(calls) > 0 {
			do(w, recent(w, calls))
		}
	}
}

func (w *world) unique() int {
	w.serial++
	return w.serial
}

func (w *world) newIntent(a *agent) intent {
	i := intent{agent: a, saga: a.saga, tool: tool{
		protocol: pick(w.rng, protocols...), action: pick(w.rng, write, charge), terms: pick(w.rng, passes, passes, onRetry, onApproval, waits),
	}}
	if i.tool.action == charge {
		i.args = arguments{Order: w.unique(), Amount: pick(w.rng, 10, 30, 60)}
		return i
	}
	i.args = arguments{Doc: pick(w.rng, "plan", "notes"), Text: pick(w.rng, "A", "B", "C")}
	if i.tool.terms == onApproval {
		// The gateway sends these in its own time. An edit that falls between a write and the reads around
		// it cannot be seen by any gateway, so they keep out of sagas, and off the documents that sagas write.
		i.args.Doc, i.saga = "memo", ""
	}
	return i
}

// withKey gives an intent a new key, or none.
func (w *world) withKey(i intent) request {
	if w.oneIn(2) {
		return request{intent: i}
	}
	return request{intent: i, key: fmt.Sprint("k", w.unique())}
}

// send makes a request, and returns the call that answered it, if any did.
func (w *world) send(r request) *call {
	w.log.act("%s sends %s", r.agent.name, r)
	w.sent = append(w.sent, r)
	g, asked, settled := w.gateway(), w.up.now(), w.callsWhere(func(c *call) bool { return c.state == succeeded })
	wait := r.send(g)
	if r.tool.terms == waits {
		switch c := w.awaitHold(r, wait); {
		case c == nil:
		case r.tool.protocol == overMCP && w.oneIn(3):
			w.pressStop(g, c, wait)
			return c
		default:
			w.decide(c)
		}
	}
	a := wait()
	w.log.note("answer: %s", a)
	w.audit()
	w.judgeReply(r, a, asked, settled)
	return w.call(a.callID)
}

// awaitHold returns the hold on which an open request waits, or nil if the request is answered.
func (w *world) awaitHold(r request, wait func() answer) (hold *call) {
	var answered atomic.Bool
	go func() {
		wait()
		answered.Store(true)
	}()
	w.await("a hold or an answer", func() bool {
		if id := w.admin("GET /calls?state=held&limit=1", "").Get("items.0.id"); id != "" && w.call(id) == nil {
			w.addCall(id, r)
			hold = w.call(id)
		}
		return hold != nil || answered.Load()
	})
	return hold
}

// pressStop cancels the open request that waits on a hold. Its answer is not judged, since a client drops it.
func (w *world) pressStop(g *gatetest.Gateway, c *call, wait func() answer) {
	w.log.act("%s's user presses Stop", c.agent.name)
	w.log.count(stopPressed)
	c.agent.pressStop(g)
	c.calledOff = "its user pressed Stop"
	w.approve(c) // too late
	wait()
	w.audit()
}

// repeat sends an earlier request again: as it was, or as a model does, under a new key or none.
func (w *world) repeat() {
	if len(w.sent) == 0 {
		return
	}
	r := recent(w, w.sent)
	if w.oneIn(2) {
		r = w.withKey(r.intent)
	}
	w.send(r)
}

// seeThrough sends a request, has it approved if it is held, and fetches its result in one of the ways.
func (w *world) seeThrough(r request) {
	c := w.send(r)
	if c == nil || c.state != held {
		return
	}
	w.approve(c)
	w.audit()
	if r.tool.terms == onApproval && w.oneIn(2) {
		pick(w.rng, (*world).poll, (*world).gatewayWait)(w, c)
		return
	}
	w.send(r)
}

func (w *world) writeABA() {
	a := intent{agent: pick(w.rng, w.agents...), tool: tool{pick(w.rng, protocols...), write, pick(w.rng, onRetry, onApproval)}}
	for _, text := range []string{"A", "B", "A"} {
		a.args = arguments{Doc: "memo", Text: text}
		w.seeThrough(w.withKey(a))
	}
	w.log.count(wroteABA)
}

func (w *world) cancel(c *call) {
	w.log.act("%s cancels %s", c.agent.name, c.name)
	if c.agent.http(w.gateway(), "DELETE /_gateway/calls/"+c.id, "")().Status == http.StatusOK {
		c.calledOff = "its agent cancelled it"
		w.log.count(holdDeleted)
		w.approve(c) // too late
	}
	w.audit()
}

func (w *world) poll(c *call) {
	w.log.act("%s polls %s", c.agent.name, c.name)
	asked := w.up.now()
	report := decode[pollReport](w, c.agent.http(w.gateway(), "GET /_gateway/calls/"+c.id, "")())
	w.log.note("answer: %s, result %q, undo %q", report.State, report.Result.Body.ID, report.Undo)
	w.catchUp()
	w.judgePoll(c, report, asked)
}

// gatewayWait asks after an MCP call. If it is held, the reviewer decides while the agent waits.
func (w *world) gatewayWait(c *call) {
	if c.tool.protocol != overMCP {
		w.poll(c)
		return
	}
	w.log.act("%s calls gateway_wait for %s", c.agent.name, c.name)
	asked := w.up.now()
	wait := c.agent.callTool(w.gateway(), "gateway_wait", fmt.Sprintf(`{"call":%q}`, c.id))
	if c.state == held {
		w.decide(c)
	}
	a := wait()
	w.log.note("answer: %s", a)
	w.audit()
	w.judgeAnswer(c, a, asked)
	if a.success {
		w.log.count(waited)
	}
}

// edit has a person change a document at the upstream. A charge names none.
func (w *world) edit(doc string) {
	if doc != "" {
		w.log.act("a person edits %s", doc)
		w.up.edit(doc)
	}
}

func (w *world) restart() {
	w.log.act("a gateway restarts")
	w.log.count(restarted)
	w.gateway().Restart()
	w.audit()
}
