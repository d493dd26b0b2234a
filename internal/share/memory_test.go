package share

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const megabyte = 1 << 20

func open(t *testing.T, m *Memory, caller string) *Lease {
	t.Helper()
	l, err := m.Open(caller, 0, 64*megabyte)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// takeAll opens requests of one size until the caller is refused. The last may be beyond its share.
func takeAll(t *testing.T, m *Memory, caller string, size int64) (taken int64) {
	for open(t, m, caller).Take(size) == nil {
		taken += size
	}
	return taken
}

func TestEachCallerLeavesAsMuchAsItTakes(t *testing.T) {
	var m Memory
	for i, want := range []int64{31, 16, 7, 4} {
		if got := takeAll(t, &m, fmt.Sprint(i), megabyte) / megabyte; got != want {
			t.Errorf("caller %d got %d MiB, want %d", i, got, want)
		}
	}
}

func TestOneLargeRequestRunsAndShutsNobodyOut(t *testing.T) {
	var m Memory
	if err := errors.Join(open(t, &m, "large").Take(100*megabyte), open(t, &m, "other").Take(megabyte)); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(open(t, &m, "large").Take(megabyte), open(t, &m, "other").Take(100*megabyte)); err != nil {
		t.Fatal(err)
	}
	if open(t, &m, "large").Take(100*megabyte) == nil || open(t, &m, "third").Take(100*megabyte) == nil {
		t.Fatal("more was let in beside them")
	}
}

func TestOpenRequestsCountByThemselves(t *testing.T) {
	var m Memory
	opened := 0
	for ; opened < 100_000; opened++ {
		if _, err := m.Open("flood", 0, 64*megabyte); err != nil {
			break
		}
	}
	if most := freeRequests + 32*megabyte/requestCost; opened > most || opened <= freeRequests {
		t.Errorf("%d were opened, want up to %d", opened, most)
	}
	open(t, &m, "other")
}

func TestAllThatIsTakenComesBack(t *testing.T) {
	var m Memory
	var leases []*Lease
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		l, err := m.Open(fmt.Sprint(random.IntN(4)), random.Int64N(9000), 1<<(20+random.IntN(6))) // as if the limit were reloaded
		if err != nil {
			continue
		}
		if body := make([]byte, 1000*random.IntN(3)); l.Take(int64(len(body))) == nil {
			l.ShareBody(fmt.Sprint(random.IntN(3)), body)
		}
		l.Count(random.Int64N(50_000))
		if leases = append(leases, l); random.IntN(3) > 0 {
			i := random.IntN(len(leases))
			leases[i].Close()
			leases = slices.Delete(leases, i, i+1)
		}
	}
	for _, l := range leases {
		l.Close()
	}
	if m.total != 0 || m.open != 0 || m.beyond != 0 || len(m.callers) != 0 {
		t.Fatalf("left: %d bytes, %d requests, %d callers", m.total, m.open, len(m.callers))
	}
}

func TestASendKeepsItsMemoryAfterItsRequestHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		l, over := open(t, &m, "a"), make(chan struct{})
		l.Count(megabyte)
		l.HoldUntil(over)
		l.Close()
		synctest.Wait()
		during := m.total
		close(over)
		synctest.Wait()
		l.Count(megabyte) // as work that has outlasted it may
		if during != megabyte || m.total != 0 {
			t.Fatalf("%d were counted during the send, and %d after it", during, m.total)
		}
	})
}

func TestACallerWaitsOnlyForItsOwnTurnsAndMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		try := func(l *Lease, want error, wantWait time.Duration) {
			t.Helper()
			began := time.Now()
			if err := l.TakeTurnToParse(t.Context(), false); !errors.Is(err, want) || time.Since(began).Truncate(time.Second) != wantWait {
				t.Fatalf("got %v after %s, want %v after %s", err, time.Since(began), want, wantWait)
			}
		}
		var busy *Lease
		for range turnsPerCaller() {
			busy = open(t, &m, "a")
			try(busy, nil, 0)
		}
		next := open(t, &m, "a")
		try(next, errNoTurn, longestWait)
		try(open(t, &m, "b"), nil, 0)

		time.Sleep(activeFor)                 // so that no rest follows its turn
		open(t, &m, "a").Count(40 * megabyte) // so that no other may go beyond the share
		busy.Count(40 * megabyte)
		busy.EndTurn()
		try(next, errNoMemory, time.Second)
		go func() {
			for range 4 {
				time.Sleep(800 * time.Millisecond)
				busy.Count(-2 * megabyte)
			}
		}()
		try(next, nil, 3*time.Second)
	})
}

func TestHeavyWorkIsSpreadOutOnlyWhileOthersAreActive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		work := func() time.Duration {
			l, began := open(t, &m, "heavy"), time.Now()
			defer l.Close()
			l.PaceReading(readRate / 2)
			l.caller.turns = make(chan struct{}, 1) // on any number of cores
			for _, length := range []time.Duration{100 * time.Millisecond, 0} {
				if err := l.TakeTurn(t.Context()); err != nil {
					t.Fatal(err)
				}
				time.Sleep(length)
				l.EndTurn()
			}
			return time.Since(began)
		}
		alone := work()
		open(t, &m, "light").Close()
		if beside := work(); alone != 100*time.Millisecond || beside != (250+100+600)*time.Millisecond {
			t.Errorf("it took %s alone, and %s beside another", alone, beside)
		}
		time.Sleep(longestRest)
		if len(m.callers) != 0 {
			t.Error("a caller is still kept after its rest")
		}
	})
}
