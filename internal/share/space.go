package share

import (
	"context"
	"sync"
	"time"

	"toolgate/internal/store"
)

// spaceRatio is how many times the store's free room one agent may hold. Alone, it
// is stopped when the store is nine tenths full, which is after the warning.
const spaceRatio = 9

// Space shares out the store. It is an estimate that one process keeps in memory,
// since a stored count would make all of an agent's writes wait for one record.
// It is safe for concurrent use.
type Space struct {
	room func(context.Context) (store.Room, error)

	mu         sync.Mutex
	measuredAt time.Time
	// free is what was last measured, less an allowance for what has been added since.
	free int64
	// held is by agent. It has only what this process has stored.
	held map[string]int64
}

// NewSpace returns a Space that allows anything until Measure has been called.
func NewSpace(room func(context.Context) (store.Room, error)) *Space {
	return &Space{room: room, free: store.Unbounded, held: map[string]int64{}}
}

// Allows reports whether an agent's share has room for size more bytes.
func (s *Space) Allows(agent string, size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[agent]+size <= spaceRatio*(s.free-size)
}

// Add counts bytes that have been stored for an agent.
func (s *Space) Add(agent string, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[agent] += size
	s.free -= 2 * size // to be on the safe side of what the store adds to it, until that is measured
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
		s.correct(room.Used, room.Free)
	}
}

// correct takes new figures. If the store holds less than the agents have added,
// retention has been at work, and each is taken to have lost the same fraction.
func (s *Space) correct(used, free int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = free
	var added int64
	for _, held := range s.held {
		added += held
	}
	if added > used {
		for agent, held := range s.held {
			s.held[agent] = int64(float64(held) * float64(used) / float64(added))
		}
	}
}
