package txn_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// account is the record that these tests store.
type account struct {
	Balance int       `cbor:"1,keyasint"`
	Owner   string    `cbor:"2,keyasint"`
	Lane    txn.Lane  `cbor:"3,keyasint"`
	DueAt   time.Time `cbor:"4,keyasint"`
}

// accounts is a plain table. An account with the id "x" has the store key "ax".
var accounts = &txn.Table[account]{Prefix: 'a'}

// errDeclined is what a transaction's function returns to give up.
var errDeclined = errors.New("declined")

// fixture is a DB on a new SQLite store. To run on a synctest clock, make it
// inside the bubble.
type fixture struct {
	t     *testing.T
	db    *txn.DB
	vault *vault.Vault
	// store is the DB's own, and can be made to fail.
	store *storetest.Faulty
	// counts says what has reached SQLite. A dropped commit has not.
	counts *countingStore
}

type countingStore struct {
	store.Store
	reads, commits atomic.Int64
}

func (s *countingStore) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	s.reads.Add(1)
	return s.Store.Get(ctx, keys...)
}

func (s *countingStore) Commit(change *store.Change) error {
	s.commits.Add(1)
	return s.Store.Commit(change)
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	s, err := sqlite.Open(filepath.Join(t.TempDir(), "gateway.db"))
	s = storetest.Opened(t, s, err)
	v, err := vault.Adopt(t.Context(), s, vault.Secrets{Current: "a secret"}, nil)
	check(t, err)
	counts := &countingStore{Store: s}
	faulty := &storetest.Faulty{Store: counts}
	return &fixture{t: t, db: txn.New(faulty, v), vault: v, store: faulty, counts: counts}
}

// resetCounts leaves a test's setup out of the counts.
func (f *fixture) resetCounts() {
	f.counts.reads.Store(0)
	f.counts.commits.Store(0)
}

// update runs a transaction that must succeed.
func (f *fixture) update(fn func(*txn.Tx)) {
	f.t.Helper()
	check(f.t, f.db.Update(f.t.Context(), func(tx *txn.Tx) error {
		fn(tx)
		return nil
	}))
}

// put stores an account in a transaction of its own, and returns its version.
// Called from within another transaction, it plays a rival that commits first.
func (f *fixture) put(table *txn.Table[account], id string, record account) (version store.Version) {
	f.t.Helper()
	f.update(func(tx *txn.Tx) {
		table.Put(tx, id, &record)
		version = tx.Version()
	})
	return version
}

// read returns a committed account, or nil.
func (f *fixture) read(table *txn.Table[account], id string) *account {
	f.t.Helper()
	record, err := table.ReadOne(f.t.Context(), f.db, id)
	check(f.t, err)
	return record
}

func (f *fixture) wantBalance(table *txn.Table[account], id string, want int) {
	f.t.Helper()
	if got := f.read(table, id); got == nil || got.Balance != want {
		f.t.Fatalf("the account %q is %+v, want a balance of %d", id, got, want)
	}
}

func (f *fixture) wantAbsent(table *txn.Table[account], id string) {
	f.t.Helper()
	if got := f.read(table, id); got != nil {
		f.t.Fatalf("the account %q is %+v, want none", id, got)
	}
}

func (f *fixture) wantLog(want ...string) {
	f.t.Helper()
	equalLists(f.t, "the log", storetest.Log(f.t, f.store), want)
}

// deposit adds to an account's balance, opening the account if there is none.
func deposit(tx *txn.Tx, table *txn.Table[account], id string, amount int) {
	record := table.Get(tx, id)
	if record == nil {
		record = &account{}
	}
	record.Balance += amount
	table.Put(tx, id, record)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func equalLists[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
