package redis

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conform(t, at(redistest.Start(t).URL()))
}

func TestConformanceWithAReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	primary.StartReplica()
	cfg := at(primary.URL())
	cfg.Replicas = 1
	conform(t, cfg)
}

// conform runs the suite on one server, with a new prefix for each empty store.
func conform(t *testing.T, cfg *config.Redis) {
	storetest.Run(t, func(t *testing.T) store.Store {
		fresh := *cfg
		fresh.Prefix = rand.Text()
		return mustOpen(t, &fresh)
	})
}

func at(url string) *config.Redis { return &config.Redis{URL: config.NewSecret(url)} }

func mustOpen(t testing.TB, cfg *config.Redis) store.Store {
	t.Helper()
	s, err := Open(t.Context(), cfg, zerolog.Nop())
	return storetest.Opened(t, s, err)
}

// wantRefusal returns the message of an Open that must fail and mention the text.
func wantRefusal(t *testing.T, cfg *config.Redis, text string) string {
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

func do(t *testing.T, server *redistest.Server, args ...any) {
	t.Helper()
	if err := server.Do(args...).Err(); err != nil {
		t.Fatalf("%v: %v", args, err)
	}
}
