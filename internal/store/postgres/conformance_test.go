package postgres

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"toolgate/config"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	t.Parallel()
	conform(t, pgtest.Shared(t).URL())
}

// conform runs the suite on one server, with a new schema for each empty store.
func conform(t *testing.T, url string) {
	storetest.Run(t, func(t *testing.T) store.Store { return mustOpen(t, pgtest.NewSchema(url)) })
}

func BenchmarkGuardedWrite(b *testing.B) {
	storetest.Benchmark(b, mustOpen(b, pgtest.Start(b, "shared_buffers=128MB").Config()), 0)
}

func mustOpen(t testing.TB, cfg *config.PostgreSQL) store.Store {
	t.Helper()
	s, err := Open(t.Context(), cfg, zerolog.Nop())
	return storetest.Opened(t, s, err)
}

// wantRefusal returns the message of an Open that must fail and mention the text.
func wantRefusal(t *testing.T, cfg *config.PostgreSQL, text string) string {
	t.Helper()
	s, err := Open(t.Context(), cfg, zerolog.Nop())
	if err == nil {
		s.Close()
	}
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("Open returned %v, want an error with %q", err, text)
	}
	return err.Error()
}
