// Package change commits changes to calls and sagas, each together with all
// that follows from it: counts, budgets, blocked writes, notifications and the
// ledger entry. What to change is decided elsewhere.
package change

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/share"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// DB is a gateway's records and ledger, and the setup under which they change.
// It is safe for concurrent use.
type DB struct {
	// Records is for reading outside a transaction.
	Records *txn.DB
	Ledger  *ledger.Ledger
	Digests *records.Digester
	// Space is what each agent may still store.
	Space *share.Space

	log     zerolog.Logger
	setup   atomic.Pointer[active.Setup]
	pending pendingEntries
	member  *membership
	pauses  pauseCopy
}

// NewDB returns a DB that has no setup yet. Call Adopt and ReadPauses first.
func NewDB(stored *txn.DB, book *ledger.Ledger, digests *records.Digester, log zerolog.Logger) *DB {
	db := &DB{Records: stored, Ledger: book, Digests: digests, Space: share.NewSpace(stored.Room), log: log, pending: pendingEntries{gaps: map[string]*ledger.Entry{}}}
	db.pauses.latest.Store(&KnownPauses{Outdated: make(chan struct{})})
	return db
}

// Setup returns the setup in force.
func (db *DB) Setup() *active.Setup { return db.setup.Load() }

// Config returns the config in force.
func (db *DB) Config() *config.Config { return db.Setup().Config }

// Adopt puts a setup in force once its manifest, and an entry for each event,
// are in the ledger. It closes the setup that this leaves unused: the old one
// or, after an error, the new one.
func (db *DB) Adopt(ctx context.Context, setup *active.Setup, events ...ledger.Event) error {
	usedBefore, err := db.Ledger.Manifest(ctx, setup.ManifestSum)
	if err == nil {
		err = db.Ledger.SaveManifest(ctx, setup.ManifestSum, setup.Manifest.JSON())
	}
	if err == nil {
		_, err = db.commitAsMember(ctx, policyOf(setup), func(inner *txn.Tx) {
			tx := Tx{Tx: inner, Setup: setup}
			for _, event := range events {
				tx.Record(ledger.Entry{Event: event})
			}
			if last := records.InForce.Get(inner, ""); last == nil || last.Sum != setup.ManifestSum {
				records.InForce.Put(inner, "", &records.PolicyInForce{Sum: setup.ManifestSum, Since: tx.Now, OrEarlier: last == nil && usedBefore != nil})
			}
		})
	}
	if err != nil {
		setup.Close()
		return fmt.Errorf("recording the policy: %w", err)
	}
	setup.Connect(db.Setup())
	if old := db.setup.Swap(setup); old != nil {
		old.Close()
	}
	return nil
}

// Close writes the entries that are still in memory, and closes the setup.
func (db *DB) Close() {
	db.flushLast()
	if setup := db.Setup(); setup != nil {
		setup.Close()
	}
}

// Tx is one run of a transaction, under the setup that was in force when the
// run began. The transaction may run again, so it must have no other effects.
type Tx struct {
	*txn.Tx
	Setup   *active.Setup
	Digests *records.Digester

	knownPauses *KnownPauses
	// shared says that other gateways may be using the store.
	shared bool
	// movesOn says that a call or saga has changed state. Starts says that one has been
	// created, or a write claimed. A transaction that only moves things on may use the
	// store's reserve: each has few moves left, and retention deletes only what has ended.
	movesOn, starts bool

	space *share.Space
	// stored is about how much the transaction adds to the store for the agent storedFor.
	stored    int64
	storedFor string
	// setAside is the room that it has taken, which transactions beside it must not take too.
	setAside []*share.Promise
}

// TakeSpace reports whether an agent's share of the store has room for size more bytes,
// and has them counted if the transaction commits. A transaction stores for one agent.
func (tx *Tx) TakeSpace(ctx context.Context, agent string, size int64) bool {
	room := tx.space.Promise(ctx, agent, size)
	if room != nil {
		tx.setAside = append(tx.setAside, room)
		tx.countSpace(agent, size)
	}
	return room != nil
}

// releaseSpace is for a run that is over, whether or not it has committed. It accepts nil.
func (tx *Tx) releaseSpace() {
	if tx != nil {
		for _, room := range tx.setAside {
			room.Release()
		}
	}
}

// countSpace is TakeSpace for what cannot be refused.
func (tx *Tx) countSpace(agent string, size int64) { tx.stored, tx.storedFor = tx.stored+size, agent }

// Update commits what fn changes. If fn returns an error, nothing is committed.
func (db *DB) Update(ctx context.Context, fn func(*Tx) error) error {
	return db.commit(ctx, db.Records.Update, fn)
}

// Optimistic is Update, with the saving of reads that txn.DB.Optimistic describes.
func (db *DB) Optimistic(ctx context.Context, fn func(*Tx) error) error {
	return db.commit(ctx, db.Records.Optimistic, fn)
}

func (db *DB) commit(ctx context.Context, update func(context.Context, func(*txn.Tx) error) error, fn func(*Tx) error) error {
	var tx *Tx // of the last run
	defer func() { tx.releaseSpace() }()
	err := update(ctx, func(inner *txn.Tx) error {
		tx.releaseSpace()
		// A halted ledger means that the store has lost or changed its history. It
		// may have forgotten a write that ran, so nothing more may be done on it.
		if err := db.Ledger.Err(); err != nil {
			return err
		}
		tx = &Tx{Tx: inner, Setup: db.Setup(), Digests: db.Digests, knownPauses: db.Pauses(), shared: db.member != nil, space: db.Space}
		err := fn(tx)
		if tx.movesOn && !tx.starts {
			tx.UseReserve()
		}
		return err
	})
	if errors.Is(err, txn.ErrContended) {
		return fmt.Errorf("%w: %w", err, refusal.New(refusal.Overloaded, "The gateway is busy. Send the request again."))
	}
	if err == nil && tx.stored > 0 {
		db.Space.Add(tx.storedFor, tx.stored)
	}
	return err
}
