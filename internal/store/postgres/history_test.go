package postgres

import (
	"errors"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestAFailoverThatLosesChangesStopsThoseWhoSawThem(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t)
	standby := primary.StartStandby()
	wantRefusal(t, standby.Config(), "it is a standby")
	cfg := primary.ConfigWith(standby)
	writer, reader, idle := mustOpen(t, cfg), mustOpen(t, cfg), mustOpen(t, cfg)
	storetest.WantCommit(t, writer, storetest.Claim("kept", nil), nil)
	storetest.WantClaims(t, idle, "kept")
	standby.CatchUp(primary)
	standby.Promote()

	// This change makes no log entry.
	storetest.Commit(t, writer, store.Change{Puts: []store.Put{{Key: "lost"}}})
	storetest.Get(t, reader, "lost")
	primary.Kill()

	// One who never saw it writes past that point, and trims away every entry that the others have seen.
	storetest.CommitEventually(t, idle, storetest.Claim("later", nil))
	storetest.Commit(t, idle, store.Change{TrimLog: 2, Log: [][]byte{[]byte("trimmed")}})
	for _, s := range []store.Store{writer, reader} {
		storetest.Eventually(t, "the loss is noticed", func() bool { return errors.Is(s.Commit(storetest.Claim("lost", nil)), store.ErrBehind) })
		if size, err := s.LogSize(t.Context()); size != 3 || err != nil {
			t.Errorf("the log's size is %d, %v", size, err)
		}
	}
}

func TestAGatewayThatWasAwayForLongIsNotBehind(t *testing.T) {
	t.Parallel()
	cfg := pgtest.NewSchema(pgtest.Shared(t).URL())
	away, other := mustOpen(t, cfg), mustOpen(t, cfg)
	storetest.WantCommit(t, other, storetest.Claim("a", nil), nil)
	storetest.WantClaims(t, away, "a")
	for _, s := range []store.Store{other, mustOpen(t, cfg)} {
		storetest.Commit(t, s, store.Change{TrimLog: 100, Log: [][]byte{nil}})
	}
	storetest.WantCommit(t, away, storetest.Claim("b", nil), nil)
}

func TestNothingIsAcknowledgedOrReadBeforeTheStandbyHasIt(t *testing.T) {
	t.Parallel()
	pair := pgtest.StartPair(t)
	primary, standby, cfg := pair.Primary, pair.Standby, pair.Config()
	writer, reader := mustOpen(t, cfg), mustOpen(t, cfg)
	storetest.WantCommit(t, writer, storetest.Claim("kept", nil), nil)
	storetest.WantClaims(t, reader, "kept")
	auditorConfig := primary.Config()
	auditorConfig.URL = config.NewSecret(primary.URL() + "&default_transaction_read_only=on")
	opened, err := OpenReadOnly(t.Context(), auditorConfig)
	auditor := storetest.Opened(t, opened, err)
	standby.Kill()

	// A cancelled wait leaves the change committed on the primary alone, and PostgreSQL reports success.
	change, result := storetest.Claim("unreplicated", nil), make(chan error, 1)
	go func() { result <- writer.Commit(change) }()
	primary.Await("SELECT coalesce(bool_or(pg_cancel_backend(pid)), false) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	primary.Await("SELECT EXISTS (SELECT FROM toolgate.records WHERE key = 'unreplicated')")
	reads := make(chan error)
	for _, s := range []store.Store{reader, auditor} {
		go func() {
			_, err := s.Get(t.Context(), "unreplicated")
			reads <- err
		}()
	}
	if first, second := <-reads, <-reads; first == nil || second == nil {
		t.Errorf("reads of what the standby lacks returned %v and %v", first, second)
	}
	storetest.WantDoubt(t, <-result)

	primary.Kill()
	standby.Restart()
	standby.Promote()
	storetest.CommitEventually(t, reader, storetest.Claim("after", nil))
	storetest.CommitEventually(t, writer, change)
	storetest.WantClaims(t, writer, "kept", "after", "unreplicated")
}
