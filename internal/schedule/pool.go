package schedule

import (
	"context"
	"sync"
)

// Pool runs the slow part of a job, so that its lane need not wait for it. Its
// workers are counted for each peer, such as an upstream, so that one peer that
// hangs delays no other.
type Pool struct {
	life    *Lifetime
	perPeer int

	mu sync.Mutex
	// running has the IDs of the records being worked on, by peer.
	running map[string]map[string]bool
}

// NewPool returns a Pool that runs at most perPeer things at once for each peer.
func NewPool(life *Lifetime, perPeer int) *Pool {
	return &Pool{life: life, perPeer: perPeer, running: map[string]map[string]bool{}}
}

// Offer starts run for a record, unless it is already running for that record or
// the peer's workers are all busy. Nothing is queued: the record is still due, so
// its lane offers it again on the next pass.
func (p *Pool) Offer(peer, id string, run func(ctx context.Context, id string) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running[peer][id] || len(p.running[peer]) == p.perPeer {
		return
	}
	started := p.life.Start(func() {
		defer p.finish(peer, id)
		p.life.LogFailure(run(p.life.Alive(), id))
	})
	if !started {
		return
	}
	if p.running[peer] == nil {
		p.running[peer] = map[string]bool{}
	}
	p.running[peer][id] = true
}

func (p *Pool) finish(peer, id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.running[peer], id); len(p.running[peer]) == 0 {
		delete(p.running, peer)
	}
}
