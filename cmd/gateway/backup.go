package main

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/store/sqlite"
)

func init() { register(backupCommand) }

var backupTools = map[config.StoreKind]string{
	config.RedisStore:    "from its append-only files or a snapshot",
	config.PostgresStore: "such as pg_dump or pg_basebackup",
}

type backupReport struct {
	File string `json:"file"`
	// SecretFile is the generated secret; empty where the config gives one.
	SecretFile  string `json:"secret_file,omitempty"`
	Checkpoints string `json:"checkpoints"`
	// Archive is the folder of the ledger's archive; empty if the config names none.
	Archive string `json:"archive,omitempty"`
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Copy the SQLite store, even while the gateway runs", Args: cobra.ExactArgs(1),
		Long: `Copy the SQLite store, as of one moment, to a new file. The gateway may be running.

The copy leaves out the secret, without which it cannot be restored: keep that
in another place. To restore, stop the gateway, delete gateway.db and its -wal
and -shm files from the data folder, and put the copy there as gateway.db.`,
	}
	dataDirFlag(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := findStore(cmd)
		if err != nil {
			return err
		}
		if kind := cfg.StoreKind(); kind != config.SQLiteStore {
			return usageError("this config's store is %[1]s; back that up with %[1]s's own tools, %s", kind, backupTools[kind])
		}
		if err := warnOfMovedFile(cmd.Context(), cfg); err != nil {
			return err
		}
		if err := sqlite.Backup(cmd.Context(), sqlitePath(cfg), args[0]); err != nil {
			return err
		}
		report := backupReport{File: args[0], Checkpoints: cfg.Ledger.Checkpoints, Archive: cfg.Ledger.ArchiveDir()}
		if !cfg.Secret.IsSet() {
			report.SecretFile = filepath.Join(cfg.DataDir, "secret")
		}
		if *asJSON {
			return printJSON(cmd, report)
		}
		report.print(cmd)
		return nil
	}
	return cmd
}

// warnOfMovedFile is warnOfMove for a backup, which carries the store's mark with it.
func warnOfMovedFile(ctx context.Context, cfg *config.Config) error {
	s, err := openBackendToRead(ctx, cfg)
	if err != nil {
		return nil // a file that this gateway cannot read, such as a newer one's, can still be backed up
	}
	defer s.Close()
	_, err = warnOfMove(ctx, s)
	return err
}

func (r backupReport) print(cmd *cobra.Command) {
	secret := "the config's secret"
	if r.SecretFile != "" {
		secret = r.SecretFile
	}
	printf(cmd, "Wrote %s. Keep two more things, apart from it:\n", r.File)
	printf(cmd, "  %s, without which the copy cannot be opened\n", secret)
	printf(cmd, "  %s, which shows what a restore has lost\n", r.Checkpoints)
	if r.Archive != "" {
		printf(cmd, "The copy has no archived ledger entries, so back up %s too.\n", r.Archive)
	}
}
