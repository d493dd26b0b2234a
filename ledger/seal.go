package ledger

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/mod/sumdb/tlog"

	"toolgate/internal/disk"
	"toolgate/internal/store"
)

const (
	// sealInterval leaves half of the promised second for the work itself.
	sealInterval = 500 * time.Millisecond
	// sealBatch bounds the entries under one commit, and so its size.
	sealBatch = 64 * tileWidth
	// lastSealTimeout bounds the seal at shutdown.
	lastSealTimeout = 5 * time.Second
)

// Run seals new entries until ctx ends, and then once more. While there are
// none it writes nothing.
func (l *Ledger) Run(ctx context.Context) {
	var posting sync.WaitGroup
	posting.Go(l.witness.run)
	defer posting.Wait()
	defer l.witness.stop()

	ticker := time.NewTicker(sealInterval)
	defer ticker.Stop()
	trouble := outage{log: l.log, job: "sealing the ledger"}
	for ctx.Err() == nil {
		if err := l.Seal(ctx); ctx.Err() == nil && l.Err() == nil {
			trouble.report(err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSealTimeout)
	defer cancel()
	if err := l.Seal(last); l.Err() == nil {
		trouble.report(err)
	}
}

// Seal puts every entry committed so far under a signed checkpoint, and sends
// that checkpoint out of the store.
func (l *Ledger) Seal(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	started := time.Now()
	err := l.catchUp(ctx)
	if errors.Is(err, store.ErrBehind) {
		err = broken("%v", store.ErrBehind)
	}
	if failure, ok := asHistoryError(err); ok {
		l.halt(failure)
		return err
	}
	if err == nil {
		l.caughtUp.Store(&started)
	}
	return errors.Join(err, l.publish())
}

func (l *Ledger) catchUp(ctx context.Context) error {
	target, err := l.follow(ctx, 1)
	for err == nil && (l.head.size < target || !l.head.exists()) {
		if err = l.extend(ctx, min(target, l.head.size+sealBatch)); errors.Is(err, store.ErrConflict) || errors.Is(err, errJustArchived) {
			// Another replica was first, and has probably done the work.
			_, err = l.follow(ctx, 1)
		}
	}
	return err
}

// extend signs the tree of the first size entries. It grows the tree held in
// memory, so what it signs extends l.head whatever the store now holds.
func (l *Ledger) extend(ctx context.Context, size int64) error {
	t := l.tree
	l.tree, t.signer = nil, l.signer
	err := l.lines(ctx, t.size, size, func(seq int64, line []byte) error {
		t.add(line, tlog.RecordHash(line))
		return checkNumbered(seq, line)
	})
	if err != nil {
		return err
	}
	// After an error this may yet have been applied; follow finds out.
	head, change := l.signHead(t, l.version)
	if err = l.store.Commit(change); err == nil {
		l.head, l.tree, l.version = head, t, change.ID
	}
	return err
}

// follow brings l.head and l.tree up to the store's checkpoint, if that
// continues the last one known, and returns the length of the log.
func (l *Ledger) follow(ctx context.Context, recheck int64) (int64, error) {
	now, err := l.snapshot(ctx)
	if err != nil {
		return 0, err
	}
	if l.tree == nil || now.version != l.version {
		if err := besideArchivers(func() (err error) {
			now, err = l.adopt(ctx, recheck)
			return err
		}); err != nil {
			return 0, err
		}
	}
	if now.size < l.seen {
		return 0, errShorter(now.size, l.seen)
	}
	l.seen = now.size
	return now.size, nil
}

func errShorter(size, was int64) error {
	return brokenAt(size, "the ledger is cut short: it has %d entries, and had %d", size, was)
}

var errNotAsSigned = broken("the ledger's entries or their stored hashes are not those that were signed")

// adopt takes up a checkpoint that this process did not just sign.
func (l *Ledger) adopt(ctx context.Context, recheck int64) (snapshot, error) {
	// Read what is archived first, so that the checkpoint covers it.
	done, err := l.archived(ctx)
	if err != nil {
		return snapshot{}, err
	}
	now, err := l.snapshot(ctx)
	if err != nil {
		return now, err
	}
	head, err := now.head(&l.signer.key)
	if err != nil {
		return now, err
	}
	if now.size < head.size {
		return now, errShorter(now.size, head.size)
	}
	if head.history > l.head.history {
		// Only an operator's acceptance signs a later history.
		l.seen = 0
	} else if err := l.checkContinues(ctx, head, l.head, l.archive, l.log); err != nil {
		return now, err
	}
	t, err := l.rebuild(ctx, head, done, recheck)
	if err == nil {
		l.head, l.tree, l.version = head, t, now.version
	}
	return now, err
}

// checkContinues checks that head extends a known checkpoint. If that is so old that the proof
// needs the archive, and that cannot be read, it only warns: an absent archive stops nothing.
func (r *Reader) checkContinues(ctx context.Context, head, known checkpoint, archive string, log zerolog.Logger) error {
	_, err := r.prover(head, nil).consistency(ctx, known)
	if _, tooOld := errors.AsType[*NeedsArchiveError](err); !tooOld {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, store.Patience)
	defer cancel()
	err = disk.Await(ctx, func() error {
		_, err := r.prover(head, newFolder(archive, &r.signer.key)).consistency(ctx, known)
		return err
	})
	if _, forked := asHistoryError(err); forked || err == nil {
		return err
	}
	log.Warn().Err(err).Int64("size", known.size).Msg("the last checkpoint that this gateway kept ends among archived entries, and was not compared; " +
		"`gateway ledger verify --archive DIR --checkpoint FILE` compares it")
	return nil
}

// rebuild returns a checkpoint's tree. It hashes at least the last recheck entries
// again, or all that are not archived, on top of the stored hashes before them.
func (l *Ledger) rebuild(ctx context.Context, head checkpoint, done *archived, recheck int64) (t *tree, err error) {
	t = done.tree(head.history)
	if from := max(head.size-recheck, 0) / tileWidth * tileWidth; from > t.size {
		if t, err = l.loadTree(ctx, head.history, from); err != nil {
			return nil, err
		}
	}
	from := t.size
	if err := l.grow(ctx, t, head.size); err != nil {
		return nil, err
	}
	if head.exists() && t.root() != head.root {
		return nil, errNotAsSigned
	}
	if stored, err := l.hasTree(ctx, t, from); !stored || err != nil {
		return nil, cmp.Or[error](err, errTiles)
	}
	return t, nil
}

// publish gives the newest checkpoint to the witness and the checkpoints file. It
// must run only after the commit: a checkpoint that was kept outside but never
// reached the store would later look like lost history.
func (l *Ledger) publish() error {
	if !l.head.exists() {
		return nil
	}
	l.witness.offer(l.head.signed)
	if l.filed == l.head {
		return nil
	}
	if err := l.file.append(l.head); err != nil {
		return err
	}
	l.filed = l.head
	return nil
}
