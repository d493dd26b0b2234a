// Package share keeps one caller from taking what the others need: memory, time to
// judge requests, connections, and room in the store.
package share

import (
	"cmp"
	"context"
	"sync"
	"time"

	"toolgate/internal/refusal"
)

const (
	// requestCost is about what an open request takes before it has a body: its
	// connection's buffers, and the stacks of its goroutines.
	requestCost = 32 << 10
	// ordinaryHead is how much of a request's line and headers is part of that.
	ordinaryHead = 4 << 10
	// smallRequest is what a request may hold and still use the last part of its caller's share.
	smallRequest = 256 << 10
	// maxBeyond is how many requests, each of another caller, may be beyond their shares at once.
	maxBeyond = 2
	// freeRequests are not charged requestCost, so that a small limit still lets many run at once.
	freeRequests = 256
)

// retryAdvice ends each refusal, which may be of a retry.
const retryAdvice = " An earlier attempt may have run: send the same request, under the same key, again shortly."

var errNoMemory = refusal.New(refusal.Overloaded, "This caller's open requests have used its share of the gateway's memory."+retryAdvice)

// Memory shares out the memory that requests hold. A caller may take more only while
// as much as it then holds stays free. So one alone gets half, a second a quarter, and
// there is always some left for the next. One request at a time may go beyond its caller's
// share, so that the largest can run under any limit, and requests that have each taken
// part of what they need cannot all wait for each other. The zero Memory is ready for concurrent use.
type Memory struct {
	mu      sync.Mutex
	callers map[string]*caller
	// total is the sum of the callers' counted.
	total int64
	// open counts the leases, and beyond those that are beyond their shares.
	open, beyond int
	// latest are the last two callers to have sent a request.
	latest [2]arrival
}

// caller is one that has requests open.
type caller struct {
	id string
	// users counts its leases, and its turns that are resting.
	users int
	held  int64
	// beyond is its one request, if any, that has gone beyond its share.
	beyond *Lease
	// counted is what the other callers must leave room for: held, without that request.
	counted int64
	// freedAt is when it last gave back more than a small request holds.
	freedAt time.Time
	// announced is what its large bodies, on their way in, have said that they will take.
	announced int64
	// These have an element for each request whose turn it is.
	turns, storing chan struct{}
	// pacedUntil is when the large bodies that it has been let to move would be through.
	pacedUntil time.Time
	bodies     map[string]*sharedBody
}

// Lease is what one request holds. Only one goroutine may take and end its turns.
type Lease struct {
	memory   *Memory
	caller   *caller
	limit    int64
	held     int64
	released bool

	// turnBegan is zero unless it is the request's turn. WorkEnded is set once it only waits.
	turnBegan, workEnded time.Time
	shared               *sharedBody
	// outlivedBy is closed when work that the request began is over.
	outlivedBy <-chan struct{}
}

// Open begins a request whose line and headers have this size. Limit is for all
// callers together. The error is a refusal. Close must follow unless there is one.
func (m *Memory) Open(callerID string, headSize, limit int64) (*Lease, error) {
	m.mu.Lock()
	c := m.callers[callerID]
	if c == nil {
		c = &caller{id: callerID, turns: make(chan struct{}, turnsPerCaller()), storing: make(chan struct{}, 1)}
		if m.callers == nil {
			m.callers = map[string]*caller{}
		}
		m.callers[callerID] = c
	}
	c.users++
	m.noteArrival(callerID)
	cost := max(headSize-ordinaryHead, 0)
	if m.open++; m.open > freeRequests {
		cost += max(requestCost, limit/maxConnections())
	}
	l := &Lease{memory: m, caller: c, limit: limit}
	admitted := cost == 0 || l.fitsShare(cost)
	if admitted {
		l.add(cost)
	}
	m.mu.Unlock()
	if !admitted {
		l.Close()
		return nil, errNoMemory
	}
	return l, nil
}

// Take counts memory that the request is about to use, or returns a refusal.
func (l *Lease) Take(size int64) error {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	if !l.tryAdd(size) {
		return errNoMemory
	}
	return nil
}

// Held is what the request holds now.
func (l *Lease) Held() int64 {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	return l.held
}

// Count is Take for memory that is in use already, or with a negative size, no longer is.
// If that is more than the caller's share, its next requests are refused.
func (l *Lease) Count(size int64) {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	l.add(size)
}

// await polls until ready, which is called with the lock held, returns true. It returns
// false once ctx has ended, or giveUp returns true for when the caller last freed memory.
func (l *Lease) await(ctx context.Context, ready func() bool, giveUp func(freedAt time.Time) bool) bool {
	const pollEvery = 10 * time.Millisecond
	for ; ; time.Sleep(pollEvery) {
		l.memory.mu.Lock()
		found, freedAt := ready(), l.caller.freedAt
		l.memory.mu.Unlock()
		if found || ctx.Err() != nil || giveUp(freedAt) {
			return found
		}
	}
}

// awaitRoom is await for a request that can still be refused, and has waited since began.
// It gives up soon, unless the caller's other large requests keep ending.
func (l *Lease) awaitRoom(ctx context.Context, began time.Time, hasRoom func() bool) error {
	const patience = time.Second
	if l.await(ctx, hasRoom, func(freedAt time.Time) bool {
		return time.Since(began) > longestWait || min(time.Since(began), time.Since(freedAt)) > patience
	}) {
		return nil
	}
	return cmp.Or(ctx.Err(), error(errNoMemory))
}

// tryAdd, and the functions after it up to recount, need the lock.
func (l *Lease) tryAdd(size int64) bool {
	fits := size <= 0 || l.fitsShare(size) || l.mayGoBeyond()
	if fits {
		l.add(size)
	}
	return fits
}

// fitsShare reports whether the request may hold size more. Large requests leave
// the last of a share to small ones, so that an agent's uploads do not stop its other calls.
func (l *Lease) fitsShare(size int64) bool {
	held, others := l.caller.counted+size, l.memory.total-l.caller.counted
	if l.held+size > smallRequest {
		held += l.limit / 32
	}
	return held <= l.limit-others-held
}

func (l *Lease) mayGoBeyond() bool {
	return l.caller.beyond == l || l.caller.beyond == nil && l.memory.beyond < maxBeyond
}

func (l *Lease) add(size int64) {
	if l.released {
		return // by work that has outlasted the request
	}
	l.held += size
	l.addToCaller(size)
}

// addToCaller also works out whether the request is now beyond its share.
func (l *Lease) addToCaller(size int64) {
	m, c := l.memory, l.caller
	if c.held += size; size < -2*requestCost {
		c.freedAt = time.Now()
	}
	wasBeyond := c.beyond == l
	if wasBeyond {
		c.beyond, m.beyond = nil, m.beyond-1
	}
	l.recount()
	if (size > 0 || wasBeyond && l.held > smallRequest) && !l.fitsShare(0) && l.mayGoBeyond() {
		c.beyond, m.beyond = l, m.beyond+1
		l.recount()
	}
}

func (l *Lease) recount() {
	c := l.caller
	counted := c.held
	if c.beyond != nil {
		counted -= c.beyond.held
	}
	l.memory.total, c.counted = l.memory.total+counted-c.counted, counted
}

// HoldUntil keeps the request's memory counted after Close, until over is closed.
func (l *Lease) HoldUntil(over <-chan struct{}) { l.outlivedBy = over }

// Close gives back all that the request holds.
func (l *Lease) Close() {
	l.EndTurn()
	if l.outlivedBy == nil {
		l.release()
		return
	}
	select {
	case <-l.outlivedBy:
		l.release()
	default:
		go func() {
			<-l.outlivedBy
			l.release()
		}()
	}
}

func (l *Lease) release() {
	m := l.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	l.leaveBody()
	l.add(-l.held)
	l.released = true
	m.open--
	m.leave(l.caller)
}

func (m *Memory) leave(c *caller) {
	if c.users--; c.users == 0 {
		delete(m.callers, c.id)
	}
}
