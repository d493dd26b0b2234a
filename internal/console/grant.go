package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/internal/grant"
	"toolgate/internal/records"
)

// GrantInUse is a grant as it stands.
type GrantInUse struct {
	*grant.Grant
	// Used counts the calls that it has admitted.
	Used int
	// Lapsed says why it covers nothing under the config in force. It is empty if it still counts.
	Lapsed string
}

// LiveGrants lists those that a reviewer may see and that have time and calls left, newest first.
func (q *Queries) LiveGrants(ctx context.Context, r approvals.Reviewer) ([]GrantInUse, error) {
	ids, err := records.OpenGrantIDs(ctx, q.db.Records)
	if err != nil {
		return nil, err
	}
	grants, err := q.Grants(ctx, r, ids...)
	return slices.DeleteFunc(grants, func(g GrantInUse) bool { return !g.Live(time.Now()) }), err
}

// Grants returns those of the grants, live or not, that are still kept and that a reviewer may see.
func (q *Queries) Grants(ctx context.Context, r approvals.Reviewer, ids ...string) (seen []GrantInUse, _ error) {
	const batch = 200
	for ids := range slices.Chunk(ids, batch) {
		grants, err := records.Grants.Read(ctx, q.db.Records, ids...)
		if err != nil {
			return nil, err
		}
		uses, err := records.GrantUses.Read(ctx, q.db.Records, ids...)
		if err != nil {
			return nil, err
		}
		for i, g := range grants {
			if g != nil && r.Sees(g.Caller.Tenant) {
				seen = append(seen, GrantInUse{Grant: g, Used: *cmp.Or(uses[i], new(0)), Lapsed: q.Setup().WhyGrantLapsed(g)})
			}
		}
	}
	return seen, nil
}
