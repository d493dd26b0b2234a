package txn_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// These tests run in a synctest bubble, so that each transaction has got as far as it can
// before the next starts. None leaves a transaction waiting for a mutex.

// warm is the balance that withChain leaves in the hot account "x", by as many changes.
const warm = 10

func withChain(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for range warm {
			f.update(func(tx *txn.Tx) { deposit(tx, hotAccounts, "x", 1) })
		}
		f.resetCounts()
		test(t, f)
	})
}

// running is a transaction on a goroutine of its own.
type running struct {
	result chan error
	// seen has the balance of "x" that each run read.
	seen []int
}

// start runs a transaction that reads "x" and then calls fn, until it ends or blocks.
func (f *fixture) start(fn func(*txn.Tx) error) *running {
	r := &running{result: make(chan error, 1)}
	go func() {
		r.result <- f.db.Update(f.t.Context(), func(tx *txn.Tx) error {
			if x := hotAccounts.Get(tx, "x"); x != nil {
				r.seen = append(r.seen, x.Balance)
			}
			return fn(tx)
		})
	}()
	synctest.Wait()
	return r
}

func adding(amount int) func(*txn.Tx) error {
	return func(tx *txn.Tx) error {
		deposit(tx, hotAccounts, "x", amount)
		return nil
	}
}

// stall keeps later changes in the store's queue until thaw is called. SQLite
// announces topics on the goroutine that commits, so a subscriber can hold that up.
func (f *fixture) stall() (thaw func()) {
	thawed := make(chan struct{})
	f.store.Subscribe(func(store.Topic) { <-thawed })
	go func() { _ = f.counts.Store.Commit(&store.Change{ID: store.NewVersion(), Wake: []store.Topic{"stall"}}) }()
	synctest.Wait()
	return func() { close(thawed) }
}

// breakNextLate lets others build on the next change, and gives its offers these
// faults once fail is called. It counts the offers of all changes.
func (f *fixture) breakNextLate(faults ...storetest.Fault) (fail func(), offers *atomic.Int64) {
	failing := make(chan struct{})
	var victim atomic.Pointer[store.Change]
	offers = new(atomic.Int64)
	f.store.Break(func(change *store.Change) storetest.Fault {
		offers.Add(1)
		if victim.CompareAndSwap(nil, change); victim.Load() != change || len(faults) == 0 {
			return storetest.None
		}
		change.Queued()
		<-failing
		fault := faults[0]
		faults = faults[1:]
		return fault
	})
	return func() { close(failing) }, offers
}

func TestChangesToAHotRecordBuildOnOnesThatAreOnlyQueued(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		thaw := f.stall()
		all := []*running{f.start(adding(1)), f.start(adding(1)), f.start(adding(1))}
		equal(t, "queued changes", f.counts.commits.Load(), 3)
		equal(t, "reads", f.counts.reads.Load(), 1)
		f.wantBalance(hotAccounts, "x", warm)
		for _, r := range all {
			equal(t, "answers before the sync", len(r.result), 0)
		}
		thaw()
		for i, r := range all {
			check(t, <-r.result)
			equalLists(t, "the balances seen", r.seen, []int{warm + i})
		}
		f.wantBalance(hotAccounts, "x", warm+3)
	})
}

func TestAChangeBuiltOnAConflictRunsAgain(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		stale := f.put(accounts, "y", account{})
		f.put(accounts, "y", account{Balance: 1})
		thaw := f.stall()
		wrong := make(chan error)
		go func() {
			wrong <- f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
				if accounts.ExpectVersion(tx, "y", &account{}, stale); accounts.Get(tx, "y").Balance > 0 {
					return errDeclined
				}
				return adding(100)(tx)
			})
		}()
		synctest.Wait()
		next := f.start(adding(1))
		thaw()
		wantError(t, <-wrong, errDeclined)
		check(t, <-next.result)
		equalLists(t, "the balances seen", next.seen, []int{warm + 100, warm})
		f.wantBalance(hotAccounts, "x", warm+1)
	})
}

func TestAChangeBuiltOnARefusedOneRunsAgain(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		fail, _ := f.breakNextLate(refused)
		first, next := f.start(adding(100)), f.start(adding(1))
		fail()
		wantError(t, <-first.result, store.ErrRefused)
		check(t, <-next.result)
		equalLists(t, "the balances seen", next.seen, []int{warm + 100, warm})
		f.wantBalance(hotAccounts, "x", warm+1)
	})
}

func TestChangesBuiltOnOneThatIsOfferedAgainFollowItUnderTheirOwnIDs(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		fail, _ := f.breakNextLate(lost, lost)
		all := []*running{f.start(adding(1)), f.start(adding(1)), f.start(adding(1))}
		fail()
		for i, r := range all {
			check(t, <-r.result)
			equalLists(t, "the balances seen", r.seen, []int{warm + i})
		}
		f.wantBalance(hotAccounts, "x", warm+3)
	})
}

// The first may yet be applied, and after it a stray copy of the second. So neither may run again.
func TestChangesBuiltOnOneInDoubtAreInDoubtAndNotOfferedAgain(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		fail, offers := f.breakNextLate(lost, lost, lost, lost)
		all := []*running{f.start(adding(1)), f.start(adding(1)), f.start(adding(1))}
		fail()
		for _, r := range all {
			err := <-r.result
			wantError(t, err, store.ErrInDoubt)
			equal(t, "a conflict", errors.Is(err, store.ErrConflict), false)
			equal(t, "runs", len(r.seen), 1)
		}
		equal(t, "offers", offers.Load(), 4+1+1)
		f.update(func(tx *txn.Tx) { deposit(tx, hotAccounts, "x", 100) })
		f.wantBalance(hotAccounts, "x", warm+100)
	})
}

func TestARunThatCommitsNothingAnswersOnlyFromWhatIsDurable(t *testing.T) {
	for name, decline := range map[string]func(*txn.Tx) error{
		"it returns an error": func(*txn.Tx) error { return errDeclined },
		"it calls Fail":       func(tx *txn.Tx) error { tx.Fail(errDeclined); return nil },
	} {
		declineIfRich := func(tx *txn.Tx) error {
			if x := hotAccounts.Get(tx, "x"); x != nil && x.Balance > 100 {
				return decline(tx)
			}
			return nil
		}
		t.Run(name+", and the change is applied", func(t *testing.T) {
			withChain(t, func(t *testing.T, f *fixture) {
				thaw := f.stall()
				first, reader := f.start(adding(100)), f.start(declineIfRich)
				equal(t, "answers before the sync", len(reader.result), 0)
				thaw()
				check(t, <-first.result)
				wantError(t, <-reader.result, errDeclined)
			})
		})
		t.Run(name+", and the change is refused", func(t *testing.T) {
			withChain(t, func(t *testing.T, f *fixture) {
				fail, _ := f.breakNextLate(refused)
				first, reader := f.start(adding(100)), f.start(declineIfRich)
				fail()
				wantError(t, <-first.result, store.ErrRefused)
				check(t, <-reader.result)
				equalLists(t, "the balances seen", reader.seen, []int{warm + 100, warm})
			})
		})
	}
}

// No commit checks a scan, so it must show all that changed together with the hot record.
func TestAScanSeesTheChangeThatItsRunHasBuiltOn(t *testing.T) {
	listed := &txn.Table[account]{Prefix: 'l', Index: func(a *account) []store.Member {
		return []store.Member{{Index: "owners", Value: a.Owner}}
	}}
	withChain(t, func(t *testing.T, f *fixture) {
		thaw := f.stall()
		first := f.start(func(tx *txn.Tx) error {
			listed.Put(tx, "y", &account{Owner: "ann"})
			return adding(1)(tx)
		})
		var owners []string
		next := f.start(func(tx *txn.Tx) error {
			owners = tx.Scan(store.Range{Index: "owners", Limit: 10})
			return adding(1)(tx)
		})
		thaw()
		check(t, errors.Join(<-first.result, <-next.result))
		equalLists(t, "owners", owners, []string{"ann"})
	})
}

func TestOnlyAnOptimisticRunSkipsTheReadOfAHotRecordThatIsDurable(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		check(t, f.db.Optimistic(t.Context(), adding(1)))
		equal(t, "reads", f.counts.reads.Load(), 0)
		check(t, f.db.Update(t.Context(), adding(1)))
		equal(t, "reads", f.counts.reads.Load(), 1)
		f.wantBalance(hotAccounts, "x", warm+2)
	})
}

func TestARememberedRecordThatAnotherProcessHasChangedCostsOneConflict(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		check(t, txn.New(f.store, f.vault).Update(t.Context(), adding(100)))
		var seen []int
		for range 2 {
			check(t, f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
				seen = append(seen, hotAccounts.Get(tx, "x").Balance)
				tx.Log([]byte("seen"))
				return nil
			}))
		}
		equalLists(t, "the balances seen", seen, []int{warm, warm + 100, warm + 100})
		f.wantLog("seen", "seen")
	})
}

func TestExpectAbsentFindsAHotRecordThatThisProcessHasPut(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		var found []bool
		for range 2 {
			check(t, f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
				found = append(found, hotAccounts.ExpectAbsent(tx, "x") != nil)
				hotAccounts.Delete(tx, "x")
				return nil
			}))
		}
		equalLists(t, "whether each run found the account", found, []bool{true, false})
		equal(t, "reads", f.counts.reads.Load(), 0)
	})
}

func TestALargeHotRecordIsNotRemembered(t *testing.T) {
	withChain(t, func(t *testing.T, f *fixture) {
		thaw := f.stall()
		first := f.start(func(tx *txn.Tx) error {
			hotAccounts.Put(tx, "x", &account{Balance: 100, Owner: strings.Repeat("a", 9<<10)})
			return nil
		})
		next := f.start(adding(1))
		equal(t, "it has a value before the sync", slices.Contains(next.seen, 100), false)
		thaw()
		check(t, errors.Join(<-first.result, <-next.result))
		f.wantBalance(hotAccounts, "x", 101)
	})
}
