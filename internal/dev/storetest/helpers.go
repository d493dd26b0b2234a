package storetest

import (
	"errors"
	"slices"
	"testing"

	"toolgate/internal/store"
)

// Opened ends the test if opening failed, and otherwise closes s after it.
func Opened(t testing.TB, s store.Store, err error) store.Store {
	t.Helper()
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// Commit applies a change under a new ID, which it returns.
func Commit(t testing.TB, s store.Store, change store.Change) store.Version {
	t.Helper()
	change.ID = store.NewVersion()
	check(t, s.Commit(&change))
	return change.ID
}

// Claim returns a change that creates a record, lists it in the index "claims"
// and logs its key, if the record is absent.
func Claim(key string, value []byte) *store.Change {
	return &store.Change{
		ID:     store.NewVersion(),
		Expect: []store.Expectation{{Key: store.Key(key)}},
		Puts:   []store.Put{{Key: store.Key(key), Value: value}},
		Add:    []store.Member{{Index: "claims", Value: key}},
		Log:    [][]byte{[]byte(key)},
	}
}

// WantCommit commits a change, and ends the test unless the result is want.
func WantCommit(t testing.TB, s store.Store, change *store.Change, want error) {
	t.Helper()
	if err := s.Commit(change); !errors.Is(err, want) {
		t.Fatalf("Commit returned %v, want %v", err, want)
	}
}

// WantClaims checks that exactly these claims were applied, once each, whole
// and in this order.
func WantClaims(t testing.TB, s store.Store, keys ...string) {
	t.Helper()
	wantList(t, "log", Log(t, s), keys)
	wantList(t, "index", members(t, s, "claims"), slices.Sorted(slices.Values(keys)))
	for _, key := range keys {
		if Get(t, s, store.Key(key)).Version == store.Absent {
			t.Fatalf("record %q is absent", key)
		}
	}
}

// Get returns one record.
func Get(t testing.TB, s store.Store, key store.Key) store.Record {
	t.Helper()
	records, err := s.Get(t.Context(), key)
	check(t, err)
	return records[0]
}

// Log returns all the entries that the log has.
func Log(t testing.TB, s store.Store) (entries []string) {
	t.Helper()
	for next, size := logBounds(t, s); next < size; {
		page, err := s.ReadLog(t.Context(), next, 777)
		check(t, err)
		if len(page) == 0 {
			t.Fatalf("the log ends at %d, but its size is %d", next, size)
		}
		entries = append(entries, texts(page)...)
		next += int64(len(page))
	}
	return entries
}

func logBounds(t testing.TB, s store.Store) (start, size int64) {
	t.Helper()
	start, err := s.LogStart(t.Context())
	check(t, err)
	size, err = s.LogSize(t.Context())
	check(t, err)
	return start, size
}

func texts(entries [][]byte) (out []string) {
	for _, entry := range entries {
		out = append(out, string(entry))
	}
	return out
}

func members(t testing.TB, s store.Store, index store.Index) []string {
	t.Helper()
	values, err := s.Scan(t.Context(), store.Range{Index: index, Limit: 1 << 30})
	check(t, err)
	return values
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantList(t testing.TB, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d, starting %.40q; want %d, starting %.40q",
			what, len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

func wantRecord(t testing.TB, s store.Store, key store.Key, version store.Version, value string) {
	t.Helper()
	if got := Get(t, s, key); got.Version != version || string(got.Value) != value {
		t.Fatalf("record %q is %.40q at version %d, want %.40q at %d", key, got.Value, got.Version, value, version)
	}
}
