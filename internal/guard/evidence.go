package guard

import (
	"context"
	"errors"
	"io"

	"toolgate/approvals"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// Entries returns a page of the ledger entries that a reviewer may see.
func (g *Guard) Entries(ctx context.Context, r approvals.Reviewer, q ledger.Query) (ledger.Page, error) {
	g.Flush()
	q.Tenants = r.Tenants
	found, err := g.ledger.Entries(ctx, q)
	return found, ledgerRefusal(err)
}

// Export writes the entries that a reviewer may see, with what proves them.
func (g *Guard) Export(ctx context.Context, r approvals.Reviewer, filter ledger.Filter, w io.Writer) error {
	g.Flush()
	filter.Tenants = r.Tenants
	_, err := g.ledger.Export(ctx, w, ledger.ExportOptions{Filter: filter})
	return ledgerRefusal(err)
}

// Verify checks the whole ledger.
func (g *Guard) Verify(ctx context.Context, r approvals.Reviewer) (ledger.Report, error) {
	if err := r.MaySeeAll(); err != nil {
		return ledger.Report{}, err
	}
	g.Flush()
	return g.ledger.Verify(ctx, ledger.VerifyOptions{})
}

// Checkpoint returns the signed head of the whole ledger.
func (g *Guard) Checkpoint(ctx context.Context, r approvals.Reviewer) ([]byte, error) {
	if err := r.MaySeeAll(); err != nil {
		return nil, err
	}
	g.Flush()
	note, err := g.ledger.Checkpoint(ctx)
	return note, ledgerRefusal(err)
}

func ledgerRefusal(err error) error {
	if errors.Is(err, ledger.ErrCursor) {
		return errCursor
	}
	if _, broken := errors.AsType[*ledger.HistoryError](err); broken {
		return refusal.New(refusal.Conflict, "The ledger does not match what was signed, so nothing more is signed. Run `gateway ledger verify`.")
	}
	return err
}
