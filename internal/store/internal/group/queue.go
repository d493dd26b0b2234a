// Package group holds what both stores use to commit many changes at once.
package group

import (
	"fmt"
	"runtime"
	"sync"

	"toolgate/internal/store"
)

// A batch stops growing at either bound, so that no commit waits long for others.
const (
	maxBatchChanges = 512
	maxBatchBytes   = 4 << 20
)

// ErrClosed answers a commit that comes after Close.
var ErrClosed = fmt.Errorf("%w: it is closed", store.ErrRefused)

// Commit is a change that waits for its result.
type Commit struct {
	*store.Change
	// Err is set by the function that applies the batch.
	Err  error
	done sync.WaitGroup
}

// Queue hands all waiting changes to one function, a batch at a time.
type Queue struct {
	// mu is held for reading while sending on waiting, and for writing to close it.
	mu      sync.RWMutex
	closed  bool
	waiting chan *Commit
	worker  sync.WaitGroup
}

// NewQueue starts a goroutine that calls apply with each batch, until Close.
func NewQueue(apply func([]*Commit)) *Queue {
	q := &Queue{waiting: make(chan *Commit, maxBatchChanges)}
	q.worker.Go(func() {
		var batch []*Commit
		for first := range q.waiting {
			// Yield, so that goroutines that are about to commit join this batch and
			// do not need another sync of the disk.
			runtime.Gosched()
			batch = q.fill(append(batch[:0], first))
			apply(batch)
			for _, c := range batch {
				c.done.Done()
			}
			clear(batch)
		}
	})
	return q
}

func (q *Queue) fill(batch []*Commit) []*Commit {
	bytes := batch[0].size()
	for len(q.waiting) > 0 && len(batch) < maxBatchChanges && bytes < maxBatchBytes {
		c := <-q.waiting
		batch = append(batch, c)
		bytes += c.size()
	}
	return batch
}

func (c *Commit) size() (bytes int) {
	for _, put := range c.Puts {
		bytes += len(put.Value)
	}
	for _, entry := range c.Log {
		bytes += len(entry)
	}
	return bytes
}

// Commit waits until the change's batch has been applied, and returns its result.
func (q *Queue) Commit(change *store.Change) error {
	if change.ID == store.Absent {
		return fmt.Errorf("%w: it has no ID", store.ErrRefused)
	}
	c := &Commit{Change: change}
	c.done.Add(1)
	q.mu.RLock()
	if q.closed {
		q.mu.RUnlock()
		return ErrClosed
	}
	q.waiting <- c
	q.mu.RUnlock()
	c.done.Wait()
	return c.Err
}

// Close waits for the commits under way, and refuses later ones.
func (q *Queue) Close() {
	q.mu.Lock()
	if !q.closed {
		q.closed = true
		close(q.waiting)
	}
	q.mu.Unlock()
	q.worker.Wait()
}
