package console

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/pause"
	"toolgate/internal/refusal"
	"toolgate/internal/rewind"
)

// WritesToUndo returns all the writes that match a filter and have run, or may have, the one sent
// last first. Some may be unknown, be undone already, or have no undo: a rewind's preview says which.
func (q *Queries) WritesToUndo(ctx context.Context, r approvals.Reviewer, filter CallFilter) ([]call.ID, error) {
	if filter.State != "" && filter.State != call.Succeeded {
		return nil, refusal.New(refusal.InvalidRequest, "Only calls that succeeded can be undone. Leave out the state.")
	}
	type write struct {
		id call.ID
		at time.Time
	}
	var writes []write
	for paging := (Paging{Limit: 1000}); ; {
		found, err := q.findCalls(ctx, r, filter, paging, everyCall)
		if err != nil {
			return nil, err
		}
		for _, rec := range found.Items {
			if rec.Effect != config.Read && rec.Charged() {
				writes = append(writes, write{rec.ID, rec.Time()})
			}
		}
		if len(writes) > rewind.MaxCalls {
			return nil, refusal.New(refusal.InvalidRequest, "More than %s calls match, which is the most that one rewind takes. "+
				"Narrow them with since and until, and undo the newest calls first.", humanize.Comma(rewind.MaxCalls))
		}
		if paging.Cursor = found.Next; found.Next == "" {
			break
		}
	}
	if len(writes) == 0 {
		named := pause.Scope{Agent: filter.Agent, Tenant: filter.Tenant, Upstream: filter.Upstream, Tool: strings.TrimPrefix(filter.Tool, NoTool)}
		if unknown := pause.NamesFor(q.db.Config(), r).Check(named); unknown != nil {
			return nil, unknown
		}
	}
	slices.SortStableFunc(writes, func(a, b write) int { return b.at.Compare(a.at) })
	ids := make([]call.ID, len(writes))
	for i, w := range writes {
		ids[i] = w.id
	}
	return ids, nil
}
