package storetest

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"toolgate/internal/store"
)

// together runs work on n goroutines, and ends the test if any fails.
func together(t testing.TB, n int, work func(worker int) error) {
	t.Helper()
	errs := make([]error, n)
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() { errs[i] = work(i) })
	}
	workers.Wait()
	check(t, errors.Join(errs...))
}

// testOneWinner has each claimant also claim a key of its own, which must not
// suffer from sharing a batch with conflicts.
func testOneWinner(t *testing.T, s store.Store) {
	const claimants, rounds = 32, 10
	var wins [rounds]atomic.Int32
	together(t, claimants, func(worker int) error {
		for round := range rounds {
			if err := s.Commit(Claim(fmt.Sprint(round), nil)); err == nil {
				wins[round].Add(1)
			} else if !errors.Is(err, store.ErrConflict) {
				return err
			}
			if err := s.Commit(Claim(fmt.Sprint(round, worker), nil)); err != nil {
				return err
			}
		}
		return nil
	})
	for round := range rounds {
		if n := wins[round].Load(); n != 1 {
			t.Errorf("round %d had %d winners", round, n)
		}
	}
	log := Log(t, s)
	if want := rounds * (claimants + 1); len(log) != want {
		t.Fatalf("%d entries, want %d", len(log), want)
	}
	WantClaims(t, s, log...)
}

// testQueued sets off each change as soon as the one before it is queued, so that many share a batch.
// They put and delete one record, and one of them is a conflict, which must take the rest with it.
func testQueued(t *testing.T, s store.Store) {
	const changes, wrong = 300, 200
	queued := make([]chan struct{}, changes+1)
	for i := range queued {
		queued[i] = make(chan struct{})
	}
	close(queued[0])
	all := make([]*store.Change, changes)
	var keys []string
	version := store.Absent
	for i := range all {
		change := Claim(fmt.Sprint(i), nil)
		change.Expect = append(change.Expect, store.Expectation{Key: "hot", Version: version})
		change.Queued = func() { close(queued[i+1]) }
		if i%7 == 0 && i < wrong {
			change.Deletes, version = []store.Key{"hot"}, store.Absent
		} else {
			change.Puts, version = append(change.Puts, store.Put{Key: "hot", Value: fmt.Append(nil, i)}), change.ID
		}
		if all[i] = change; i < wrong {
			keys = append(keys, fmt.Sprint(i))
		}
	}
	all[wrong].Expect[0].Version = store.NewVersion()
	together(t, changes, func(i int) error {
		<-queued[i]
		if err := s.Commit(all[i]); i < wrong && err != nil || i >= wrong && !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("change %d returned %s", i, fmt.Sprint(err))
		}
		return nil
	})
	WantClaims(t, s, keys...)
	wantRecord(t, s, "hot", all[wrong-1].ID, fmt.Sprint(wrong-1))
}

func testConcurrentRepeat(t *testing.T, s store.Store) {
	change := Claim("a", nil)
	together(t, 32, func(int) error { return s.Commit(change) })
	WantClaims(t, s, "a")
}

// testTransfers moves bytes from one record to another. A torn read or a lost
// update changes their sum.
func testTransfers(t *testing.T, s store.Store) {
	const workers, each = 6, 15
	Commit(t, s, store.Change{Puts: []store.Put{{Key: "from", Value: []byte(strings.Repeat("$", workers*each))}}})
	together(t, workers, func(int) error {
		for done := 0; done < each; {
			records, err := s.Get(t.Context(), "from", "to")
			if err != nil {
				return err
			}
			from, to := records[0], records[1]
			if len(from.Value)+len(to.Value) != workers*each || len(from.Value) == 0 {
				return fmt.Errorf("read %d and %d, of %d", len(from.Value), len(to.Value), workers*each)
			}
			err = s.Commit(&store.Change{
				ID:     store.NewVersion(),
				Expect: []store.Expectation{{Key: "from", Version: from.Version}},
				Puts:   []store.Put{{Key: "from", Value: from.Value[1:]}, {Key: "to", Value: append(to.Value, '$')}},
			})
			if err == nil {
				done++
			} else if !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
		return nil
	})
	if got := len(Get(t, s, "to").Value); got != workers*each {
		t.Fatalf("%d arrived, want %d", got, workers*each)
	}
}

func testAppends(t *testing.T, s store.Store) {
	Appends(t, s, func() store.Store { return s })
}

// Appends has eight writers append to an empty log at once, then checks in the
// store that reopen returns that no entry is missing, repeated or out of place.
func Appends(t *testing.T, s store.Store, reopen func() store.Store) {
	const writers, each = 8, 40
	together(t, writers, func(writer int) error {
		for i := range each {
			entry := fmt.Appendf(nil, "%d %d", writer, i)
			if err := s.Commit(&store.Change{ID: store.NewVersion(), Log: [][]byte{entry, entry}}); err != nil {
				return err
			}
		}
		return nil
	})
	log := Log(t, reopen())
	if len(log) != 2*writers*each {
		t.Fatalf("%d entries, want %d", len(log), 2*writers*each)
	}
	var next [writers]int
	for at := 0; at < len(log); at += 2 {
		var writer, i int
		_, err := fmt.Sscan(log[at], &writer, &i)
		check(t, err)
		if i != next[writer] || log[at+1] != log[at] {
			t.Fatalf("entries %d and %d are %q, want that writer's number %d twice", at, at+1, log[at:at+2], next[writer])
		}
		next[writer]++
	}
}

func testClose(t *testing.T, s store.Store) {
	together(t, 16, func(worker int) error {
		for i := range 10_000 {
			if worker == 0 && i == 5 {
				return s.Close()
			}
			if err := s.Commit(Claim(fmt.Sprint(worker, i), nil)); errors.Is(err, store.ErrRefused) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return errors.New("commits went on after Close")
	})
	WantCommit(t, s, Claim("late", nil), store.ErrRefused)
	if _, err := s.Get(t.Context(), "a"); err == nil {
		t.Fatal("Get succeeded after Close")
	}
}
