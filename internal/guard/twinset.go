package guard

import (
	"sync"

	"toolgate/internal/request"
)

// twinSet is twin digests that only this process knows of.
type twinSet struct {
	mu     sync.RWMutex
	counts map[request.Digest]int
}

func (s *twinSet) add(twin request.Digest) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[request.Digest]int{}
	}
	s.counts[twin]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.counts[twin]--; s.counts[twin] == 0 {
			delete(s.counts, twin)
		}
	}
}

func (s *twinSet) has(twin request.Digest) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.counts[twin] > 0
}
