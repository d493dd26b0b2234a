package model

import (
	"fmt"
	"net/http"
	"slices"
)

// This file is the moves that begin and end sagas.

var (
	sagaAborted   = required("a saga was aborted")
	sagaCompleted = required("a saga was completed")
	sagaRetried   = required("a stuck saga was retried")
)

// runSaga begins a saga with a few steps. Other moves may add to it before it ends.
func (w *world) runSaga() {
	a := pick(w.rng, w.agents...)
	w.endSaga(a)
	a.saga = fmt.Sprint("saga-", w.unique())
	for range 1 + w.rng.IntN(3) {
		step := w.newIntent(a)
		w.seeThrough(w.withKey(step))
		if w.oneIn(2) {
			w.edit(step.args.Doc)
		}
	}
	if w.oneIn(2) {
		w.endSaga(a)
	}
}

func (w *world) endSaga(a *agent) {
	id, asked := a.saga, w.up.now()
	if a.saga = ""; id == "" {
		return
	}
	var told sagaReport
	switch w.rng.IntN(7) {
	case 0, 1:
		w.log.act("%s completes %s", a.name, id)
		if reply := a.http(w.gateway(), "POST /_gateway/sagas/"+id+"/complete", "")(); reply.Status == http.StatusOK {
			told = decode[sagaReport](w, reply)
			w.log.count(sagaCompleted)
		}
	case 2:
		w.log.act("%s aborts %s", reviewer, id)
		w.admin("POST /sagas/"+id+"/abort", "")
	case 3:
		w.log.act("%s calls gateway_abort_saga for %s", a.name, id)
		if a.callTool(w.gateway(), "gateway_abort_saga", fmt.Sprintf(`{"saga":%q}`, id))().success {
			told = sagaReport{ID: id, State: compensated}
		}
	default:
		w.log.act("%s aborts %s", a.name, id)
		told = decode[sagaReport](w, a.http(w.gateway(), "POST /_gateway/sagas/"+id+"/abort?wait=20s", "")())
		w.log.count(sagaAborted)
	}
	w.audit()
	w.judgeSaga("its agent's saga", told, asked)
}

// retrySaga has a stuck saga's undos tried again; those in doubt too, if the reviewer finds that none of them ran.
func (w *world) retrySaga() {
	stuck := slices.DeleteFunc(slices.Clone(w.sagas), func(s sagaReport) bool { return s.State != needsAttention })
	if len(stuck) == 0 {
		return
	}
	saga := pick(w.rng, stuck...)
	ranInDoubt := func(step stepReport) bool { return step.undoInDoubt() && w.call(step.Call).reversal != nil }
	body := fmt.Sprintf(`{"resend_unknown":%t}`, !slices.ContainsFunc(saga.Steps, ranInDoubt))
	w.log.act("%s retries %s with %s", reviewer, saga.ID, body)
	if w.admin("POST /sagas/"+saga.ID+"/retry", body).Status == http.StatusOK {
		w.log.count(sagaRetried)
	}
	w.audit()
}
