package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"toolgate/internal/store"
)

// ErrIntact means that Accept found nothing to accept, and changed nothing.
var ErrIntact = errors.New("the ledger verifies, so there is nothing to accept")

// Accept takes the store's entries, as they now stand, for the ledger's history.
// It records who did so and what was wrong, seals everything again under a new
// origin, and returns the entry that it recorded. Every later verification
// reports it. Gateways should be stopped meanwhile.
func Accept(ctx context.Context, opts Options, operator string, progress Progress) (Entry, error) {
	r := NewReader(opts)
	before, err := r.snapshot(ctx)
	if err != nil {
		return Entry{}, err
	}
	var f findings
	err = r.walk(ctx, &f, VerifyOptions{Progress: progress})
	// Any error here is the one that walk has just reported.
	kept, _ := r.file.recent(&r.signer.key)
	if filed := newest(kept); err == nil && f.notCompared > 0 && filed.history == f.head.history {
		// Whatever stops a gateway from starting can be accepted.
		err = r.checkContinues(ctx, f.head, filed, opts.Config.ArchiveDir(), opts.Log)
	}
	failure, found := asHistoryError(err)
	if err != nil && !found {
		return Entry{}, err
	}
	last := newest(append(kept, f.head))
	if !found || errors.Is(err, errNoCheckpoint) && !last.exists() {
		return Entry{}, ErrIntact
	}
	if err := r.file.prepare(); err != nil {
		return Entry{}, err
	}

	entry := Entry{Time: time.Now().UTC(), Event: HistoryAccepted, Reviewer: operator, Note: failure.Reason}
	if last.exists() {
		entry.Note += fmt.Sprintf("; the last checkpoint had size %d and root %s", last.size, last.root)
	}
	if err := r.store.Commit(&store.Change{ID: store.NewVersion(), Log: [][]byte{entry.Encode()}}); err != nil {
		return Entry{}, err
	}
	size, err := r.store.LogSize(ctx)
	if err != nil {
		return Entry{}, err
	}
	entry.Seq = size - 1
	err = r.reseal(ctx, last.history+1, size, before.version, progress)
	if errors.Is(err, store.ErrConflict) || errors.Is(err, errJustArchived) {
		err = errors.New("a gateway is still sealing this ledger; stop every replica, then accept again")
	}
	return entry, err
}

// reseal builds a new history's records, and switches to them in its last commit.
// Archived entries stay as they are. If the record of them is unsound, they count as lost.
func (r *Reader) reseal(ctx context.Context, h history, size int64, version store.Version, progress Progress) error {
	done, err := r.archivedIfSound(ctx)
	if err != nil {
		return err
	}
	if done.size() >= size {
		done = &archived{version: done.version} // it covers the acceptance itself, so it is not this log's
	}
	t := done.tree(h)
	t.signer = r.signer
	for {
		if err := r.grow(ctx, t, min(t.size+sealBatch, size)); err != nil {
			return err
		}
		if t.size == size {
			break
		}
		progress.tell(t.size, size)
		unchanged := []store.Expectation{{Key: headKey, Version: version}}
		if err := r.store.Commit(&store.Change{ID: store.NewVersion(), Expect: unchanged, Puts: t.take()}); err != nil {
			return err
		}
	}
	head, change := r.signHead(t, version)
	change.Expect = append(change.Expect, store.Expectation{Key: archivedKey, Version: done.version})
	if change.Deletes = []store.Key{planKey}; done.size() == 0 {
		change.Deletes = append(change.Deletes, archivedKey)
	}
	if err := r.store.Commit(change); err != nil {
		return err
	}
	return r.file.append(head)
}
