package ledger

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/store"
)

// VerifyOptions say what a ledger is checked against.
type VerifyOptions struct {
	// Key is required for an export. For a store, nil means the store's own.
	Key *Key
	// Kept are checkpoints that the ledger must continue, even if an operator
	// has accepted that it does not.
	Kept     Kept
	Progress Progress
}

// Verify checks every entry in the store against its signed checkpoint, and
// that against the checkpoints file. Damage is in the Report; an error means
// that the check could not be made. Memory does not grow with the ledger.
func (r *Reader) Verify(ctx context.Context, opts VerifyOptions) (Report, error) {
	var f findings
	return f.conclude(r.walk(ctx, &f, opts, func([]byte) error { return nil }))
}

// Verify seals what is waiting, then verifies. Damage that it finds stops
// writes, as Err describes.
func (l *Ledger) Verify(ctx context.Context, opts VerifyOptions) (Report, error) {
	sealed := l.Seal(ctx) == nil
	var f findings
	err := l.walk(ctx, &f, opts, func([]byte) error { return nil })
	// Stop writes only for damage found with the gateway's own key and checkpoints.
	// Those that a caller supplies may simply be the wrong ones.
	if failure, ok := asHistoryError(err); ok && sealed && opts.Key == nil && len(opts.Kept.notes) == 0 {
		l.halt(failure)
	}
	if err == nil {
		err = l.Err()
	}
	return f.conclude(err)
}

// walk audits the store, and shows visit each line on the way.
func (r *Reader) walk(ctx context.Context, f *findings, opts VerifyOptions, visit func(line []byte) error) error {
	key := cmp.Or(opts.Key, &r.signer.key)
	// Read the checkpoints file before the store. A checkpoint is filed only after
	// its commit, so the store can then be behind the file only if it lost history.
	own, fileErr := r.file.recent(&r.signer.key)
	if _, found := asHistoryError(fileErr); fileErr != nil && !found {
		return fileErr
	}
	now, err := r.snapshot(ctx)
	if err != nil {
		return err
	}
	if f.head, err = now.head(key); err != nil {
		return err
	}
	kept, err := opts.Kept.open(key)
	if err != nil {
		return err
	}
	own = slices.DeleteFunc(own, func(c checkpoint) bool { return c.history < f.head.history })
	w := storeWalk{Reader: r, audit: newAudit(f, append(kept, own...), opts.Progress), rebuilt: tree{history: f.head.history}}
	err = r.lines(ctx, 0, now.size, func(_ int64, line []byte) error {
		if err := w.step(ctx, line); err != nil {
			return err
		}
		return visit(line)
	})
	if err != nil {
		return err
	}
	if err := w.finish(ctx); err != nil {
		return err
	}
	return cmp.Or(fileErr, w.verdict(), w.altered)
}

// storeWalk feeds an audit from the store. It also builds the tiles and the
// summaries again, since proofs and searches depend on the stored ones.
type storeWalk struct {
	*Reader
	*audit
	// leaves holds the stored hashes of the entries ahead.
	leaves  []byte
	rebuilt tree
	altered error
}

func (w *storeWalk) step(ctx context.Context, line []byte) error {
	if !w.sealed() {
		w.add(line, nil)
		return nil
	}
	claimed, err := w.leaf(ctx)
	if err != nil {
		return err
	}
	w.rebuilt.add(line, w.add(line, &claimed))
	if w.rebuilt.size%sealBatch == 0 {
		return w.compare(ctx)
	}
	return nil
}

func (w *storeWalk) leaf(ctx context.Context) (leaf tlog.Hash, err error) {
	if len(w.leaves) == 0 {
		if w.leaves, err = w.leafHashes(ctx, w.head, w.claimed.size); err != nil {
			return leaf, err
		}
	}
	leaf, w.leaves = tlog.Hash(w.leaves), w.leaves[tlog.HashSize:]
	return leaf, nil
}

func (w *storeWalk) compare(ctx context.Context) error {
	stored, err := w.hasRecords(ctx, w.rebuilt.take())
	if !stored {
		w.altered = errHashesOnly
	}
	return err
}

// finish reads the stored hashes of any sealed entries that are missing from the end
// of the log, so that the audit can tell a ledger that was cut short from one that
// was rewritten. It then compares the last of the rebuilt records.
func (w *storeWalk) finish(ctx context.Context) error {
	for w.claimed.size < w.head.size {
		leaf, err := w.leaf(ctx)
		if err != nil {
			return err
		}
		w.claim(leaf)
	}
	return w.compare(ctx)
}

// leafHashes returns the stored hashes of some entries under head, starting at
// the first of a block. A hash that the store lacks is all zeros.
func (r *Reader) leafHashes(ctx context.Context, head checkpoint, from int64) ([]byte, error) {
	to := min(from+sealBatch, head.size)
	var keys []store.Key
	for seq := from; seq < to; seq += tileWidth {
		keys = append(keys, tileKey(head.history, 0, seq/tileWidth))
	}
	records, err := r.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	hashes := make([]byte, (to-from)*tlog.HashSize)
	for i, tile := range slices.Collect(slices.Chunk(hashes, tileWidth*tlog.HashSize)) {
		copy(tile, records[i].Value)
	}
	return hashes, nil
}
