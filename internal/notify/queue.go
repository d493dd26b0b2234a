package notify

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/txn"
)

// Wanting names the destinations that are to be told of a tenant's event.
func Wanting(cfg *config.Config, event config.Event, tenant string) (names []string) {
	for name, to := range cfg.Notifications {
		if to.Wants(event, tenant) {
			names = append(names, name)
		}
	}
	return names
}

// Enqueue stores a notice for each destination that wants it, less any that are
// named, in the commit of the change that it tells of.
func Enqueue(tx *txn.Tx, cfg *config.Config, n records.Notice, except ...string) {
	for _, name := range Wanting(cfg, n.Event, n.Tenant) {
		if !slices.Contains(except, name) {
			EnqueueFor(tx, cfg, name, n)
		}
	}
}

// EnqueueFor is Enqueue for one destination. A notice that has no time is given the present one.
func EnqueueFor(tx *txn.Tx, cfg *config.Config, destination string, n records.Notice) {
	if n.Environment = cfg.Environment; n.At.IsZero() {
		n.At = tx.Now
	}
	id := "msg_" + string(call.NewID())
	if n.Event == config.UpstreamDown {
		id = outageNoticeID(n, destination)
	}
	records.Notices.Overwrite(tx, id, &records.QueuedNotice{ID: id, To: destination, Notice: n, DueAt: tx.Now})
	tx.Wake(records.NoticeTopic)
}

// outageNoticeID is that of the notice which tells a destination that an outage has begun. The notice of its end can work it out.
func outageNoticeID(n records.Notice, destination string) string {
	return "msg_" + uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%q %q %d", destination, n.Upstream, n.Since.UnixMilli())).String()
}

// waitsUntil keeps the end of an outage from overtaking its start, which would leave "down"
// as the destination's last word. It is zero for a notice that need not wait.
func waitsUntil(tx *txn.Tx, q *records.QueuedNotice) time.Time {
	if q.Notice.Event == config.UpstreamUp {
		if start := records.Notices.Get(tx, outageNoticeID(q.Notice, q.To)); start != nil {
			return start.DueAt.Add(time.Millisecond)
		}
	}
	return time.Time{}
}
