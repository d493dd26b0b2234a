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
	Kept Kept
	// Archive is the folder that has a store's archived entries. If it is empty, they are not checked.
	Archive  string
	Progress Progress
}

// Verify checks every entry in the store against its signed checkpoint, and
// that against the checkpoints file. Damage is in the Report; an error means
// that the check could not be made. Memory does not grow with the ledger.
func (r *Reader) Verify(ctx context.Context, opts VerifyOptions) (Report, error) {
	var f findings
	return f.conclude(r.walk(ctx, &f, opts))
}

// Verify seals what is waiting, then verifies. Damage that it finds stops
// writes, as Err describes.
func (l *Ledger) Verify(ctx context.Context, opts VerifyOptions) (Report, error) {
	sealed := l.Seal(ctx) == nil
	var f findings
	err := l.walk(ctx, &f, opts)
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

// walk audits the store, and then the archive if there is one.
func (r *Reader) walk(ctx context.Context, f *findings, opts VerifyOptions) error {
	key := cmp.Or(opts.Key, &r.signer.key)
	var w *storeWalk
	err := besideArchivers(func() error {
		*f, w = findings{}, &storeWalk{Reader: r}
		return w.run(ctx, f, key, opts)
	})
	if err != nil {
		return err
	}
	if opts.Archive == "" {
		f.Unchecked, f.notCompared = f.Archived, len(w.keptInArchive)
		return nil
	}
	return r.verifyArchive(ctx, f, newFolder(opts.Archive, key), w.done, w.keptInArchive, opts.Progress)
}

// storeWalk feeds an audit from the store. It also builds the tiles and the
// summaries again, since proofs and searches depend on the stored ones.
type storeWalk struct {
	*Reader
	*audit
	done *archived
	// keptInArchive are the kept checkpoints that end among the archived entries.
	keptInArchive []checkpoint
	// leaves holds the stored hashes of the entries ahead.
	leaves  []byte
	rebuilt *tree
	// compared is the size that rebuilt had when its records were last compared.
	compared int64
	altered  error
}

func (w *storeWalk) run(ctx context.Context, f *findings, key *Key, opts VerifyOptions) (err error) {
	// Read the checkpoints file before the store. A checkpoint is filed only after
	// its commit, so the store can then be behind the file only if it lost history.
	own, fileErr := w.file.recent(&w.signer.key)
	if _, found := asHistoryError(fileErr); fileErr != nil && !found {
		return fileErr
	}
	// Read what is archived before the checkpoint, so that the checkpoint covers it.
	done, doneErr := w.archived(ctx)
	now, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	if f.head, err = now.head(key); err != nil || doneErr != nil {
		return cmp.Or(err, doneErr)
	}
	given, err := opts.Kept.open(key)
	if err != nil {
		return err
	}
	w.done, w.rebuilt, w.compared, f.Archived = done, done.tree(f.head.history), done.size(), done.size()
	if f.head.size < done.size() {
		return errShorter(f.head.size, done.size())
	}
	var kept []checkpoint
	for _, c := range append(given, slices.DeleteFunc(own, func(c checkpoint) bool { return c.history < f.head.history })...) {
		if c.size < done.size() && c.history <= f.head.history {
			w.keptInArchive = append(w.keptInArchive, c)
		} else {
			kept = append(kept, c)
		}
	}
	w.audit = newAudit(f, w.rebuilt.frontier, kept, opts.Progress)
	if err := w.lines(ctx, done.size(), now.size, func(_ int64, line []byte) error { return w.step(ctx, line) }); err != nil {
		return err
	}
	if err := w.finish(ctx); err != nil {
		return err
	}
	return cmp.Or(fileErr, w.verdict(), w.altered)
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
	stored, err := w.hasTree(ctx, w.rebuilt, w.compared)
	if w.compared = w.rebuilt.size; !stored {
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
// from. A hash that the store has lost is all zeros.
func (r *Reader) leafHashes(ctx context.Context, head checkpoint, from int64) ([]byte, error) {
	start := from / tileWidth * tileWidth
	to := min(start+sealBatch, head.size)
	var keys []store.Key
	for seq := start; seq < to; seq += tileWidth {
		keys = append(keys, tileKey(head.history, 0, seq/tileWidth))
	}
	records, err := r.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	if records[0].Version == store.Absent { // archiving takes the oldest tiles first
		if err := r.checkNotArchived(ctx, start+tileWidth-1); err != nil {
			return nil, err
		}
	}
	hashes := make([]byte, (to-start)*tlog.HashSize)
	for i, tile := range slices.Collect(slices.Chunk(hashes, tileWidth*tlog.HashSize)) {
		copy(tile, records[i].Value)
	}
	return hashes[(from-start)*tlog.HashSize:], nil
}
