package console

import (
	"context"
	"slices"

	"toolgate/approvals"
	"toolgate/internal/pause"
	"toolgate/internal/records"
)

// Pauses returns the pauses in force that can stop calls which a reviewer may see, oldest first.
func (q *Queries) Pauses(ctx context.Context, r approvals.Reviewer) ([]pause.Pause, error) {
	set, err := records.Pauses.ReadOne(ctx, q.db.Records, "")
	return seenBy(r, set), err
}

// KnownPauses is Pauses without a read. It may be up to a second old, or older while the store is out of reach.
func (q *Queries) KnownPauses(r approvals.Reviewer) []pause.Pause {
	return seenBy(r, q.db.Pauses().Set)
}

func seenBy(r approvals.Reviewer, set *pause.Set) []pause.Pause {
	return slices.DeleteFunc(slices.Clone(set.All()), func(p pause.Pause) bool { return !p.SeenBy(r) })
}
