package guard

import (
	"context"
	"slices"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/store"
)

// heldTwins lists every call that was held, under its twin digest. Calls that
// pass are left out, to spare them the write.
const heldTwins store.Index = "calls/twins"

func twinMember(rec *call.Call) store.Member {
	return store.Member{Index: heldTwins, Value: short(rec.EffectDigest) + string(rec.ID)}
}

const (
	// lately is how far back an identical call is worth a warning.
	lately = 24 * time.Hour
	// maxTwins bounds the held twins that are read, and neighbours the calls that
	// are searched for twins that passed.
	maxTwins   = 50
	neighbours = 500
)

// Identical returns the calls, newest first, that asked for the same thing as rec
// in the day before it or since, and ran, may have run, or were rejected.
func (g *Guard) Identical(ctx context.Context, r approvals.Reviewer, rec *call.Call) ([]*call.Call, error) {
	twin := short(rec.EffectDigest)
	held, err := g.db.Scan(ctx, store.Range{Index: heldTwins, From: twin, To: twin + "\xff", Reverse: true, Limit: maxTwins})
	if err != nil {
		return nil, err
	}
	ids, err := g.db.Scan(ctx, store.Range{Index: allCalls, To: string(rec.ID), Reverse: true, Limit: neighbours})
	if err != nil {
		return nil, err
	}
	for _, value := range held {
		ids = append(ids, strings.TrimPrefix(value, twin))
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	found, err := calls.Read(ctx, g.db, slices.Compact(ids)...)
	return slices.DeleteFunc(found, func(other *call.Call) bool {
		return other == nil || other.ID == rec.ID || other.EffectDigest != rec.EffectDigest || !r.Sees(other.Caller.Tenant) ||
			!other.State.Charged() && other.State != call.Rejected ||
			other.State.Final() && rec.CreatedAt.Sub(other.EndedAt) > lately
	}), err
}

// maxRecent bounds the calls that one Recent reads.
const maxRecent = 25_000

// Recent visits the calls made since a time that a reviewer may see, newest
// first. It returns the time back to which it got, which is later than since
// where there are too many.
func (g *Guard) Recent(ctx context.Context, r approvals.Reviewer, since time.Time, visit func(*call.Call)) (time.Time, error) {
	read := 0
	for rec, err := range eachCall(ctx, g.db, "") {
		if err != nil || rec.CreatedAt.Before(since) {
			return since, err
		}
		if read++; read > maxRecent {
			return rec.CreatedAt, nil
		}
		if r.Sees(rec.Caller.Tenant) {
			visit(rec)
		}
	}
	return since, nil
}
