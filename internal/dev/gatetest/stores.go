package gatetest

import (
	"context"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/store"
	"toolgate/internal/store/postgres"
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

// Postgres returns a backend in a new schema, on a server that the test binary shares.
func Postgres(t testing.TB) Backend {
	t.Helper()
	return PostgresWith(pgtest.NewSchema(pgtest.Shared(t).URL()))
}

// PostgresAt returns a backend on a server that the test means to meddle with.
func PostgresAt(server *pgtest.Server) Backend { return PostgresWith(server.Config()) }

// PostgresWith returns a backend on whatever the settings describe.
func PostgresWith(cfg *config.PostgreSQL) Backend {
	return func() (store.Store, error) { return postgres.Open(context.Background(), cfg, zerolog.Nop()) }
}

// Stores makes a new store of each kind, by the name of its subtest.
var Stores = map[string]func(testing.TB) Backend{"sqlite": SQLite, "redis": Redis, "postgres": Postgres}

// OnEachStore runs a test on a new store of each kind, in parallel.
func OnEachStore(t *testing.T, test func(*testing.T, Backend)) {
	onStore(t, "sqlite", test)
	OnEachSharedStore(t, test)
}

// OnEachSharedStore is OnEachStore for the kinds that several gateways can share.
func OnEachSharedStore(t *testing.T, test func(*testing.T, Backend)) {
	onStore(t, "redis", test)
	onStore(t, "postgres", test)
}

// OnEachQuickStore is OnEachStore without PostgreSQL, for long tests of what happens above the store.
func OnEachQuickStore(t *testing.T, test func(*testing.T, Backend)) {
	onStore(t, "sqlite", test)
	onStore(t, "redis", test)
}

func onStore(t *testing.T, name string, test func(*testing.T, Backend)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, Stores[name](t))
	})
}
