package records

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// A saga is one small record, and one more for each step. Every commit that changes
// a step also writes its saga. So a transaction that has read the saga can trust
// the index of its steps: if that has changed since, the commit is a conflict.

var (
	// Sagas is by saga ID. A saga that is read straight from it cannot be asked about its steps.
	Sagas = txn.Table[compensate.Saga]{Prefix: 's', Due: sagaDue, Index: sagaIndexes, Watched: true, Hot: true}
	// steps is by stepID.
	steps = txn.Table[storedStep]{Prefix: 'e', Index: stepIndexes}
)

// stepID is the ID of a step's call, with a suffix in a rewind. A call can be a step of one saga, and then of one rewind.
func stepID(id call.ID, inRewind bool) string {
	if inRewind {
		return string(id) + "/rewind"
	}
	return string(id)
}

func stepIDs(calls []call.ID, inRewind bool) []string {
	ids := make([]string, len(calls))
	for i, id := range calls {
		ids[i] = stepID(id, inRewind)
	}
	return ids
}

// stepsBySet lists steps by saga and compensate.Set, and then by place.
const stepsBySet store.Index = "steps"

func sagaDue(s *compensate.Saga) (txn.Lane, time.Time) {
	if flight := s.InFlight(); flight != nil {
		return txn.Sends, flight.Deadline.Add(SenderGrace)
	}
	if s.State.Final() {
		return txn.Sweeps, s.SweepAt
	}
	return txn.Timers, s.DueAt
}

type storedStep struct {
	Step *compensate.Step `cbor:"1,keyasint"`
	Saga sagaDigest       `cbor:"2,keyasint"`
}

// sagaDigest is a keyed digest of a saga's ID. It hides the names of the saga's sets
// in the index, since they could be used to test a guess at what a step wrote to.
type sagaDigest request.Digest

func (d *Digester) saga(id string) sagaDigest { return sagaDigest(d.of("saga", id)) }

// at is how the index value of a step starts. Its call's ID follows.
func (d sagaDigest) at(set compensate.Set, place uint64) string {
	name := ID(sha256.Sum256(append(d[:], set...)))
	return string(binary.BigEndian.AppendUint64([]byte(name), place))
}

const stepIDOffset = 16 + 8

func (d sagaDigest) rangeOf(q compensate.Query) store.Range {
	return store.Range{Index: stepsBySet, From: d.at(q.Set, q.After+1), To: d.at(q.Set, 1<<64-1), Reverse: q.NewestFirst, Limit: q.Limit}
}

func stepIndexes(s *storedStep) (members []store.Member) {
	for _, set := range s.Step.Sets() {
		members = append(members, store.Member{Index: stepsBySet, Value: s.Saga.at(set, s.Step.Place) + string(s.Step.Call)})
	}
	return members
}

func callsAt(values []string) []call.ID {
	ids := make([]call.ID, len(values))
	for i, value := range values {
		ids[i] = call.ID(value[stepIDOffset:])
	}
	return ids
}

func existing(stored []*storedStep) (found []*compensate.Step) {
	for _, s := range stored {
		if s != nil {
			found = append(found, s.Step)
		}
	}
	return found
}

// stepStore is the compensate.Store of one saga in one transaction.
type stepStore struct {
	tx       *txn.Tx
	saga     sagaDigest
	isRewind bool
}

func (s stepStore) Find(q compensate.Query) []call.ID { return callsAt(s.tx.Scan(s.saga.rangeOf(q))) }

func (s stepStore) Load(calls ...call.ID) []*compensate.Step {
	return existing(steps.GetAll(s.tx, stepIDs(calls, s.isRewind)...))
}

// GetSaga returns a saga, or nil. Until the transaction ends, it loads the steps that it needs.
func GetSaga(tx *txn.Tx, d *Digester, id string) *compensate.Saga {
	saga := Sagas.Get(tx, id)
	if saga != nil {
		saga.Attach(stepStore{tx: tx, saga: d.saga(id), isRewind: saga.Rewind != nil})
	}
	return saga
}

// PutSaga stores a saga and the steps that it has loaded so far, as they are when the transaction ends.
func PutSaga(tx *txn.Tx, d *Digester, saga *compensate.Saga) {
	Sagas.Put(tx, saga.ID, saga)
	digest := d.saga(saga.ID)
	for id, step := range saga.Loaded() {
		var stored *storedStep
		if step != nil {
			stored = &storedStep{Step: step, Saga: digest}
		}
		steps.Overwrite(tx, stepID(id, saga.Rewind != nil), stored) // the transaction has read it, unless it is new
	}
}

// DeleteSaga deletes a saga and its steps.
func DeleteSaga(tx *txn.Tx, saga *compensate.Saga) {
	for id := range saga.Whole().Loaded() {
		steps.Overwrite(tx, stepID(id, saga.Rewind != nil), nil)
	}
	Sagas.Delete(tx, saga.ID)
}

// ReadSaga returns a saga, or nil, that can be asked about the steps of these of its calls.
// Where a rewind has taken over a step of a completed saga, that saga has the rewind's step.
func ReadSaga(ctx context.Context, db *txn.DB, id string, calls ...call.ID) (*compensate.Saga, error) {
	saga, stored, err := txn.ReadGroup(ctx, db, &Sagas, id, &steps, append(stepIDs(calls, false), stepIDs(calls, true)...))
	if saga == nil {
		return nil, err
	}
	own, rewound := existing(stored[:len(calls)]), existing(stored[len(calls):])
	if saga.Rewind != nil {
		saga.Include(rewound...)
		return saga, nil
	}
	saga.Include(own...)
	for _, step := range rewound {
		if replaced := saga.Step(step.Call); replaced != nil {
			step.Place = replaced.Place
			saga.Include(step)
		}
	}
	return saga, nil
}

// ReadUndoSagas returns each call's UndoSaga by its ID, to be asked about those calls. It passes over a nil call.
func ReadUndoSagas(ctx context.Context, db *txn.DB, calls []*call.Call) (_ map[string]*compensate.Saga, err error) {
	bySaga, sagas := map[string][]call.ID{}, map[string]*compensate.Saga{}
	for _, rec := range calls {
		if rec != nil && rec.UndoSaga() != "" {
			bySaga[rec.UndoSaga()] = append(bySaga[rec.UndoSaga()], rec.ID)
		}
	}
	for id, steps := range bySaga {
		if sagas[id], err = ReadSaga(ctx, db, id, steps...); err != nil {
			return nil, err
		}
	}
	return sagas, nil
}

// maxWholeReads bounds how often ReadWholeSaga starts again.
const maxWholeReads = 100

// ReadWholeSaga returns a saga with all its steps as of one moment, or nil. Unlike
// a transaction, it starts again only if a step is added while it reads.
func ReadWholeSaga(ctx context.Context, db *txn.DB, d *Digester, id string) (*compensate.Whole, error) {
	for range maxWholeReads {
		values, err := db.Scan(ctx, d.saga(id).rangeOf(compensate.Query{Set: compensate.AllSteps, Limit: compensate.NoLimit}))
		if err != nil {
			return nil, err
		}
		saga, err := ReadSaga(ctx, db, id, callsAt(values)...)
		if saga == nil {
			return nil, err
		}
		if whole := saga.Whole(); len(whole.Steps) == saga.Length() {
			return whole, nil
		}
	}
	return nil, txn.ErrContended
}
