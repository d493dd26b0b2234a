package sqlite

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return mustOpen(t, tempPath(t)) })
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "gateway.db") }

func mustOpen(t testing.TB, path string) store.Store {
	t.Helper()
	s, err := Open(path)
	return storetest.Opened(t, s, err)
}
