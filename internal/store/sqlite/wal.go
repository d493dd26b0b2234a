package sqlite

import "time"

// foldMode is a kind of SQLite checkpoint.
type foldMode string

const (
	// passive folds what no reader still needs, and never waits.
	passive foldMode = "PASSIVE"
	// restart waits for readers, so that the next commit reuses the WAL from its start.
	restart foldMode = "RESTART"
	// truncate also gives the WAL's space back to the disk.
	truncate foldMode = "TRUNCATE"
)

// readerPause spaces out waits for readers, which a long one, such as a backup, defeats.
const readerPause = 2 * time.Second

// Small changes rewrite the same few pages, so a long WAL of them folds quickly. Large
// values are all new pages. They are folded every bulkBytes, as commits wait for a fold.
const largeValue, bulkBytes = 64 << 10, 2 << 20

// fold copies the WAL into the database's file, at the reserve file's expense if the
// disk is short. A fold that fails loses nothing, and is tried again after the next batch.
func (w *writer) fold(mode foldMode) {
	if w.look() != nil {
		return
	}
	if w.bulk = 0; w.files.wal > w.files.walBytes() {
		mode = truncate
	}
	if owed := w.files.owed(w.size); w.files.Free < owed+w.files.leaveFree() {
		w.files.release(owed)
	}
	checkpoint := "PRAGMA wal_checkpoint(" + string(mode) + ")"
	if time.Now().Before(w.nextWait) {
		_ = w.conn.exec("PRAGMA busy_timeout(0); " + checkpoint)
		_ = w.conn.exec("PRAGMA " + writerPatience)
	} else if busy, _ := w.conn.number(checkpoint); busy != 0 {
		w.nextWait = time.Now().Add(readerPause)
	}
	_ = w.look() // the next transaction looks again, and reports it
}

// foldIsDue reports whether the WAL has outgrown its working space, has filled half of it, or has bulkBytes of large values.
func (w *writer) foldIsDue() bool {
	return w.bulk >= bulkBytes || w.files.wal > w.files.walBytes() || w.frames()*pageBytes >= w.files.walBytes()/2
}

// frames is how many pages SQLite has in the WAL.
func (w *writer) frames() (n int64) {
	_ = w.conn.each("PRAGMA wal_checkpoint(NOOP)", func(r row) bool {
		n = r.int(1)
		return false
	})
	return n
}
