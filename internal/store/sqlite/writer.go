package sqlite

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

const writerPatience = "busy_timeout(250)"

var writePragmas = []string{
	writerPatience,
	"journal_mode(WAL)",
	"synchronous(FULL)",
	"fullfsync(ON)", // Without it, macOS leaves a commit in the drive's cache.
	"cache_size(-8192)",
	"wal_autocheckpoint(0)", // The writer does it, in fold.
}

// writer applies all waiting changes in one transaction, with one sync.
type writer struct {
	group.Subscribers
	queue *group.Queue
	lost  *loss
	// busy guards the rest.
	busy    sync.Mutex
	conn    *conn
	log     logWriter
	applied *recent
	// pending holds the changes that the open transaction has applied.
	pending map[store.Version]*store.Change
	// records and members hold what those changes do, until it is written.
	records batchRecords
	members batchMembers
	// files is the latest measure, and opened the first.
	files, opened files
	// size is the database's, as of the last commit.
	size size
	// bulk counts the bytes of large values since the last fold.
	bulk int64
	// file is for reading header. It outlasts the connections, as closing it drops their POSIX locks.
	file   *os.File
	header header
	// nextWait is when a fold may next wait for readers.
	nextWait time.Time
}

// openBytes is enough for SQLite's side files, and for a first small commit.
const openBytes = 128 << 10

func openWriter(path string) (*writer, error) {
	// As durable as fsync, and cheaper. Where it is unavailable, fsync stays.
	_, _ = sqlite.Fdatasync(true)
	before, err := measure(path)
	if err != nil {
		return nil, err
	}
	w := &writer{
		lost: &loss{}, files: before, pending: map[store.Version]*store.Change{},
		records: batchRecords{position: map[store.Key]int{}}, members: batchMembers{},
	}
	w.files.release(openBytes - before.Free)
	if err := checkWritable(path); err != nil {
		return nil, err
	}
	if w.conn, err = connect(dsn(path, "rw", writePragmas...)); err != nil {
		return nil, err
	}
	if err = migrate(w.conn); err == nil {
		w.size, err = sizeOf(w.conn)
	}
	if err == nil {
		w.opened, err = measure(path)
	}
	if err == nil {
		w.file, err = os.Open(path)
	}
	if err != nil {
		return nil, errors.Join(err, w.conn.close())
	}
	w.header, _ = readHeader(w.file) // the first look reads it again, and reports it
	w.files, w.log, w.applied = w.opened, logWriter{conn: w.conn}, newRecent()
	w.tidy(before)
	w.queue = group.NewQueue(w.commitBatch)
	return w, nil
}

func (w *writer) Commit(change *store.Change) error { return w.queue.Commit(change) }

// close also closes the readers, since the order matters: the last connection to close
// folds the WAL into the file, unless it is a reader.
func (w *writer) close(closeReaders func() error) error {
	w.queue.Close()
	w.applied.stop()
	w.busy.Lock() // for good
	defer w.file.Close()
	if w.look() != nil {
		return errors.Join(w.conn.close(), closeReaders())
	}
	err := closeReaders()
	before := w.files
	w.fold(passive)
	err = errors.Join(err, w.conn.close())
	// Closing has deleted the side files, whose space the next start needs.
	if after, err := measure(before.path); err == nil {
		after.refill(w.size, before)
	}
	return err
}

// tidy keeps the WAL and the reserve file at their proper sizes.
func (w *writer) tidy(before files) {
	if w.foldIsDue() {
		w.fold(passive)
	}
	if w.lost.err() == nil {
		w.files.refill(w.size, before)
	}
}

// commitBatch halves a batch that there is no room for, until each change that does not fit is alone.
func (w *writer) commitBatch(batch []*group.Commit) {
	err := w.commit(batch)
	if errors.Is(err, store.ErrFull) && len(batch) > 1 {
		w.commitBatch(batch[:len(batch)/2])
		w.commitBatch(batch[len(batch)/2:])
		return
	}
	// A change that had a conflict gets this error too: its conflict may have been
	// with an earlier change of this batch, whose commit has just failed.
	for _, c := range batch {
		if err != nil && !w.applied.has(c.ID) {
			c.Err = err
		}
	}
}

// commit applies a batch. If the WAL cannot take it, it makes room and tries again:
// first by reusing the WAL, and then with more and more of the reserve file's space.
func (w *writer) commit(batch []*group.Commit) error {
	w.busy.Lock()
	defer w.busy.Unlock()
	if err := w.look(); err != nil {
		return refused(err)
	}
	defer w.tidy(w.files)
	err := w.transact(batch)
	if err != nil && !errors.Is(err, store.ErrRefused) || notWritten(err) {
		w.fold(restart)
	}
	for step := int64(openBytes); notWritten(err); step *= 4 {
		err = w.transact(batch)
		if !notWritten(err) || w.look() != nil {
			break
		}
		if !w.files.release(min(step, w.files.reserve-w.files.owed(w.size))) || w.files.wal >= w.files.FileLimit {
			return w.explain(err)
		}
	}
	return err
}

// transact makes one attempt at a batch.
func (w *writer) transact(batch []*group.Commit) error {
	defer clear(w.pending)
	var after size
	committing := false
	err := w.conn.transact("BEGIN IMMEDIATE", func() (err error) {
		after, err = w.applyBatch(batch)
		committing = err == nil
		return err
	})
	w.lost.noteDamage(w.opened.path, err)
	if err != nil && (!committing || notWritten(err)) {
		return refused(err)
	} else if err != nil {
		return err
	}
	w.size = after
	// If a file has gone since the last look, the batch may or may not be in what is left.
	if err := w.look(); err != nil && w.lost.err() != nil {
		return err
	}
	for id, change := range w.pending {
		w.applied.add(id)
		w.bulk += valueBytes(change, largeValue)
		w.Announce(change.Wake...)
	}
	return nil
}

func refused(err error) error {
	if errors.Is(err, store.ErrRefused) {
		return err
	}
	return fmt.Errorf("%w: %w", store.ErrRefused, err)
}

// notWritten reports whether a transaction stopped before its last frame was in
// the WAL. After a failed sync, by contrast, recovery may yet find it there.
func notWritten(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (failure.Code() == sqlite3.SQLITE_FULL || failure.Code() == sqlite3.SQLITE_IOERR_WRITE)
}

// explain turns a write that failed for want of space into store.ErrFull. SQLite
// reports the limit on a file's size just as it does a broken disk.
func (w *writer) explain(err error) error {
	failure, _ := errors.AsType[*sqlite.Error](err)
	if failure.Code() != sqlite3.SQLITE_FULL && w.files.wal < w.files.FileLimit {
		return err
	}
	return w.files.full(w.size, errWALFull)
}
