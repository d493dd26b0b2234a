// Package guard commits what the rules, approvals and sagas decide, sends what
// may be sent, and runs the work that comes due. It knows no listener.
//
// A write flows forward once:
//
//	judge → admit (commit) → [hold, decide, spend] → send → settle (commit) → answer
package guard

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

// Options are the parts that a Guard works with.
type Options struct {
	Store  store.Store
	Vault  *vault.Vault
	Ledger *ledger.Ledger
	Policy *Policy
	Log    zerolog.Logger

	// Console is where notifications link to, unless the config says.
	Console string
}

// Guard is safe for concurrent use. Everything it must remember is in the
// store, so any number of them can share one.
type Guard struct {
	db       *txn.DB
	ledger   *ledger.Ledger
	log      zerolog.Logger
	policy   atomic.Pointer[Policy]
	hasher   *request.Hasher
	digests  *digester
	recorder recorder

	// unrecorded holds the calls whose agents have been told that the outcome is
	// unknown, while the store still has them as sending.
	unrecorded twinSet

	courier   courier
	readiness readiness

	// serving ends when draining begins, and life when the guard closes.
	serving, life context.Context
	drain, kill   context.CancelFunc
	// gate orders new work against the start of draining.
	gate sync.RWMutex
	// work counts what draining waits for, and loops what closing waits for.
	work, loops sync.WaitGroup
}

// Start recovers what an earlier process left in flight, and begins running
// due work.
func Start(ctx context.Context, opts Options) (*Guard, error) {
	fingerprints := opts.Vault.Key(vault.Fingerprints)
	g := &Guard{
		db:      txn.New(opts.Store, opts.Vault),
		ledger:  opts.Ledger,
		log:     opts.Log,
		hasher:  request.NewHasher(fingerprints[:]),
		digests: newDigester(opts.Vault.Key(vault.Digests)),
	}
	g.life, g.kill = context.WithCancel(context.Background())
	g.serving, g.drain = context.WithCancel(g.life)
	err := g.adopt(ctx, opts.Policy, ledger.Started, ledger.PolicyLoaded)
	if err == nil && opts.Store.Exclusive() {
		err = g.recoverFlights(ctx)
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	for _, lane := range []txn.Lane{txn.Sends, txn.Timers, txn.Sweeps} {
		g.loops.Go(func() { g.runLane(lane) })
	}
	g.loops.Go(g.runRecorder)
	g.startCourier(opts.Console)
	return g, nil
}

// enter counts a piece of work that draining must wait for, unless it has begun.
func (g *Guard) enter() bool {
	g.gate.RLock()
	defer g.gate.RUnlock()
	if g.serving.Err() != nil {
		return false
	}
	g.work.Add(1)
	return true
}

// Drain refuses new writes, releases waiting requests, and returns once every
// send has finished and is recorded, or ctx ends.
func (g *Guard) Drain(ctx context.Context) {
	g.gate.Lock()
	g.drain()
	g.gate.Unlock()
	stop := context.AfterFunc(ctx, g.kill)
	defer stop()
	g.work.Wait()
}

// Close cuts off whatever is still being sent, and writes the last entries.
func (g *Guard) Close() {
	g.kill()
	g.Drain(g.life)
	g.loops.Wait()
	g.Flush()
	if p := g.Policy(); p != nil {
		p.close()
	}
}

// Draining is closed once the guard takes no new work.
func (g *Guard) Draining() <-chan struct{} { return g.serving.Done() }
