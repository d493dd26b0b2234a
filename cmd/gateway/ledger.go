package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"toolgate/internal/health"
	"toolgate/internal/server"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

func init() { register(ledgerCommand) }

func ledgerCommand() *cobra.Command {
	cmd := group("ledger", "Export, verify and archive the evidence",
		ledgerExportCommand(), ledgerKeyCommand(), ledgerVerifyCommand(), ledgerArchiveCommand(), ledgerAcceptCommand())
	dataDirFlag(cmd)
	return cmd
}

// readLedger calls use with the config's ledger, which a gateway may be writing.
func readLedger(cmd *cobra.Command, use func(*ledger.Reader) error) error {
	cfg, err := storeConfig(cmd)
	if err != nil {
		return err
	}
	s, keys, err := inspectStore(cmd.Context(), cfg)
	if err != nil {
		return err
	}
	defer s.Close()
	return use(ledger.NewReader(server.LedgerOptions(cfg, s, keys, zerolog.Nop())))
}

// refuseEmpty catches a flag given an unset shell variable. Taken as absent, it
// would export more, or check less, than was asked.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return usageError("--%s is empty", name)
		}
	}
	return nil
}

// readKept reads the file that --checkpoint names, if it names one.
func readKept(path string) (kept ledger.Kept, err error) {
	if path == "" {
		return kept, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return kept, usageError("--checkpoint: %w", err)
	}
	defer file.Close()
	if kept, err = ledger.ReadKept(file); err != nil {
		return kept, usageError("--checkpoint %s: %w", path, err)
	}
	return kept, nil
}

// ledgerProgress keeps quiet about work that takes less than a second.
func ledgerProgress(cmd *cobra.Command) ledger.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= time.Second {
			last = time.Now()
			fmt.Fprintf(cmd.ErrOrStderr(), "Read %d of %d entries (%d%%)\n", done, total, 100*done/total)
		}
	}
}

func ledgerKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "key", Short: "Print the public key that verifies this ledger", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return readLedger(cmd, func(r *ledger.Reader) error {
			if *asJSON {
				return printJSON(cmd, map[string]string{"key": r.PublicKey()})
			}
			printf(cmd, "%s\n", r.PublicKey())
			return nil
		})
	}
	return cmd
}

func ledgerAcceptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "accept --by NAME", Short: "Go on from a shorter or different history, on the record", Args: cobra.NoArgs,
		Long: `Take the store's entries, as they now stand, for the ledger's history: after
restoring a backup, say. Stop every replica first.

This cannot be undone. The ledger records who accepted and what was wrong, and
every later verification says so.`,
	}
	asJSON := jsonFlag(cmd)
	by := cmd.Flags().String("by", "", "your `name`, for the record")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if strings.TrimSpace(*by) == "" {
			return usageError("accepting is on the record and cannot be undone; to go ahead, give your name with --by NAME")
		}
		entry, err := acceptHistory(cmd, *by)
		switch intact := errors.Is(err, ledger.ErrIntact); {
		case err != nil && !intact:
			return err
		case *asJSON:
			return printJSON(cmd, struct {
				Accepted bool         `json:"accepted"`
				Entry    ledger.Entry `json:"entry,omitzero"`
			}{!intact, entry})
		case intact:
			printf(cmd, "Nothing was changed: %v.\n", err)
		default:
			printf(cmd, "Accepted, as entry %d: %s.\nThe gateway can be started again.\n", entry.Seq, entry.Note)
		}
		return nil
	}
	return cmd
}

func acceptHistory(cmd *cobra.Command, by string) (ledger.Entry, error) {
	cfg, err := storeConfig(cmd)
	if err != nil {
		return ledger.Entry{}, err
	}
	s, err := openStore(cmd.Context(), cfg, zerolog.Nop())
	if err != nil {
		return ledger.Entry{}, err
	}
	defer s.Close()
	keys, err := openKeys(cmd.Context(), cfg, s)
	if err != nil {
		return ledger.Entry{}, err
	}
	entry, err := ledger.Accept(cmd.Context(), server.LedgerOptions(cfg, s, keys, zerolog.Nop()), by, ledgerProgress(cmd))
	if err != nil {
		return entry, err
	}
	if err := health.ClearTampering(cmd.Context(), txn.New(s, keys)); err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "The console's warning could not be cleared (%v). Verify on its Ledger page to clear it.\n", err)
	}
	return entry, nil
}
