// Package console answers what the pages and the admin API ask: the inbox,
// lists of calls and sagas, one call laid out for a person, and the ledger. It
// changes nothing, and shows a reviewer only the tenants that they may see.
package console

import (
	"context"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/schedule"
)

// Queries reads a gateway's records for reviewers. It is safe for concurrent use.
type Queries struct {
	db   *change.DB
	life *schedule.Lifetime
}

// New returns the Queries on a DB.
func New(db *change.DB, life *schedule.Lifetime) *Queries { return &Queries{db: db, life: life} }

// Setup returns the setup in force.
func (q *Queries) Setup() *active.Setup { return q.db.Setup() }

// Call returns a call that a reviewer may see.
func (q *Queries) Call(ctx context.Context, r approvals.Reviewer, id call.ID) (*call.Call, error) {
	return records.CallSeenBy(ctx, q.db.Records, r, id)
}

// Saga returns a saga that a reviewer may see, without its steps.
func (q *Queries) Saga(ctx context.Context, r approvals.Reviewer, id string) (*compensate.Saga, error) {
	s, err := records.Sagas.ReadOne(ctx, q.db.Records, id)
	if err == nil && !s.SeenBy(r) {
		return nil, refusal.NoSuchSaga
	}
	return s, err
}

// WholeSaga is Saga with all the steps.
func (q *Queries) WholeSaga(ctx context.Context, r approvals.Reviewer, id string) (*compensate.Whole, error) {
	s, err := records.ReadWholeSaga(ctx, q.db.Records, q.db.Digests, id)
	if err == nil && (s == nil || !s.SeenBy(r)) {
		return nil, refusal.NoSuchSaga
	}
	return s, err
}

// UndoSaga returns the saga that knows whether a call is undone, or nil. It can be asked about that call only.
// A rewind may have other tenants' calls too, so show no more of it than SeenBy allows.
func (q *Queries) UndoSaga(ctx context.Context, rec *call.Call) (*compensate.Saga, error) {
	if rec.UndoSaga() == "" {
		return nil, nil
	}
	return records.ReadSaga(ctx, q.db.Records, rec.UndoSaga(), rec.ID)
}

// Summaries returns the summaries of those of the calls that are still kept, and that a reviewer may see.
func (q *Queries) Summaries(ctx context.Context, r approvals.Reviewer, ids []call.ID) (map[call.ID]string, error) {
	found, err := records.Calls.Read(ctx, q.db.Records, records.CallIDs(ids)...)
	summaries := map[call.ID]string{}
	for _, rec := range found {
		if rec != nil && r.Sees(rec.Caller.Tenant) {
			summaries[rec.ID] = rec.Summary
		}
	}
	return summaries, err
}

// WatchCall returns a channel that receives when a call may have changed.
func (q *Queries) WatchCall(id call.ID) (woken <-chan struct{}, stop func()) {
	return q.db.Records.Watch(records.Calls.Topic(string(id)))
}

// WatchSaga returns a channel that receives when a saga may have changed.
func (q *Queries) WatchSaga(id string) (woken <-chan struct{}, stop func()) {
	return q.db.Records.Watch(records.Sagas.Topic(id))
}
