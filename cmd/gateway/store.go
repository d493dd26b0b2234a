package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/move"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
)

func init() { register(storeCommand) }

func storeCommand() *cobra.Command {
	cmd := group("store", "Move the store to another database", storeCopyCommand(), storeReopenCommand())
	dataDirFlag(cmd)
	return cmd
}

// storeKeys are the config's keys that say where a store is. DataDir is the flag that may replace data_dir.
func storeKeys(dataDir string) []string {
	keys := []string{"redis", "postgres"}
	if dataDir == "" {
		keys = append(keys, "data_dir")
	}
	return keys
}

// copyKeys are all the keys that a copy reads. Under the others a ${NAME} may stay unset.
func copyKeys(dataDir string) []string {
	return append(storeKeys(dataDir), "secret", "ledger.checkpoints")
}

func storeCopyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "copy --to OTHER.yaml", Short: "Move a stopped gateway's whole store into a new one of any kind", Args: cobra.NoArgs,
		Long: `Copy the whole store of the config that -c names into the new store of another
config, and verify the copy. Stop every gateway first.

The source is then marked as moved and no longer serves, so that nothing can run
twice. The target opens with its own config's secret, which may be a new one.

If the copy is cut short, neither store serves. Run it again to finish, or run
"gateway store reopen" to give up.`,
	}
	asJSON := jsonFlag(cmd)
	to := cmd.Flags().String("to", "", "the config `file` of the new store")
	toDataDir := cmd.Flags().String("to-data-dir", "", "the target's data `folder`, if serve will be given one in place of its config's")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("to"), cmd.MarkFlagFilename("to", "yaml", "yml"), cmd.MarkFlagDirname("to-data-dir")))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseEmpty(cmd, "to", "data-dir", "to-data-dir"); err != nil {
			return err
		}
		source, err := findStore(cmd, copyKeys(cmd.Flag("data-dir").Value.String())...)
		if err != nil {
			return err
		}
		target, problems := config.Load(*to, config.Options{AllowUnset: true, Needed: copyKeys(*toDataDir)})
		if len(problems) > 0 {
			return exitError{code: exitUsage, cause: problems}
		}
		if *toDataDir != "" {
			target.MoveData(*toDataDir)
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		m := move.Move{From: sideOf(source), To: sideOf(target), Silence: move.Silence, Progress: copyProgress(cmd)}
		if err := checkMove(ctx, m); errors.Is(err, move.ErrInvalidLedger) {
			return exitError{code: exitFindings, cause: err}
		} else if err != nil {
			return err
		}
		report, err := runMove(ctx, m)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, report)
		}
		printMove(cmd, m, report)
		return nil
	}
	return cmd
}

// sideOf returns a side whose store is not yet open.
func sideOf(cfg *config.Config) move.Side {
	if cfg.StoreKind() == config.SQLiteStore {
		return move.Side{Config: cfg, Name: "the SQLite store " + absolute(sqlitePath(cfg))}
	}
	// It goes by its config, since its address may hold a password.
	return move.Side{Config: cfg, Name: fmt.Sprintf("the %s store of %s", cfg.StoreKind(), absolute(cfg.Path))}
}

// absolute is for a path that will be shown in other folders too.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// checkMove opens both stores only to read, since opening a SQLite file to write raises its
// format, and a copy that is refused must leave an older gateway able to use its store.
func checkMove(ctx context.Context, m move.Move) (err error) {
	if m.From.Store, err = openBackendToRead(ctx, m.From.Config); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	defer m.From.Store.Close()
	if m.To.Store, err = openBackendToRead(ctx, m.To.Config); err != nil {
		// A store that does not exist yet has to be made first.
		if m.To.Store, err = openBackend(ctx, m.To.Config, zerolog.Nop()); err != nil {
			return fmt.Errorf("the target: %w", err)
		}
	}
	defer m.To.Store.Close()
	return m.Check(ctx)
}

func runMove(ctx context.Context, m move.Move) (_ move.Report, err error) {
	// The target comes first, since it may yet be refused for its server's settings.
	if m.To.Store, err = openAlone(ctx, m.To); err != nil {
		return move.Report{}, err
	}
	defer m.To.Store.Close()
	if m.From.Store, err = openAlone(ctx, m.From); err != nil {
		return move.Report{}, err
	}
	defer m.From.Store.Close()
	return m.Run(ctx)
}

// openAlone opens a store for a command that must have it to itself.
func openAlone(ctx context.Context, side move.Side) (store.Store, error) {
	s, err := openBackend(ctx, side.Config, zerolog.Nop())
	if errors.Is(err, sqlite.ErrLocked) {
		return nil, fmt.Errorf("a gateway or another command is still running on %s; stop it, then run this again", side.Name)
	}
	return s, err
}

// copyProgress keeps quiet for the first second, and then prints at most a line a second.
func copyProgress(cmd *cobra.Command) func(string) {
	last, said := time.Now(), ""
	return func(doing string) {
		if time.Since(last) >= time.Second && doing != said {
			last, said = time.Now(), doing
			fmt.Fprintln(cmd.ErrOrStderr(), doing)
		}
	}
}

func printMove(cmd *cobra.Command, m move.Move, report move.Report) {
	if report.AlreadyMoved {
		printf(cmd, "Nothing was changed: an earlier run finished the move to %s.\n", m.To.Name)
		return
	}
	printf(cmd, "Moved %s\n   to %s.\n", m.From.Name, m.To.Name)
	printf(cmd, "Copied and compared %s, %s and %s. The ledger verifies.\n",
		count(int(report.Records), "record"), count(int(report.Members), "index member"), count(int(report.Entries), "ledger entry"))
	if report.SecretChanged && m.To.Config.Secret.IsSet() {
		printf(cmd, "The new store opens only with the secret that %s gave just now. Keep it.\n", m.To.Config.Path)
	} else if report.SecretChanged {
		printf(cmd, "The new store opens only with the secret in %s. Keep it.\n", filepath.Join(m.To.Config.DataDir, "secret"))
	}
	if report.Archived > 0 {
		printf(cmd, "The ledger's archive, with %s, stays where it is. Keep it, and give the new config the same folder.\n", count(int(report.Archived), "earlier entry"))
	}
	printf(cmd, "The old store no longer serves. Start the gateway with %s.\n", m.To.Config.Path)
}

func storeReopenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reopen [--target-is-lost --by NAME]", Short: "Give up a move, and let its source serve again", Args: cobra.NoArgs,
		Long: `Let the source of a move serve again. Give it the source's config.

If the copy did not finish, this is safe and loses nothing: the unfinished target
cannot serve.

If the copy finished, the way back is another copy, into a new store. Only if the
target is lost for good, give --target-is-lost. The source knows nothing of what
the target did, so it is then like a restored backup: a write that the target sent
could be sent again. The ledger records who reopened it.`,
	}
	asJSON := jsonFlag(cmd)
	lost := cmd.Flags().Bool("target-is-lost", false, "reopen a store that was moved; no gateway may ever use its target again")
	by := cmd.Flags().String("by", "", "your `name`, for the record")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *lost != (strings.TrimSpace(*by) != "") {
			return usageError("--target-is-lost is on the record, so it goes together with your name: --target-is-lost --by NAME")
		}
		if err := refuseEmpty(cmd, "data-dir", "by"); err != nil {
			return err
		}
		cfg, err := findStore(cmd, storeKeys(cmd.Flag("data-dir").Value.String())...)
		if err != nil {
			return err
		}
		mark, err := reopenStore(cmd.Context(), cfg, *by)
		switch {
		case errors.Is(err, move.ErrTargetMayServe):
			return fmt.Errorf("%w.\nIf \"gateway store copy\" did not say that it finished, run it again. To move back, copy that store into a new one. "+
				"Only if it is lost for good, add --target-is-lost --by NAME", err)
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd, map[string]bool{"reopened": mark != nil})
		case mark == nil:
			printf(cmd, "Nothing was changed: this store is not being moved, and can serve.\n")
		case mark.State == move.Leaving:
			printf(cmd, "Gave up the move. This store is whole, and can serve again.\nThe unfinished target cannot serve: delete it, or copy into it again later.\n")
		default:
			printf(cmd, "Reopened. This store knows nothing that happened after %s.\n"+
				"If the target served, treat this as a restored backup: compare with the upstreams' records before the gateway can reach them.\n", mark.Since.Format(time.RFC3339))
		}
		return nil
	}
	return cmd
}

// reopenStore opens a store for writing only if it has a mark, for the reason that checkMove gives.
func reopenStore(ctx context.Context, cfg *config.Config, lostBy string) (*move.Mark, error) {
	s, err := openBackendToRead(ctx, cfg)
	if err != nil {
		return nil, err
	}
	mark, err := move.MarkOf(ctx, s)
	if s.Close(); mark == nil {
		return nil, err
	}
	if s, err = openAlone(ctx, sideOf(cfg)); err != nil {
		return nil, err
	}
	defer s.Close()
	return move.Reopen(ctx, s, lostBy)
}
