package txn_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// ownedAccounts lists the owner of each account that has one in the index "owners".
var ownedAccounts = &txn.Table[account]{Prefix: 'o', Index: func(a *account) []store.Member {
	if a.Owner == "" {
		return nil
	}
	return []store.Member{{Index: "owners", Value: a.Owner}}
}}

func (f *fixture) wantOwners(want ...string) {
	f.t.Helper()
	owners := store.Range{Index: "owners", Limit: 100}
	got, err := f.db.Scan(f.t.Context(), owners)
	check(f.t, err)
	equalLists(f.t, "the index", got, want)
	count, err := f.db.Count(f.t.Context(), owners)
	check(f.t, err)
	equal(f.t, "its count", count, len(want))
}

func TestARunSeesItsOwnWrites(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "old", account{})
	f.update(func(tx *txn.Tx) {
		record := &account{Balance: 1}
		accounts.Put(tx, "new", record)
		equal(t, "after Put", accounts.Get(tx, "new"), record)
		accounts.Delete(tx, "old")
		equal(t, "after Delete", accounts.Get(tx, "old"), nil)
	})
}

func TestOnlyRecordsThatWerePutAreStoredAndAsTheyEndUp(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "only read", account{Balance: 1})
	f.update(func(tx *txn.Tx) {
		accounts.Get(tx, "only read").Balance = 2
		record := &account{Balance: 1}
		accounts.Put(tx, "put", record)
		record.Balance = 2
	})
	f.wantBalance(accounts, "only read", 1)
	f.wantBalance(accounts, "put", 2)
}

func TestOverwriteStoresAndDeletesWithoutReading(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "x", account{Balance: 1})
	f.put(accounts, "y", account{Balance: 1})
	f.resetCounts()
	f.update(func(tx *txn.Tx) {
		accounts.Overwrite(tx, "x", &account{Balance: 2})
		accounts.Overwrite(tx, "y", nil)
	})
	equal(t, "reads", f.counts.reads.Load(), 0)
	equal(t, "commits", f.counts.commits.Load(), 1)
	f.wantBalance(accounts, "x", 2)
	f.wantAbsent(accounts, "y")
}

func TestReadReturnsRecordsInOrderWithNilForMissingOnes(t *testing.T) {
	f := newFixture(t)
	f.put(accounts, "x", account{Balance: 1})
	f.put(accounts, "y", account{Balance: 2})
	records, err := accounts.Read(t.Context(), f.db, "y", "missing", "x")
	check(t, err)
	equal(t, "records", len(records), 3)
	equal(t, "the first", records[0].Balance, 2)
	equal(t, "the second", records[1], nil)
	equal(t, "the third", records[2].Balance, 1)
}

func TestTablesDoNotShareIDs(t *testing.T) {
	f := newFixture(t)
	f.update(func(tx *txn.Tx) {
		deposit(tx, accounts, "x", 1)
		deposit(tx, ownedAccounts, "x", 2)
	})
	f.wantBalance(accounts, "x", 1)
	f.wantBalance(ownedAccounts, "x", 2)
}

func TestAnIndexFollowsItsRecords(t *testing.T) {
	f := newFixture(t)
	f.put(ownedAccounts, "x", account{Owner: "carol"})
	f.put(ownedAccounts, "y", account{Owner: "bob"})
	f.wantOwners("bob", "carol")

	f.update(func(tx *txn.Tx) { deposit(tx, ownedAccounts, "x", 1) })
	f.wantOwners("bob", "carol")

	// The record is changed in place, so its old member must have been noted when it was read.
	f.update(func(tx *txn.Tx) {
		record := ownedAccounts.Get(tx, "x")
		record.Owner = "alice"
		ownedAccounts.Put(tx, "x", record)
	})
	f.wantOwners("alice", "bob")

	f.put(ownedAccounts, "x", account{})
	f.wantOwners("bob")

	f.update(func(tx *txn.Tx) { ownedAccounts.Delete(tx, "y") })
	f.wantOwners()
}

func TestAnIndexFollowsARecordGivenToExpectVersion(t *testing.T) {
	f := newFixture(t)
	version := f.put(ownedAccounts, "x", account{Owner: "alice"})
	check(t, f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
		ownedAccounts.ExpectVersion(tx, "x", &account{Owner: "alice"}, version)
		ownedAccounts.Put(tx, "x", &account{Owner: "bob"})
		return nil
	}))
	f.wantOwners("bob")
}

func TestRecordsComeBackExactly(t *testing.T) {
	f := newFixture(t)
	for name, want := range map[string]account{
		"nanoseconds":              {DueAt: time.Date(2030, 1, 2, 3, 4, 5, 123456789, time.UTC)},
		"bytes that are not UTF-8": {Owner: "\xff\x00\xfe"},
		"a large value":            {Owner: strings.Repeat("x", 1<<20)},
	} {
		f.put(accounts, name, want)
		got := f.read(accounts, name)
		equal(t, name+" came back", got.Owner == want.Owner && got.DueAt.Equal(want.DueAt), true)
	}
}

func TestRecordsAreStoredEncrypted(t *testing.T) {
	f := newFixture(t)
	const owner = "a name that must stay private"
	f.put(accounts, "x", account{Owner: owner})
	stored := storetest.Get(t, f.store, "ax").Value
	equal(t, "the store has the name in the clear", bytes.Contains(stored, []byte(owner)), false)
	plain, err := f.vault.Unseal("ax", stored)
	check(t, err)
	equal(t, "the unsealed record has the name", bytes.Contains(plain, []byte(owner)), true)
}

func TestARecordCopiedToAnotherKeyCannotBeRead(t *testing.T) {
	for name, c := range map[string]struct {
		table *txn.Table[account]
		id    string
		key   store.Key
	}{
		"another id":    {accounts, "y", "ay"},
		"another table": {ownedAccounts, "x", "ox"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.put(accounts, "x", account{Balance: 100})
			copied := store.Put{Key: c.key, Value: storetest.Get(t, f.store, "ax").Value}
			version := storetest.Commit(t, f.store, store.Change{Puts: []store.Put{copied}})

			if record, err := c.table.ReadOne(t.Context(), f.db, c.id); err == nil {
				t.Fatalf("ReadOne returned %+v", record)
			}
			err := f.db.Update(t.Context(), func(tx *txn.Tx) error {
				deposit(tx, c.table, c.id, 1)
				return nil
			})
			if err == nil || !strings.Contains(err.Error(), `"`+string(c.key)+`"`) {
				t.Fatalf("Update returned %v, want an error that names the key", err)
			}
			equal(t, "the copy's version", storetest.Get(t, f.store, c.key).Version, version)
		})
	}
}

func TestARecordThatCannotBeEncodedCommitsNothing(t *testing.T) {
	f := newFixture(t)
	channels := &txn.Table[chan int]{Prefix: 'c'}
	err := f.db.Update(t.Context(), func(tx *txn.Tx) error {
		deposit(tx, accounts, "before", 1)
		channels.Put(tx, "x", new(make(chan int)))
		deposit(tx, accounts, "after", 1)
		return nil
	})
	equal(t, "it failed", err != nil, true)
	equal(t, "commits", f.counts.commits.Load(), 0)
}
