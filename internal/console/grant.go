package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/config"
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

// Grant is Grants for one. It is nil if that is not among them, or if the ID is empty.
func (q *Queries) Grant(ctx context.Context, r approvals.Reviewer, id string) (*GrantInUse, error) {
	if id == "" {
		return nil, nil
	}
	found, err := q.Grants(ctx, r, id)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// Released counts the holds that a grant has released. Its other uses are calls that came after it, and were never held.
// Where whole is false, there are or will be more than were counted.
func (q *Queries) Released(ctx context.Context, r approvals.Reviewer, g *GrantInUse) (count int, whole bool, _ error) {
	if g.Used == 0 {
		return 0, g.CatchUpAt.IsZero(), nil
	}
	found, err := q.findCalls(ctx, r, CallFilter{Grant: g.ID, Verdict: config.Held}, Paging{Limit: g.Used}, likelyCalls)
	return len(found.Items), g.CatchUpAt.IsZero() && (found.Next == "" || len(found.Items) == g.Used), err
}

// narrowToGrant lets a search for a grant's calls pass over those of other agents, tools and times.
func (q *Queries) narrowToGrant(ctx context.Context, r approvals.Reviewer, f CallFilter) (CallFilter, error) {
	g, err := q.Grant(ctx, r, f.Grant)
	if g == nil {
		return f, err
	}
	f.Agent, f.Upstream, f.Tool = cmp.Or(f.Agent, g.Caller.Name()), cmp.Or(f.Upstream, g.Upstream), cmp.Or(f.Tool, g.Tool, NoTool)
	// A hold that it released may have been made, and never sent, as long before it as a hold lasts.
	if f.Since.IsZero() {
		f.Since = g.GivenAt.Add(-longestHold(q.db.Config()) - idSlack)
	}
	return f, nil
}
