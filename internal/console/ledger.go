package console

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

// LedgerFilterNames are the query parameters that ParseLedgerFilter reads.
var LedgerFilterNames = []string{"call", "saga", "agent", "event", "reviewer", "day", "since", "until"}

// ParseLedgerFilter reads a filter as people type one. The error is a *refusal.Error.
func (q *Queries) ParseLedgerFilter(query url.Values, now time.Time) (ledger.Filter, error) {
	get := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	cfg := q.db.Config()
	period, err := parsePeriod(query, now)
	f := ledger.Filter{
		Call: strings.ToLower(get("call")), Saga: get("saga"), Since: period.Since, Until: period.Until,
		Agent: config.AsSpelled(cfg.Agents, get("agent")), Reviewer: config.AsSpelled(cfg.Reviewers, get("reviewer")),
	}
	if typed := get("event"); typed != "" {
		switch meant := ledger.EventsNamed(typed); len(meant) {
		case 0:
			return f, oneOf("event", ledger.Event(typed), ledger.Events)
		case 1:
			f.Event = meant[0]
		default:
			return f, refusal.New(refusal.InvalidRequest, "The event %.100q could be %s. Give its whole name.", typed, strings.Join(NamesOf(meant), " or "))
		}
	}
	return f, err
}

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
	_, err := q.db.Ledger.Export(ctx, w, ledger.ExportOptions{Filter: filter, Archive: q.db.Config().Ledger.ArchiveDir()})
	return ledgerRefusal(err)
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

// ErrTampered refuses work that has found the ledger's history changed.
var ErrTampered = refusal.New(refusal.Conflict, "The ledger does not match what was signed. Run `gateway ledger verify`.")

// errArchive leaves out the cause, which names paths on the gateway's machine.
var errArchive = refusal.New(refusal.Conflict, "This export needs an archive file that is missing or damaged. The operator can find it with `gateway ledger verify --archive DIR`.")

func ledgerRefusal(err error) error {
	if errors.Is(err, ledger.ErrCursor) {
		return errCursor
	}
	if _, broken := errors.AsType[*ledger.HistoryError](err); broken {
		return ErrTampered
	}
	if needs, ok := errors.AsType[*ledger.NeedsArchiveError](err); ok {
		return refusal.New(refusal.Conflict, "Entries up to %s are archived, and this export needs some of them. Choose a later period, or have the operator run `gateway ledger export --archive DIR`.",
			needs.Until.Format(time.RFC3339Nano))
	}
	if _, ok := errors.AsType[*ledger.ArchiveError](err); ok {
		return errArchive
	}
	return err
}
