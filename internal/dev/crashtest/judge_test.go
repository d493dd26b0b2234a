package crashtest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"toolgate/compensate"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// offence is a way of breaking a promise.
type offence string

const (
	twice      offence = "writes done twice"
	unapproved offence = "writes sent unapproved or altered"
	unrecorded offence = "writes without a ledger entry"
	answerLost offence = "acknowledged answers lost"
	untrue     offence = "answers that the upstream contradicts"
	sagaLeft   offence = "sagas left half done, with nobody told"
	unfinished offence = "calls that never ended"

	sentPaused    offence = "writes sent during a pause"
	undoneTwice   offence = "calls undone twice"
	undoneUnasked offence = "calls undone that nobody asked to undo"

	overCount       offence = "grants that admitted more than their count"
	miscounted      offence = "grants whose stored use the ledger or the upstream contradicts"
	afterRevocation offence = "writes under a grant that had been revoked"
	tooWide         offence = "writes under a grant that were wider than its call"
	originalRan     offence = "calls run despite a counter-offer"
	offerRanUnsent  offence = "counter-offers run that their agent had not sent"
)

var offences = []offence{
	twice, unapproved, unrecorded, answerLost, untrue, sagaLeft, unfinished, sentPaused, undoneTwice, undoneUnasked,
	overCount, miscounted, afterRevocation, tooWide, originalRan, offerRanUnsent,
}

func (r *run) object(o offence, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.objections[o] = append(r.objections[o], fmt.Sprintf(format, args...))
}

func (r *run) count(what string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.figures[what] += n
}

// book is the part of the ledger that says what was allowed to leave, and when.
type book map[bookKey][]time.Time

type bookKey struct {
	call  string
	event ledger.Event
}

// covers reports whether each arrival has an entry of its own, made before it.
func (b book) covers(id string, event ledger.Event, arrivals []arrival) bool {
	entries := b[bookKey{id, event}]
	for i, a := range arrivals {
		if i >= len(entries) || entries[i].After(a.at) {
			return false
		}
	}
	return true
}

// judgeOp holds what an op's agent was told against what the bank did.
func (r *run) judgeOp(o *op, entries book) {
	writes, undos := r.bank.record(o.name)
	done := effects(writes)
	r.count("writes done upstream", len(done))
	for _, a := range slices.Concat(writes, undos) {
		if a.fate == droppedAfter || a.fate == droppedBefore || a.fate == erredAfter {
			r.count("upstream replies dropped or turned into 500", 1)
		}
	}
	if len(done) > 1 {
		r.object(twice, "%s was done %d times", o.name, len(done))
	}
	r.judgeUndos(o, undos)
	r.judgeOpAgainstPauses(o, writes)
	for _, a := range writes {
		votes := slices.DeleteFunc(slices.Clone(o.votes), a.at.Before)
		if len(votes) < o.quorum || a.body != o.body() {
			r.object(unapproved, "%s arrived as %s with %d of %d approvals", o.name, a.body, len(votes), o.quorum)
		}
	}
	if len(done) > 0 && !entries.covers(o.last.call, ledger.CallSending, done[:1]) || !entries.covers(o.last.call, ledger.UndoSending, undos) {
		r.object(unrecorded, "%s, the call %q", o.name, o.last.call)
	}

	var agrees bool
	switch a := o.last; {
	case a.status == 0: // its saga ended before its turn, or it has been reported as unfinished
		return
	case a.succeeded():
		agrees = len(done) > 0 && a.get("id") == o.name
	case a.code == refusal.SagaClosed:
		agrees = len(done) == 0 || strings.HasPrefix(a.get("detail"), "EXECUTED")
	case a.code == refusal.ApprovalRejected:
		// A hold that a grant had released may have been sent, to no effect, before it was rejected.
		agrees = o.rejected && len(writes) == 0 || o.job.batch != nil && len(done) == 0
	case a.status == http.StatusPaymentRequired:
		agrees = o.tool == decline && len(writes) > 0
	}
	if !agrees {
		r.object(untrue, "%s was done %d times, and told %d %s", o.name, len(done), o.last.status, o.last.body)
	}
}

// askAgain checks that the gateway still stands by an answer.
func (r *run) askAgain(o *op) {
	if o.last.status == 0 || o.last.code == refusal.SagaClosed {
		return
	}
	line, body, headers := o.request()
	a := r.fleet.insist(r.ctx, line, body, headers...)
	sameText := a.body == o.last.body
	if offer := o.last.get("call.amended.id"); offer != "" && a.get("call.amended.state") != "" { // the text now says that the offer has ended
		sameText = a.get("call.amended.id") == offer && a.get("call.amended.changes") == o.last.get("call.amended.changes")
	}
	same := a.code == o.last.code && sameText && a.status/100 == o.last.status/100
	takenBack := o.rewind != "" || o.job.saga != "" && !o.job.completed
	if takenBack && o.last.succeeded() {
		r.judgeUndoShown(o, a)
	}
	if undone := a.code == refusal.SagaClosed && takenBack; a.call != o.last.call || !same && !undone {
		r.object(answerLost, "%s was told %d by %s, and now %d %s by %s", o.name, o.last.status, o.last.call, a.status, a.code, a.call)
	}
}

// awaitSaga asks for a saga until the gateway has no more to do for it.
func (r *run) awaitSaga(line string, headers ...string) answer {
	for try := 0; ; try++ {
		a := r.fleet.insist(r.ctx, line, "", headers...)
		if state := compensate.State(a.get("state")); state != compensate.Open && state != compensate.Compensating || !backOff(r.ctx, try) {
			return a
		}
	}
}

// judgeSaga holds a saga's end against what is left standing at the bank.
func (r *run) judgeSaga(j *job) {
	saga := r.awaitSaga("GET /_gateway/sagas/"+j.saga, "Gateway-Token", j.token())
	state := compensate.State(saga.get("state"))
	r.count("sagas "+string(state), 1)
	if j.completed != (state == compensate.Completed) {
		r.object(answerLost, "%s is %q; its completion was acknowledged: %t", j.saga, state, j.completed)
	}
	for _, o := range j.ops {
		r.judgeStep(saga, o)
	}
}

// judgeStep holds one step of a saga or a rewind that has ended against the bank.
func (r *run) judgeStep(saga answer, o *op) {
	writes, undos := r.bank.record(o.name)
	done, undone := len(effects(writes)) > 0, len(effects(undos)) > 0
	state := compensate.State(saga.get("state"))
	shown := compensate.UndoState(saga.get(fmt.Sprintf("steps.#(call==%q).undo", o.last.call)))
	var right bool
	switch state {
	case compensate.Completed:
		right = done // judgeUndos objects if it was undone by anything but a rewind
	case compensate.Compensated:
		right = done == undone
	case compensate.NeedsAttention:
		// The person must be shown the very step that is left.
		right = done == undone || done && shown.Stuck()
	default:
	}
	if !right {
		r.object(sagaLeft, "%s is %q, and its step %s is done: %t, undone: %t, shown as %q", saga.get("id"), state, o.name, done, undone, shown)
	}
	if shown == compensate.Undone && !undone {
		r.object(untrue, "%s says that %s is undone", saga.get("id"), o.name)
	}
}

func (r *run) report() {
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(r.figures)) {
		fmt.Fprintf(&text, "\n%8d %s", r.figures[what], what)
	}
	for _, o := range offences {
		found := r.objections[o]
		fmt.Fprintf(&text, "\n%8d %s", len(found), o)
		if len(found) > 0 {
			r.t.Errorf("%d %s, such as:\n%s", len(found), o, strings.Join(found[:min(len(found), 5)], "\n"))
		}
	}
	r.t.Log(text.String())
}
