package txn_test

import (
	"testing"
	"testing/synctest"

	"toolgate/internal/store"
	"toolgate/internal/txn"
)

var watchedAccounts = &txn.Table[account]{Prefix: 'w', Watched: true}

// wasWoken takes a wake-up if there is one. It must run in a synctest bubble,
// where it can first let every other goroutine finish what it is doing.
func wasWoken(woken <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-woken:
		return true
	default:
		return false
	}
}

// watch watches a topic until the test ends.
func (f *fixture) watch(topic store.Topic) <-chan struct{} {
	woken, stop := f.db.Watch(topic)
	f.t.Cleanup(stop)
	return woken
}

func TestEachChangeToAWatchedRecordWakesAllItsWatchersAndNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		first, second := f.watch(watchedAccounts.Topic("x")), f.watch(watchedAccounts.Topic("x"))
		other := f.watch(watchedAccounts.Topic("y"))
		for _, change := range []struct {
			name   string
			record *account
		}{{"created", &account{}}, {"changed", &account{Balance: 1}}, {"deleted", nil}} {
			f.update(func(tx *txn.Tx) {
				watchedAccounts.Get(tx, "y")
				watchedAccounts.Put(tx, "x", change.record)
			})
			equal(t, change.name+": the first watcher was woken", wasWoken(first), true)
			equal(t, change.name+": the second watcher was woken", wasWoken(second), true)
			equal(t, change.name+": the watcher of a record that was only read was woken", wasWoken(other), false)
		}
	})
}

func TestAnInsertedRecordIsAnnouncedOnlyOnceItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		woken := f.watch(watchedAccounts.Topic("x"))
		f.update(func(tx *txn.Tx) {
			watchedAccounts.Insert(tx, "x", &account{Balance: 1})
			deposit(tx, watchedAccounts, "x", 2)
		})
		f.wantBalance(watchedAccounts, "x", 3)
		equal(t, "woken by the insert", wasWoken(woken), false)
		f.update(func(tx *txn.Tx) { deposit(tx, watchedAccounts, "x", 4) })
		equal(t, "woken by the change", wasWoken(woken), true)
	})
}

func TestATableThatIsNotWatchedWakesOnlyWhatItsTransactionNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		record, named := f.watch(accounts.Topic("x")), f.watch("news")
		f.update(func(tx *txn.Tx) {
			deposit(tx, accounts, "x", 1)
			tx.Wake("news")
			equal(t, "woken before the commit", wasWoken(named), false)
		})
		equal(t, "the named topic was woken", wasWoken(named), true)
		equal(t, "the record's topic was woken", wasWoken(record), false)
	})
}

func TestATransactionThatFailsWakesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		woken := f.watch(watchedAccounts.Topic("x"))
		wantError(t, f.db.Update(t.Context(), func(tx *txn.Tx) error {
			deposit(tx, watchedAccounts, "x", 1)
			return errDeclined
		}), errDeclined)
		equal(t, "woken after an error", wasWoken(woken), false)

		f.breakCommits(refused)
		wantError(t, f.db.Update(t.Context(), func(tx *txn.Tx) error {
			deposit(tx, watchedAccounts, "x", 1)
			return nil
		}), store.ErrRefused)
		equal(t, "woken after a refused commit", wasWoken(woken), false)
	})
}

func TestABusyWatcherHoldsUpNoCommitAndIsWokenOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		woken := f.watch(watchedAccounts.Topic("x"))
		for balance := range 3 {
			f.put(watchedAccounts, "x", account{Balance: balance})
		}
		equal(t, "woken", wasWoken(woken), true)
		equal(t, "woken again", wasWoken(woken), false)
	})
}

func TestStoppingAWatchLeavesTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		kept := f.watch(watchedAccounts.Topic("x"))
		stopped, stop := f.db.Watch(watchedAccounts.Topic("x"))
		stop()
		f.put(watchedAccounts, "x", account{})
		equal(t, "the stopped watcher was woken", wasWoken(stopped), false)
		equal(t, "the other watcher was woken", wasWoken(kept), true)
	})
}

func TestACommitThroughAnotherDBWakesAWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		woken, stop := txn.New(f.store, f.vault).Watch(watchedAccounts.Topic("x"))
		defer stop()
		f.put(watchedAccounts, "x", account{})
		equal(t, "woken", wasWoken(woken), true)
	})
}
