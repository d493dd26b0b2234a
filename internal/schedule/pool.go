package schedule

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// startSpacing is the least time between two starts for one peer, so that a
// backlog does not reach it in a burst.
const startSpacing = 5 * time.Millisecond

// Pool runs the part of a job that waits on the network, so that its lane need
// not. Each peer, such as an upstream, has its own queue and its own workers, so
// one that hangs delays no other. A free worker goes to the owner, such as an agent,
// that has fewest, so that one owner's backlog does not come before another's work.
//
// A queue is only a short cut. Its records stay due in the store, so they are
// offered again after a restart, and another replica may get to them first.
type Pool struct {
	life    *Lifetime
	perPeer int

	mu    sync.Mutex
	peers map[string]*peer
	// queued and running have the IDs of records. One that is in both runs again when it ends.
	queued, running map[string]bool
}

type peer struct {
	queue     []work
	running   int
	byOwner   map[string]int
	nextStart time.Time
}

type work struct {
	owner, id string
	run       func(ctx context.Context, id string) error
}

// NewPool returns a Pool that runs at most perPeer things at once for each peer.
func NewPool(life *Lifetime, perPeer int) *Pool {
	return &Pool{life: life, perPeer: perPeer, peers: map[string]*peer{}, queued: map[string]bool{}, running: map[string]bool{}}
}

// Queued reports whether a record is waiting for its turn, so that its job need not even read it.
func (p *Pool) Queued(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queued[id]
}

// Offer queues run for a record, unless that is queued already. It never runs twice
// at once for one record. By its turn the record may have changed, so run must read it afresh.
func (p *Pool) Offer(peerName, owner, id string, run func(ctx context.Context, id string) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queued[id] {
		return
	}
	to := p.peers[peerName]
	if to == nil {
		to = &peer{byOwner: map[string]int{}}
		p.peers[peerName] = to
	}
	p.queued[id], to.queue = true, append(to.queue, work{owner, id, run})
	p.startWaiting(to)
}

// startWaiting gives a peer's free workers the next of its queue. The caller holds p.mu.
func (p *Pool) startWaiting(to *peer) {
	for to.running < p.perPeer {
		i := p.nextOf(to)
		if i < 0 {
			return
		}
		next, pause := to.queue[i], max(time.Until(to.nextStart), 0)
		if !p.life.Start(func() { p.runAfter(pause, to, next) }) {
			return
		}
		to.queue = slices.Delete(to.queue, i, i+1)
		to.byOwner[next.owner]++
		to.running, to.nextStart = to.running+1, time.Now().Add(pause+startSpacing)
		delete(p.queued, next.id)
		p.running[next.id] = true
	}
}

// nextOf finds the oldest work of the owners that have fewest workers, or returns -1.
func (p *Pool) nextOf(to *peer) int {
	next, fewest := -1, to.running+1
	for i := 0; i < len(to.queue) && fewest > 0; i++ {
		if w := to.queue[i]; to.byOwner[w.owner] < fewest && !p.running[w.id] {
			next, fewest = i, to.byOwner[w.owner]
		}
	}
	return next
}

func (p *Pool) runAfter(pause time.Duration, from *peer, w work) {
	select {
	case <-time.After(pause):
		if err := w.run(p.life.Alive(), w.id); !errors.Is(err, ErrLeftToOthers) {
			p.life.LogFailure(err)
		}
	case <-p.life.Draining():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	from.running--
	if from.byOwner[w.owner]--; from.byOwner[w.owner] == 0 {
		delete(from.byOwner, w.owner)
	}
	delete(p.running, w.id)
	for _, to := range p.peers { // the record may be queued for another peer by now
		p.startWaiting(to)
	}
}
