package crashtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/compensate"
	"toolgate/internal/refusal"
)

// regretsAtOnce is how many ops the reviewers choose from at a time.
const regretsAtOnce = 6

// The figures that show that a run has tried rewinds in earnest.
const (
	rewindsMade     = "rewinds made"
	callsContested  = "calls rewound that several reviewers had named"
	stepsRewound    = "steps of completed sagas rewound"
	stepsNotRewound = "steps of failed sagas that a rewind named"
)

// rewindRequest is one that a gateway accepted, or may have.
type rewindRequest struct {
	// id is empty if the request got no answer.
	id  string
	ops []*op
}

// regret notes an op that has succeeded, and that people will want undone. Once there are
// enough, three reviewers each ask to rewind most of them, at about the same time.
func (r *run) regret(o *op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.regrets, o) {
		r.regrets = append(r.regrets, o)
	}
	if len(r.regrets) < regretsAtOnce {
		return
	}
	for _, reviewer := range []string{"alice", "bob", "carol"} {
		chosen := slices.DeleteFunc(slices.Clone(r.regrets), func(*op) bool { return rand.N(3) == 0 })
		for _, o := range chosen {
			o.namedBy++
		}
		r.reviewing.Go(func() { r.rewind(reviewer, chosen) })
	}
	r.regrets = nil
}

// rewind asks until it has a rewind, leaving out each call for which it is refused.
func (r *run) rewind(reviewer string, ops []*op) {
	for len(ops) > 0 && r.ctx.Err() == nil {
		a, inDoubt := r.adminInDoubt(reviewer, "POST /api/v1/rewinds", fmt.Sprintf(`{"calls":["%s"]}`, strings.Join(callsOf(ops), `","`)))
		r.mu.Lock()
		if inDoubt {
			r.rewindRequests = append(r.rewindRequests, rewindRequest{ops: ops})
			r.figures["requests for a rewind left in doubt"]++
		}
		if a.succeeded() {
			r.rewindRequests = append(r.rewindRequests, rewindRequest{id: a.get("id"), ops: ops})
		}
		r.mu.Unlock()
		if a.succeeded() {
			return
		}
		refused := slices.IndexFunc(ops, func(o *op) bool { return strings.Contains(a.get("detail"), o.last.call) })
		if a.status != http.StatusConflict || refused < 0 {
			r.object(untrue, "a rewind of %v got %d %s", callsOf(ops), a.status, a.body)
			return
		}
		r.count("rewinds refused", 1)
		ops = slices.Delete(slices.Clone(ops), refused, refused+1)
	}
}

// callsOf returns the ops' calls, sorted.
func callsOf(ops []*op) (calls []string) {
	for _, o := range ops {
		calls = append(calls, o.last.call)
	}
	slices.Sort(calls)
	return calls
}

// listRewinds returns the calls of each rewind that the gateway has, sorted.
func (r *run) listRewinds() map[string][]string {
	rewinds := map[string][]string{}
	for query := (url.Values{"limit": {"1000"}}); ; {
		page := r.admin("alice", "GET /api/v1/sagas?"+query.Encode(), "")
		for _, saga := range gjson.Get(page.body, `items.#(id%"rewind-*")#`).Array() {
			id := saga.Get("id").Str
			for _, step := range saga.Get("steps.#.call").Array() {
				rewinds[id] = append(rewinds[id], step.Str)
			}
			slices.Sort(rewinds[id])
		}
		if page.get("next") == "" {
			return rewinds
		}
		query.Set("cursor", page.get("next"))
	}
}

// judgeRewinds holds the rewinds that the gateway has against those that were asked for, and the end of each against the bank.
func (r *run) judgeRewinds() {
	asked := map[string][]*op{}
	found := r.listRewinds()
	for _, request := range r.rewindRequests {
		calls := callsOf(request.ops)
		asked[fmt.Sprint(calls)] = request.ops
		if request.id != "" && !slices.Equal(found[request.id], calls) {
			r.object(answerLost, "%s was made of %v, and now has %v", request.id, calls, found[request.id])
		}
	}
	for id, calls := range found {
		r.count(rewindsMade, 1)
		ops := asked[fmt.Sprint(calls)]
		if ops == nil {
			r.object(undoneUnasked, "%s has %v, and no request for those was accepted or left in doubt", id, calls)
		}
		rewind := r.awaitSaga("GET /api/v1/sagas/"+id, "Authorization", "Bearer alice-token")
		r.count("rewinds "+rewind.get("state"), 1)
		for _, o := range ops {
			if o.rewind != "" {
				r.object(undoneTwice, "%s is in both %s and %s", o.name, o.rewind, id)
			}
			o.rewind = id
			r.judgeStep(rewind, o)
			r.count("calls rewound", 1)
			if o.namedBy > 1 {
				r.count(callsContested, 1)
			}
			if o.job.completed {
				r.count(stepsRewound, 1)
			} else if o.job.saga != "" {
				r.object(undoneTwice, "%s is in %s, though its saga did not complete", o.name, id)
			}
		}
	}
}

// judgeUndos holds the undos of an op that reached the bank against who asked for them.
func (r *run) judgeUndos(o *op, undos []arrival) {
	sagaFailed := o.job.saga != "" && !o.job.completed
	if sagaFailed && o.namedBy > 0 {
		r.count(stepsNotRewound, 1)
	}
	if len(undos) > 0 && !sagaFailed && o.rewind == "" {
		r.object(undoneUnasked, "%s, the call %s", o.name, o.last.call)
	}
	// A DELETE is tried again while its outcome is unknown, but as the same request, with the same key.
	for i, a := range effects(undos) {
		if i > 0 && o.tool != reserve {
			r.object(undoneTwice, "%s was refunded again at %s", o.name, a.at.Format(time.TimeOnly))
		} else if a.key != undos[0].key {
			r.object(undoneTwice, "%s was undone under the keys %s and %s", o.name, undos[0].key, a.key)
		}
	}
}

// judgeUndoShown holds what is said of an op's undo, to a reviewer, to a poll and to a retry, against the bank.
func (r *run) judgeUndoShown(o *op, retried answer) {
	_, undos := r.bank.record(o.name)
	undone := len(effects(undos)) > 0
	if undone && retried.code != refusal.SagaClosed {
		r.object(untrue, "%s is undone, and its retry got %d %s", o.name, retried.status, retried.body)
	}
	for reader, a := range map[string]answer{
		"a reviewer": r.admin("alice", "GET /api/v1/calls/"+o.last.call, ""),
		"its agent":  r.fleet.insist(r.ctx, "GET /_gateway/calls/"+o.last.call, "", "Gateway-Token", o.job.token()),
	} {
		if shown := compensate.UndoState(a.get("undo")); shown != compensate.InDoubt && undone != (shown == compensate.Undone) {
			r.object(untrue, "%s is undone: %t, and %s is told %d %.600s", o.name, undone, reader, a.status, a.body)
		}
	}
	if undone {
		r.count("calls undone upstream", 1)
	}
}
