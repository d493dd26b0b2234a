package guard

import (
	"sync"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// callEntry completes an entry with what the ledger may know of a call.
func callEntry(rec *call.Call, e ledger.Entry) ledger.Entry {
	e.Call, e.Saga = string(rec.ID), rec.Saga
	e.Agent, e.Tenant = rec.Caller.Name(), rec.Caller.Tenant
	e.Upstream, e.Tool, e.Method = rec.Upstream, rec.Tool, rec.Method
	e.Risk, e.Reasons, e.Shadow = rec.Risk.String(), call.ReasonCodes(rec.Reasons), rec.Shadow
	e.Fingerprint = rec.Fingerprint.String()
	return e
}

func sagaEntry(s *compensate.Saga, e ledger.Entry) ledger.Entry {
	e.Saga, e.Agent, e.Tenant = s.ID, s.Caller.Name(), s.Caller.Tenant
	return e
}

// record puts an entry into the change's own commit.
func (c *change) record(e ledger.Entry) {
	e.Time, e.Manifest = c.Now, c.policy.sum
	c.Log(e.Encode())
}

const (
	// flushEvery is how long an entry that nothing waits for may stay in memory.
	flushEvery = 50 * time.Millisecond
	// maxUnflushed bounds those entries while the store is down.
	maxUnflushed = 50_000
	// flushBatch bounds the entries of one commit.
	flushBatch = 2000
)

// recorder gathers the entries that change no record: reads, replays, refusals.
type recorder struct {
	mu      sync.Mutex
	entries [][]byte
	dropped int

	flushing sync.Mutex
	// unsent is a batch whose commit failed. It keeps its ID, so that offering
	// it again cannot append it twice.
	unsent *store.Change
}

// note records an entry without waiting for the disk.
func (g *Guard) note(p *Policy, e ledger.Entry) {
	e.Time, e.Manifest = txn.Now(), p.sum
	line := e.Encode()
	r := &g.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) >= maxUnflushed {
		r.dropped++
		return
	}
	r.entries = append(r.entries, line)
}

func (g *Guard) runRecorder() {
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	for {
		select {
		case <-g.life.Done():
			return
		case <-ticker.C:
			g.Flush()
		}
	}
}

// Flush commits the entries that were recorded without waiting, so that a
// reader of the ledger sees them. What the store will not take is kept.
func (g *Guard) Flush() {
	r := &g.recorder
	r.flushing.Lock()
	defer r.flushing.Unlock()
	for full := true; full && g.ledger.Err() == nil; {
		if r.unsent == nil {
			if r.unsent = r.take(); r.unsent == nil {
				return
			}
			full = len(r.unsent.Log) == flushBatch
		}
		if g.db.Commit(r.unsent) != nil {
			return
		}
		r.unsent = nil
		if dropped := r.takeDropped(); dropped > 0 {
			g.log.Error().Int("entries", dropped).Msg("reads, replays or refusals went unrecorded while the store could not keep up")
		}
	}
}

func (r *recorder) take() *store.Change {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := min(len(r.entries), flushBatch)
	if n == 0 {
		r.entries = nil
		return nil
	}
	batch := r.entries[:n:n]
	r.entries = r.entries[n:]
	return &store.Change{ID: store.NewVersion(), Log: batch}
}

func (r *recorder) takeDropped() (dropped int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	dropped, r.dropped = r.dropped, 0
	return dropped
}
