package schedule

import (
	"context"
	"sync"
)

// Pool runs the slow part of a job, so that its lane need not wait for it.
type Pool struct {
	life *Lifetime
	size int

	mu      sync.Mutex
	running map[string]bool
}

// NewPool returns a Pool that runs at most size things at once.
func NewPool(life *Lifetime, size int) *Pool {
	return &Pool{life: life, size: size, running: map[string]bool{}}
}

// Offer starts run for a record, unless it is already running for that record
// or the pool is full. Nothing is queued: the record is still due, so its lane
// offers it again on the next pass.
func (p *Pool) Offer(id string, run func(ctx context.Context, id string) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running[id] || len(p.running) == p.size {
		return
	}
	started := p.life.Start(func() {
		p.life.LogFailure(run(p.life.Alive(), id))
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.running, id)
	})
	if started {
		p.running[id] = true
	}
}
