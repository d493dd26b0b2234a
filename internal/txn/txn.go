// Package txn runs transactions over typed, encrypted records: read, decide,
// commit if nothing read has changed, and otherwise start again.
package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/vault"
)

// maxRuns bounds how often one transaction starts again.
const maxRuns = 500

// ErrContended means that other transactions kept winning.
var ErrContended = fmt.Errorf("%w: the records kept changing", store.ErrUnavailable)

// DB is a store and the keys to its records.
type DB struct {
	store  store.Store
	vault  *vault.Vault
	turns  turns
	steady steadyCopies
	hub    hub
	// doubtful says that a change that ended in doubt may still be on its way to the store.
	doubtful atomic.Bool
}

// New returns a DB over s.
func New(s store.Store, v *vault.Vault) *DB {
	db := &DB{store: store.Marked(s), vault: v}
	s.Subscribe(db.hear)
	return db
}

// Tx is one run of a transaction's function. That function may run many times,
// so it must have no effect but on the Tx and on its own results.
type Tx struct {
	// Now is the time of this run, in UTC, to the millisecond.
	Now time.Time

	db     *DB
	ctx    context.Context
	change store.Change
	rows   map[store.Key]writer
	order  []writer
	turns  *heldTurns
	err    error
	// hot has the hot records that the run has read, and builtOn the commits
	// from which it took any of them, in place of the store.
	hot     []hotRead
	builtOn []*commit

	// optimistic lets ExpectAbsent and ExpectVersion skip their reads, and
	// unchecked says that one of them did.
	optimistic, unchecked bool
	// remembered says that a Hot or Steady record came from this process's memory.
	remembered bool
}

type writer interface{ write(*Tx) error }

// Now returns the time as records keep it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// Version is the version that the records put by this run will have.
func (tx *Tx) Version() store.Version { return tx.change.ID }

// Log appends a ledger entry in the same commit.
func (tx *Tx) Log(entry []byte) { tx.change.Log = append(tx.change.Log, entry) }

// UseReserve lets the commit into a store that is full; see store.Change.
func (tx *Tx) UseReserve() { tx.change.UseReserve = true }

// Fail makes the transaction commit nothing and return err, unless it has already failed.
func (tx *Tx) Fail(err error) { tx.err = cmp.Or(tx.err, err) }

// Wake announces a topic once the commit is durable.
func (tx *Tx) Wake(topic store.Topic) {
	if !slices.Contains(tx.change.Wake, topic) {
		tx.change.Wake = append(tx.change.Wake, topic)
	}
}

func (tx *Tx) expect(key store.Key, version store.Version) {
	tx.change.Expect = append(tx.change.Expect, store.Expectation{Key: key, Version: version})
}

// read returns a record from the store. A failure fails the transaction.
func (tx *Tx) read(key store.Key) store.Record {
	if tx.err != nil {
		return store.Record{}
	}
	found, err := tx.db.store.Get(tx.ctx, key)
	if tx.err = err; err != nil {
		return store.Record{}
	}
	return found[0]
}

// Update runs fn and commits what it changed. If fn returns an error, nothing
// is committed. Either way, what fn read was all true at one moment.
func (db *DB) Update(ctx context.Context, fn func(*Tx) error) error { return db.update(ctx, false, fn) }

// Optimistic is Update, but its first run trusts ExpectAbsent and ExpectVersion,
// and takes Hot and Steady records from this process's memory where it can.
func (db *DB) Optimistic(ctx context.Context, fn func(*Tx) error) error {
	return db.update(ctx, true, fn)
}

func (db *DB) update(ctx context.Context, optimistic bool, fn func(*Tx) error) error {
	if err := db.outwaitDoubt(); err != nil {
		return err
	}
	held := heldTurns{turns: &db.turns}
	defer held.release()
	conflicts := 0
	for range maxRuns {
		tx := db.newTx(ctx, &held, optimistic)
		err := tx.run(fn)
		if errors.Is(err, errWaitTurn) {
			held.await()
			continue
		}
		if errors.Is(err, errWaitedLong) {
			continue
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		optimistic = false
		if conflicts++; conflicts > 2 {
			time.Sleep(rand.N(time.Duration(min(conflicts, 20)) * time.Millisecond))
		}
	}
	return ErrContended
}

// newTx begins a run, with room for the records of an ordinary write.
func (db *DB) newTx(ctx context.Context, turns *heldTurns, optimistic bool) *Tx {
	return &Tx{
		Now: Now(), db: db, ctx: ctx, turns: turns, optimistic: optimistic,
		rows: make(map[store.Key]writer, 8), order: make([]writer, 0, 8),
		change: store.Change{ID: store.NewVersion(), Expect: make([]store.Expectation, 0, 4), Puts: make([]store.Put, 0, 3)},
	}
}

func (tx *Tx) run(fn func(*Tx) error) error {
	err := fn(tx)
	if tx.err != nil {
		return tx.failure()
	}
	for i := 0; err == nil && i < len(tx.order); i++ {
		err = tx.order[i].write(tx)
	}
	if err == nil && len(tx.change.Puts)+len(tx.change.Deletes)+len(tx.change.Log) > 0 {
		return tx.commit()
	}
	if tx.unchecked {
		return store.ErrConflict // no commit has checked what was expected
	}
	return cmp.Or(tx.recheck(), err)
}

// failure returns the error of a run that has failed. One that Fail was given may rest
// on a remembered record that the store does not have, and then the run starts again.
func (tx *Tx) failure() error {
	err := tx.err
	if !tx.remembered || errors.Is(err, errWaitTurn) || errors.Is(err, errWaitedLong) || errors.Is(err, store.ErrUnavailable) {
		return err
	}
	return cmp.Or(tx.recheck(), err)
}

// recheck is what a commit's expectations do, for a run that commits nothing:
// its decision stands only if all that it read was true, and durable, at one moment.
// If it read only the store, that moment is its last read, which need not be made again.
func (tx *Tx) recheck() error {
	earlier := tx.change.Expect
	if !tx.remembered {
		earlier = earlier[:max(0, len(earlier)-1)]
	}
	if len(earlier) == 0 {
		return nil
	}
	for _, c := range tx.builtOn {
		c.await()
	}
	keys := make([]store.Key, len(earlier))
	for i, expected := range earlier {
		keys[i] = expected.Key
	}
	found, err := tx.db.store.Get(tx.ctx, keys...)
	if err == nil && !slices.EqualFunc(earlier, found, func(e store.Expectation, r store.Record) bool { return e.Version == r.Version }) {
		return store.ErrConflict
	}
	return err
}

// Scan returns the values in a range of an index.
func (db *DB) Scan(ctx context.Context, r store.Range) ([]string, error) {
	return db.store.Scan(ctx, r)
}

// Count returns the number of members in a range of an index.
func (db *DB) Count(ctx context.Context, r store.Range) (int, error) { return db.store.Count(ctx, r) }

// Room measures how full the store is.
func (db *DB) Room(ctx context.Context) (store.Room, error) { return db.store.Room(ctx) }

// SealCursor encrypts a value of an index, so that a reader can be given it to go on
// from, though it may name a record that they may not see.
func (db *DB) SealCursor(index store.Index, value string) []byte {
	return db.vault.Seal(cursorKey(index), []byte(value))
}

// UnsealCursor fails for anything that SealCursor did not make for that index.
func (db *DB) UnsealCursor(index store.Index, cursor []byte) (string, error) {
	value, err := db.vault.Unseal(cursorKey(index), cursor)
	return string(value), err
}

// cursorKey is no record's key, since no table's prefix is a NUL.
func cursorKey(index store.Index) store.Key { return "\x00cursor " + store.Key(index) }
