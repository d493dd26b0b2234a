package model

import (
	"fmt"
	"net/http"

	"toolgate/internal/dev/gatetest"
)

// This file is the reviewer's moves on calls.

var (
	holdRejected   = required("a hold was rejected")
	resolvedAsRun  = required("an unknown call was resolved as run")
	resolvedNotRun = required("an unknown call was resolved as not run")
)

// ask makes a request about a call to the admin API, and reports whether it was granted. If so, its answer is judged.
func (w *world) ask(c *call, request func() gatetest.Answer) bool {
	asked, reply := w.up.now(), request()
	if reply.Status != http.StatusOK {
		reply.WantRefusal(http.StatusConflict, "conflict")
		return false
	}
	report := decode[callReport](w, reply)
	w.catchUp()
	w.judgeState("the admin API", c, report.State, report.Undo, asked)
	return true
}

func (w *world) post(c *call, verb, body string) bool {
	return w.ask(c, func() gatetest.Answer { return w.admin("POST /calls/"+c.id+"/"+verb, body) })
}

func (w *world) inspect(c *call) {
	w.log.act("%s looks at %s", reviewer, c.name)
	w.ask(c, func() gatetest.Answer { return w.admin("GET /calls/"+c.id, "") })
}

func (w *world) review(c *call) {
	w.decide(c)
	w.audit()
}

func (w *world) decide(c *call) {
	if !w.oneIn(6) {
		w.approve(c)
		return
	}
	w.log.act("%s rejects %s", reviewer, c.name)
	if w.post(c, "reject", "") {
		c.calledOff = "it was rejected"
		w.log.count(holdRejected)
	}
}

func (w *world) approve(c *call) {
	w.log.act("%s approves %s", reviewer, c.name)
	c.approved = true
	w.ask(c, func() gatetest.Answer { return w.gateway().Approve(reviewer, c.id) })
}

// resolve settles an unknown call as a reviewer does who has looked at the upstream.
func (w *world) resolve(c *call) {
	body, kind := `{"outcome":"failed"}`, resolvedNotRun
	if c.effect != nil {
		body, kind = fmt.Sprintf(`{"outcome":"succeeded","response":{"id":%q}}`, c.effect.receipt), resolvedAsRun
		if w.oneIn(4) {
			body = `{"outcome":"succeeded"}`
		}
	}
	w.log.act("%s resolves %s with %s", reviewer, c.name, body)
	if w.post(c, "resolve", body) {
		w.log.count(kind)
	}
	w.audit()
}
