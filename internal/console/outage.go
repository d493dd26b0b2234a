package console

import (
	"maps"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/internal/pause"
)

// Outage is a time in which writes to an upstream kept ending unknown.
type Outage struct {
	Upstream string
	Since    time.Time
	Ongoing  bool
	// Unhealthy says that its health read is failing, so that nobody's writes are sent.
	Unhealthy bool
}

// Stoppages returns the outages that are turning away writes which a reviewer may see,
// whether or not any of their calls is still unknown. It is as of the last look at the inbox.
func (in *Inbox) Stoppages(r approvals.Reviewer) (found []Outage) {
	in.mu.Lock()
	outages := in.latest.outages
	in.mu.Unlock()
	for _, upstream := range slices.Sorted(maps.Keys(outages)) {
		o := outages[upstream]
		unhealthy := !o.UnhealthyAt.IsZero()
		if o.StopsWrites(time.Now()) &&
			(slices.ContainsFunc(o.Tenants, r.Sees) || unhealthy && slices.Contains(pause.NamesFor(in.q.db.Config(), r).Upstreams, upstream)) {
			found = append(found, Outage{Upstream: upstream, Since: o.Since, Ongoing: true, Unhealthy: unhealthy})
		}
	}
	return found
}
