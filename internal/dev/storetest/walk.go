package storetest

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"

	"toolgate/internal/store"
)

func testWalk(t *testing.T, s store.Store) {
	wantList(t, "a new store's keys", sortedOnce(t, s.Keys(t.Context())), nil)
	wantList(t, "a new store's indexes", sortedOnce(t, s.Indexes(t.Context())), nil)

	names := slices.Clone(oddBytes)
	for n := range 2100 { // more than any store's page
		names = append(names, fmt.Sprint("name ", n))
	}
	change := store.Change{Log: [][]byte{[]byte("entry")}}
	for _, name := range append([]string{"gone"}, names...) {
		change.Puts = append(change.Puts, store.Put{Key: store.Key(name), Value: []byte("value")})
		change.Add = append(change.Add, store.Member{Index: store.Index(name), Value: "a"}, store.Member{Index: store.Index(name), Value: "b"})
	}
	commitSlowly(t, s, change)
	Commit(t, s, store.Change{Deletes: []store.Key{"gone"}, Remove: change.Add[:2]})
	slices.Sort(names)
	wantList(t, "keys", sortedOnce(t, s.Keys(t.Context())), names)
	wantList(t, "indexes", sortedOnce(t, s.Indexes(t.Context())), names)

	for key, err := range s.Keys(t.Context()) {
		check(t, err)
		Commit(t, s, store.Change{Deletes: []store.Key{key}})
		wantRecord(t, s, key, store.Absent, "")
		break
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var errs []error
	for _, err := range s.Keys(ctx) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || errs[0] == nil {
		t.Fatalf("a cancelled walk yielded %v, want one error", errs)
	}
}

func sortedOnce[Name ~string](t *testing.T, walk iter.Seq2[Name, error]) (names []string) {
	t.Helper()
	for name, err := range walk {
		check(t, err)
		names = append(names, string(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
