package health

import (
	"context"
	"time"

	"toolgate/internal/notify"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
)

// Obstacle is the kind of thing that stopped a reload, worded to follow "because".
// It quotes nothing from the config, so anyone may be told it.
type Obstacle string

// The obstacles.
const (
	BadConfig    Obstacle = "it has a mistake or cannot be read"
	NeedsRestart Obstacle = "it changes a setting that needs a restart"
	StoreFailed  Obstacle = "the store could not record it"
)

// FailedReload is why this process's policy is not the one in its config file.
type FailedReload struct {
	// At is when it first failed in this way.
	At       time.Time
	Obstacle Obstacle
	// Cause may quote the config, though never a secret's value. It is empty for StoreFailed.
	Cause string
}

// NoteFailedReload keeps a failure until NoteReload, and has the destinations told
// of it. It reports false, and does nothing, if the last reload failed in the same way.
func (m *Monitor) NoteFailedReload(obstacle Obstacle, cause string) (isNew bool) {
	if last := m.FailedReload(); last != nil && last.Obstacle == obstacle && last.Cause == cause {
		return false
	}
	failure := &FailedReload{At: time.Now(), Obstacle: obstacle, Cause: cause}
	m.failedReload.Store(failure)
	m.life.Start(func() { m.announce(m.life.Serving(), failure) })
	return true
}

// NoteReload forgets the failure, if there was one.
func (m *Monitor) NoteReload() { m.failedReload.Store(nil) }

// FailedReload is nil unless the latest reload failed.
func (m *Monitor) FailedReload() *FailedReload { return m.failedReload.Load() }

// announce queues a failure's notifications. The store may be what failed, so it keeps
// trying for as long as the failure stands.
func (m *Monitor) announce(ctx context.Context, failure *FailedReload) {
	schedule.Until(ctx, lookEvery, func() bool {
		if m.FailedReload() != failure {
			return true
		}
		err := m.db.Records.Update(ctx, func(tx *txn.Tx) error {
			tx.UseReserve()
			notify.Enqueue(tx, m.db.Config(), notify.OfReload(string(failure.Obstacle)))
			return nil
		})
		return err == nil
	})
}
