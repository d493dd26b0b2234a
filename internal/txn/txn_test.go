package txn_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/txn"
)

func TestRecordsAndLogEntriesGoInOneCommit(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "closed", account{})
	f.resetCounts()
	f.update(func(tx *txn.Tx) {
		deposit(tx, accounts, "x", 1)
		deposit(tx, accounts, "y", 2)
		accounts.Delete(tx, "closed")
		tx.Log([]byte("first"))
		tx.Log([]byte("second"))
	})
	equal(t, "commits", f.counts.commits.Load(), 1)
	f.wantBalance(accounts, "x", 1)
	f.wantBalance(accounts, "y", 2)
	f.wantAbsent(accounts, "closed")
	f.wantLog("first", "second")
}

func TestALogEntryAloneIsCommitted(t *testing.T) {
	f := newFixture(t)
	f.update(func(tx *txn.Tx) { tx.Log([]byte("entry")) })
	f.wantLog("entry")
}

func TestAConflictRunsTheFunctionAgain(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "x", account{Balance: 1})
	runs := 0
	f.update(func(tx *txn.Tx) {
		runs++
		deposit(tx, accounts, "x", 10)
		tx.Log([]byte("deposit"))
		if runs == 1 {
			deposit(tx, accounts, "first run only", 1)
			f.put(accounts, "x", account{Balance: 100})
		}
	})
	equal(t, "runs", runs, 2)
	f.wantBalance(accounts, "x", 110)
	f.wantAbsent(accounts, "first run only")
	f.wantLog("deposit")
}

func TestARecordThatWasOnlyReadMustNotChangeEither(t *testing.T) {
	for name, c := range map[string]struct {
		id    string
		rival func(*txn.Tx)
	}{
		"changed": {"existing", func(tx *txn.Tx) { deposit(tx, accounts, "existing", 1) }},
		"deleted": {"existing", func(tx *txn.Tx) { accounts.Delete(tx, "existing") }},
		"created": {"new", func(tx *txn.Tx) { deposit(tx, accounts, "new", 1) }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.put(accounts, "existing", account{})
			runs := 0
			f.update(func(tx *txn.Tx) {
				accounts.Get(tx, c.id)
				deposit(tx, accounts, "written", 1)
				if runs++; runs == 1 {
					f.update(c.rival)
				}
			})
			equal(t, "runs", runs, 2)
			f.wantBalance(accounts, "written", 1)
		})
	}
}

func TestAChangeToAnotherRecordIsNoConflict(t *testing.T) {
	f := newFixture(t)
	runs := 0
	f.update(func(tx *txn.Tx) {
		runs++
		deposit(tx, accounts, "x", 1)
		f.put(accounts, "y", account{Balance: runs})
	})
	equal(t, "runs", runs, 1)
}

func TestAnErrorCommitsNothing(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "kept", account{Balance: 1})
	err := f.db.Update(t.Context(), func(tx *txn.Tx) error {
		deposit(tx, accounts, "new", 1)
		accounts.Delete(tx, "kept")
		tx.Log([]byte("entry"))
		return errDeclined
	})
	wantError(t, err, errDeclined)
	f.wantAbsent(accounts, "new")
	f.wantBalance(accounts, "kept", 1)
	f.wantLog()
}

func TestAFailedReadFailsTheTransaction(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "x", account{Balance: 100})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	// The failed read looks like a missing account, which deposit would open anew.
	err := f.db.Update(ctx, func(tx *txn.Tx) error {
		deposit(tx, accounts, "x", 1)
		return nil
	})
	wantError(t, err, context.Canceled)
	f.wantBalance(accounts, "x", 100)
}

func TestARunThatCommitsNothingSeesOneMoment(t *testing.T) {
	for name, result := range map[string]error{"it only reads": nil, "it returns an error": errDeclined} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.put(accounts, "from", account{Balance: 100})
			f.put(accounts, "to", account{})
			var totals []int
			err := f.db.Update(t.Context(), func(tx *txn.Tx) error {
				from := accounts.Get(tx, "from")
				if len(totals) == 0 {
					f.update(func(rival *txn.Tx) {
						deposit(rival, accounts, "from", -30)
						deposit(rival, accounts, "to", 30)
					})
				}
				totals = append(totals, from.Balance+accounts.Get(tx, "to").Balance)
				return result
			})
			wantError(t, err, result)
			// The first run counts the 30 twice, so it must not be the last.
			equalLists(t, "the total that each run saw", totals, []int{130, 100})
		})
	}
}

func TestReadingOneRecordCostsOneReadAndNoCommit(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "x", account{})
	f.resetCounts()
	f.update(func(tx *txn.Tx) {
		accounts.Get(tx, "x")
		accounts.Get(tx, "x")
	})
	equal(t, "reads", f.counts.reads.Load(), 1)
	equal(t, "commits", f.counts.commits.Load(), 0)
}

func TestVersionIsThatOfTheRecordsPut(t *testing.T) {
	f := newFixture(t)
	version := f.put(accounts, "x", account{})
	equal(t, "the stored version", storetest.Get(t, f.store, "ax").Version, version)
}

func TestEachRunHasItsOwnTimeInUTCToTheMillisecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		start := time.Now().UTC()
		time.Sleep(1500 * time.Microsecond)
		var times []time.Time
		f.update(func(tx *txn.Tx) {
			deposit(tx, accounts, "x", 1)
			if times = append(times, tx.Now); len(times) == 1 {
				time.Sleep(time.Second)
				f.put(accounts, "x", account{})
			}
		})
		// Comparing times with == compares their zones too.
		equalLists(t, "the time of each run", times, []time.Time{start.Add(time.Millisecond), start.Add(1001 * time.Millisecond)})
	})
}

func TestATransactionThatAlwaysLosesGivesUpAsContended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		start, runs := time.Now(), 0
		err := f.db.Update(t.Context(), func(tx *txn.Tx) error {
			runs++
			deposit(tx, accounts, "x", 1)
			tx.Log([]byte("deposit"))
			f.put(accounts, "x", account{Balance: 100})
			return nil
		})
		wantError(t, err, txn.ErrContended)
		equal(t, "runs", runs, 500)
		equal(t, "it paused between runs", time.Now().After(start), true)
		f.wantBalance(accounts, "x", 100)
		f.wantLog()
	})
}
