package console

import (
	"context"
	"slices"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/records"
)

// EarlierInSession returns the calls that rec's caller made before it in the same
// session, newest first, and at most limit of them. A call with no session has none.
func (q *Queries) EarlierInSession(ctx context.Context, r approvals.Reviewer, rec *call.Call, limit int) ([]*call.Call, error) {
	if rec.Attribution.SessionKey == "" {
		return nil, nil
	}
	list, part := records.CallsInSession(rec.Attribution.SessionKey, rec.ID)
	part.Reverse, part.Limit = true, limit
	values, err := q.db.Records.Scan(ctx, part)
	if err != nil {
		return nil, err
	}
	found, err := list.Read(ctx, q.db.Records, values)
	return slices.DeleteFunc(found, func(earlier *call.Call) bool { return earlier == nil || !r.Sees(earlier.Caller.Tenant) }), err
}
