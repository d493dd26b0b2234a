package sqlite

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"toolgate/internal/disk"
	"toolgate/internal/store"
)

// SQLite goes on writing when a file is taken from under it, and the next start
// would not find those changes. So the writer looks before and after each commit.

// loss is why a store takes no more changes. The first cause stands for good.
type loss struct{ cause atomic.Pointer[error] }

func (l *loss) err() error {
	if cause := l.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (l *loss) note(name, what string) { l.cause.CompareAndSwap(nil, new(lostError(name, what))) }

// What can happen to a file.
const (
	gone        = "was deleted, moved or replaced while in use"
	overwritten = "was overwritten while in use"
	damaged     = "is damaged"
)

func lostError(name, what string) error {
	return fmt.Errorf("%w: %s %s. Nothing more is recorded, so writes are refused. "+
		"Stop the gateway, put the database back or restore a backup, and start it again", disk.ErrLost, name, what)
}

// noteDamage notes a loss if err says that the database at path is not a sound one.
func (l *loss) noteDamage(path string, err error) {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		if code := failure.Code() & 0xff; code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
			l.note(path, damaged)
		}
	}
}

// header is what the start of the database's file says.
type header struct {
	// inWALMode is false for a backup, and for what is not a database.
	inWALMode bool
	// changes rises with a VACUUM, and once a new connection has added or freed a page.
	changes, pages int64
}

func readHeader(file *os.File) (header, error) {
	var b [32]byte
	if _, err := file.ReadAt(b[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return header{}, err
	}
	return header{
		inWALMode: string(b[:16]) == "SQLite format 3\x00" && b[18] == 2,
		changes:   int64(binary.BigEndian.Uint32(b[24:])),
		pages:     int64(binary.BigEndian.Uint32(b[28:])),
	}, nil
}

// follows reports whether a fold, by any program, could have made h of an earlier header.
func (h header) follows(earlier header) bool {
	return h.inWALMode && cmp.Or(cmp.Compare(h.changes, earlier.changes), cmp.Compare(h.pages, earlier.pages)) >= 0
}

// look measures the files. It fails if they cannot take a commit.
func (w *writer) look() error {
	path, wal := w.opened.path, w.opened.path+walSuffix
	now, err := measure(path)
	// This comes second, since a fold that shortens the file writes its header first.
	head, err2 := readHeader(w.file)
	if err := cmp.Or(err, err2); err != nil {
		return cmp.Or(w.lost.err(), err)
	}
	sameDatabase, sameWAL := os.SameFile(now.found[0], w.opened.found[0]), os.SameFile(now.found[1], w.opened.found[1])
	switch {
	case !head.follows(w.header) || sameDatabase && now.database < min(w.files.database, head.pages*pageBytes):
		if sameWAL {
			_ = os.Rename(wal, wal+".lost") // or the next start would fold it into what is there now
		}
		w.lost.note(path, overwritten)
	case w.lost.err() != nil: // not first, since a read may have taken an overwritten file for a damaged one
	case !sameDatabase || !sameWAL:
		// Whichever file is gone, this leaves the database that was opened complete,
		// and nothing in the WAL for the next start to fold into another.
		_ = w.conn.exec("PRAGMA wal_checkpoint(TRUNCATE)")
		if sameDatabase {
			path = wal
		}
		w.lost.note(path, gone)
	case now.wal < w.files.wal && now.wal < w.frames()*pageBytes:
		w.lost.note(wal, overwritten)
	default:
		w.files, w.header = now, head
	}
	return w.lost.err()
}

// Room fails with disk.ErrLost once a file is lost, even if nothing has been committed since.
func (s *readWrite) Room(ctx context.Context) (store.Room, error) {
	if s.busy.TryLock() { // a busy writer is about to look
		_ = s.look()
		s.busy.Unlock()
	}
	room, err := s.reader.Room(ctx)
	if lost := s.writer.lost.err(); lost != nil {
		return store.Room{}, lost
	}
	return room, err
}
