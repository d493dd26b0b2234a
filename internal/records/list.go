package records

import (
	"cmp"
	"context"
	"iter"
	"math"
	"strconv"
	"strings"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// List is an index of a table's records, oldest first.
type List[T any] struct {
	Index store.Index
	table *txn.Table[T]
	// idOffset is where a record's ID starts in its index value.
	idOffset int
}

// Read returns the records that values of the index point at, with nil for
// those that have been deleted since.
func (l List[T]) Read(ctx context.Context, db *txn.DB, values []string) ([]*T, error) {
	ids := make([]string, len(values))
	for i, value := range values {
		ids[i] = value[l.idOffset:]
	}
	return l.table.Read(ctx, db, ids...)
}

// CallsIn returns the shortest list that has every call in a state. Calls that
// wait for a person have a list for each state. For any other state, and for
// the empty one, it is the list of all calls.
func CallsIn(state call.State) List[call.Call] {
	return List[call.Call]{Index: callIndex(state), table: &Calls}
}

// callsBySession lists the calls that name a session, by Digester.SessionKey and then
// by ID. Other calls are left out, to spare them the write.
const callsBySession store.Index = "calls/sessions"

// CallsInSession returns the list of calls by session, and the part of it that has one
// session's calls: those made before the given call, or all if that is "".
func CallsInSession(sessionKey string, before call.ID) (List[call.Call], store.Range) {
	part := store.Range{Index: callsBySession, From: sessionKey, To: sessionKey + cmp.Or(string(before), pastAllDigits)}
	return List[call.Call]{Index: callsBySession, table: &Calls, idOffset: idSize}, part
}

// SagasIn is CallsIn for sagas. Each state that is not final has its own list.
func SagasIn(state compensate.State) List[compensate.Saga] {
	return List[compensate.Saga]{Index: sagaIndex(state), table: &Sagas, idOffset: len(sagaTimeLayout)}
}

func callIndex(state call.State) store.Index {
	if state.Pending() || state == call.Unknown {
		return allCalls + "/" + store.Index(state)
	}
	return allCalls
}

func sagaIndex(state compensate.State) store.Index {
	if state == "" || state.Final() {
		return allSagas
	}
	return allSagas + "/" + store.Index(state)
}

// callIndexes uses a call's ID as its value, since IDs sort by time.
func callIndexes(rec *call.Call) []store.Member {
	members := listedIn(string(rec.ID), allCalls, callIndex(rec.State))
	if key := rec.Attribution.SessionKey; key != "" {
		members = append(members, store.Member{Index: callsBySession, Value: key + string(rec.ID)})
	}
	if rec.Hold != nil {
		members = append(members, store.Member{Index: heldByEffect, Value: ID(rec.EffectDigest) + string(rec.ID)})
	}
	if rec.State == call.Held && len(rec.Hold.Approvals) > 0 {
		members = append(members, store.Member{Index: heldByVotes, Value: string(rec.ID) + " " + strconv.Itoa(len(rec.Hold.Approvals))})
	}
	return members
}

// VotesOfHolds returns the number of approvals, as text, of each held call that has any, by its ID.
func VotesOfHolds(ctx context.Context, db *txn.DB) (map[string]string, error) {
	values, err := db.Scan(ctx, store.Range{Index: heldByVotes, Limit: math.MaxInt32})
	votes := make(map[string]string, len(values))
	for _, value := range values {
		id, count, _ := strings.Cut(value, " ")
		votes[id] = count
	}
	return votes, err
}

// sagaTimeLayout writes the creation time that starts a saga's value, since
// agents choose sagas' IDs.
const sagaTimeLayout = "20060102T150405.000"

func sagaIndexes(s *compensate.Saga) []store.Member {
	return listedIn(s.CreatedAt.Format(sagaTimeLayout)+s.ID, allSagas, sagaIndex(s.State))
}

func listedIn(value string, all, byState store.Index) []store.Member {
	members := append(make([]store.Member, 0, 3), store.Member{Index: all, Value: value})
	if byState != all {
		members = append(members, store.Member{Index: byState, Value: value})
	}
	return members
}

// HeldWithEffect returns the IDs of the newest calls with an effect digest that were ever held.
func HeldWithEffect(ctx context.Context, db *txn.DB, effect request.Digest, limit int) ([]string, error) {
	prefix := ID(effect)
	ids, err := db.Scan(ctx, store.Range{Index: heldByEffect, From: prefix, To: prefix + "\xff", Reverse: true, Limit: limit})
	for i, value := range ids {
		ids[i] = strings.TrimPrefix(value, prefix)
	}
	return ids, err
}

// EachCall yields the calls in a state, or all for the empty one, newest first.
// It ends after an error.
func EachCall(ctx context.Context, db *txn.DB, state call.State) iter.Seq2[*call.Call, error] {
	const batch = 200
	list := CallsIn(state)
	return func(yield func(*call.Call, error) bool) {
		for before := ""; ; {
			values, err := db.Scan(ctx, store.Range{Index: list.Index, To: before, Reverse: true, Limit: batch})
			var found []*call.Call
			if err == nil {
				found, err = list.Read(ctx, db, values)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, rec := range found {
				if rec != nil && (state == "" || rec.State == state) && !yield(rec, nil) {
					return
				}
			}
			if len(values) < batch {
				return
			}
			before = values[batch-1]
		}
	}
}

// CallSeenBy returns a call, if it exists and the reviewer may see it.
func CallSeenBy(ctx context.Context, db *txn.DB, r approvals.Reviewer, id call.ID) (*call.Call, error) {
	rec, err := Calls.ReadOne(ctx, db, string(id))
	if err == nil && (rec == nil || !r.Sees(rec.Caller.Tenant)) {
		return nil, refusal.NoSuchCall
	}
	return rec, err
}
