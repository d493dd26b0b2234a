package console

import (
	"context"
	"errors"
	"io"

	"toolgate/approvals"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// Entries returns a page of the ledger entries that a reviewer may see.
func (q *Queries) Entries(ctx context.Context, r approvals.Reviewer, query ledger.Query) (ledger.Page, error) {
	q.db.Flush()
	query.Tenants = r.Tenants
	found, err := q.db.Ledger.Entries(ctx, query)
	return found, ledgerRefusal(err)
}

// Export writes the entries that a reviewer may see, with what proves them.
func (q *Queries) Export(ctx context.Context, r approvals.Reviewer, filter ledger.Filter, w io.Writer) error {
	q.db.Flush()
	filter.Tenants = r.Tenants
	_, err := q.db.Ledger.Export(ctx, w, ledger.ExportOptions{Filter: filter})
	return ledgerRefusal(err)
}

// Verify checks the whole ledger.
func (q *Queries) Verify(ctx context.Context, r approvals.Reviewer) (ledger.Report, error) {
	if err := r.MaySeeAll(); err != nil {
		return ledger.Report{}, err
	}
	q.db.Flush()
	return q.db.Ledger.Verify(ctx, ledger.VerifyOptions{})
}

// Checkpoint returns the signed head of the whole ledger.
func (q *Queries) Checkpoint(ctx context.Context, r approvals.Reviewer) ([]byte, error) {
	if err := r.MaySeeAll(); err != nil {
		return nil, err
	}
	q.db.Flush()
	note, err := q.db.Ledger.Checkpoint(ctx)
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
