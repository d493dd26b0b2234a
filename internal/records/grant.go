package records

import (
	"context"
	"math"
	"time"

	"toolgate/internal/grant"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// A call that a grant may cover reads its list, which seldom changes, and writes only a count.
var (
	// Grants is by a grant's ID.
	Grants = txn.Table[grant.Grant]{Prefix: 'g', Due: grantDue, Index: grantIndexes}
	// GrantUses has how many calls each has admitted, by the same ID.
	GrantUses = txn.Table[int]{Prefix: 'U', Hot: true}
	// GrantLists has those of one caller and tool that have not ended, oldest first, by Digester.GrantListID.
	GrantLists = txn.Table[[]grant.Cover]{Prefix: 'G', Steady: true}
)

// openGrants lists the grants that have not ended, oldest first.
const openGrants store.Index = "grants"

// GrantListID names a caller's grants for a tool, or for an upstream's unmatched requests.
func (d *Digester) GrantListID(caller request.Caller, upstream, tool string) string {
	return ID(d.of("grants", caller.ID(), caller.Tenant, upstream, tool))
}

func grantDue(g *grant.Grant) (txn.Lane, time.Time) {
	switch {
	case !g.CatchUpAt.IsZero():
		return txn.Timers, g.CatchUpAt
	case !g.Ended:
		return txn.Timers, g.ExpiresAt
	default:
		return txn.Sweeps, g.SweepAt
	}
}

func grantIndexes(g *grant.Grant) []store.Member {
	if g.Ended {
		return nil
	}
	return []store.Member{{Index: openGrants, Value: g.ID}}
}

// OpenGrantIDs lists the grants that have not ended, newest first. Some may have just expired.
func OpenGrantIDs(ctx context.Context, db *txn.DB) ([]string, error) {
	return db.Scan(ctx, store.Range{Index: openGrants, Reverse: true, Limit: math.MaxInt32})
}
