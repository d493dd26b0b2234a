package move_test

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/move"
	"toolgate/internal/store"
)

// duplicate copies a store's records into a new store, its mark among them, as a copy of its files would.
func duplicate(t *testing.T, side move.Side) move.Side {
	twin := newSide(t, gatetest.SQLite(t))
	var change store.Change
	for key, err := range side.Store.Keys(t.Context()) {
		must(t, err)
		change.Puts = append(change.Puts, store.Put{Key: key, Value: storetest.Get(t, side.Store, key).Value})
	}
	storetest.Commit(t, twin.Store, change)
	return twin
}

func TestOnlyOneDuplicateOfAnUnfinishedTargetIsOpened(t *testing.T) {
	first := sqliteMove(t)
	stopAt(t, first, "Comparing")
	second := between(first.From, duplicate(t, first.To))
	mustFinish(t, second)
	_, err := finish(t.Context(), first)
	wantError(t, err, "it is not where the source went")
	wantServing(t, first, false, false)
	wantMoved(t, second)
}

func TestADuplicateTakenDuringTheCopyIsNotOpened(t *testing.T) {
	m := sqliteMove(t)
	var twin move.Side
	mustFinish(t, when(m, "Checking the target's ledger", func() { twin = duplicate(t, m.To) }))
	_, err := finish(t.Context(), between(m.From, twin))
	wantError(t, err, "it is not where the source went")
}

// One run is interrupted before each of its commits by another, which gets as far as each of its own.
func TestTwoRunsAtOnceLeaveAMoveThatCanBeFinished(t *testing.T) {
	for before := 1; before <= commits; before++ {
		for reached := 1; reached <= commits; reached++ {
			m, seen := sqliteMove(t), 0
			interrupt := func(*store.Change) {
				if seen++; seen == before {
					_, _ = failing(m, reached, storetest.Saved).Run(t.Context())
				}
			}
			first := m
			first.From.Store, first.To.Store = watched(m.From.Store, interrupt), watched(m.To.Store, interrupt)
			_, err := first.Run(t.Context())
			if serves(t, m.To) && (serves(t, m.From) || err != nil && strings.Contains(err.Error(), "the target does not serve")) {
				t.Fatalf("before commit %d, and up to %d: the target serves, the source serves: %t, and the run says: %v", before, reached, serves(t, m.From), err)
			}
			mustFinish(t, m)
			wantMoved(t, m)
		}
	}
}

func TestASecondRunThatFailsAtOnceSaysThatTheSourceIsStillClosed(t *testing.T) {
	for first, want := range map[int]string{1: "The source can still serve", 3: "gateway store reopen", commits: "the source is marked as moved"} {
		m := sqliteMove(t)
		_, err := failing(m, first, storetest.Refused).Run(t.Context())
		wantError(t, err, want)
		_, err = failing(m, 1, storetest.Refused).Run(t.Context())
		wantError(t, err, want)
	}
}

func TestATargetThatHasEverythingIsOpenedThoughItIsFull(t *testing.T) {
	server := redistest.Start(t)
	m := newMove(t, gatetest.SQLite(t), gatetest.RedisAt(server), 100)
	stopAt(t, m, "Comparing")
	must(t, server.Do("CONFIG", "SET", "maxmemory", "1").Err())
	mustFinish(t, m)
	wantMoved(t, m)
}

func TestASecretThatTheSourceHasNotTakenUpYetIsAChange(t *testing.T) {
	m := sqliteMove(t)
	m.From.Config = &config.Config{Secret: m.To.Config.Secret, PreviousSecret: m.From.Config.Secret, Ledger: m.From.Config.Ledger}
	mustFinish(t, m)
	wantMoved(t, m)
}
