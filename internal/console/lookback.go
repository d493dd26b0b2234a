package console

import (
	"context"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/store"
)

const (
	// lately is how far back an identical call is worth a warning.
	lately = 24 * time.Hour
	// maxHeld bounds the identical calls that are read of those that were held.
	maxHeld = 50
	// Calls that passed are in no such index, so this many of the calls just before are searched.
	neighbours = 500
)

// Identical returns the calls, newest first, that asked for the same thing as rec
// in the day before it or since, and ran, may have run, or were rejected.
func (q *Queries) Identical(ctx context.Context, r approvals.Reviewer, rec *call.Call) ([]*call.Call, error) {
	held, err := records.HeldWithEffect(ctx, q.db.Records, rec.EffectDigest, maxHeld)
	if err != nil {
		return nil, err
	}
	ids, err := q.db.Records.Scan(ctx, store.Range{Index: records.CallsIn("").Index, To: string(rec.ID), Reverse: true, Limit: neighbours})
	if err != nil {
		return nil, err
	}
	ids = append(ids, held...)
	slices.Sort(ids)
	slices.Reverse(ids)
	found, err := records.Calls.Read(ctx, q.db.Records, slices.Compact(ids)...)
	return slices.DeleteFunc(found, func(other *call.Call) bool {
		return other == nil || other.ID == rec.ID || other.EffectDigest != rec.EffectDigest || !r.Sees(other.Caller.Tenant) ||
			!other.Charged() && other.State != call.Rejected ||
			other.State.Final() && rec.CreatedAt.Sub(other.EndedAt) > lately
	}), err
}
