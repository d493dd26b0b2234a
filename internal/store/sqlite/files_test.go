//go:build unix

package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestNothingIsCommittedOnceAFileIsLost(t *testing.T) {
	for name, lose := range map[string]func(path string) error{
		"deleted":        os.Remove,
		"renamed":        func(path string) error { return os.Rename(path, path+".old") },
		"WAL deleted":    func(path string) error { return os.Remove(path + "-wal") },
		"folder removed": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"replaced": func(path string) error {
			check(t, Backup(t.Context(), path, path+".copy"))
			return os.Rename(path+".copy", path)
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			s := mustOpen(t, path)
			storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
			check(t, lose(path))
			_, err := s.Room(t.Context())
			wantError(t, err, "was deleted, moved or replaced while in use")
			storetest.WantCommit(t, s, storetest.Claim("b", nil), store.ErrRefused)
			_ = os.Rename(path+".old", path) // too late, where there is one
			err = s.Commit(&store.Change{ID: 1, Deletes: []store.Key{"a"}})
			wantError(t, err, "was deleted, moved or replaced while in use")
			storetest.WantClaims(t, s, "a")
		})
	}
}

func TestADeletedWALIsSavedAtOnce(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
	check(t, os.Remove(path+"-wal"))
	storetest.WantCommit(t, s, storetest.Claim("b", nil), store.ErrRefused)
	// A copy is what a crash would leave.
	left, err := os.ReadFile(path)
	check(t, err)
	restarted := tempPath(t)
	check(t, os.WriteFile(restarted, left, 0o600))
	storetest.WantClaims(t, mustOpen(t, restarted), "a")
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func foldFromOutside(t *testing.T, path string) {
	shell, err := connect(dsn(path, "rw"))
	check(t, err)
	check(t, errors.Join(shell.exec("PRAGMA wal_checkpoint(TRUNCATE)"), shell.close()))
}

// usedStore has been restarted, and has changes both in its file and in its WAL.
// The file is as long as it was before the restart, when stopped was copied from it.
func usedStore(t *testing.T) (s store.Store, path string, stopped []byte) {
	path = tempPath(t)
	s = mustOpen(t, path)
	storetest.WantCommit(t, s, &store.Change{ID: store.NewVersion(), Puts: []store.Put{{Key: "pad", Value: make([]byte, 100_000)}}}, nil)
	check(t, s.Close())
	stopped = contentOf(t, path)
	s = mustOpen(t, path)
	storetest.WantCommit(t, s, &store.Change{ID: store.NewVersion(), Deletes: []store.Key{"pad"}}, nil)
	foldFromOutside(t, path)
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
	return s, path, stopped
}

func TestAnOverwrittenDatabaseIsLeftAlone(t *testing.T) {
	for _, with := range []string{"a backup", "an older copy", "nothing", "its first half", "text"} {
		t.Run(with, func(t *testing.T) {
			s, path, stopped := usedStore(t)
			check(t, Backup(t.Context(), path, path+".copy"))
			now := contentOf(t, path)
			content := map[string][]byte{
				"a backup": contentOf(t, path+".copy"), "an older copy": stopped,
				"its first half": now[:len(now)/2], "text": bytes.Repeat([]byte("x"), len(now)),
			}[with]
			check(t, os.WriteFile(path, content, 0o600))
			storetest.WantCommit(t, s, storetest.Claim("b", nil), store.ErrRefused)
			_, err := s.Room(t.Context())
			wantError(t, err, "was overwritten while in use")
			check(t, s.Close())
			if !bytes.Equal(contentOf(t, path), content) {
				t.Error("the file was written to")
			}
			if _, err := os.Stat(path + walSuffix); err == nil {
				t.Error("the next start would fold the WAL into the file")
			}
		})
	}
}

func TestAnEmptiedWALIsNoticed(t *testing.T) {
	s, path, _ := usedStore(t)
	check(t, os.Truncate(path+walSuffix, 0))
	wantError(t, s.Commit(storetest.Claim("b", nil)), "-wal was overwritten while in use")
}

func TestDamageThatAReadFindsStopsCommits(t *testing.T) {
	s, path, _ := usedStore(t)
	foldFromOutside(t, path)
	content := contentOf(t, path)
	clear(content[pageBytes:])
	check(t, os.WriteFile(path, content, 0o600))
	_, err := s.LogSize(t.Context())
	wantError(t, err, "malformed")
	wantError(t, s.Commit(storetest.Claim("b", nil)), "is damaged")
	check(t, s.Close())
	if !bytes.Equal(contentOf(t, path), content) {
		t.Error("the file was written to")
	}
}

func TestOtherProgramsMayUseTheDatabase(t *testing.T) {
	s, path, _ := usedStore(t)
	for i, sql := range []string{
		"PRAGMA wal_checkpoint", "PRAGMA wal_checkpoint(RESTART)", "PRAGMA wal_checkpoint(TRUNCATE)",
		"VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)", "ANALYZE; PRAGMA wal_checkpoint",
	} {
		outside(t, path, sql)
		check(t, os.Chtimes(path, time.Time{}, time.Unix(int64(i), 0)))
		check(t, Backup(t.Context(), path, fmt.Sprint(path, i)))
		storetest.WantCommit(t, s, storetest.Claim(fmt.Sprint(i), make([]byte, 10_000)), nil)
	}
}

func TestTheWALIsSetAsideEvenIfAReadNoticesFirst(t *testing.T) {
	s, path, _ := usedStore(t)
	check(t, os.Truncate(path, 0))
	_, err := s.LogSize(t.Context())
	wantError(t, err, "not a database")
	check(t, s.Close())
	_, err = os.Stat(path + walSuffix + ".lost")
	check(t, err)
}
