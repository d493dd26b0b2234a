package storetest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"testing"

	"toolgate/internal/store"
)

// numbered returns the entries from <= n < to, each with its number as its text.
func numbered(from, to int64) (entries [][]byte) {
	for n := from; n < to; n++ {
		entries = append(entries, strconv.AppendInt(nil, n, 10))
	}
	return entries
}

// wantNumbered checks that the log holds exactly numbered(start, size).
func wantNumbered(t *testing.T, s store.Store, start, size int64) {
	t.Helper()
	gotStart, gotSize := logBounds(t, s)
	if gotStart != start || gotSize != size {
		t.Fatalf("the log runs from %d to %d, want %d to %d", gotStart, gotSize, start, size)
	}
	wantList(t, "log", Log(t, s), texts(numbered(start, size)))
	if start == 0 {
		return
	}
	for _, from := range []int64{0, start - 1} {
		if got, err := s.ReadLog(t.Context(), from, math.MaxInt); !errors.Is(err, store.ErrLogGap) {
			t.Fatalf("reading from the trimmed entry %d returned %q, %v", from, got, err)
		}
	}
}

func testTrim(t *testing.T, s store.Store) {
	Commit(t, s, store.Change{TrimLog: 3})
	wantNumbered(t, s, 0, 0)
	for from := int64(0); from < 20; from += 5 {
		Commit(t, s, store.Change{Log: numbered(from, from+5)})
	}
	conflicting := &store.Change{ID: store.NewVersion(), TrimLog: 9, Expect: []store.Expectation{{Key: "a", Version: 1}}}
	WantCommit(t, s, conflicting, store.ErrConflict)
	wantNumbered(t, s, 0, 20)

	for _, step := range []struct{ trim, start int64 }{{1, 1}, {4, 4}, {5, 5}, {2, 5}, {12, 12}, {12, 12}, {20, 19}, {99, 19}} {
		Commit(t, s, store.Change{TrimLog: step.trim})
		wantNumbered(t, s, step.start, 20)
	}
	Commit(t, s, store.Change{TrimLog: 20, Log: numbered(20, 22)})
	wantNumbered(t, s, 20, 22)
}

func testTrimPastTheEnd(t *testing.T, s store.Store) {
	// This number needs more than 32 bits, and more digits than Lua prints by default.
	const far = 1 << 50
	Commit(t, s, store.Change{TrimLog: 700, Log: numbered(700, 703)})
	wantNumbered(t, s, 700, 703)
	Commit(t, s, store.Change{TrimLog: far, Log: numbered(far, far+2)})
	Commit(t, s, store.Change{Log: numbered(far+2, far+3)})
	wantNumbered(t, s, far, far+3)
}

func testTrimAmongAppends(t *testing.T, s store.Store) {
	const writers, each, before = 8, 25, 200
	Commit(t, s, store.Change{Log: numbered(0, before)})
	var working sync.WaitGroup
	for w := range writers {
		working.Go(func() {
			for n := range each {
				change := &store.Change{ID: store.NewVersion(), TrimLog: int64(n*writers + w + 1), Log: [][]byte{fmt.Append(nil, w, n)}}
				if err := s.Commit(change); err != nil {
					t.Error(err)
				}
			}
		})
	}
	working.Wait()
	distinct := map[string]bool{}
	for _, entry := range Log(t, s) {
		distinct[entry] = true
	}
	if start, size := logBounds(t, s); start != before || size != before+writers*each || len(distinct) != writers*each {
		t.Fatalf("the log runs from %d to %d, with %d distinct entries", start, size, len(distinct))
	}
}
