package console

import (
	"context"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/pause"
	"toolgate/internal/records"
)

// Pauses returns the pauses in force that can stop calls which a reviewer may see, oldest first.
func (q *Queries) Pauses(ctx context.Context, r approvals.Reviewer) ([]pause.Current, error) {
	set, err := records.Pauses.ReadOne(ctx, q.db.Records, "")
	return q.seenBy(r, set), err
}

// KnownPauses is Pauses without a read. It may be up to a second old, or older while the store is out of reach.
func (q *Queries) KnownPauses(r approvals.Reviewer) []pause.Current {
	return q.seenBy(r, q.db.Pauses().Set)
}

// PauseOn returns a pause that keeps a held or approved call from leaving, or nil. It is as old as KnownPauses.
func (q *Queries) PauseOn(rec *call.Call) *pause.Pause {
	return q.db.Pauses().Find(func(p pause.Pause) bool { return rec.State.Pending() && p.Stops(rec) })
}

func (q *Queries) seenBy(r approvals.Reviewer, set *pause.Set) (seen []pause.Current) {
	for _, p := range set.All() {
		if current := p.Under(q.db.Config()); current.SeenBy(r) {
			seen = append(seen, current)
		}
	}
	return seen
}
