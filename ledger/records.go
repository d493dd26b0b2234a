package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/store"
)

const (
	// headKey holds recordFormat and then the newest signed checkpoint.
	headKey store.Key = "Lhead"
	// recordFormat is the version of the head and of the records under it.
	recordFormat = "\x01"
	// readBatch is how many entries one read of the log asks for.
	readBatch = 4 * tileWidth
)

// Each history has its own tiles and summaries, so that an acceptance that is
// cut short has changed none that are in use.
func tileKey(h history, level int, n int64) store.Key {
	return store.Key(fmt.Sprintf("Lt%d/%d/%010x", h, level, n))
}

func summaryKey(h history, block int64) store.Key {
	return store.Key(fmt.Sprintf("Ls%d/%010x", h, block))
}

func manifestKey(sha256 string) store.Key { return store.Key("Lm" + sha256) }

// snapshot is how far the ledger went at one moment.
type snapshot struct {
	version store.Version
	// signed is the stored checkpoint, not yet checked; empty if there is none.
	signed string
	size   int64
	// orphaned means that there are tiles or archived entries, and no checkpoint to go with them.
	orphaned bool
}

func (r *Reader) snapshot(ctx context.Context) (snapshot, error) {
	// Read the checkpoint before the log's size. The log only grows, so it can then
	// be shorter than the checkpoint only if entries were lost.
	var s snapshot
	records, err := r.store.Get(ctx, headKey)
	if err == nil && records[0].Version == store.Absent {
		// Tiles with no checkpoint mean that it was removed. Read both in one Get,
		// since another replica may be committing the first of each just now.
		records, err = r.store.Get(ctx, headKey, tileKey(0, 0, 0), archivedKey)
		s.orphaned = err == nil && records[0].Version == store.Absent && (records[1].Version != store.Absent || records[2].Version != store.Absent)
	}
	if err != nil {
		return s, err
	}
	s.version, s.signed = records[0].Version, string(bytes.TrimPrefix(records[0].Value, []byte(recordFormat)))
	s.size, err = r.store.LogSize(ctx)
	return s, err
}

// head returns the stored checkpoint, or the zero one if there is none.
func (s snapshot) head(key *Key) (checkpoint, error) {
	if s.orphaned {
		return checkpoint{}, broken("the store's checkpoint was removed")
	}
	if s.version == store.Absent {
		return checkpoint{}, nil
	}
	head, err := key.checkpoint(s.signed)
	if err != nil {
		return head, broken("the store's checkpoint %v", err)
	}
	return head, nil
}

// lines calls visit with the lines of the entries from <= seq < to. A line is
// valid until visit returns. An entry that the store has lost from the middle of
// its log has a damaged line, so that those after it can still be read. One that
// is archived ends the reading with errJustArchived.
func (r *Reader) lines(ctx context.Context, from, to int64, visit func(seq int64, line []byte) error) error {
	var line []byte
	for seq := from; seq < to; {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch, err := r.store.ReadLog(ctx, seq, int(min(to-seq, readBatch)))
		if errors.Is(err, store.ErrLogGap) {
			batch, err = r.lost(ctx, seq, to)
		}
		if err != nil {
			return err
		}
		if len(batch) == 0 {
			return brokenAt(seq, "entry %d is missing from the store", seq)
		}
		for _, stored := range batch {
			line = appendLine(line[:0], seq, stored)
			if err := visit(seq, line); err != nil {
				return err
			}
			seq++
		}
	}
	return nil
}

// lost returns an empty entry for each of the next that the store is known to have lost, at least one.
func (r *Reader) lost(ctx context.Context, seq, to int64) ([][]byte, error) {
	start, err := r.store.LogStart(ctx)
	if err == nil && seq < start {
		err = r.checkNotArchived(ctx, seq)
	}
	return make([][]byte, max(min(start, to, seq+readBatch)-seq, 1)), err
}

// grow adds the log's entries to a tree until it has size of them.
func (r *Reader) grow(ctx context.Context, t *tree, size int64) error {
	return r.lines(ctx, t.size, size, func(_ int64, line []byte) error {
		t.add(line, tlog.RecordHash(line))
		return nil
	})
}

// hasRecords reports whether the store has these records, or tiles that have grown
// from them.
func (r *Reader) hasRecords(ctx context.Context, want []store.Put) (bool, error) {
	if len(want) == 0 {
		return true, nil
	}
	keys := make([]store.Key, len(want))
	for i, put := range want {
		keys[i] = put.Key
	}
	records, err := r.store.Get(ctx, keys...)
	if err != nil {
		return false, err
	}
	for i, record := range records {
		if !bytes.HasPrefix(record.Value, want[i].Value) {
			return false, nil
		}
	}
	return true, nil
}

// hasTree is hasRecords for what a tree has made since it had from entries.
func (r *Reader) hasTree(ctx context.Context, t *tree, from int64) (bool, error) {
	stored, err := r.hasRecords(ctx, t.take())
	if err == nil && !stored {
		err = r.checkNotArchived(ctx, from)
	}
	return stored, err
}

// signHead signs a tree, and returns the change that stores it if the head is still at version.
func (r *Reader) signHead(t *tree, version store.Version) (checkpoint, *store.Change) {
	head := r.signer.checkpoint(t.history, t.size, t.root())
	return head, &store.Change{
		ID:     store.NewVersion(),
		Expect: []store.Expectation{{Key: headKey, Version: version}},
		Puts:   append(t.take(), store.Put{Key: headKey, Value: []byte(recordFormat + head.signed)}),
		// Entries that a full store lets in must be sealed too.
		UseReserve: true,
	}
}
