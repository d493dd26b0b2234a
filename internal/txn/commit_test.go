package txn_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

const (
	lost    = storetest.Lost
	saved   = storetest.Saved
	refused = storetest.Refused
)

// breakCommits gives the next commits these faults in turn, and lets later ones
// through. The function it returns says how many commits have been offered.
func (f *fixture) breakCommits(faults ...storetest.Fault) (offers func() int) {
	n := 0
	f.store.Break(func(*store.Change) storetest.Fault {
		if n++; n <= len(faults) {
			return faults[n-1]
		}
		return storetest.None
	})
	return func() int { return n }
}

// depositAndLog adds 1 to the account "x", and says how often its function ran.
func (f *fixture) depositAndLog() (runs int, err error) {
	err = f.db.Update(f.t.Context(), func(tx *txn.Tx) error {
		runs++
		deposit(tx, accounts, "x", 1)
		tx.Log([]byte("deposit"))
		return nil
	})
	return runs, err
}

func TestAChangeWithNoReplyIsOfferedAgainAndAppliedOnce(t *testing.T) {
	for name, faults := range map[string][]storetest.Fault{
		"lost":                       {lost},
		"saved":                      {saved},
		"lost until the last offer":  {lost, lost, lost},
		"saved until the last offer": {saved, saved, saved},
		"saved, then refused":        {saved, refused},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				offers := f.breakCommits(faults...)
				runs, err := f.depositAndLog()
				check(t, err)
				equal(t, "runs", runs, 1)
				equal(t, "offers", offers(), len(faults)+1)
				f.wantBalance(accounts, "x", 1)
				f.wantLog("deposit")
			})
		})
	}
}

func TestAChangeThatNeverGetsAReplyIsInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		faults []storetest.Fault
		log    []string
	}{
		"lost":  {[]storetest.Fault{lost, lost, lost, lost}, nil},
		"saved": {[]storetest.Fault{saved, saved, saved, saved}, []string{"deposit"}},
		// A refusal says nothing of an earlier offer.
		"saved, then refused": {[]storetest.Fault{saved, refused, refused, refused}, []string{"deposit"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.breakCommits(c.faults...)
				runs, err := f.depositAndLog()
				wantError(t, err, store.ErrInDoubt)
				wantError(t, err, storetest.ErrInjected)
				equal(t, "refused", errors.Is(err, store.ErrRefused), false)
				equal(t, "runs", runs, 1)
				f.wantLog(c.log...)
			})
		})
	}
}

func TestASavedChangeIsRecognisedAfterItsRecordHasMovedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		offers := 0
		f.store.Break(func(*store.Change) storetest.Fault {
			if offers++; offers == 1 {
				return saved
			}
			// A rival commits just before the second offer.
			f.store.Break(nil)
			f.update(func(rival *txn.Tx) { deposit(rival, accounts, "x", 100) })
			return storetest.None
		})
		runs, err := f.depositAndLog()
		check(t, err)
		equal(t, "runs", runs, 1)
		f.wantBalance(accounts, "x", 101)
		f.wantLog("deposit")
	})
}

func TestAConflictWhoseReplyWasLostStillRunsTheFunctionAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		runs := 0
		f.update(func(tx *txn.Tx) {
			deposit(tx, accounts, "x", 1)
			if runs++; runs == 1 {
				f.put(accounts, "x", account{Balance: 100})
				f.breakCommits(lost)
			}
		})
		equal(t, "runs", runs, 2)
		f.wantBalance(accounts, "x", 101)
	})
}

func TestARefusedChangeIsNotInDoubtAndNotOfferedAgain(t *testing.T) {
	f := newFixture(t)
	offers := f.breakCommits(refused)
	_, err := f.depositAndLog()
	wantError(t, err, store.ErrRefused)
	equal(t, "in doubt", errors.Is(err, store.ErrInDoubt), false)
	equal(t, "offers", offers(), 1)
	f.wantAbsent(accounts, "x")
	f.wantLog()
}

// behindStore answers every commit as Redis does after a failover that lost writes.
type behindStore struct{ store.Store }

func (behindStore) Commit(*store.Change) error { return store.ErrBehind }

func TestAStoreThatIsBehindLeavesNoDoubt(t *testing.T) {
	f := newFixture(t)
	f.db = txn.New(behindStore{f.store}, f.vault)
	_, err := f.depositAndLog()
	wantError(t, err, store.ErrBehind)
	equal(t, "in doubt", errors.Is(err, store.ErrInDoubt), false)
}
