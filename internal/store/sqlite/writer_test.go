package sqlite

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

func TestWriterIsDurable(t *testing.T) {
	w := mustOpen(t, tempPath(t)).(*readWrite).writer
	for query, want := range map[string]int64{
		"PRAGMA synchronous": 2,
		"PRAGMA fullfsync":   1,
		"SELECT journal_mode = 'wal' FROM pragma_journal_mode": 1,
	} {
		if got, err := w.conn.number(query); err != nil || got != want {
			t.Errorf("%s: %d, %v; want %d", query, got, err, want)
		}
	}
}

func TestFailedBatchReportsNoConflictWithWhatItUndid(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	earlier := storetest.Claim("earlier", nil)
	storetest.WantCommit(t, s, earlier, nil)
	outside(t, path, "CREATE TRIGGER fail BEFORE INSERT ON records WHEN new.key = CAST('bad' AS BLOB) BEGIN SELECT RAISE(ABORT, 'broken'); END")
	batch := []*group.Commit{
		{Change: storetest.Claim("a", nil)}, {Change: storetest.Claim("a", nil)},
		{Change: storetest.Claim("bad", nil)}, {Change: earlier},
	}
	s.(*readWrite).commitBatch(batch)
	for _, c := range batch[:3] {
		wantError(t, c.Err, "the store refused the change: constraint failed: broken")
	}
	check(t, batch[3].Err)
	storetest.WantCommit(t, s, batch[0].Change, nil)
	storetest.WantClaims(t, s, "earlier", "a")
}

func TestAnotherWriterIsRefusedBeforeAnyCheck(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	shell := outside(t, path, "BEGIN IMMEDIATE")
	// A deferred transaction would read, and answer with a conflict.
	storetest.WantCommit(t, s, &store.Change{ID: 1, Expect: []store.Expectation{{Key: "a", Version: 7}}}, store.ErrRefused)
	check(t, shell.exec("ROLLBACK"))
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
}

// appendMiB appends n MiB to the log, and returns the size of the WAL.
func appendMiB(t *testing.T, s store.Store, path string, n int) int64 {
	for range n {
		storetest.Commit(t, s, store.Change{Log: slices.Repeat([][]byte{make([]byte, 2048)}, 512)})
	}
	wal, err := os.Stat(path + "-wal")
	check(t, err)
	return wal.Size()
}

func TestStalledExportLeavesWALBounded(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	appendMiB(t, s, path, 1)
	export := mustOpenReadOnly(t, path)
	_, err := export.ReadLog(t.Context(), 0, 10)
	check(t, err)
	if size := appendMiB(t, s, path, 98); size > maxWALBytes {
		t.Fatalf("the WAL has %d bytes after 50,176 appends", size)
	}
}

func TestWALShrinksAfterALongReader(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	backup := outside(t, path, "BEGIN; SELECT count(*) FROM log")
	if size := appendMiB(t, s, path, maxWALBytes>>20+1); size <= maxWALBytes {
		t.Fatalf("the reader did not hold the WAL, which has %d bytes", size)
	}
	check(t, backup.exec("COMMIT"))
	if size := appendMiB(t, s, path, 2); size > maxWALBytes {
		t.Fatalf("the WAL still has %d bytes", size)
	}
}

func TestIDsAreKeptForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecent()
		defer r.stop()
		time.Sleep(generationPeriod - time.Millisecond)
		r.add(7)
		time.Sleep(time.Minute)
		kept := r.has(7)
		time.Sleep(generationPeriod)
		if got := fmt.Sprint(kept, r.has(7)); got != "true false" {
			t.Fatalf("remembered after a minute, and later: %s", got)
		}
	})
}
