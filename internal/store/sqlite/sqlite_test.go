package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func mustOpenReadOnly(t *testing.T, path string) store.Store {
	t.Helper()
	s, err := OpenReadOnly(path)
	return storetest.Opened(t, s, err)
}

// outside runs SQL on a connection of its own, which stays open for the test.
func outside(t *testing.T, path, sql string) *conn {
	t.Helper()
	c, err := connect(dsn(path, "rwc"))
	check(t, err)
	t.Cleanup(func() { check(t, c.close()) })
	check(t, c.exec(sql))
	return c
}

func TestOneWriterManyReaders(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	names := []string{path}
	if link := tempPath(t); os.Symlink(path, link) == nil {
		names = append(names, link)
	}
	for _, name := range names {
		_, err := Open(name)
		wantError(t, err, "another gateway is using it")
	}
	reader := mustOpenReadOnly(t, path)
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
	storetest.WantCommit(t, reader, storetest.Claim("b", nil), store.ErrRefused)
	storetest.WantClaims(t, reader, "a")
	if !s.Exclusive() || reader.Exclusive() {
		t.Fatal("only the writer is exclusive")
	}
	check(t, s.Close())
	storetest.WantClaims(t, mustOpen(t, path), "a")
}

func TestReadingCreatesNothing(t *testing.T) {
	path := tempPath(t)
	_, err := OpenReadOnly(path)
	for _, err := range []error{err, Backup(t.Context(), path, path+".copy")} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("got %v", err)
		}
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) > 0 {
		t.Fatalf("left %v", left)
	}
}

func TestOddPathsAndPrivateFiles(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these names nor these modes")
	}
	t.Chdir(t.TempDir())
	const dir = "file:my data?mode=memory&x#1 100%41 'é'"
	path := filepath.Join(dir, "a?b.db")
	storetest.WantCommit(t, mustOpen(t, path), storetest.Claim("a", nil), nil)
	check(t, Backup(t.Context(), path, path+".copy"))
	for _, suffix := range []string{"", "-wal", "-shm", ".lock", ".copy"} {
		info, err := os.Stat(path + suffix)
		check(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("%s has mode %v", info.Name(), info.Mode())
		}
	}
	storetest.WantClaims(t, mustOpenReadOnly(t, path+".copy"), "a")
}

func TestBackupIsRestorable(t *testing.T) {
	path, to := tempPath(t), tempPath(t)
	s := mustOpen(t, path)
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
	check(t, Backup(t.Context(), path, to))
	storetest.WantCommit(t, s, storetest.Claim("b", nil), nil)
	wantError(t, Backup(t.Context(), path, to), "that file exists")

	restored := mustOpen(t, to)
	storetest.WantCommit(t, restored, storetest.Claim("c", nil), nil)
	storetest.WantClaims(t, restored, "a", "c")
}

func TestRefusesFilesItCannotRead(t *testing.T) {
	newer, foreign, text := tempPath(t), tempPath(t), tempPath(t)
	check(t, mustOpen(t, newer).Close())
	outside(t, newer, "PRAGMA user_version = 99")
	outside(t, foreign, "CREATE TABLE orders (id)")
	check(t, os.WriteFile(text, []byte(strings.Repeat("listen: 8080\n", 20)), 0o600))
	for path, want := range map[string]string{newer: "it has format 99", foreign: "another program's database", text: "not a database"} {
		before, err := os.ReadFile(path)
		check(t, err)
		_, err = Open(path)
		wantError(t, err, want)
		_, err = OpenReadOnly(path)
		wantError(t, err, want)
		if after, _ := os.ReadFile(path); string(after) != string(before) {
			t.Errorf("the file refused with %q was changed", want)
		}
	}
}

func TestMigrationsAreAllOrNothing(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
	check(t, s.Close())
	released := migrations
	defer func() { migrations = released }()

	migrations = slices.Concat(released, []string{"CREATE TABLE extra (id)", "DROP TABLE missing"})
	_, err := Open(path)
	wantError(t, err, "migrating to format")
	migrations = slices.Concat(released, []string{"CREATE TABLE extra (id)"})
	_, err = OpenReadOnly(path)
	wantError(t, err, "run `gateway serve` on it once")
	storetest.WantClaims(t, mustOpen(t, path), "a")
}

func TestFormatOneIsReadAsItIsAndRaisedByAWriter(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
	check(t, s.Close())
	outside(t, path, "PRAGMA user_version = 1")
	reader, err := OpenReadOnly(path)
	check(t, err)
	storetest.WantClaims(t, reader, "a")
	check(t, reader.Close())

	check(t, mustOpen(t, path).Close())
	all := migrations
	defer func() { migrations = all }()
	migrations = all[:1]
	_, err = Open(path)
	wantError(t, err, "it has format 2, and this gateway reads up to format 1")
}

func TestAppendsSurviveARestart(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	storetest.Appends(t, s, func() store.Store {
		check(t, s.Close())
		return mustOpen(t, path)
	})
}

func TestReadLogStopsAtAGap(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	for _, key := range []string{"a", "b", "c", "d"} {
		storetest.WantCommit(t, s, storetest.Claim(key, nil), nil)
	}
	outside(t, path, "DELETE FROM log WHERE last = 1; UPDATE log SET entries = x'7f' WHERE last = 3")
	for from, want := range map[int64]string{0: "a", 2: "c"} {
		if got, err := s.ReadLog(t.Context(), from, 9); err != nil || len(got) != 1 || string(got[0]) != want {
			t.Fatalf("from %d: %q, %v", from, got, err)
		}
		_, err := s.ReadLog(t.Context(), from+1, 9)
		if !errors.Is(err, store.ErrLogGap) {
			t.Errorf("got %v, want a gap", err)
		}
	}
}
