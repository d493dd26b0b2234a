package change

import (
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/notify"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/ledger"
)

// Call returns a call, or nil.
func (tx *Tx) Call(id call.ID) *call.Call { return records.Calls.Get(tx.Tx, string(id)) }

// Body returns what a call asked for, or nil if that is no longer kept.
func (tx *Tx) Body(id call.ID) *records.Body { return records.GetBody(tx.Tx, id) }

// Head is Body for all but the bytes of the request's body, which may then be missing.
func (tx *Tx) Head(id call.ID) *records.Body { return records.Bodies.Get(tx.Tx, string(id)) }

// Answer returns a call's stored answer, or nil.
func (tx *Tx) Answer(id call.ID) *request.Answer { return records.Answers.Get(tx.Tx, string(id)) }

// Create stores a new call and its request. Move must then give it its first state.
func (tx *Tx) Create(rec *call.Call, body *records.Body) {
	rec.Policy = tx.policy()
	if session := rec.Attribution.Session; session != "" {
		rec.Attribution.SessionKey = tx.Digests.SessionKey(rec.Caller, session)
	}
	records.Calls.Insert(tx.Tx, string(rec.ID), rec)
	records.Bodies.Insert(tx.Tx, string(rec.ID), body.WithoutPieces())
	if rec.BodyPieces = body.Pieces; body.Pieces > 0 {
		tx.requireLoose(rec.ID)
		records.Loose.Delete(tx.Tx, string(rec.ID))
	}
}

// Save stores a change to a call that leaves its state as it is.
func (tx *Tx) Save(rec *call.Call) { records.Calls.Put(tx.Tx, string(rec.ID), rec) }

// SaveBody stores a change to a call's request or snapshot.
func (tx *Tx) SaveBody(id call.ID, body *records.Body) {
	records.Bodies.Put(tx.Tx, string(id), body.WithoutPieces())
}

// Move changes a call's state, and then its saga's if that follows. Details
// gives the ledger entry its reviewer, status and answer, where there are any.
// A change that the transition table does not allow fails the transaction.
func (tx *Tx) Move(rec *call.Call, to call.State, cause call.Cause, details ledger.Entry) {
	var sagas []*compensate.Saga
	if rec.Saga != "" {
		sagas = append(sagas, tx.OpenSaga(rec.Saga, rec.Caller))
	}
	if rewind := tx.Saga(rec.Rewind); rewind != nil { // a late answer can reopen a call that is in one
		sagas = append(sagas, rewind)
	}
	tx.moveCall(rec, to, cause, details)
	for _, saga := range sagas {
		was := saga.State
		tx.updateStep(saga, rec)
		tx.SaveSaga(saga, was, "")
	}
}

// ExpireIfDue ends a hold that has run out, whether or not its job has run yet.
func (tx *Tx) ExpireIfDue(rec *call.Call) {
	switch {
	case !rec.HoldExpired(tx.Now):
	case rec.State == call.Approved:
		tx.Move(rec, call.Expired, call.Unspent, ledger.Entry{})
	default:
		tx.Move(rec, call.Expired, "", ledger.Entry{})
	}
}

// moveCall is the only place where a call's state changes. It brings along
// everything that depends on that state, except the call's saga.
func (tx *Tx) moveCall(rec *call.Call, to call.State, cause call.Cause, details ledger.Entry) {
	from, wasBlocking, wasCharged := rec.State, rec.BlocksSameEffect(), rec.Charged()
	if err := rec.MoveTo(to, cause); err != nil {
		tx.Fail(err)
		return
	}
	tx.Save(rec)
	tx.movesOn, tx.starts = true, tx.starts || from == call.New || to == call.Sending || to == call.Allowed

	switch {
	case to.Pending() && !from.Pending():
		tx.addToHoldCount(rec.Caller, 1)
	case from.Pending() && !to.Pending():
		tx.addToHoldCount(rec.Caller, -1)
	}
	if wasCharged != rec.Charged() {
		tx.chargeOrRefund(rec)
	}
	switch {
	case to == call.Unknown:
		tx.blockSameEffect(rec)
		tx.ScheduleProbe(rec)
	case wasBlocking && to != call.Sending:
		tx.unblockSameEffect(rec)
		rec.OutageSince = time.Time{}
	}
	if to.Final() {
		rec.EndedAt = tx.Now
	}
	tx.updateWindows(rec, wasBlocking)
	tx.updateOriginals(rec)

	if rec.Hold != nil { // noteUnknown tells people of unknown calls, whether they were held or not
		tx.tellOfHold(rec, from, wasBlocking)
	}
	details.Event, details.Note = ledger.Event("call."+to), string(cause)
	tx.Record(CallEntry(rec, details))
}

// tellOfHold queues the notifications that a held call's new state calls for.
func (tx *Tx) tellOfHold(rec *call.Call, from call.State, wasUnknown bool) {
	cfg := tx.Setup.Config
	if rec.State == call.Held && !rec.Hold.HasQuorum(cfg, rec.Caller) { // a counter-offer can have it from the start
		notify.Enqueue(tx.Tx, cfg, notify.OfHold(rec))
	}
	if notice, wanted := notify.OfDecision(rec, from, wasUnknown); wanted {
		notify.Enqueue(tx.Tx, cfg, notice)
	}
}

// PendingHolds counts a caller's calls that are held or approved.
func (tx *Tx) PendingHolds(caller request.Caller) int {
	if count := records.HoldCounts.Get(tx.Tx, tx.Digests.HoldCountID(caller)); count != nil {
		return *count
	}
	return 0
}

func (tx *Tx) addToHoldCount(caller request.Caller, delta int) {
	id := tx.Digests.HoldCountID(caller)
	if count := tx.PendingHolds(caller) + delta; count > 0 {
		records.HoldCounts.Put(tx.Tx, id, &count)
	} else {
		records.HoldCounts.Delete(tx.Tx, id)
	}
}
