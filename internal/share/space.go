package share

import (
	"context"
	"sync"
	"time"

	"toolgate/internal/store"
)

// caution is how many times over an agent's bytes count until the store has been measured with them in it.
const caution = 2

// Space shares out the last fifth of the store. Until that is reached anyone may store
// anything. From then on an agent may add only as much as it leaves free, so one that floods
// stops at nine tenths, and what the others had stored before does not count against them.
//
// It is an estimate that one process keeps in memory, since a stored count would make all
// of an agent's writes wait for one record. It is safe for concurrent use.
type Space struct {
	room func(context.Context) (store.Room, error)

	mu         sync.Mutex
	measuredAt time.Time
	// free is what was last measured, less an allowance for what has been added since.
	free, lastFifth int64
	// added has what each agent has stored since the store held base, and promised what it is about to.
	added, promised   map[string]int64
	base, allPromised int64
}

// NewSpace returns a Space that allows anything until Measure has been called.
func NewSpace(room func(context.Context) (store.Room, error)) *Space {
	return &Space{room: room, free: store.Unbounded, base: store.Unbounded, added: map[string]int64{}, promised: map[string]int64{}}
}

// Allows reports whether an agent's share has room for size more bytes, by the figures
// at hand. It is for something so small that it may go ahead of what has been promised.
func (s *Space) Allows(agent string, size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fits(s.added[agent]+size, s.free-size)
}

// fits reports whether an agent may have added this much, if that leaves so much free.
func (s *Space) fits(added, left int64) bool {
	return left >= s.lastFifth || min(added, s.lastFifth-left) <= left
}

func (s *Space) fitsBesidePromises(agent string, size int64) bool {
	own := s.promised[agent]
	return s.fits(s.added[agent]+own+size, s.free-s.allPromised-(caution-1)*own-size)
}

// Add counts bytes that have been stored for an agent.
func (s *Space) Add(agent string, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.added[agent] += size
	s.free -= caution * size
}

// Promise is room that has been set aside for an agent. Its methods accept nil, and only the first to be called counts.
type Promise struct {
	space *Space
	agent string
	size  int64
}

// Promise sets room aside until what it is for is in the store, or returns nil if the agent's
// share has none. It asks the store before it says no, since room may just have been made.
func (s *Space) Promise(ctx context.Context, agent string, size int64) *Promise {
	if room := s.setAside(agent, size); room != nil {
		return room
	}
	s.Measure(ctx)
	return s.setAside(agent, size)
}

func (s *Space) setAside(agent string, size int64) *Promise {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.fitsBesidePromises(agent, size) {
		return nil
	}
	s.promised[agent], s.allPromised = s.promised[agent]+size, s.allPromised+size
	return &Promise{s, agent, size}
}

// Release gives the room back.
func (p *Promise) Release() { p.end(false) }

// Stored counts the room as used.
func (p *Promise) Stored() { p.end(true) }

func (p *Promise) end(stored bool) {
	if p == nil {
		return
	}
	s := p.space
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promised[p.agent], s.allPromised = s.promised[p.agent]-p.size, s.allPromised-p.size
	if stored {
		s.added[p.agent], s.free, s.measuredAt = s.added[p.agent]+p.size, s.free-p.size, time.Time{}
	}
	p.size = 0
}

// Measure asks the store for its own figures, unless it has only just been asked.
func (s *Space) Measure(ctx context.Context) {
	const atMostEvery = 10 * time.Millisecond
	s.mu.Lock()
	recent := time.Since(s.measuredAt) < atMostEvery
	if !recent {
		s.measuredAt = time.Now()
	}
	s.mu.Unlock()
	if recent {
		return
	}
	if room, err := s.room(ctx); err == nil { // a store that fails here fails its commits too
		s.correct(room)
	}
}

// correct takes new figures. If the store has grown by less than the agents have
// added, retention has been at work, and each is taken to have lost the same fraction.
func (s *Space) correct(room store.Room) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free, s.lastFifth = room.Free, (room.Used+room.Free)/5
	if s.base = min(s.base, room.Used); room.Free >= s.lastFifth {
		s.base = room.Used + room.Free - s.lastFifth
	}
	var all int64
	for _, added := range s.added {
		all += added
	}
	if grown := max(room.Used-s.base, 0); all > grown {
		for agent, added := range s.added {
			s.added[agent] = int64(float64(added) * float64(grown) / float64(all))
		}
	}
}
