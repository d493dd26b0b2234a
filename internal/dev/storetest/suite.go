// Package storetest holds the conformance suite that every store passes, and
// a store that fails on demand.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"toolgate/internal/store"
)

// Run checks the promises of store.Store. Open returns an empty store each time.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, store.Store)
	}{
		{"records keep any bytes", testRecords},
		{"a conflict changes nothing", testConflict},
		{"ranges are in bytewise order", testRanges},
		{"the log is read from any entry", testLog},
		{"the log is trimmed at any entry", testTrim},
		{"a log can start at any number", testTrimPastTheEnd},
		{"trims among appends leave no gap", testTrimAmongAppends},
		{"every key and index is listed", testWalk},
		{"a change is applied once", testRepeat},
		{"a broken commit can be repeated", testBrokenCommit},
		{"big changes", testBigChange},
		{"subscribers hear of applied changes", testWake},
		{"a cancelled read spoils nothing", testCancelledRead},
		{"random changes match a model", testModel},
		{"one claimant wins", testOneWinner},
		{"concurrent copies of a change are one", testConcurrentRepeat},
		{"a change can build on one that is only queued", testQueued},
		{"changes in one batch apply as if one at a time", testBatches},
		{"transfers are atomic", testTransfers},
		{"concurrent appends leave no gap", testAppends},
		{"close waits for commits", testClose},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := open(t)
			defer s.Close()
			test.run(t, s)
		})
	}
}

var oddBytes = []string{"", "\x00", "\x00\x00", "(", "+", "-", "0", "00", "1e3", "A", "[", "a", "a\x00", "a\x00b", "{x}", "é", "\xff", "\xff\xff"}

func testRecords(t *testing.T, s store.Store) {
	// The extreme IDs would not survive a trip through a float.
	change := &store.Change{ID: math.MaxInt64}
	for _, text := range oddBytes {
		wantRecord(t, s, store.Key(text), store.Absent, "")
		change.Puts = append(change.Puts, store.Put{Key: store.Key(text), Value: []byte(text)})
	}
	check(t, s.Commit(change))
	for _, text := range oddBytes {
		wantRecord(t, s, store.Key(text), change.ID, text)
	}
	WantCommit(t, s, &store.Change{ID: 1, Expect: []store.Expectation{{Key: "a", Version: change.ID - 1}}}, store.ErrConflict)
	WantCommit(t, s, &store.Change{Puts: change.Puts}, store.ErrRefused)

	id := Commit(t, s, store.Change{Puts: []store.Put{{Key: "a"}}, Deletes: []store.Key{"A", "never there"}})
	records, err := s.Get(t.Context(), "a", "A", "0", "a")
	check(t, err)
	if got, want := fmt.Sprint(records), fmt.Sprint([]store.Record{{Version: id}, {}, {Version: change.ID, Value: []byte("0")}, {Version: id}}); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if records, err := s.Get(t.Context()); err != nil || len(records) != 0 {
		t.Fatalf("Get of no keys returned %v, %v", records, err)
	}
}

func testConflict(t *testing.T, s store.Store) {
	first := Claim("a", []byte("first"))
	check(t, s.Commit(first))
	for _, wrong := range []store.Expectation{{Key: "a"}, {Key: "a", Version: first.ID ^ 2}, {Key: "c", Version: first.ID}} {
		change := Claim("b", nil)
		change.Expect = append(change.Expect, wrong)
		change.Deletes, change.Remove = []store.Key{"a"}, first.Add
		WantCommit(t, s, change, store.ErrConflict)
		WantCommit(t, s, change, store.ErrConflict)
	}
	WantClaims(t, s, "a")
	wantRecord(t, s, "b", store.Absent, "")
}

func testRanges(t *testing.T, s store.Store) {
	values := oddBytes[1:]
	var change store.Change
	for _, value := range slices.Backward(values) {
		change.Add = append(change.Add, store.Member{Index: "i", Value: value}, store.Member{Index: "i\x00", Value: "other" + value})
	}
	Commit(t, s, change)
	Commit(t, s, change)
	for _, from := range oddBytes {
		for _, to := range oddBytes {
			span := store.Range{Index: "i", From: from, To: to, Limit: 5}
			want := slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v < from || to != "" && v >= to })
			if n, err := s.Count(t.Context(), span); err != nil || n != len(want) {
				t.Fatalf("Count(%#v) = %d, %v; want %d", span, n, err, len(want))
			}
			for _, span.Reverse = range []bool{false, true} {
				got, err := s.Scan(t.Context(), span)
				check(t, err)
				wantList(t, fmt.Sprintf("%#v", span), got, want[:min(len(want), span.Limit)])
				slices.Reverse(want)
			}
		}
	}
	if _, err := s.Scan(t.Context(), store.Range{Index: "i"}); err == nil {
		t.Fatal("a scan without a limit was accepted")
	}
}

func testLog(t *testing.T, s store.Store) {
	wantList(t, "new log", Log(t, s), nil)
	for part := range slices.Chunk(oddBytes, 4) {
		var change store.Change
		for _, entry := range part {
			change.Log = append(change.Log, []byte(entry))
		}
		Commit(t, s, change)
	}
	for from := range len(oddBytes) + 2 {
		for _, limit := range []int{0, 1, 3, 9, math.MaxInt} {
			got, err := s.ReadLog(t.Context(), int64(from), limit)
			check(t, err)
			want := oddBytes[min(from, len(oddBytes)):]
			wantList(t, fmt.Sprintf("%d entries from %d", limit, from), texts(got), want[:min(limit, len(want))])
		}
	}
}

func testRepeat(t *testing.T, s store.Store) {
	claim := Claim("a", []byte("first"))
	note := &store.Change{ID: store.NewVersion(), Log: [][]byte{[]byte("note")}}
	check(t, s.Commit(claim))
	check(t, s.Commit(note))
	later := Commit(t, s, store.Change{Puts: []store.Put{{Key: "a", Value: []byte("later")}}})
	check(t, s.Commit(claim))
	check(t, s.Commit(note))
	wantRecord(t, s, "a", later, "later")
	wantList(t, "log", Log(t, s), []string{"a", "note"})
}

func testBrokenCommit(t *testing.T, s store.Store) {
	faulty := &Faulty{Store: s}
	var keys []string
	for _, fault := range []Fault{Lost, Saved, Refused} {
		key := fmt.Sprint("fault ", fault)
		change := Claim(key, nil)
		reached := faulty.BreakNth(1, fault)
		err := faulty.Commit(change)
		saved := Get(t, s, store.Key(key)).Version == change.ID
		if !reached() || !errors.Is(err, ErrInjected) || saved != (fault == Saved) || errors.Is(err, store.ErrRefused) != (fault == Refused) {
			t.Fatalf("%s: saved is %v, and the error %v", key, saved, err)
		}
		check(t, faulty.Commit(change))
		keys = append(keys, key)
	}
	WantClaims(t, s, keys...)
}

func testBigChange(t *testing.T, s store.Store) {
	// More of each than Lua can pass to one function.
	const n = 9000
	var all, undo store.Change
	var names []string
	for i := range n {
		name := fmt.Sprintf("claim %010d", i)
		one := Claim(name, []byte(name))
		names = append(names, name)
		all.Expect, all.Puts = append(all.Expect, one.Expect...), append(all.Puts, one.Puts...)
		all.Add, all.Log = append(all.Add, one.Add...), append(all.Log, one.Log...)
		undo.Deletes = append(undo.Deletes, store.Key(name))
	}
	big := strings.Repeat("0123456789abcde\x00", 10<<20/16)
	all.Puts = append(all.Puts, store.Put{Key: "big", Value: []byte(big)})
	id := commitSlowly(t, s, all)
	wantRecord(t, s, "big", id, big)
	wantList(t, "log", Log(t, s), names)
	wantList(t, "index", members(t, s, "claims"), names)
	records, err := s.Get(t.Context(), undo.Deletes...)
	check(t, err)
	for i, name := range names {
		if string(records[i].Value) != name {
			t.Fatalf("record %q is %q", name, records[i].Value)
		}
	}

	undo.Remove = all.Add
	commitSlowly(t, s, undo)
	commitSlowly(t, s, store.Change{Expect: all.Expect})
	wantList(t, "emptied index", members(t, s, "claims"), nil)
}

// commitSlowly is Commit for a change that a loaded machine may not apply within the
// store's patience. If that is how it fails, it is offered again until the store has caught up.
func commitSlowly(t *testing.T, s store.Store, change store.Change) store.Version {
	t.Helper()
	change.ID = store.NewVersion()
	began := time.Now()
	err := s.Commit(&change)
	for err != nil && time.Since(began) > store.Patience && time.Since(began) < time.Minute {
		time.Sleep(100 * time.Millisecond)
		err = s.Commit(&change)
	}
	check(t, err)
	return change.ID
}

func testWake(t *testing.T, s store.Store) {
	listeners := []chan store.Topic{make(chan store.Topic, 8), make(chan store.Topic, 8)}
	for _, heard := range listeners {
		s.Subscribe(func(topic store.Topic) { heard <- topic })
	}
	winner, loser := Claim("a", nil), Claim("a", nil)
	winner.Wake, loser.Wake = []store.Topic{"won", "\x00\xff"}, []store.Topic{"lost"}
	check(t, s.Commit(winner))
	WantCommit(t, s, loser, store.ErrConflict)
	Commit(t, s, store.Change{Wake: []store.Topic{"end"}})
	for _, heard := range listeners {
		for _, want := range []store.Topic{"won", "\x00\xff", "end"} {
			select {
			case got := <-heard:
				if got != want {
					t.Fatalf("heard %q, want %q", got, want)
				}
			case <-time.After(time.Minute):
				t.Fatalf("never heard %q", want)
			}
		}
	}
}

func testCancelledRead(t *testing.T, s store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Get(ctx, "a"); !errors.Is(err, context.Canceled) {
		t.Fatalf("Get returned %v", err)
	}
	check(t, s.Commit(Claim("a", nil)))
	WantClaims(t, s, "a")
}
