package share

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/store"
)

// shelf is a store of 1,000 bytes.
type shelf struct {
	*Space
	t    *testing.T
	used int64
}

func onShelf(t *testing.T, used int64, test func(*shelf)) {
	synctest.Test(t, func(t *testing.T) {
		s := &shelf{t: t, used: used}
		s.Space = NewSpace(func(context.Context) (store.Room, error) { return store.Room{Used: s.used, Free: 1000 - s.used}, nil })
		test(s)
	})
}

// wantStored has an agent store up to most bytes, one at a time.
func (s *shelf) wantStored(agent string, most, want int64) {
	s.t.Helper()
	var stored int64
	for ; stored < most; stored, s.used = stored+1, s.used+1 {
		time.Sleep(time.Second)
		if s.Measure(s.t.Context()); !s.Allows(agent, 1) {
			break
		}
		s.Add(agent, 1)
	}
	if stored != want {
		s.t.Fatalf("%s stored %d, want %d", agent, stored, want)
	}
}

func TestAFloodStopsAtNineTenthsAndTheOthersGoOn(t *testing.T) {
	onShelf(t, 0, func(s *shelf) {
		s.wantStored("old", 600, 600)
		s.wantStored("flood", 1000, 300)
		s.wantStored("old", 1000, 50)
		s.wantStored("flood", 1000, 0)
		s.used = 0
		s.wantStored("flood", 1000, 900)
	})
}

func TestWhatRetentionDeletesStopsCounting(t *testing.T) {
	onShelf(t, 960, func(s *shelf) {
		for range 10 {
			s.wantStored("a", 15, 15)
			s.used -= 15
		}
	})
}

func TestWhatIsOnItsWayIntoTheStoreCounts(t *testing.T) {
	onShelf(t, 0, func(s *shelf) {
		s.Measure(t.Context())
		promised := 0
		for ; promised < 100 && s.Promise(t.Context(), "flood", 100) != nil; promised++ {
			time.Sleep(time.Second)
		}
		other := s.Promise(t.Context(), "other", 10)
		if other.Release(); promised != 5 || other == nil {
			t.Fatalf("%d were promised; another agent may store: %t", promised, other != nil)
		}
	})
}
