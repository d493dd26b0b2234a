// Package group holds what the stores share: committing many changes at once, waking subscribers and reading in pages.
package group

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"toolgate/internal/store"
)

// A batch stops growing at either bound, so that no commit waits long for others.
const (
	maxBatchChanges = 512
	maxBatchBytes   = 4 << 20
)

// timePerMiB is what a batch may take for its size, on top of store.Patience.
const timePerMiB = 60 * time.Millisecond

// ErrClosed answers a commit that comes after Close.
var ErrClosed = fmt.Errorf("%w: it is closed", store.ErrRefused)

var (
	// errOverdue answers the commits of a stalled batch, which may yet be applied.
	errOverdue = errors.New("the store has not finished the commit in time")
	// errStalled answers those behind it, which never will be.
	errStalled = fmt.Errorf("%w: it has not finished an earlier commit in time", store.ErrRefused)
)

// Commit is a change that waits for its result.
type Commit struct {
	*store.Change
	// Err is set by the function that applies the batch.
	Err error

	// result is what the caller is told: Err, unless that comes too late.
	result   error
	answered sync.WaitGroup
}

func (c *Commit) answer(result error) {
	c.result = result
	c.answered.Done()
}

// Queue hands all waiting changes to one function, a batch at a time.
//
// The deadline is on each batch, not on each change. So a store that is only busy
// refuses nothing, and one that has stalled answers every caller at once.
type Queue struct {
	apply  func([]*Commit)
	worker sync.WaitGroup

	mu sync.Mutex
	// changed is signalled when a commit arrives or the queue closes.
	changed sync.Cond
	waiting []*Commit
	// stalled says that the batch being applied is past its deadline.
	stalled, closed bool
}

// NewQueue starts a goroutine that calls apply with each batch, until Close.
func NewQueue(apply func([]*Commit)) *Queue {
	q := &Queue{apply: apply}
	q.changed.L = &q.mu
	q.worker.Go(func() {
		for q.awaitCommit() {
			// Yield, so that goroutines that are about to commit join this batch and
			// do not need another sync of the disk.
			runtime.Gosched()
			q.run(q.takeBatch())
		}
	})
	return q
}

// awaitCommit returns false once the queue is closed and empty.
func (q *Queue) awaitCommit() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stalled = false
	for len(q.waiting) == 0 && !q.closed {
		q.changed.Wait()
	}
	return len(q.waiting) > 0
}

func (q *Queue) takeBatch() (batch []*Commit, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for ; n < min(len(q.waiting), maxBatchChanges) && bytes < maxBatchBytes; n++ {
		bytes += q.waiting[n].size()
	}
	batch = slices.Clone(q.waiting[:n])
	q.waiting = slices.Delete(q.waiting, 0, n)
	return batch, bytes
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

// run applies a batch, and answers its commits when that ends or at the deadline.
func (q *Queue) run(batch []*Commit, bytes int) {
	gaveUp := make(chan struct{})
	deadline := time.AfterFunc(store.Patience+time.Duration(bytes>>20)*timePerMiB, func() {
		q.giveUp(batch)
		close(gaveUp)
	})
	q.apply(batch)
	if !deadline.Stop() {
		<-gaveUp
		return
	}
	for _, c := range batch {
		c.answer(c.Err)
	}
}

func (q *Queue) giveUp(batch []*Commit) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range batch {
		c.answer(errOverdue)
	}
	for _, c := range q.waiting {
		c.answer(errStalled)
	}
	q.waiting, q.stalled = nil, true
}

// Commit waits until the change's batch has been applied, or a batch has stalled.
func (q *Queue) Commit(change *store.Change) error {
	if change.ID == store.Absent {
		return fmt.Errorf("%w: it has no ID", store.ErrRefused)
	}
	c := &Commit{Change: change}
	c.answered.Add(1)
	q.mu.Lock()
	switch {
	case q.closed:
		c.answer(ErrClosed)
	case q.stalled:
		c.answer(errStalled)
	default:
		q.waiting = append(q.waiting, c)
		q.changed.Signal()
	}
	q.mu.Unlock()
	if change.Queued != nil {
		change.Queued()
	}
	c.answered.Wait()
	return c.result
}

// Stalled returns the refusal that a commit would get for a stalled batch, or nil.
func (q *Queue) Stalled() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stalled {
		return errStalled
	}
	return nil
}

// Close waits for the commits under way, even stalled ones, and refuses later ones.
func (q *Queue) Close() {
	q.mu.Lock()
	q.closed = true
	q.changed.Signal()
	q.mu.Unlock()
	q.worker.Wait()
}
