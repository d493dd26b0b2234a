package gatetest

import (
	"context"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/store"
	"toolgate/internal/store/redis"
)

// Redis returns a backend on a new Redis server.
func Redis(t testing.TB) Backend {
	t.Helper()
	return RedisAt(redistest.Start(t))
}

// RedisAt returns a backend on a server that the test means to meddle with.
func RedisAt(server *redistest.Server) Backend {
	return RedisWith(&config.Redis{URL: config.NewSecret(server.URL())})
}

// RedisWith returns a backend on whatever the settings describe.
func RedisWith(cfg *config.Redis) Backend {
	return func() (store.Store, error) { return redis.Open(context.Background(), cfg, zerolog.Nop()) }
}

// OnEachStore runs a test on a new store of each kind, in parallel.
func OnEachStore(t *testing.T, test func(*testing.T, Backend)) {
	for name, backend := range map[string]func(testing.TB) Backend{"sqlite": SQLite, "redis": Redis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, backend(t))
		})
	}
}
