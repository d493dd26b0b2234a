package postgres

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// wantGatewaysToAgree has them race for the same claims, of which each must be won once.
func wantGatewaysToAgree(t *testing.T, gateways ...store.Store) {
	t.Helper()
	const claims = 40
	var racers sync.WaitGroup
	for _, s := range gateways {
		for range 4 {
			racers.Go(func() {
				for n := range claims {
					if err := s.Commit(storetest.Claim(fmt.Sprint(n), nil)); err != nil && !errors.Is(err, store.ErrConflict) {
						t.Error(err)
					}
				}
			})
		}
	}
	racers.Wait()
	var want []string
	for n := range claims {
		want = append(want, fmt.Sprint(n))
	}
	for _, s := range gateways {
		storetest.WantClaims(t, s, want...)
	}
}

func TestGatewaysAgreeWhateverTheDefaultIsolation(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"read%20committed", "repeatable%20read", "serializable"} {
		cfg := pgtest.NewSchema(pgtest.Shared(t).URL() + "&default_transaction_isolation=" + level)
		wantGatewaysToAgree(t, mustOpen(t, cfg), mustOpen(t, cfg), mustOpen(t, cfg))
	}
}

func TestAChangeThatDoesNotFitIsRefusedAlone(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, pgtest.NewSchema(pgtest.Shared(t).URL()))
	tooLong := make([]byte, 10_000)
	rand.Read(tooLong)
	var commits []*group.Commit
	for _, key := range []string{"a", "b", string(tooLong), "c", "a"} {
		commits = append(commits, &group.Commit{Change: storetest.Claim(key, nil)})
	}
	s.(*shared).commitBatch(commits)
	for i, want := range []error{nil, nil, store.ErrRefused, nil, store.ErrConflict} {
		if !errors.Is(commits[i].Err, want) {
			t.Errorf("change %d got %v, want %v", i, commits[i].Err, want)
		}
	}
	storetest.WantClaims(t, s, "a", "b", "c")
}

func TestIDsAreKeptForAGenerationAndThenDropped(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(server.URL())
	s := mustOpen(t, cfg)
	endGeneration := func() {
		server.Exec("UPDATE " + cfg.Schema + ".generation SET ends = now() - interval '1 day'")
		storetest.Commit(t, s, store.Change{})
	}
	once, repeated := storetest.Claim("once", nil), storetest.Claim("repeated", nil)
	storetest.WantCommit(t, s, once, nil)
	storetest.WantCommit(t, s, repeated, nil)
	endGeneration()
	storetest.WantCommit(t, s, repeated, nil)

	// While a backup has the table open, commits go on and nothing is forgotten.
	backup := server.Connect()
	if err := backup.Exec(t.Context(), "BEGIN; LOCK "+cfg.Schema+".recent IN ACCESS SHARE MODE").Close(); err != nil {
		t.Fatal(err)
	}
	endGeneration()
	if n := server.Exec(fmt.Sprintf("SELECT count(*) FROM %s.recent WHERE id = %d", cfg.Schema, once.ID)); n != "1" {
		t.Fatalf("the ID is there %s times", n)
	}
	if err := backup.Exec(t.Context(), "COMMIT").Close(); err != nil {
		t.Fatal(err)
	}

	endGeneration()
	storetest.WantCommit(t, s, repeated, nil)
	storetest.WantCommit(t, s, once, store.ErrConflict)
}

func TestACommitThatCannotGetTheLockIsNotApplied(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(server.URL())
	s, blocker := mustOpen(t, cfg), server.Connect()
	if err := blocker.Exec(t.Context(), "BEGIN; LOCK "+cfg.Schema+".toolgate_migrations IN SHARE MODE").Close(); err != nil {
		t.Fatal(err)
	}
	// This bypasses the queue, whose own deadline may come first on a loaded machine.
	refused := &group.Commit{Change: storetest.Claim("refused", nil)}
	if s.(*shared).commitBatch([]*group.Commit{refused}); !errors.Is(refused.Err, store.ErrRefused) {
		t.Errorf("the commit got %v", refused.Err)
	}
	blocker.Close(t.Context())
	storetest.CommitEventually(t, s, storetest.Claim("after", nil))
	storetest.WantClaims(t, s, "after")
}

func TestADatabaseThatPublishesAllItsTablesTakesChanges(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "wal_level=logical")
	server.Exec("CREATE PUBLICATION everything FOR ALL TABLES")
	s := mustOpen(t, server.Config())
	claim := storetest.Claim("a", nil)
	storetest.WantCommit(t, s, claim, nil)
	storetest.Commit(t, s, store.Change{Deletes: []store.Key{"a"}, Remove: claim.Add, TrimLog: 1, Log: claim.Log})
	if record := storetest.Get(t, s, "a"); record.Version != store.Absent {
		t.Error("the record was not deleted")
	}
}

func TestAReadOnlyServerRefusesUntilItIsWritable(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	s := mustOpen(t, server.Config())
	server.Exec("ALTER ROLE gateway SET default_transaction_read_only = on")
	server.Restart()
	change := storetest.Claim("a", nil)
	storetest.Eventually(t, "a commit is refused", func() bool { return errors.Is(s.Commit(change), store.ErrRefused) })
	storetest.WantClaims(t, s)
	server.Exec("ALTER ROLE gateway RESET ALL")
	storetest.WantCommit(t, s, change, nil)
	storetest.WantClaims(t, s, "a")
}

func TestAKilledServerKeepsWhatItAcknowledged(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	s := mustOpen(t, server.Config())
	var keys []string
	for n := range 300 {
		keys = append(keys, fmt.Sprint(n))
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, key := range keys {
			change := storetest.Claim(key, nil)
			for err := s.Commit(change); err != nil && t.Context().Err() == nil; err = s.Commit(change) {
				if errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrBehind) {
					t.Errorf("change %s got %v", key, err)
					return
				}
			}
		}
	}()
	for _, after := range []int64{20, 100, 200} {
		storetest.Eventually(t, "more commits", func() bool {
			size, _ := s.LogSize(t.Context()) // It is 0 while the store cannot be read.
			return size >= after
		})
		server.Restart()
	}
	<-done
	storetest.WantClaims(t, s, keys...)
}

// The server keeps a routine's plans, which it may have made while the tables were tiny.
func TestWorkDoesNotGrowWithTablesThatWereAnalysedWhenSmall(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(server.URL())
	s := mustOpen(t, cfg)
	storetest.WantCommit(t, s, storetest.Claim("first", nil), nil)
	server.Exec("SET search_path = " + cfg.Schema + "; ANALYZE records, members, log, writers, recent")
	const claims = 300
	for n := range claims {
		claim := storetest.Claim(fmt.Sprint(n), nil)
		if n%2 == 1 {
			claim.Deletes, claim.Remove = []store.Key{store.Key(fmt.Sprint(n - 1))}, storetest.Claim(fmt.Sprint(n-1), nil).Add
		}
		storetest.WantCommit(t, s, claim, nil)
	}
	s.Close()
	tables := " FROM pg_stat_user_tables WHERE schemaname = '" + cfg.Schema + "' AND relname "
	server.Await(fmt.Sprint("SELECT n_tup_ins > ", claims, tables, "= 'log'"))
	for _, table := range []string{"records", "members", "log", "writers", "recent_0", "recent_1"} {
		if read, err := strconv.Atoi(server.Exec("SELECT seq_tup_read + idx_tup_fetch" + tables + "= '" + table + "'")); read > 5*claims || err != nil {
			t.Errorf("%d changes read %d rows of %s: %v", claims, read, table, err)
		}
	}
}

func TestUnderSteadyLoadTheTablesStopGrowing(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "autovacuum=off")
	s := mustOpen(t, server.Config())
	const perRound, kept = 500, 3
	value := make([]byte, 1000)
	key := func(round, n int) string { return fmt.Sprintf("%04d %04d", round, n) }
	var sizes []int
	for round := range 24 {
		change := store.Change{TrimLog: int64(max(round-kept, 0) * perRound)}
		for n := range perRound {
			rand.Read(value)
			claim := storetest.Claim(key(round, n), []byte(string(value)))
			change.Puts, change.Add, change.Log = append(change.Puts, claim.Puts...), append(change.Add, claim.Add...), append(change.Log, claim.Log...)
			change.Deletes = append(change.Deletes, store.Key(key(round-kept, n)))
			change.Remove = append(change.Remove, store.Member{Index: "claims", Value: key(round-kept, n)})
		}
		storetest.Commit(t, s, change)
		server.Exec("VACUUM toolgate.records, toolgate.members, toolgate.log")
		room, err := s.Room(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		sizes = append(sizes, int(room.Used))
	}
	if half, end := sizes[len(sizes)/2], sizes[len(sizes)-1]; end > half*11/10 || end < kept*perRound*len(value) {
		t.Errorf("the sizes are %d", sizes)
	}
	if n, _ := strconv.Atoi(server.Exec("SELECT count(*) FROM toolgate.writers")); n != 1 {
		t.Errorf("one gateway has %d rows in writers", n)
	}
}
