package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/server"
	"toolgate/internal/store/sqlite"
	"toolgate/ledger"
)

func ledgerArchiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "archive --before TIME --to DIR", Short: "Move old entries out of the store, into signed files", Args: cobra.NoArgs,
		Long: `Move the entries from before a time into compressed files, each of which verifies
alone. The store gives up entries only once their file is synced and verified.
If this is interrupted, run it again. Both flags default to ledger.archive.

A SQLite store has one writer, so stop its gateway first, or set ledger.archive
in the config and let the gateway do this as it runs.`,
	}
	var opts ledger.ArchiveOptions
	asJSON, flags := jsonFlag(cmd), cmd.Flags()
	flags.Var(momentFlag{&opts.Before}, "before", "archive the entries from before this time: 30d, 2026-03-01 or 2026-03-01T09:30:00Z")
	flags.StringVar(&opts.Dir, "to", "", "the archive's `folder`")
	flags.BoolVar(&opts.NewFolder, "new-folder", false, "go on in a folder that lacks the newest of the earlier files")
	cobra.CheckErr(cmd.MarkFlagDirname("to"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseEmpty(cmd, "to"); err != nil {
			return err
		}
		cfg, err := storeConfig(cmd)
		if err != nil {
			return err
		}
		if err := completeArchiveOptions(cmd, cfg, &opts); err != nil {
			return err
		}
		report := archiveReport{Files: []ledger.ArchiveFile{}}
		err = archiveLedger(cmd, cfg, opts, func(file ledger.ArchiveFile) {
			report.Files, report.Entries = append(report.Files, file), report.Entries+file.Last-file.First+1
			fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s\n", file.Name)
		})
		switch {
		case err != nil:
			return explainArchiving(err)
		case *asJSON:
			return printJSON(cmd, report)
		case report.Entries == 0:
			printf(cmd, "Nothing to archive from before %s.\n", opts.Before.Format(time.RFC3339))
		default:
			printf(cmd, "Archived entries %d to %d in %s.\n", report.Files[0].First, report.Files[len(report.Files)-1].Last, opts.Dir)
		}
		return nil
	}
	return cmd
}

type archiveReport struct {
	Entries int64                `json:"entries"`
	Files   []ledger.ArchiveFile `json:"files"`
}

// completeArchiveOptions takes from the config what the flags leave out.
func completeArchiveOptions(cmd *cobra.Command, cfg *config.Config, opts *ledger.ArchiveOptions) error {
	if opts.Dir != "" && !opts.Before.IsZero() {
		return nil
	}
	if cfg.Ledger.Archive == nil {
		return usageError("give --before and --to, as in: gateway ledger archive --before 30d --to /mnt/archive")
	}
	if cfg.Unset {
		// Loading it as serve does names a variable that is not set, which may be one of these.
		if _, err := loadSettings(cmd, config.Options{}); err != nil {
			return err
		}
	}
	if opts.Dir = cmp.Or(opts.Dir, cfg.Ledger.Archive.Dir); opts.Before.IsZero() {
		opts.Before = time.Now().UTC().Add(-cfg.Ledger.Archive.After)
	}
	return nil
}

func archiveLedger(cmd *cobra.Command, cfg *config.Config, opts ledger.ArchiveOptions, wrote func(ledger.ArchiveFile)) error {
	ctx := cmd.Context()
	s, err := openStore(ctx, cfg, zerolog.Nop())
	if err != nil {
		return err
	}
	defer s.Close()
	keys, err := openKeys(ctx, cfg, s)
	if err != nil {
		return err
	}
	book, err := ledger.Open(ctx, server.LedgerOptions(cfg, s, keys, zerolog.Nop()))
	if err != nil {
		return err
	}
	// With a time to come, this would otherwise chase a running gateway's new entries.
	end, err := s.LogSize(ctx)
	for next := int64(0); err == nil && next < end; {
		var file *ledger.ArchiveFile
		if file, err = book.ArchiveNext(ctx, opts); file == nil {
			break
		}
		wrote(*file)
		next = file.Last + 1
	}
	return cmp.Or(err, book.Seal(context.WithoutCancel(ctx)))
}

func explainArchiving(err error) error {
	damage, damaged := errors.AsType[*ledger.HistoryError](err)
	switch {
	case damaged:
		return exitError{code: exitFindings, cause: fmt.Errorf("archiving has stopped: %s. `gateway ledger verify` shows the damage", damage.Reason)}
	case errors.Is(err, sqlite.ErrLocked):
		return errors.New("a gateway is using this SQLite store, which has one writer; stop it first, or set ledger.archive in its config, and it will archive as it runs")
	case errors.Is(err, ledger.ErrOtherFolder):
		return usageError("%w. Mount it, or copy that file there; if the earlier files are lost or kept elsewhere, add --new-folder", err)
	}
	return err
}

// archiveFlag adds --archive, for a command that reads the ledger.
func archiveFlag(cmd *cobra.Command, dir *string, usage string) {
	cmd.Flags().StringVar(dir, "archive", "", usage)
	cobra.CheckErr(cmd.MarkFlagDirname("archive"))
}

// checkArchiveFlag lets a folder that does not exist pass: its files are missing, if it should have any.
func checkArchiveFlag(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return usageError("--archive takes the archive's folder, and %s is a file", dir)
	}
	return nil
}
