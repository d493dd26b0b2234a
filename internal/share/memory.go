// Package share keeps one caller from taking what the others need: memory, time to
// judge requests, connections, and room in the store.
package share

import (
	"context"
	"sync"
	"time"

	"toolgate/internal/refusal"
)

const (
	// requestCost is about what an open request takes before it has a body: its
	// connection's buffers, and the stacks of its goroutines.
	requestCost = 32 << 10
	// freeRequests are not charged that, so that a small limit still lets many run at once.
	freeRequests = 256
)

// retryAdvice ends each refusal, which may be of a retry.
const retryAdvice = " An earlier attempt may have run: send the same request, under the same key, again shortly."

var errNoMemory = refusal.New(refusal.Overloaded, "This caller's open requests have used its share of the gateway's memory."+retryAdvice)

// Memory shares out the memory that requests hold. A caller may take more only while
// as much as it then holds stays free. So one alone gets half, a second a quarter, and
// there is always some left for the next. The zero Memory is ready for concurrent use.
type Memory struct {
	mu      sync.Mutex
	callers map[string]*caller
	// total is the sum of the callers' counted.
	total int64
	open  int
	// latest are the last two callers to have sent a request.
	latest [2]arrival
}

// caller is one that has requests open.
type caller struct {
	id string
	// users counts its leases, and its turns that are resting.
	users int
	held  int64
	// counted is held, up to half of the limit. What one large request takes beyond that shuts nobody else out.
	counted int64
	// freedAt is when it last gave back more than a small request holds.
	freedAt time.Time
	// announced is what its large bodies, on their way in, have said that they will take.
	announced int64
	turns     chan struct{}
	// readBy is when what it has sent of large bodies would have arrived at readRate.
	readBy time.Time
	bodies map[string]*sharedBody
}

// Lease is what one request holds. Its methods are for one goroutine at a time.
type Lease struct {
	memory *Memory
	caller *caller
	limit  int64
	held   int64

	// turnBegan is zero unless it is the request's turn.
	turnBegan time.Time
	shared    *sharedBody
	// outlivedBy is closed when work that the request began is over.
	outlivedBy <-chan struct{}
}

// Open begins a request whose line and headers have this size. Limit is for all
// callers together. The error is a refusal. Close must follow unless there is one.
func (m *Memory) Open(callerID string, headSize, limit int64) (*Lease, error) {
	const ordinaryHead = 4 << 10
	m.mu.Lock()
	c := m.callers[callerID]
	if c == nil {
		c = &caller{id: callerID, turns: make(chan struct{}, turnsPerCaller())}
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
	m.mu.Unlock()

	l := &Lease{memory: m, caller: c, limit: limit}
	if err := l.Take(cost); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Take counts memory that the request is about to use, or returns a refusal.
func (l *Lease) Take(size int64) error {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	if size > 0 && !l.fits(size) {
		return errNoMemory
	}
	l.add(size)
	return nil
}

// Count is Take for memory that is in use already, or with a negative size, no longer is.
// If that is more than the caller's share, its next requests are refused.
func (l *Lease) Count(size int64) {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	l.add(size)
}

// awaitRoom waits until hasRoom, which is called with the lock held, returns true. It gives up
// soon, unless the caller's other large requests keep ending. Began is when the request began to wait.
func (l *Lease) awaitRoom(ctx context.Context, began time.Time, hasRoom func() bool) error {
	const pollEvery, patience = 10 * time.Millisecond, time.Second
	for ; ctx.Err() == nil; time.Sleep(pollEvery) {
		l.memory.mu.Lock()
		found, freedAt := hasRoom(), l.caller.freedAt
		l.memory.mu.Unlock()
		if found {
			return nil
		}
		if waited := time.Since(began); waited > longestWait || min(waited, time.Since(freedAt)) > patience {
			return errNoMemory
		}
	}
	return ctx.Err()
}

func (l *Lease) fits(size int64) bool { return l.fitsShare(size) || l.isAlone() }

func (l *Lease) fitsShare(size int64) bool {
	held := l.caller.held + size
	return held <= l.limit-l.heldByOthers()-held
}

// isAlone reports whether the request may go beyond its share, as the largest must be
// able to under any limit: its caller holds little else, and the others less than half.
func (l *Lease) isAlone() bool {
	return l.caller.held-l.held <= l.limit/16 && l.heldByOthers() < l.limit/2
}

func (l *Lease) heldByOthers() int64 { return l.memory.total - l.caller.counted }

func (l *Lease) add(size int64) {
	l.held += size
	l.addToCaller(size)
}

func (l *Lease) addToCaller(size int64) {
	c := l.caller
	if c.held += size; size < -2*requestCost {
		c.freedAt = time.Now()
	}
	counted := min(c.held, l.limit/2)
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
	m.open--
	m.leave(l.caller)
}

func (m *Memory) leave(c *caller) {
	if c.users--; c.users == 0 {
		delete(m.callers, c.id)
	}
}
