package notify

import (
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/txn"
)

// Enqueue stores a notice for each destination that wants it, in the commit of
// the change that it tells of.
func Enqueue(tx *txn.Tx, cfg *config.Config, n records.Notice) {
	n.At, n.Environment = tx.Now, cfg.Environment
	for name, to := range cfg.Notifications {
		if to.Wants(n.Event, n.Tenant) {
			id := "msg_" + string(call.NewID())
			records.Notices.Overwrite(tx, id, &records.QueuedNotice{ID: id, To: name, Notice: n, DueAt: tx.Now})
			tx.Wake(records.NoticeTopic)
		}
	}
}
