package move

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"toolgate/internal/store"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

var errDiffers = errors.New("the target differs from the source after the copy, so one of them has changed or has lost data")

// verify reads the whole target back, and opens its keys and ledger as its gateway will.
func (r *run) verify(ctx context.Context) (Report, error) {
	report, err := r.compare(ctx, "Comparing", func(*store.Change) error { return errDiffers })
	if err != nil {
		return Report{}, err
	}
	keys, err := vault.Open(ctx, r.target, vault.Secrets{Current: r.newSecret})
	if err != nil {
		return Report{}, r.target.failedRead(err)
	} else if keys.Key(vault.Signing) != r.keys.Key(vault.Signing) {
		return Report{}, errDiffers
	}
	switch found, err := r.verifyLedger(ctx, r.To, "Checking the target's ledger"); {
	case err != nil:
		return Report{}, err
	case !found.Valid:
		return Report{}, fmt.Errorf("the target's ledger is %s\nIf another gateway wrote the target's checkpoints file, %s, name another file in ledger.checkpoints",
			found.Message, r.To.Config.Ledger.Checkpoints)
	}
	if err := carryCheckpoints(r.From.Config.Ledger.Checkpoints, r.To.Config.Ledger.Checkpoints); err != nil {
		return Report{}, fmt.Errorf("copying the checkpoints file: %w", err)
	}
	// The source's config cannot tell, since its store may still be under its previous secret.
	_, err = vault.Open(ctx, r.source, vault.Secrets{Current: r.newSecret})
	if report.SecretChanged = errors.Is(err, vault.ErrWrongSecret); err != nil && !report.SecretChanged {
		return Report{}, r.source.failedRead(err)
	}
	return report, nil
}

// verifyLedger checks one side's ledger against its signatures and that side's checkpoints file.
func (r *run) verifyLedger(ctx context.Context, side Side, doing string) (ledger.Report, error) {
	r.Progress(doing)
	reader := ledger.NewReader(ledger.Options{Store: side.Store, Signer: r.signer(), Config: side.Config.Ledger})
	report, err := reader.Verify(ctx, ledger.VerifyOptions{Progress: func(done, total int64) {
		r.Progress(fmt.Sprintf("%s: %d of %d entries", doing, done, total))
	}})
	if err != nil {
		return report, fmt.Errorf("checking the ledger in %s: %w", side.Name, err)
	}
	return report, nil
}

// carryCheckpoints gives the target the source's checkpoints file, unless it has one.
// With it, the target's gateway refuses to start on an empty store, or an older one.
func carryCheckpoints(from, to string) error {
	if info, err := os.Stat(to); err == nil && info.Size() > 0 {
		return nil
	}
	checkpoints, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	// A crash here leaves older checkpoints and a torn line, which readers skip.
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(checkpoints)
	return errors.Join(err, file.Sync(), file.Close())
}
