package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"toolgate/ledger"
)

func ledgerVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify [FILE --key KEY]", Short: "Check the ledger in the store, an export of it, or an archive file", Args: cobra.MaximumNArgs(1),
		Long: `Check that no entry was edited, removed, inserted or moved, and name the first
that was. With a FILE ("-" for standard input), check that export or archive
file: it needs the public key, and no config, store or secret.

Entries that have left the store are checked only with --archive.

An older copy of a ledger is valid in itself. Give --checkpoint to catch one.
Exits 1 if the ledger is not valid.`,
	}
	asJSON := jsonFlag(cmd)
	key := cmd.Flags().String("key", "", "the public `key` that \"gateway ledger key\" prints, or a file that holds it")
	kept := cmd.Flags().String("checkpoint", "", "a `file` of checkpoints that the ledger must continue, or an earlier export")
	var archive string
	archiveFlag(cmd, &archive, "check the archived entries in this `folder` too")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := refuseEmpty(cmd, "key", "checkpoint", "archive"); err != nil {
			return err
		}
		if err := checkArchiveFlag(archive); err != nil {
			return err
		}
		opts := ledger.VerifyOptions{Archive: archive, Progress: ledgerProgress(cmd)}
		if opts.Key, err = readLedgerKey(*key); err != nil {
			return err
		}
		if opts.Kept, err = readKept(*kept); err != nil {
			return err
		}
		var report ledger.Report
		switch {
		case len(args) == 0:
			err = readLedger(cmd, func(r *ledger.Reader) (err error) {
				report, err = r.Verify(cmd.Context(), opts)
				return err
			})
		case archive != "":
			err = usageError("--archive goes with a check of the store; a file verifies alone, so leave out one or the other")
		case opts.Key == nil:
			err = usageError("verifying a file needs --key, from \"gateway ledger key\"; an export cannot vouch for its own key")
		default:
			report, err = verifyExportFile(cmd, args[0], opts)
		}
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd, report)
		} else {
			printf(cmd, "%s\n", report.Message)
		}
		if err == nil && !report.Valid {
			return errFindings
		}
		return err
	}
	return cmd
}

// readLedgerKey returns nil if no key is given.
func readLedgerKey(keyOrPath string) (*ledger.Key, error) {
	if keyOrPath == "" {
		return nil, nil
	}
	if key, err := ledger.ParseKey(keyOrPath); err == nil {
		return key, nil
	}
	file, err := os.Open(keyOrPath)
	if err != nil {
		return nil, usageError("--key is neither a key as \"gateway ledger key\" prints it nor a readable file: %w", errors.Unwrap(err))
	}
	defer file.Close()
	key, err := ledger.ReadKey(file)
	if err != nil {
		return nil, usageError("--key %s: %w", keyOrPath, err)
	}
	return key, nil
}

func verifyExportFile(cmd *cobra.Command, path string, opts ledger.VerifyOptions) (_ ledger.Report, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return ledger.Report{}, usageError("%w", err)
		}
		defer file.Close()
	}
	switch info, err := file.Stat(); {
	case err == nil && info.Mode().IsRegular():
		return ledger.VerifyExport(cmd.Context(), file, opts)
	case err == nil && info.IsDir():
		return ledger.Report{}, usageError("%s is a folder; give one of its files, or check a whole archive against the store with --archive", path)
	}
	// Verification reads at two places at once, which a pipe does not allow.
	spool, err := os.CreateTemp("", "toolgate-export-")
	if err != nil {
		return ledger.Report{}, err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	if _, err := io.Copy(spool, file); err != nil {
		return ledger.Report{}, err
	}
	return ledger.VerifyExport(cmd.Context(), spool, opts)
}
