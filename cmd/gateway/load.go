package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/server"
	"toolgate/internal/store"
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

// openStore opens a config's store for writing.
func openStore(ctx context.Context, cfg *config.Config, log zerolog.Logger) (store.Store, error) {
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, err
	}
	if cfg.Redis != nil {
		return redis.Open(ctx, cfg.Redis, log)
	}
	return sqlite.Open(sqlitePath(cfg))
}

// inspectStore opens a config's store and keys for a command that only reads,
// and so works beside a running server.
func inspectStore(ctx context.Context, cfg *config.Config) (s store.Store, keys *vault.Vault, err error) {
	if cfg.Redis != nil {
		s, err = redis.Open(ctx, cfg.Redis, zerolog.Nop())
	} else {
		s, err = sqlite.OpenReadOnly(sqlitePath(cfg))
	}
	if err != nil {
		return nil, nil, err
	}
	if keys, err = openKeys(ctx, cfg, s); err != nil {
		s.Close()
		return nil, nil, err
	}
	return s, keys, nil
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
// SQLite file that does not exist. It needs no secrets to be set, and compiles no
// rules.
func findStore(cmd *cobra.Command) (*config.Config, error) {
	cfg, err := clientConfig(cmd)
	if err != nil {
		return nil, exitError{code: exitUsage, cause: err}
	}
	if dataDir := cmd.Flag("data-dir").Value.String(); dataDir != "" {
		cfg.MoveData(dataDir)
	}
	if cfg.Redis == nil && !exists(sqlitePath(cfg)) {
		return nil, usageError("there is no store at %s; name the gateway's config with -c, or its folder with --data-dir", sqlitePath(cfg))
	}
	return cfg, nil
}

// storeConfig is findStore, but also requires any ${NAME} in the secret, the Redis
// URL and the checkpoints path to be set. Other names may stay unset, so that
// whoever exports evidence needs no upstream's token.
func storeConfig(cmd *cobra.Command) (*config.Config, error) {
	cfg, err := findStore(cmd)
	if err == nil && cfg.Unset && strings.Contains(cfg.Ledger.Checkpoints+cfg.Secret.Value()+cmp.Or(cfg.Redis, &config.Redis{}).URL.Value(), "${") {
		// Loading it as serve does names the variable and its line.
		_, err = loadSettings(cmd, config.Options{})
	}
	return cfg, err
}
