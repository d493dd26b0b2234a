package guard

import (
	"crypto/sha256"
	"fmt"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/notify"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// queuedNotice is a notice on its way to one destination. It is queued in the
// commit that it tells of, and deleted once it is delivered or given up.
type queuedNotice struct {
	ID string `cbor:"1,keyasint"`
	// To names the destination. Its address and secret stay in the config.
	To     string        `cbor:"2,keyasint"`
	Notice notify.Notice `cbor:"3,keyasint"`
	// Attempts counts those begun, and so tells their senders apart.
	Attempts int `cbor:"4,keyasint,omitempty"`
	// DueAt is the time of the next attempt. While one is under way it is that
	// attempt's deadline, so after a crash it simply comes due again.
	DueAt time.Time `cbor:"5,keyasint"`
}

const (
	noticePrefix = 'n'
	// noticeQueue is in order of destination, then of due time. It is no lane,
	// because a destination that hangs must delay neither timers nor other
	// destinations.
	noticeQueue store.Index = "notices"
	noticeTopic store.Topic = "notices"
)

var notices = txn.Table[queuedNotice]{Prefix: noticePrefix, Index: func(q *queuedNotice) []store.Member {
	return []store.Member{{Index: noticeQueue, Value: queueOf(q.To) + queueTime(q.DueAt) + q.ID}}
}}

// The widths of the first two parts of a value in noticeQueue.
const queueSize, queueTimeSize = 16, 13

func queueOf(destination string) string {
	return request.Digest(sha256.Sum256([]byte(destination))).String()[:queueSize]
}

func queueTime(at time.Time) string { return fmt.Sprintf("%0*d", queueTimeSize, at.UnixMilli()) }

// notify queues a notice for each destination that wants it.
func (c *change) notify(n notify.Notice) {
	n.At, n.Environment = c.Now, c.policy.Config.Environment
	for name, to := range c.policy.Config.Notifications {
		if to.Wants(n.Event, n.Tenant) {
			id := "msg_" + string(call.NewID())
			notices.Overwrite(c.Tx, id, &queuedNotice{ID: id, To: name, Notice: n, DueAt: c.Now})
			c.Wake(noticeTopic)
		}
	}
}
