package change

import (
	"context"
	"sync"
	"time"

	"toolgate/compensate"
	"toolgate/internal/active"
	"toolgate/internal/call"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// CallEntry completes an entry with what the ledger may know of a call.
func CallEntry(rec *call.Call, e ledger.Entry) ledger.Entry {
	e.Call, e.Saga = string(rec.ID), rec.Saga
	e.Agent, e.Tenant = rec.Caller.Name(), rec.Caller.Tenant
	e.Upstream, e.Tool, e.Method = rec.Upstream, rec.Tool, rec.Method
	e.Risk, e.Reasons, e.Shadow = rec.Risk.String(), call.ReasonCodes(rec.Reasons), rec.Shadow
	e.Fingerprint = rec.Fingerprint.String()
	return e
}

// SagaEntry completes an entry with what the ledger may know of a saga.
func SagaEntry(s *compensate.Saga, e ledger.Entry) ledger.Entry {
	e.Saga, e.Agent, e.Tenant = s.ID, s.Caller.Name(), s.Caller.Tenant
	return e
}

// UndoEntry completes an entry with what the ledger may know of an undo.
func UndoEntry(s *compensate.Saga, task compensate.Task, e ledger.Entry) ledger.Entry {
	e.Call, e.Tool = string(task.Call), s.Step(task.Call).Tool
	return SagaEntry(s, e)
}

// Record puts a ledger entry into the transaction's own commit.
func (tx *Tx) Record(e ledger.Entry) {
	e.Time, e.Manifest = tx.Now, tx.Setup.ManifestSum
	tx.Log(e.Encode())
}

const (
	// flushEvery is how long an entry that nothing waits for may stay in memory.
	flushEvery = 50 * time.Millisecond
	// maxUnflushed bounds those entries while the store is down.
	maxUnflushed = 50_000
	// flushBatch bounds the entries of one commit.
	flushBatch = 2000
)

// pendingEntries gathers the entries that change no record: reads, replays, refusals.
type pendingEntries struct {
	mu      sync.Mutex
	entries [][]byte
	dropped int

	flushing sync.Mutex
	// unsent is a batch whose commit failed. It keeps its ID, so that offering
	// it again cannot append it twice.
	unsent *store.Change
}

// RecordSoon puts an entry in the ledger within flushEvery, without waiting for
// the disk. A crash can lose it, so it is not for a change to a record.
func (db *DB) RecordSoon(setup *active.Setup, e ledger.Entry) {
	e.Time, e.Manifest = txn.Now(), setup.ManifestSum
	line := e.Encode()
	p := &db.pending
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.entries) >= maxUnflushed {
		p.dropped++
		return
	}
	p.entries = append(p.entries, line)
}

// KeepFlushing commits what RecordSoon is given, until ctx ends.
func (db *DB) KeepFlushing(ctx context.Context) {
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			db.Flush()
		}
	}
}

// Flush commits the entries that RecordSoon has been given, so that a
// reader of the ledger sees them. What the store will not take is kept.
func (db *DB) Flush() {
	p := &db.pending
	p.flushing.Lock()
	defer p.flushing.Unlock()
	for full := true; full && db.Ledger.Err() == nil; {
		if p.unsent == nil {
			if p.unsent = p.take(); p.unsent == nil {
				return
			}
			full = len(p.unsent.Log) == flushBatch
		}
		if db.Records.Commit(p.unsent) != nil {
			return
		}
		p.unsent = nil
		if dropped := p.takeDropped(); dropped > 0 {
			db.log.Error().Int("entries", dropped).Msg("reads, replays or refusals went unrecorded while the store could not keep up")
		}
	}
}

func (p *pendingEntries) take() *store.Change {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := min(len(p.entries), flushBatch)
	if n == 0 {
		p.entries = nil
		return nil
	}
	batch := p.entries[:n:n]
	p.entries = p.entries[n:]
	return &store.Change{ID: store.NewVersion(), Log: batch}
}

func (p *pendingEntries) takeDropped() (dropped int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	dropped, p.dropped = p.dropped, 0
	return dropped
}
