package txn

import (
	"slices"
	"sync/atomic"
	"time"

	"toolgate/internal/store"
)

// A change to a hot record need not wait for the one before it to be durable. It takes the
// record as that change will leave it, and expects that change's ID as its version. The store
// applies changes in order, so the two can share a sync, and if the first fails the second is
// a conflict. Nothing remembered here is believed until a commit or a read has confirmed it.

const (
	// established is the length from which a chain suggests that no other process is changing its record.
	established = 4
	// maxRemembered is the size of the largest value that a link keeps. With one link for each turn, that bounds memory.
	maxRemembered = 8 << 10
)

// chain is a series of this process's changes to one hot record, each built on the one before.
type chain struct {
	key store.Key
	// base is the version that the first change was built on.
	base store.Version
	// losses counts the chains in a row, just before this one, that lost their first change to another process.
	losses int
	// length counts its changes, and asked says that it has asked others to yield. The record's turn guards both.
	length  int64
	asked   bool
	applied atomic.Int64
	// broken says that one of its changes has failed, and so will all after that one.
	broken atomic.Bool
	// yieldUntil is set once another process has asked for the record; see rivals.go.
	yieldUntil atomic.Pointer[time.Time]
}

// mayGrow reports whether another change may join the chain without waiting. A chain may have only
// one more change under way than it has had applied. So a failure never wastes more work than the chain
// has done, and where most changes fail, as among many retries, they go one at a time.
func (c *chain) mayGrow() bool {
	return !c.hasEnded() && c.length <= 2*c.applied.Load()
}

func (c *chain) hasEnded() bool { return c.broken.Load() || c.yieldUntil.Load() != nil }

// link is one change of a chain.
type link struct {
	chain  *chain
	commit *commit
	// record is as the change leaves it. If tooLarge, it has no value.
	record   store.Record
	tooLarge bool
}

// hotRead is a hot record that a run has read, with the chain that a change to it would join.
type hotRead struct {
	turn  *turn
	chain *chain
}

// readHot takes a hot record's turn, and returns the record as this process's latest change leaves it.
func (tx *Tx) readHot(key store.Key) store.Record {
	if tx.takeTurn(key); tx.err != nil {
		return store.Record{}
	}
	t := tx.db.turns.of(key)
	last := t.last.Load()
	if last != nil && last.chain.key == key && tx.mayBuildOn(last) {
		tx.hot = append(tx.hot, hotRead{t, last.chain})
		tx.builtOn, tx.remembered = append(tx.builtOn, last.commit), true
		return last.record
	}
	if last != nil {
		// The store is behind until then. If the turn has passed to another key, this one may be in that commit too.
		tx.wait(last.commit.await)
	}
	if last == nil || last.chain.key != key {
		found := tx.read(key)
		tx.hot = append(tx.hot, hotRead{t, &chain{key: key, base: found.Version}})
		return found
	}
	tx.yieldOrAsk(last.chain)
	found := tx.read(key)
	if tx.err == nil && found.Version != last.record.Version {
		t.last.Store(nil) // or runs that only read the record would go on guessing wrong
	}
	tx.hot = append(tx.hot, hotRead{t, last.chainFrom(found.Version)})
	return found
}

// mayBuildOn reports whether a run may take a record from a link. Once the link's commit
// has ended that only saves a read, at the risk of a conflict with another process.
func (tx *Tx) mayBuildOn(l *link) bool {
	if l.tooLarge || !l.chain.mayGrow() {
		return false
	}
	return !l.commit.hasEnded() || tx.optimistic && l.chain.applied.Load() >= established
}

// chainFrom returns the chain for the change after l, given the version that the store has now.
func (l *link) chainFrom(stored store.Version) *chain {
	c := l.chain
	if stored == l.record.Version && !c.hasEnded() {
		return c
	}
	next := &chain{key: c.key, base: stored}
	if c.applied.Load() == 0 && stored != c.base {
		next.losses = c.losses + 1
	}
	return next
}

// remembersPresent reports whether this process's latest change to a hot record has put it.
func (db *DB) remembersPresent(key store.Key) bool {
	last := db.turns.of(key).last.Load()
	return last != nil && last.chain.key == key && last.record.Version != store.Absent
}

// awaitBuiltOn waits for the changes that the run has built on, so that the store shows them to its later reads.
func (tx *Tx) awaitBuiltOn() {
	for _, earlier := range tx.builtOn {
		tx.wait(earlier.await)
		if earlier.err != nil {
			tx.Fail(store.ErrConflict)
		}
	}
}

// extendChains adds the run's change to the chain of each hot record that it changes.
func (tx *Tx) extendChains(c *commit) {
	for _, read := range tx.hot {
		l, key := &link{chain: read.chain, commit: c}, read.chain.key
		if i := slices.IndexFunc(tx.change.Puts, func(p store.Put) bool { return p.Key == key }); i >= 0 {
			value := tx.change.Puts[i].Value
			if l.record.Version, l.tooLarge = tx.change.ID, len(value) > maxRemembered; !l.tooLarge {
				l.record.Value = value
			}
		} else if !slices.Contains(tx.change.Deletes, key) {
			continue
		}
		read.chain.length++
		c.chains = append(c.chains, read.chain)
		read.turn.last.Store(l)
	}
}
