package postgres

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

// subscribe returns a function that lists the topics heard so far.
func subscribe(s store.Store) func() []store.Topic {
	var mu sync.Mutex
	var heard []store.Topic
	s.Subscribe(func(topic store.Topic) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, topic)
	})
	return func() []store.Topic {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(heard)
	}
}

// wantTopicsToPass sends more topics than one notification holds, and one of a change that conflicts.
func wantTopicsToPass(t *testing.T, from, to store.Store) {
	t.Helper()
	here, there := subscribe(from), subscribe(to)
	winner, loser := storetest.Claim("topics", nil), storetest.Claim("topics", nil)
	winner.Wake, loser.Wake = []store.Topic{"\x00\xff", "", "two words"}, []store.Topic{"lost"}
	for n := range 1000 {
		winner.Wake = append(winner.Wake, store.Topic(fmt.Sprint("topic ", n)))
	}
	storetest.WantCommit(t, from, winner, nil)
	storetest.WantCommit(t, from, loser, store.ErrConflict)
	storetest.Commit(t, from, store.Change{Wake: []store.Topic{"end"}})
	storetest.Eventually(t, "the last topic arrives", func() bool { return slices.Contains(there(), "end") })
	if want := slices.Concat(winner.Wake, []store.Topic{"end"}); !slices.Equal(there(), want) || !slices.Equal(here(), want) {
		t.Fatalf("heard %d topics here and %d there, want %d", len(here()), len(there()), len(want))
	}
}

func TestTopicsReachTheGatewaysOfOneStore(t *testing.T) {
	t.Parallel()
	url := pgtest.Shared(t).URL()
	cfg := pgtest.NewSchema(url)
	elsewhere := subscribe(mustOpen(t, pgtest.NewSchema(url)))
	wantTopicsToPass(t, mustOpen(t, cfg), mustOpen(t, cfg))
	if heard := elsewhere(); len(heard) > 0 {
		t.Errorf("another store heard %d topics", len(heard))
	}
}

func TestTopicsArriveAgainAfterARestart(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	from, heard := mustOpen(t, server.Config()), subscribe(mustOpen(t, server.Config()))
	server.Restart()
	storetest.Eventually(t, "a topic arrives", func() bool {
		return from.Commit(&store.Change{ID: store.NewVersion(), Wake: []store.Topic{"back"}}) == nil && len(heard()) > 0
	})
}
