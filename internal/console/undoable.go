package console

import (
	"cmp"
	"context"
	"slices"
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
		found, err := q.findCalls(ctx, r, filter, paging)
		if err != nil {
			return nil, err
		}
		for _, rec := range found.Items {
			if rec.Effect != config.Read && (rec.State == call.Succeeded || rec.State == call.Unknown || rec.State == call.Sending) {
				writes = append(writes, write{rec.ID, timeOf(rec)})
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
		return nil, filter.checkNames(q.db.Config(), r)
	}
	slices.SortStableFunc(writes, func(a, b write) int { return b.at.Compare(a.at) })
	ids := make([]call.ID, len(writes))
	for i, w := range writes {
		ids[i] = w.id
	}
	return ids, nil
}

// checkNames refuses a name that the config lacks, so that a slip of the finger is not
// taken for an agent that did nothing. Another tenant's names count as lacking.
func (f CallFilter) checkNames(cfg *config.Config, r approvals.Reviewer) error {
	var agents, tenants, upstreams, tools []string
	for _, caller := range pause.Callers(cfg, r) {
		agents, tenants = append(agents, caller.Name()), append(tenants, caller.Tenant)
	}
	isOpen := func(to []string) bool {
		return len(to) == 0 || slices.ContainsFunc(to, func(agent string) bool { return slices.Contains(agents, agent) })
	}
	for name, upstream := range cfg.Upstreams {
		if isOpen(upstream.Agents) {
			upstreams = append(upstreams, name)
		}
	}
	for name, tool := range cfg.Tools {
		if isOpen(tool.Agents) && slices.Contains(upstreams, tool.Upstream) {
			tools = append(tools, name)
		}
	}
	check := func(kind, name string, known []string) error {
		if name == "" || slices.Contains(known, name) {
			return nil
		}
		return refusal.New(refusal.InvalidRequest, "There is no %s %.100q%s", kind, name, cmp.Or(config.Suggest(name, known), "."))
	}
	return cmp.Or(check("agent", f.Agent, agents), check("tenant", f.Tenant, tenants), check("upstream", f.Upstream, upstreams), check("tool", f.Tool, tools))
}
