package sqlite

import (
	"errors"
	"fmt"
	"os"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// maxWALBytes is the size past which the writer waits for readers, in order to
// empty the WAL. Automatic checkpoints, which never wait, come at half of it.
const maxWALBytes = 64 << 20

var writePragmas = []string{
	"busy_timeout(250)",
	"journal_mode(WAL)",
	"synchronous(FULL)",
	"fullfsync(ON)", // Without it, macOS leaves a commit in the drive's cache.
	"cache_size(-8192)",
	fmt.Sprintf("wal_autocheckpoint(%d)", maxWALBytes/2/4096),
	fmt.Sprintf("journal_size_limit(%d)", maxWALBytes),
}

// writer applies all waiting changes in one transaction, with one sync.
type writer struct {
	group.Subscribers
	queue   *group.Queue
	conn    *conn
	log     logWriter
	applied *recent
	// pending holds the changes that the open transaction has applied.
	pending  map[store.Version]*store.Change
	walPath  string
	nextTrim time.Time
}

func openWriter(path string) (*writer, error) {
	// As durable as fsync, and cheaper. Where it is unavailable, fsync stays.
	_, _ = sqlite.Fdatasync(true)
	if err := checkWritable(path); err != nil {
		return nil, err
	}
	c, err := connect(dsn(path, "rw", writePragmas...))
	if err != nil {
		return nil, err
	}
	if err := migrate(c); err != nil {
		return nil, errors.Join(err, c.close())
	}
	w := &writer{
		conn:    c,
		log:     logWriter{conn: c},
		applied: newRecent(),
		pending: map[store.Version]*store.Change{},
		walPath: path + "-wal",
	}
	w.queue = group.NewQueue(w.commitBatch)
	return w, nil
}

func (w *writer) Commit(change *store.Change) error { return w.queue.Commit(change) }

func (w *writer) close() error {
	w.queue.Close()
	w.applied.stop()
	return w.conn.close()
}

func (w *writer) commitBatch(batch []*group.Commit) {
	defer clear(w.pending)
	defer w.trimWAL()
	committing := false
	err := w.conn.transact("BEGIN IMMEDIATE", func() error {
		err := w.applyBatch(batch)
		committing = err == nil
		return err
	})
	if err == nil {
		for id, change := range w.pending {
			w.applied.add(id)
			w.Announce(change.Wake...)
		}
		return
	}
	if !committing || notWritten(err) {
		err = fmt.Errorf("%w: %w", store.ErrRefused, err)
		// If the disk is full, a checkpoint lets later commits reuse the WAL's
		// space.
		_ = w.conn.exec("PRAGMA wal_checkpoint(PASSIVE)")
	}
	// A change that had a conflict gets this error too: its conflict may have been
	// with an earlier change of this batch, whose commit has just failed.
	for _, c := range batch {
		if !w.applied.has(c.ID) {
			c.Err = err
		}
	}
}

// notWritten reports whether a failed COMMIT stopped before its last frame was
// in the WAL. After a failed sync, by contrast, recovery may yet find it there.
func notWritten(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (failure.Code() == sqlite3.SQLITE_FULL || failure.Code() == sqlite3.SQLITE_IOERR_WRITE)
}

func (w *writer) applyBatch(batch []*group.Commit) error {
	if err := w.log.begin(); err != nil {
		return err
	}
	for _, c := range batch {
		if w.pending[c.ID] != nil || w.applied.has(c.ID) {
			continue
		}
		// Checking first means that a conflict leaves nothing to roll back.
		met, err := w.meets(c.Expect)
		if err != nil {
			return err
		}
		if !met {
			c.Err = store.ErrConflict
			continue
		}
		if err := w.apply(c.Change); err != nil {
			return err
		}
		w.pending[c.ID] = c.Change
	}
	return w.log.flush()
}

func (w *writer) meets(expectations []store.Expectation) (bool, error) {
	for _, e := range expectations {
		version, err := w.conn.number("SELECT version FROM records WHERE key = ?", []byte(e.Key))
		if err != nil || store.Version(version) != e.Version {
			return false, err
		}
	}
	return true, nil
}

func (w *writer) apply(change *store.Change) error {
	for _, put := range change.Puts {
		err := w.conn.exec(`INSERT INTO records (key, version, value) VALUES (?, ?, ?)
			ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value`,
			[]byte(put.Key), int64(change.ID), blob(put.Value))
		if err != nil {
			return err
		}
	}
	for _, key := range change.Deletes {
		if err := w.conn.exec("DELETE FROM records WHERE key = ?", []byte(key)); err != nil {
			return err
		}
	}
	if err := w.eachMember("INSERT OR IGNORE INTO members (name, value) VALUES (?, ?)", change.Add); err != nil {
		return err
	}
	if err := w.eachMember("DELETE FROM members WHERE name = ? AND value = ?", change.Remove); err != nil {
		return err
	}
	for _, entry := range change.Log {
		if err := w.log.append(entry); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) eachMember(query string, members []store.Member) error {
	for _, m := range members {
		if err := w.conn.exec(query, []byte(m.Index), []byte(m.Value)); err != nil {
			return err
		}
	}
	return nil
}

// trimWAL empties a WAL that overlapping readers have kept from being reused.
// A long reader, such as a backup, defeats it, so attempts are spaced out.
func (w *writer) trimWAL() {
	if time.Now().Before(w.nextTrim) {
		return
	}
	pause := 10 * time.Millisecond
	if wal, err := os.Stat(w.walPath); err == nil && wal.Size() > maxWALBytes {
		if busy, err := w.conn.number("PRAGMA wal_checkpoint(TRUNCATE)"); err != nil || busy != 0 {
			pause = 2 * time.Second
		}
	}
	w.nextTrim = time.Now().Add(pause)
}
