package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/move"
	"toolgate/internal/server"
	"toolgate/internal/store"
	"toolgate/internal/store/postgres"
	"toolgate/internal/store/redis"
	"toolgate/internal/store/sqlite"
	"toolgate/internal/vault"
)

func configPath(cmd *cobra.Command) string { return cmd.Flag("config").Value.String() }

// loadSettings reads and compiles the command's config.
func loadSettings(cmd *cobra.Command, opts config.Options) (server.Settings, error) {
	settings, err := server.Compile(config.Load(configPath(cmd), opts))
	if err != nil {
		return settings, exitError{code: exitUsage, cause: err}
	}
	return settings, nil
}

func sqlitePath(cfg *config.Config) string { return filepath.Join(cfg.DataDir, "gateway.db") }

// openBackend opens a config's store for writing, whatever its part in a move.
func openBackend(ctx context.Context, cfg *config.Config, log zerolog.Logger) (store.Store, error) {
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, err
	}
	switch cfg.StoreKind() {
	case config.RedisStore:
		return redis.Open(ctx, cfg.Redis, log)
	case config.PostgresStore:
		return postgres.Open(ctx, cfg.Postgres, log)
	default:
		return sqlite.Open(sqlitePath(cfg))
	}
}

// openBackendToRead is openBackend for a store that a gateway may be running on.
func openBackendToRead(ctx context.Context, cfg *config.Config) (store.Store, error) {
	switch cfg.StoreKind() {
	case config.RedisStore:
		return redis.Open(ctx, cfg.Redis, zerolog.Nop())
	case config.PostgresStore:
		return postgres.OpenReadOnly(ctx, cfg.Postgres)
	default:
		return sqlite.OpenReadOnly(sqlitePath(cfg))
	}
}

// lacksSQLiteFile reports whether a config's store is a file that no gateway has made yet.
func lacksSQLiteFile(cfg *config.Config) bool {
	return cfg.StoreKind() == config.SQLiteStore && !exists(sqlitePath(cfg))
}

// openStore opens a config's store for writing, unless it was moved or is being moved.
func openStore(ctx context.Context, cfg *config.Config, log zerolog.Logger) (*move.Fenced, error) {
	s, err := openBackend(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	fenced, err := move.Fence(ctx, s)
	if err != nil {
		s.Close()
	}
	return fenced, err
}

// inspectStore opens a config's store and keys for a command that only reads,
// and so works beside a running server.
func inspectStore(ctx context.Context, cfg *config.Config) (_ store.Store, _ *vault.Vault, err error) {
	s, err := openBackendToRead(ctx, cfg)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	mark, err := warnOfMove(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	keys, err := openKeys(ctx, cfg, s)
	if err != nil {
		return nil, nil, err
	}
	if mark != nil && mark.ProvesMove(keys) {
		// The store's successor may have gone on with the same file, which would make this ledger look cut short.
		cfg.Ledger.Checkpoints = ""
	}
	return s, keys, nil
}

// warnOfMove tells a reader that a store is the source of a move, and refuses an unfinished target.
func warnOfMove(ctx context.Context, s store.Store) (*move.Mark, error) {
	mark, err := move.MarkOf(ctx, s)
	switch {
	case mark == nil:
		return nil, err
	case mark.State == move.Moved:
		fmt.Fprintf(os.Stderr, "Note: %s. It has nothing that happened after that.\n", mark.Summary())
	case mark.State == move.Leaving:
		fmt.Fprintf(os.Stderr, "Note: %s.\n", mark.Summary())
	default:
		return nil, mark
	}
	return mark, nil
}

func openKeys(ctx context.Context, cfg *config.Config, s store.Store) (*vault.Vault, error) {
	secrets, err := vault.SecretsOf(cfg)
	if err != nil {
		return nil, err
	}
	return vault.Open(ctx, s, secrets)
}

func dataDirFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().String("data-dir", "", "the data `folder`, if serve was given one in place of the config's")
	cobra.CheckErr(cmd.MarkPersistentFlagDirname("data-dir"))
}

// findStore loads the config in order to locate the store, and fails if that is a
// SQLite file that does not exist. It compiles no rules, and a ${NAME} may be unset
// unless it is under one of the needed keys.
func findStore(cmd *cobra.Command, needed ...string) (*config.Config, error) {
	cfg, err := clientConfig(cmd, needed...)
	if err != nil {
		return nil, exitError{code: exitUsage, cause: err}
	}
	if dataDir := cmd.Flag("data-dir").Value.String(); dataDir != "" {
		cfg.MoveData(dataDir)
	}
	if lacksSQLiteFile(cfg) {
		return nil, usageError("there is no store at %s; name the gateway's config with -c, or its folder with --data-dir", sqlitePath(cfg))
	}
	return cfg, nil
}

// storeConfig is findStore, but also requires any ${NAME} in the secret, the store's
// settings and the checkpoints path to be set. Other names may stay unset, so that
// whoever exports evidence needs no upstream's token.
func storeConfig(cmd *cobra.Command) (*config.Config, error) {
	cfg, err := findStore(cmd, "redis", "postgres", "secret")
	if err == nil && cfg.Unset && strings.Contains(cfg.Ledger.Checkpoints, "${") {
		// Loading it as serve does names the variable and its line.
		_, err = loadSettings(cmd, config.Options{})
	}
	return cfg, err
}
