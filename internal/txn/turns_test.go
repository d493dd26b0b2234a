package txn_test

import (
	"sync"
	"testing"
	"time"

	"toolgate/internal/txn"
)

// These tests run on the real clock: synctest does not count a goroutine that
// waits for a mutex as blocked, so its clock would never move.

var hotAccounts = &txn.Table[account]{Prefix: 'h', Hot: true}

// deadlockAfter only turns a hang into a failure. No passing test waits for it.
const deadlockAfter = time.Minute

// concurrently runs n workers at once, and ends the test unless all succeed.
func concurrently(t *testing.T, n int, work func(worker int) error) {
	t.Helper()
	results := make(chan error, n)
	for worker := range n {
		go func() { results <- work(worker) }()
	}
	deadlock := time.After(deadlockAfter)
	for range n {
		select {
		case err := <-results:
			check(t, err)
		case <-deadlock:
			t.Fatal("the transactions are deadlocked")
		}
	}
}

// depositInEach adds 1 to each hot account in one transaction, reading them in the order given.
func depositInEach(t *testing.T, db *txn.DB, ids ...string) error {
	return db.Update(t.Context(), func(tx *txn.Tx) error {
		for _, id := range ids {
			deposit(tx, hotAccounts, id, 1)
		}
		return nil
	})
}

func TestTransactionsTakeTurnsAtAHotRecordAndWasteNoCommit(t *testing.T) {
	const workers = 100
	f := newFixture(t)
	concurrently(t, workers, func(int) error { return depositInEach(t, f.db, "x") })
	f.wantBalance(hotAccounts, "x", workers)
	equal(t, "commits", f.counts.commits.Load(), workers)
}

// Two DBs on one store stand for two processes, which share no turns.
func TestAHotRecordLosesNoUpdateBetweenProcesses(t *testing.T) {
	const workers = 100
	f := newFixture(t)
	dbs := []*txn.DB{f.db, txn.New(f.store, f.vault)}
	concurrently(t, workers, func(worker int) error { return depositInEach(t, dbs[worker%2], "x") })
	f.wantBalance(hotAccounts, "x", workers)
}

func TestTwoTransactionsThatEachWantTheOthersHotRecordBothFinish(t *testing.T) {
	f := newFixture(t)
	ids := []string{"x", "y"}
	var haveFirst sync.WaitGroup
	haveFirst.Add(2)
	concurrently(t, 2, func(worker int) error {
		awaitTheOther := sync.OnceFunc(func() {
			haveFirst.Done()
			haveFirst.Wait()
		})
		return f.db.Update(t.Context(), func(tx *txn.Tx) error {
			deposit(tx, hotAccounts, ids[worker], 1)
			awaitTheOther()
			deposit(tx, hotAccounts, ids[1-worker], 1)
			return nil
		})
	})
	f.wantBalance(hotAccounts, "x", 2)
	f.wantBalance(hotAccounts, "y", 2)
}

func TestHotRecordsTakenInEveryOrderDoNotDeadlock(t *testing.T) {
	const workers = 120
	f := newFixture(t)
	orders := [][]string{{"x", "y", "z"}, {"x", "z", "y"}, {"y", "x", "z"}, {"y", "z", "x"}, {"z", "x", "y"}, {"z", "y", "x"}}
	concurrently(t, workers, func(worker int) error { return depositInEach(t, f.db, orders[worker%len(orders)]...) })
	for _, id := range orders[0] {
		f.wantBalance(hotAccounts, id, workers)
	}
}

func TestARunThatHasWaitedLongForItsTurnStartsAgainWithANewTime(t *testing.T) {
	f := newFixture(t)
	hasTurn, wantsTurn := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(wantsTurn) })
	var freedAt, decidedAt time.Time
	concurrently(t, 2, func(worker int) error {
		return f.db.Update(t.Context(), func(tx *txn.Tx) error {
			if worker == 0 {
				deposit(tx, hotAccounts, "x", 1)
				close(hasTurn)
				<-wantsTurn
				time.Sleep(time.Second)
				freedAt = txn.Now()
				return nil
			}
			<-hasTurn
			announce()
			deposit(tx, hotAccounts, "x", 1)
			decidedAt = tx.Now
			return nil
		})
	})
	equal(t, "it decided as of before its turn", decidedAt.Before(freedAt), false)
	f.wantBalance(hotAccounts, "x", 2)
}

func TestATransactionThatFailsGivesUpItsTurn(t *testing.T) {
	f := newFixture(t)
	wantError(t, f.db.Update(t.Context(), func(tx *txn.Tx) error {
		deposit(tx, hotAccounts, "x", 100)
		return errDeclined
	}), errDeclined)
	concurrently(t, 1, func(int) error { return depositInEach(t, f.db, "x") })
	f.wantBalance(hotAccounts, "x", 1)
}

func TestATransactionDoesNotWaitForItsOwnTurnAfterAConflict(t *testing.T) {
	f := newFixture(t)
	otherProcess := txn.New(f.store, f.vault)
	runs := 0
	concurrently(t, 1, func(int) error {
		return f.db.Update(t.Context(), func(tx *txn.Tx) error {
			deposit(tx, hotAccounts, "x", 1)
			if runs++; runs == 1 {
				return depositInEach(t, otherProcess, "x")
			}
			return nil
		})
	})
	equal(t, "runs", runs, 2)
	f.wantBalance(hotAccounts, "x", 2)
}
