package crashtest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"time"

	"toolgate/internal/refusal"
)

// work is an agent doing its job, however often it must ask.
func (r *run) work(j *job) {
	switch {
	case j.batch != nil:
		r.workBatch(j.batch)
	case j.counter != nil:
		r.workCounterOffer(j.counter)
	default:
		r.workSteps(j)
	}
}

func (r *run) workSteps(j *job) {
	for _, o := range j.ops {
		if r.pursueAll(r.submit, o); !o.last.succeeded() {
			return
		}
		if j.regretted {
			r.regret(o)
		}
	}
	for try := 0; j.ending != walkAway; try++ {
		a := r.fleet.insist(r.ctx, fmt.Sprintf("POST /_gateway/sagas/%s/%s", j.saga, j.ending), "", "Gateway-Token", j.token())
		if j.completed = a.get("state") == "completed"; a.code != refusal.Paused || !backOff(r.ctx, try) {
			break
		}
	}
	if j.regretted && j.completed {
		r.regret(j.ops[0]) // again, since reviewers may have been refused while its saga was open
	}
}

func (a answer) succeeded() bool { return a.status/100 == 2 }

func (o *op) request() (line, body string, headers []string) {
	headers = []string{"Gateway-Token", o.job.token()}
	if o.job.saga != "" {
		headers = append(headers, "Saga-Id", o.job.saga)
	}
	if key := [...]string{sameKey: o.name, freshKeys: rand.Text(), noKey: ""}[o.keying]; key != "" {
		headers = append(headers, "Idempotency-Key", key)
	}
	if o.tool == transfer {
		return "POST /treasury/" + string(o.tool), o.body(), append(headers, "Gateway-Session", o.session)
	}
	return "POST /bank/" + string(o.tool), o.body(), headers
}

// pursueAll pursues every copy of some ops at once. Each answer that one is held goes to onHold.
func (r *run) pursueAll(onHold func(*op, answer), ops ...*op) {
	var copies sync.WaitGroup
	for _, o := range ops {
		if o.began.IsZero() {
			o.began = time.Now()
		}
		for range o.copies {
			copies.Go(func() { r.pursue(o, onHold) })
		}
	}
	copies.Wait()
}

// awaitHold sends an op until it is held, and goes no further.
func (r *run) awaitHold(o *op) (_ answer, held bool) {
	o.began = time.Now()
	for try := 0; ; try++ {
		line, body, headers := o.request()
		a := r.fleet.insist(r.ctx, line, body, headers...)
		if a.code == refusal.ApprovalRequired {
			o.hold = a.call
			return a, true
		}
		if a.code != refusal.Paused || !backOff(r.ctx, try) {
			r.object(untrue, "%s should be held, and was told %d %s", o.name, a.status, a.body)
			return a, false
		}
	}
}

// pursue sends an op until it has an answer that ends it.
func (r *run) pursue(o *op, onHold func(*op, answer)) {
	var a answer
	for try := 0; ; try++ {
		line, body, headers := o.request()
		switch a = r.fleet.try(r.ctx, line, body, headers...); {
		case a.code == refusal.ApprovalRequired:
			onHold(o, a)
		case a.code == refusal.OutcomeUnknown && o.tool == mail:
			r.resolve(o, a.call)
		case a.code == refusal.Paused: // it asks again later, as if a person had told it to
			r.count(writesPaused, 1)
		case a.passing(), a.code == refusal.OutcomeUnknown, a.code == refusal.InFlight:
		case a.code == "" && (a.status == http.StatusInternalServerError || a.status == http.StatusTooManyRequests):
		default:
			o.mu.Lock()
			defer o.mu.Unlock()
			if !o.last.succeeded() {
				o.last = a
			}
			return
		}
		if !backOff(r.ctx, try) {
			r.object(unfinished, "%s was last told %d %s", o.name, a.status, a.code)
			return
		}
	}
}

// submit has reviewers decide a hold, while its agent goes on asking.
func (r *run) submit(o *op, held answer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.hold == "" {
		o.hold = held.call
		for _, reviewer := range []string{"alice", "bob"}[:o.quorum] {
			r.reviewing.Go(func() { r.review(o, reviewer, held) })
		}
	} else if o.hold != held.call {
		r.object(answerLost, "%s was held as %s, and then as %s", o.name, o.hold, held.call)
	}
}

func (r *run) review(o *op, reviewer string, held answer) {
	backOff(r.ctx, 3)
	verb, body := "reject", ""
	if !o.rejected {
		verb, body = "approve", fmt.Sprintf(`{"fingerprint":%q}`, held.get("call.fingerprint"))
		o.noteVote()
	}
	// It is said once. If the gateway then forgets it, the op never ends.
	a := r.admin(reviewer, fmt.Sprintf("POST /api/v1/calls/%s/%s", held.call, verb), body)
	if a.code == refusal.NotFound {
		r.object(answerLost, "the hold %s of %s is gone", held.call, o.name)
	}
}

// noteVote comes before a reviewer sends their approval.
func (o *op) noteVote() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.votes = append(o.votes, time.Now())
}

// resolve is a person who asks the bank what became of an unknown call.
func (r *run) resolve(o *op, id string) {
	finding := fmt.Sprintf(`{"outcome":"succeeded","response":%s}`, receipt(o.name))
	if !r.bank.did(o.name) && sleep(r.ctx, upstreamTimeout) && !r.bank.did(o.name) {
		finding = `{"outcome":"not_sent"}`
	}
	r.admin("alice", "POST /api/v1/calls/"+id+"/resolve", finding)
}

func (r *run) admin(reviewer, line, body string) answer {
	a, _ := r.adminInDoubt(reviewer, line, body)
	return a
}

// adminInDoubt also reports whether an earlier try, which got no answer, may have had an effect.
func (r *run) adminInDoubt(reviewer, line, body string) (_ answer, inDoubt bool) {
	headers := []string{"Authorization", "Bearer " + reviewer + "-token"}
	if a := r.fleet.try(r.ctx, line, body, headers...); !a.passing() {
		return a, false
	}
	return r.fleet.insist(r.ctx, line, body, headers...), true
}
