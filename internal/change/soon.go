package change

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"toolgate/internal/active"
	"toolgate/internal/schedule"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// This file is about the entries that change no record: reads, replays and refusals.
// Nothing waits for them, so they go on while the store cannot take them. Those that
// there is then no room for are counted, and the count goes into the ledger in their place.

const (
	// flushEvery is how long such an entry may stay in memory.
	flushEvery = 50 * time.Millisecond
	// maxUnflushed bounds them while the store is down or full.
	maxUnflushed = 50_000
	// flushBatch bounds the entries of one commit.
	flushBatch = 2000
	// gapEvery spaces out the entries that count gaps, which a flood would otherwise multiply.
	gapEvery = 5 * time.Second
)

// pendingEntries are on their way to the ledger.
type pendingEntries struct {
	mu      sync.Mutex
	entries []pendingEntry
	// gaps has an entry for each agent that has had some left out since nextGap was set.
	gaps    map[string]*ledger.Entry
	nextGap time.Time
	// unrecorded counts all that were ever left out.
	unrecorded atomic.Uint64

	flushing sync.Mutex
	// unsent is the batch being committed. After a failure it keeps its ID, so that
	// offering it again cannot append it twice.
	unsent *batch
}

type batch struct {
	store.Change
	entries []pendingEntry
	gaps    []*ledger.Entry
	// inDoubt says that it may be in the ledger already.
	inDoubt bool
}

type pendingEntry struct {
	line          []byte
	agent, tenant string
	at            time.Time
}

// RecordSoon puts an entry in the ledger within flushEvery, without waiting for
// the disk. A crash can lose it, so it is not for a change to a record.
func (db *DB) RecordSoon(setup *active.Setup, e ledger.Entry) {
	e.Time, e.Manifest = txn.Now(), setup.ManifestSum
	entry := pendingEntry{line: e.Encode(), agent: e.Agent, tenant: e.Tenant, at: e.Time}
	p, size := &db.pending, int64(len(entry.line))
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.entries) >= maxUnflushed || !db.Space.Allows(e.Agent, size) {
		p.leaveOut(entry)
		return
	}
	db.Space.Add(e.Agent, size)
	p.entries = append(p.entries, entry)
}

// leaveOut counts an entry into its agent's gap. The caller holds p.mu.
func (p *pendingEntries) leaveOut(entry pendingEntry) {
	gap := p.gaps[entry.agent]
	if gap == nil {
		gap = &ledger.Entry{Event: ledger.Gap, Agent: entry.agent, Tenant: entry.tenant, Since: entry.at}
		p.gaps[entry.agent] = gap
	}
	if gap.Count++; entry.at.Before(gap.Since) {
		gap.Since = entry.at
	}
	p.unrecorded.Add(1)
}

// Unrecorded counts the reads, replays and refusals that this process has left out of the ledger.
func (db *DB) Unrecorded() uint64 { return db.pending.unrecorded.Load() }

// KeepFlushing commits what RecordSoon is given, until ctx ends.
func (db *DB) KeepFlushing(ctx context.Context) {
	schedule.Every(ctx, flushEvery, db.Flush)
}

// Flush commits the entries that RecordSoon has been given, so that a
// reader of the ledger sees them. What the store will not take is kept.
func (db *DB) Flush() {
	p := &db.pending
	p.flushing.Lock()
	defer p.flushing.Unlock()
	for full := true; full && db.Ledger.Err() == nil; {
		if p.unsent == nil {
			if p.unsent = p.take(db.Setup()); len(p.unsent.Log) == 0 {
				p.unsent = nil
				return
			}
			full = len(p.unsent.entries) == flushBatch
		}
		if err := db.Records.Commit(&p.unsent.Change); err != nil {
			p.unsent.inDoubt = p.unsent.inDoubt || errors.Is(err, store.ErrInDoubt)
			return
		}
		db.logGaps(p.unsent.gaps)
		p.unsent = nil
	}
}

// take makes a batch of the oldest entries and, if it is time, of the gaps.
func (p *pendingEntries) take(setup *active.Setup) *batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := min(len(p.entries), flushBatch)
	b := &batch{Change: store.Change{ID: store.NewVersion()}, entries: p.entries[:n:n]}
	if p.entries = p.entries[n:]; len(p.entries) == 0 {
		p.entries = nil
	}
	for _, entry := range b.entries {
		b.Log = append(b.Log, entry.line)
	}
	if now := txn.Now(); len(p.gaps) > 0 && p.entries == nil && !now.Before(p.nextGap) {
		for _, gap := range p.gaps {
			gap.Time, gap.Manifest = now, setup.ManifestSum
			b.gaps, b.Log = append(b.gaps, gap), append(b.Log, gap.Encode())
		}
		clear(p.gaps)
		p.nextGap = now.Add(gapEvery)
	}
	return b
}

// flushLast is Flush for a gateway that is closing. What a full store will not take
// becomes a gap, for which there is room in its reserve.
func (db *DB) flushLast() {
	p := &db.pending
	p.mu.Lock()
	p.nextGap = time.Time{}
	p.mu.Unlock()
	db.Flush()

	p.flushing.Lock()
	defer p.flushing.Unlock()
	if p.unsent == nil {
		return
	}
	last := p.giveUp(db.Setup())
	db.logGaps(last.gaps)
	if last.UseReserve = true; !p.unsent.inDoubt && db.Ledger.Err() == nil {
		_ = db.Records.Commit(&last.Change) // if this fails too, only the log has the count
	}
}

// giveUp returns a batch of gaps that count all that is unsent.
func (p *pendingEntries) giveUp(setup *active.Setup) *batch {
	p.mu.Lock()
	for _, entry := range slices.Concat(p.unsent.entries, p.entries) {
		p.leaveOut(entry)
	}
	p.entries, p.nextGap = nil, time.Time{}
	p.mu.Unlock()
	last := p.take(setup)
	for _, gap := range p.unsent.gaps {
		last.gaps, last.Log = append(last.gaps, gap), append(last.Log, gap.Encode())
	}
	return last
}

func (db *DB) logGaps(gaps []*ledger.Entry) {
	for _, gap := range gaps {
		db.log.Error().Str("agent", gap.Agent).Int("entries", gap.Count).Msg("reads, replays or refusals went unrecorded, as the store did not take them")
	}
}
