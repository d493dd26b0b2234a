package health

import (
	"context"
	"errors"
	"time"

	"toolgate/approvals"
	"toolgate/internal/records"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// Verify checks the whole ledger for a reviewer. A failure is kept until a later check passes or
// ClearTampering is called, so that other replicas, and this one after a restart, go on warning of it.
func (m *Monitor) Verify(ctx context.Context, r approvals.Reviewer) (ledger.Report, error) {
	if err := r.MaySeeAll(); err != nil {
		return ledger.Report{}, err
	}
	return m.verify(ctx)
}

// ConfirmTampering is Verify for a sign of tampering that other work has met, whoever asked for that work.
// What it finds is told by Tampering.
func (m *Monitor) ConfirmTampering(ctx context.Context) {
	_, err := m.verify(ctx)
	m.life.LogFailure(err)
}

func (m *Monitor) verify(ctx context.Context) (ledger.Report, error) {
	m.db.Flush()
	report, err := m.db.Ledger.Verify(ctx, ledger.VerifyOptions{})
	if err != nil {
		return report, err
	}
	// These go past change.DB, which commits nothing once the ledger has halted.
	if report.Valid {
		err = ClearTampering(ctx, m.db.Records)
	} else {
		err = m.db.Records.Update(ctx, func(tx *txn.Tx) error {
			tx.UseReserve()
			records.Tampering.Put(tx, "", &records.FailedVerification{At: tx.Now, Message: report.Message})
			return nil
		})
	}
	m.life.LogFailure(err)
	return report, nil
}

// ClearTampering forgets a failed verification, once the ledger verifies or an operator has accepted its history.
func ClearTampering(ctx context.Context, db *txn.DB) error {
	return db.Update(ctx, func(tx *txn.Tx) error {
		if tx.UseReserve(); records.Tampering.Get(tx, "") != nil {
			records.Tampering.Delete(tx, "")
		}
		return nil
	})
}

// Tampering is a sign that the ledger has been changed.
type Tampering struct {
	// FoundAt is zero unless a verification found it.
	FoundAt time.Time
	Finding string
	// Halted says that this gateway has stopped all writes because of it.
	Halted bool
}

// Tampering is nil while there is no such sign.
func (m *Monitor) Tampering(ctx context.Context) *Tampering {
	halt, halted := errors.AsType[*ledger.HistoryError](m.db.Ledger.Err())
	if stored, _ := records.Tampering.ReadOne(ctx, m.db.Records, ""); stored != nil { // whatever needs a store that has failed reports it
		return &Tampering{FoundAt: stored.At, Finding: stored.Message, Halted: halted}
	}
	if halted {
		return &Tampering{Finding: halt.Reason, Halted: true}
	}
	return nil
}

// ArchiveFailure is nil unless this gateway's archiving of the ledger is failing.
func (m *Monitor) ArchiveFailure() *ledger.ArchiveFailure { return m.db.Ledger.ArchiveFailure() }
