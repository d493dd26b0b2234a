// Package health says whether a gateway could take a write, how much waits in its store,
// and what its operator should be warned of.
package health

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/schedule"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

const (
	// testEvery bounds the writes that readiness checks cause, as anyone may ask for one.
	testEvery = time.Second
	// testPatience is how long a store may take over a commit and still count as ready.
	testPatience = 5 * time.Second
)

var errSlowStore = fmt.Errorf("%w: it has not finished a trial write in %s", store.ErrUnavailable, testPatience)

// Monitor is safe for concurrent use.
type Monitor struct {
	db   *change.DB
	life *schedule.Lifetime

	mu     sync.Mutex
	latest *writeTest

	failedReload atomic.Pointer[FailedReload]
}

// New returns a Monitor of a DB, which watches the store until draining begins.
func New(db *change.DB, life *schedule.Lifetime) *Monitor {
	m := &Monitor{db: db, life: life}
	life.Loop(func() { m.watchSpace(life.Serving()) })
	return m
}

// writeTest is one test of the store, shared by everyone who asks while it is recent.
type writeTest struct {
	began time.Time
	done  chan struct{}
	err   error
}

// Ready reports why the gateway could not take a write now, if it could not. It
// commits one, since a store that is full or read-only still answers reads.
func (m *Monitor) Ready(ctx context.Context) error {
	if m.life.Serving().Err() != nil {
		return refusal.ShuttingDown
	}
	if err := m.db.Ledger.Err(); err != nil {
		return err
	}
	test := m.recentTest()
	if test.ended() {
		return test.err
	}
	select {
	case <-test.done:
		return test.err
	case <-time.After(testPatience - time.Since(test.began)):
		return errSlowStore
	case <-m.life.Draining():
		return refusal.ShuttingDown
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *writeTest) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// recentTest returns the latest test, or starts another if that one is over and old.
func (m *Monitor) recentTest() *writeTest {
	m.mu.Lock()
	defer m.mu.Unlock()
	if test := m.latest; test != nil && (!test.ended() || time.Since(test.began) < testEvery) {
		return test
	}
	test := &writeTest{began: time.Now(), done: make(chan struct{})}
	m.latest = test
	m.life.Start(func() {
		defer close(test.done)
		test.err = m.db.Records.Update(m.life.Alive(), func(tx *txn.Tx) error {
			records.WriteTest.Put(tx, "", &tx.Now)
			return nil
		})
	})
	return test
}
