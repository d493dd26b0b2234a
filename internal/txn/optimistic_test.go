package txn_test

import (
	"testing"

	"toolgate/internal/txn"
)

// openAccount opens the account "x" with a balance of 1, unless it exists.
func openAccount(tx *txn.Tx) error {
	if accounts.ExpectAbsent(tx, "x") != nil {
		return errDeclined
	}
	accounts.Put(tx, "x", &account{Balance: 1})
	return nil
}

func TestExpectAbsentSavesTheReadWhenItIsRight(t *testing.T) {
	f := newFixture(t)
	check(t, f.db.Optimistic(t.Context(), openAccount))
	equal(t, "reads", f.counts.reads.Load(), 0)
	equal(t, "commits", f.counts.commits.Load(), 1)
	f.wantBalance(accounts, "x", 1)
}

func TestExpectAbsentReadsOnTheSecondRunWhenItIsWrong(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "x", account{Balance: 100})
	runs := 0
	err := f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
		runs++
		return openAccount(tx)
	})
	wantError(t, err, errDeclined)
	equal(t, "runs", runs, 2)
	f.wantBalance(accounts, "x", 100)
}

func TestExpectAbsentReturnsWhatTheRunHasAlreadyRead(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "x", account{Balance: 100})
	runs := 0
	err := f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
		runs++
		accounts.Get(tx, "x")
		return openAccount(tx)
	})
	wantError(t, err, errDeclined)
	equal(t, "runs", runs, 1)
}

func TestExpectVersionSavesTheReadWhenItIsRight(t *testing.T) {
	f := newFixture(t)
	version := f.put(accounts, "x", account{Balance: 1})
	f.resetCounts()
	check(t, f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
		accounts.ExpectVersion(tx, "x", &account{Balance: 1}, version)
		deposit(tx, accounts, "x", 10)
		return nil
	}))
	equal(t, "reads", f.counts.reads.Load(), 0)
	equal(t, "commits", f.counts.commits.Load(), 1)
	f.wantBalance(accounts, "x", 11)
}

func TestExpectVersionReadsOnTheSecondRunWhenItIsWrong(t *testing.T) {
	f := newFixture(t)
	stale := f.put(accounts, "x", account{Balance: 1})
	f.put(accounts, "x", account{Balance: 100})
	var seen []int
	check(t, f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
		accounts.ExpectVersion(tx, "x", &account{Balance: 1}, stale)
		seen = append(seen, accounts.Get(tx, "x").Balance)
		deposit(tx, accounts, "x", 10)
		return nil
	}))
	equalLists(t, "the balance that each run saw", seen, []int{1, 100})
	f.wantBalance(accounts, "x", 110)
}

// Only a commit checks an expectation, so a run without one proves nothing.
func TestAnOptimisticRunThatCommitsNothingIsRunAgainWithRealReads(t *testing.T) {
	for name, result := range map[string]error{"it only reads": nil, "it returns an error": errDeclined} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			stale := f.put(accounts, "x", account{Balance: 1})
			f.put(accounts, "x", account{Balance: 100})

			var found []bool
			wantError(t, f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
				found = append(found, accounts.ExpectAbsent(tx, "x") != nil)
				return result
			}), result)
			equalLists(t, "whether each run found the account", found, []bool{false, true})

			var seen []int
			wantError(t, f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
				accounts.ExpectVersion(tx, "x", &account{Balance: 1}, stale)
				seen = append(seen, accounts.Get(tx, "x").Balance)
				return result
			}), result)
			equalLists(t, "the balance that each run saw", seen, []int{1, 100})
		})
	}
}

func TestUpdateTrustsNoExpectation(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "x", account{})
	stale := f.put(accounts, "y", account{Balance: 1})
	f.put(accounts, "y", account{Balance: 100})
	f.update(func(tx *txn.Tx) {
		equal(t, "ExpectAbsent found the account", accounts.ExpectAbsent(tx, "x") != nil, true)
		accounts.ExpectVersion(tx, "y", &account{Balance: 1}, stale)
		equal(t, "the balance after ExpectVersion", accounts.Get(tx, "y").Balance, 100)
	})
}

func TestASteadyRecordIsReadAgainOnlyOnceItHasChanged(t *testing.T) {
	steady := &txn.Table[account]{Prefix: 's', Steady: true}
	f := newFixture(t)
	f.put(steady, "x", account{Balance: 1})
	var seen []int
	look := func(tx *txn.Tx) error {
		seen = append(seen, steady.Get(tx, "x").Balance)
		tx.Log([]byte("seen"))
		return nil
	}
	check(t, f.db.Update(t.Context(), look))
	f.resetCounts()
	check(t, f.db.Optimistic(t.Context(), look))
	equal(t, "reads", f.counts.reads.Load(), 0)

	f.put(steady, "x", account{Balance: 2})
	check(t, f.db.Optimistic(t.Context(), look))
	check(t, f.db.Optimistic(t.Context(), look))
	equalLists(t, "the balance that each run saw", seen, []int{1, 1, 1, 2, 2})
	f.wantLog("seen", "seen", "seen", "seen")
}

func TestNoRefusalRestsOnAnOldCopyOfASteadyRecord(t *testing.T) {
	steady := &txn.Table[account]{Prefix: 's', Steady: true}
	f := newFixture(t)
	for _, id := range []string{"returns an error", "calls Fail"} {
		f.put(steady, id, account{}) // which reads it as absent
		check(t, f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
			switch {
			case steady.Get(tx, id) != nil:
			case id == "calls Fail":
				tx.Fail(errDeclined)
			default:
				return errDeclined
			}
			return nil
		}))
	}
}
