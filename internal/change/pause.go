package change

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/notify"
	"toolgate/internal/pause"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/ledger"
)

// All pauses are one record. A transaction that claims a write commits only if that
// record is as it saw it, so no replica claims one once a pause is in the store. It
// need not read the record for that: each process keeps a copy, which the commit checks.

// pausePoll is how often a process reads the pauses, in case it missed being woken.
const pausePoll = 400 * time.Millisecond

// KnownPauses is a process's copy of the pauses.
type KnownPauses struct {
	*pause.Set
	// Outdated is closed when a newer copy has replaced it.
	Outdated chan struct{}
	version  store.Version
}

type pauseCopy struct {
	// reading keeps a slow read from replacing the result of a later one.
	reading sync.Mutex
	latest  atomic.Pointer[KnownPauses]
}

// Pauses returns the pauses as of less than a second ago or, while the store
// cannot be read, as they last were.
func (db *DB) Pauses() *KnownPauses { return db.pauses.latest.Load() }

// ReadPauses brings the process's copy up to date.
func (db *DB) ReadPauses(ctx context.Context) error {
	db.pauses.reading.Lock()
	defer db.pauses.reading.Unlock()
	set, version, err := records.Pauses.ReadWithVersion(ctx, db.Records, "")
	if old := db.Pauses(); err == nil && version != old.version {
		db.pauses.latest.Store(&KnownPauses{Set: set, Outdated: make(chan struct{}), version: version})
		close(old.Outdated)
	}
	return err
}

// FollowPauses keeps the copy up to date until ctx ends.
func (db *DB) FollowPauses(ctx context.Context) {
	woken, stop := db.Records.Watch(records.Pauses.Topic(""))
	defer stop()
	for {
		select {
		case <-woken:
		case <-time.After(pausePoll):
		case <-ctx.Done():
			return
		}
		_ = db.ReadPauses(ctx) // whatever else uses a store that has failed reports it
	}
}

// Pauses returns the pauses, which must not be changed. The transaction commits only if they still stand.
func (tx *Tx) Pauses() *pause.Set {
	records.Pauses.ExpectVersion(tx.Tx, "", tx.knownPauses.Set, tx.knownPauses.version)
	return records.Pauses.Get(tx.Tx, "")
}

// PauseOn returns a pause that stops a call, or nil.
func (tx *Tx) PauseOn(rec *call.Call) *pause.Pause {
	return tx.Pauses().Find(func(p pause.Pause) bool { return p.Stops(rec) })
}

// Pause puts a pause in force, and returns it with its ID and time.
func (tx *Tx) Pause(p pause.Pause) pause.Pause {
	p.ID, p.At = string(call.NewID()), tx.Now
	entry := ledger.Entry{Event: ledger.PauseStarted, Reviewer: p.Reviewer}
	if p.Budget != "" {
		entry.Note = "budget"
	}
	tx.changePauses(tx.Pauses().With(p), p, entry)
	return p
}

// PauseForBudget pauses an agent that has exceeded a budget, and tells people.
func (tx *Tx) PauseForBudget(caller request.Caller, budget string) {
	tx.Pause(pause.Pause{Scope: pause.Scope{Agent: caller.Name()}, Within: caller.Tenant, Budget: budget})
	notify.Enqueue(tx.Tx, tx.Setup.Config, notify.OfPause(caller, budget))
}

// Resume lifts a pause that is in force.
func (tx *Tx) Resume(p pause.Pause, reviewer string) {
	tx.changePauses(tx.Pauses().Without(p, tx.Now, tx.Setup.Config.Sagas.Timeout), p, ledger.Entry{Event: ledger.PauseLifted, Reviewer: reviewer})
}

func (tx *Tx) changePauses(to *pause.Set, p pause.Pause, e ledger.Entry) {
	records.Pauses.Put(tx.Tx, "", to)
	e.Pause, e.Agent, e.Tenant, e.Upstream, e.Tool = p.ID, p.Scope.Agent, p.Within, p.Scope.Upstream, p.Scope.Tool
	tx.Record(e)
}
