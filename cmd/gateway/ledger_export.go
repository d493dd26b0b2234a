package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"toolgate/internal/console"
	"toolgate/ledger"
)

// momentFlag is a time, given in full, as a date, or as a duration before now.
type momentFlag struct{ at *time.Time }

func (f momentFlag) Type() string { return "time" }

func (f momentFlag) String() string {
	if f.at.IsZero() {
		return ""
	}
	return f.at.Format(time.RFC3339)
}

func (f momentFlag) Set(text string) (err error) {
	*f.at, err = console.ParseTime(text, time.Now())
	return err
}

func ledgerExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", Short: "Write the ledger, or an evidence pack from it, as JSON Lines", Args: cobra.NoArgs,
		Long: `Write every entry, then the material that proves them. With --saga, --call,
--since or --until, write an evidence pack instead: the entries that match, with
their proofs and manifests, and no other entry.

An export that needs archived entries is refused without --archive.`,
	}
	var opts ledger.ExportOptions
	flags := cmd.Flags()
	flags.StringVar(&opts.Saga, "saga", "", "only the entries of this saga `id`")
	flags.StringVar(&opts.Call, "call", "", "only the entries of this call `id`")
	flags.Var(momentFlag{&opts.Since}, "since", "only entries from this time on: 2026-03-01T09:30:00Z, 2026-03-01 or 24h")
	flags.Var(momentFlag{&opts.Until}, "until", "only entries before this time")
	kept := flags.String("checkpoint", "", "have a pack prove that it continues the newest checkpoint in this `file`")
	archiveFlag(cmd, &opts.Archive, "read archived entries from this `folder`")
	path := flags.StringP("output", "o", "", "write to this new `file`, not to standard output")
	asJSON := flags.Bool("json", false, "with --output, print the counts as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := refuseEmpty(cmd, "saga", "call", "since", "until", "checkpoint", "archive", "output"); err != nil {
			return err
		}
		if err := checkArchiveFlag(opts.Archive); err != nil {
			return err
		}
		if !opts.Until.IsZero() && !opts.Since.Before(opts.Until) {
			return usageError("--since is not before --until, so no entry could match")
		}
		if opts.Kept, err = readKept(*kept); err != nil {
			return err
		}
		opts.Progress = ledgerProgress(cmd)
		return readLedger(cmd, func(r *ledger.Reader) error {
			written, err := exportLedger(cmd, r, *path, opts)
			if err != nil {
				return explainExport(err)
			}
			if *asJSON && *path != "" {
				return printJSON(cmd, written)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Entries exported: %d (not yet sealed: %d)\n", written.Entries, written.Unsealed)
			return nil
		})
	}
	return cmd
}

func explainExport(err error) error {
	if damage, ok := errors.AsType[*ledger.HistoryError](err); ok {
		return exitError{code: exitFindings, cause: fmt.Errorf("no export was made: %s. `gateway ledger verify` shows the damage", damage.Reason)}
	}
	if _, ok := errors.AsType[*ledger.ArchiveError](err); ok {
		return exitError{code: exitFindings, cause: fmt.Errorf("no export was made: %w. `gateway ledger verify --archive DIR` checks the whole archive", err)}
	}
	if errors.Is(err, ledger.ErrKeptIsArchived) {
		return usageError("no export was made: %w. Name their folder with --archive DIR, or give a later --checkpoint", ledger.ErrKeptIsArchived)
	}
	if _, ok := errors.AsType[*ledger.NeedsArchiveError](err); ok {
		return usageError("no export was made: %w. Name their folder with --archive DIR, or leave them out with a later --since", err)
	}
	return err
}

// exportLedger never writes over a file, which might be the only other evidence.
func exportLedger(cmd *cobra.Command, r *ledger.Reader, path string, opts ledger.ExportOptions) (ledger.Exported, error) {
	if path == "" {
		return r.Export(cmd.Context(), cmd.OutOrStdout(), opts)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return ledger.Exported{}, usageError("--output takes a new file: %w", err)
	}
	written, err := r.Export(cmd.Context(), file, opts)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(path)
	}
	return written, err
}
