package group

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/store"
)

func sized(bytes int) *store.Change {
	return &store.Change{ID: store.NewVersion(), Puts: []store.Put{{Value: make([]byte, bytes)}}}
}

func TestAStalledBatchIsInDoubtAndThoseBehindItAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		applied, thaw := 0, make(chan struct{})
		q := NewQueue(func(batch []*Commit) {
			<-thaw
			applied += len(batch)
		})
		defer q.Close()
		began := time.Now()
		var callers sync.WaitGroup
		commit := func(want error) {
			callers.Go(func() {
				if err := q.Commit(sized(1)); !errors.Is(err, want) {
					t.Errorf("Commit returned %v, want %v", err, want)
				}
			})
		}
		commit(errOverdue)
		synctest.Wait()
		for range 3 * maxBatchChanges {
			commit(store.ErrRefused)
		}
		callers.Wait()
		commit(store.ErrRefused)
		if callers.Wait(); time.Since(began) != store.Patience {
			t.Errorf("the callers waited for %s", time.Since(began))
		}

		close(thaw)
		synctest.Wait()
		if err := q.Commit(sized(1)); err != nil || applied != 2 {
			t.Errorf("after the thaw, Commit returned %v and %d changes were applied", err, applied)
		}
	})
}

func TestALongQueueOfLargeChangesIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(func([]*Commit) { time.Sleep(store.Patience + timePerMiB) })
		defer q.Close()
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() {
				if err := q.Commit(sized(10 << 20)); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
	})
}
