package share

import (
	"slices"
	"time"
)

// A large request also keeps the store, the garbage collector and the kernel busy, and
// everyone waits for those. So while other callers are active, such work is spread out.

const (
	// activeFor is how long after its last request a caller counts as active.
	activeFor = time.Second
	// A turn of longTurn or more is followed by a rest of restRatio times its length.
	longTurn, longestRest = 5 * time.Millisecond, 5 * time.Second
	restRatio             = 6
	// How many bytes of large bodies a caller may send, and have stored, in a second.
	readRate, storeRate = 50 << 20, 10 << 20
	// unpaced is how much of a second's worth it may have at once, after a pause.
	unpaced = 250 * time.Millisecond
)

// keepIfOthersAreActive reports whether another caller has lately sent a request. If so, m.leave must follow.
func (m *Memory) keepIfOthersAreActive(c *caller) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.othersAreActive(c) {
		return false
	}
	c.users++
	return true
}

func (m *Memory) othersAreActive(c *caller) bool {
	return slices.ContainsFunc(m.latest[:], func(a arrival) bool { return a.caller != c.id && time.Since(a.at) < activeFor })
}

// arrival is a caller's latest request.
type arrival struct {
	caller string
	at     time.Time
}

func (m *Memory) noteArrival(callerID string) {
	if m.latest[0].caller != callerID {
		m.latest[1] = m.latest[0]
	}
	m.latest[0] = arrival{callerID, time.Now()}
}

// PaceReading is called with each part of a large body that has arrived, or is about to be copied.
func (l *Lease) PaceReading(size int) { l.pace(time.Duration(size) * time.Second / readRate) }

// PaceStoring is called with each piece of a large body, and each large answer, that is to be stored.
func (l *Lease) PaceStoring(size int) { l.pace(time.Duration(size) * time.Second / storeRate) }

// pace lets all of a caller's requests together do no more than one slot's work in each slot.
func (l *Lease) pace(slot time.Duration) {
	m, c := l.memory, l.caller
	m.mu.Lock()
	var pause time.Duration
	if m.othersAreActive(c) {
		pause = max(time.Until(c.pacedUntil), -unpaced) + slot
		c.pacedUntil = time.Now().Add(pause)
	}
	m.mu.Unlock()
	if pause > time.Millisecond {
		time.Sleep(pause)
	}
}
