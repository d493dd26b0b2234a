package txn

import (
	"errors"
	"fmt"
	"time"

	"toolgate/internal/store"
)

// recommits is how often a change whose reply was lost is offered again.
const recommits = 3

var (
	// errAborted is the result of a commit that panicked.
	errAborted = fmt.Errorf("%w: its commit was cut short", store.ErrInDoubt)
	// errOvertook stands for a conflict that is not final.
	errOvertook = fmt.Errorf("%w: the change arrived before one that it builds on", store.ErrUnavailable)
)

// commit is a change on its way to the store, as the changes that build on it see it.
type commit struct {
	chains []*chain
	// ended is closed once the fields below it are set.
	ended        chan struct{}
	err          error
	offeredAgain bool
}

func (c *commit) await() { <-c.ended }

func (c *commit) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *commit) end() {
	for _, chain := range c.chains {
		if c.err == nil {
			chain.applied.Add(1)
		} else {
			chain.broken.Store(true)
		}
	}
	close(c.ended)
}

// commit applies the run's change, and passes its turns on as soon as the store has queued that.
func (tx *Tx) commit() error {
	if len(tx.hot) == 0 {
		return tx.db.Commit(&tx.change)
	}
	c := &commit{ended: make(chan struct{}), err: errAborted}
	defer c.end()
	tx.extendChains(c)
	// Nothing may build on a chain's first change yet. Keeping its turn saves the
	// transaction's place in line, should another process win the race for the record.
	var kept []int
	for _, chain := range c.chains {
		if chain.length == 1 {
			kept = append(kept, turnIndex(chain.key))
		}
	}
	tx.change.Queued = func() { tx.turns.releaseAllBut(kept) }
	c.offeredAgain, c.err = tx.db.offer(&tx.change, tx.builtOn)
	return c.err
}

// Commit applies a change, offering it again while its fate is unknown. After any
// error but store.ErrInDoubt it was not applied.
func (db *DB) Commit(change *store.Change) error {
	_, err := db.offer(change, nil)
	return err
}

// offer is Commit for a change that expects the versions which some earlier ones are to write.
//
// A conflict is final only if those were applied before it, or never will be. Otherwise a copy
// of the change that a store has sent and lost track of could still find its expectations met.
func (db *DB) offer(change *store.Change, builtOn []*commit) (offeredAgain bool, err error) {
	err = db.store.Commit(change)
	if err == nil || errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrBehind) {
		return false, err
	}
	final := errors.Is(err, store.ErrConflict)
	for _, earlier := range builtOn {
		if earlier.await(); errors.Is(earlier.err, store.ErrInDoubt) {
			db.doubtful.Store(true)
			return false, earlier.err
		}
		final = final && (earlier.err != nil || !earlier.offeredAgain)
	}
	if final {
		return false, err
	}
	if errors.Is(err, store.ErrConflict) {
		err = errOvertook // a caller that saw a conflict in the error would run again
	}
	for try := range recommits {
		time.Sleep(time.Duration(try) * 50 * time.Millisecond)
		// A conflict is an answer too: had the change been applied, the store
		// would have recognised its ID.
		if err := db.store.Commit(change); err == nil || errors.Is(err, store.ErrConflict) {
			return true, err
		}
	}
	db.doubtful.Store(true)
	return true, fmt.Errorf("%w: %w", store.ErrInDoubt, err)
}

// outwaitDoubt keeps a transaction from reading ahead of a change that ended in doubt.
// A stalled disk may yet apply a claim, and whoever sets out to release that claim must
// find it. Commits keep their order, so an empty one that succeeds has come after it.
func (db *DB) outwaitDoubt() error {
	if !db.doubtful.Load() {
		return nil
	}
	err := db.store.Commit(&store.Change{ID: store.NewVersion(), UseReserve: true})
	if err == nil {
		db.doubtful.Store(false)
	}
	return err
}
