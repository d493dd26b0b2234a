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

// CallsByID returns those of the calls that are still kept, and that a reviewer may see.
func (q *Queries) CallsByID(ctx context.Context, r approvals.Reviewer, ids []call.ID) (map[call.ID]*call.Call, error) {
	found, err := records.Calls.Read(ctx, q.db.Records, records.CallIDs(ids)...)
	calls := map[call.ID]*call.Call{}
	for _, rec := range found {
		if rec != nil && r.Sees(rec.Caller.Tenant) {
			calls[rec.ID] = rec
		}
	}
	return calls, err
}

// InForce says since when a policy has been used.
type InForce = records.PolicyInForce

// InForce is nil if another replica has since taken up a different policy.
func (q *Queries) InForce(ctx context.Context, setup *active.Setup) (*InForce, error) {
	last, err := records.InForce.ReadOne(ctx, q.db.Records, "")
	if last == nil || last.Sum != setup.ManifestSum {
		return nil, err
	}
	return last, nil
}
