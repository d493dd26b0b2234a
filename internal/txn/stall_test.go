package txn_test

import (
	"testing"
	"testing/synctest"

	"toolgate/internal/store"
	"toolgate/internal/txn"
)

func TestNoTransactionReadsAheadOfAChangeThatAStalledStoreMayYetApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		// SQLite announces topics on the goroutine that commits, so this stalls its batch.
		thaw := make(chan struct{})
		f.store.Subscribe(func(store.Topic) { <-thaw })
		wantError(t, f.db.Update(t.Context(), func(tx *txn.Tx) error {
			deposit(tx, accounts, "x", 1)
			tx.Wake("stall")
			return nil
		}), store.ErrInDoubt)

		read := func(tx *txn.Tx) error {
			accounts.Get(tx, "x")
			return nil
		}
		wantError(t, f.db.Update(t.Context(), read), store.ErrRefused)
		close(thaw)
		synctest.Wait()
		check(t, f.db.Update(t.Context(), read))
		f.wantBalance(accounts, "x", 1)
	})
}
