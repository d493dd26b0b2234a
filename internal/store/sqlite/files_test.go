//go:build unix

package sqlite

import (
	"os"
	"path/filepath"
	"testing"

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
			storetest.WantCommit(t, s, storetest.Claim("b", nil), store.ErrRefused)
			_ = os.Rename(path+".old", path) // too late, where there is one
			err := s.Commit(&store.Change{ID: 1, Deletes: []store.Key{"a"}})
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
