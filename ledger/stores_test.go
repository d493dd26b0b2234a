package ledger

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"golang.org/x/mod/sumdb/tlog"
	_ "modernc.org/sqlite"

	"toolgate/config"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/store"
	"toolgate/internal/store/postgres"
	"toolgate/internal/store/redis"
	"toolgate/internal/store/sqlite"
)

// backend is a real store, with the access to it that its administrator has.
type backend struct {
	*fixture
	connect func() (store.Store, error)
	// overwrite replaces the log behind the gateway's back. An empty entry is a gap.
	overwrite func(entries []string)
}

func sqliteBackend(t testing.TB) backend {
	f := newFixture(t)
	return backend{f, func() (store.Store, error) { return sqlite.Open(f.path) }, func(entries []string) {
		db, err := sql.Open("sqlite", f.path)
		check(t, err)
		defer db.Close()
		tx, err := db.Begin()
		check(t, err)
		_, err = tx.Exec("DELETE FROM log")
		check(t, err)
		var row []byte
		first := 0
		for seq, entry := range append(slices.Clone(entries), "") {
			if entry != "" {
				row = append(binary.AppendUvarint(row, uint64(len(entry))), entry...)
				continue
			}
			if row != nil {
				_, err = tx.Exec("INSERT INTO log (last, first, entries) VALUES (?, ?, ?)", seq-1, first, row)
				check(t, err)
			}
			row, first = nil, seq+1
		}
		check(t, tx.Commit())
	}}
}

func redisBackend(t testing.TB) backend {
	server := redistest.Start(t)
	connect := func() (store.Store, error) {
		return redis.Open(t.Context(), &config.Redis{URL: config.NewSecret(server.URL())}, zerolog.Nop())
	}
	s, err := connect()
	check(t, err)
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr()})
	t.Cleanup(func() { client.Close() })
	var stream []string
	return backend{fixtureOn(t, s), connect, func(entries []string) {
		if stream == nil {
			stream, _, err = client.ScanType(t.Context(), 0, "*", 1000, "stream").Result()
			check(t, err)
		}
		pipe := client.TxPipeline()
		pipe.Del(t.Context(), stream[0])
		for seq, entry := range entries {
			if entry != "" {
				pipe.XAdd(t.Context(), &goredis.XAddArgs{Stream: stream[0], ID: fmt.Sprintf("%d-0", seq+1), Values: []string{"c", "tampered", "e", entry}})
			}
		}
		_, err := pipe.Exec(t.Context())
		check(t, err)
	}}
}

func postgresBackend(t testing.TB) backend {
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(server.URL())
	connect := func() (store.Store, error) { return postgres.Open(t.Context(), cfg, zerolog.Nop()) }
	s, err := connect()
	check(t, err)
	return backend{fixtureOn(t, s), connect, func(entries []string) {
		var script strings.Builder
		fmt.Fprintf(&script, "DELETE FROM %s.log;", cfg.Schema)
		for seq, entry := range entries {
			if entry != "" {
				fmt.Fprintf(&script, "INSERT INTO %s.log VALUES (%d, decode('%x', 'hex'));", cfg.Schema, seq, entry)
			}
		}
		server.Exec(script.String())
	}}
}

func eachBackend(t *testing.T, test func(t *testing.T, b backend)) {
	t.Run("SQLite", func(t *testing.T) { test(t, sqliteBackend(t)) })
	t.Run("Redis", func(t *testing.T) { test(t, redisBackend(t)) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, postgresBackend(t)) })
}

// restartWith stops the gateway, overwrites its log if entries is not nil, and
// opens the store again.
func (b backend) restartWith(entries []string) {
	b.t.Helper()
	check(b.t, b.Store.Close())
	if entries != nil {
		b.overwrite(entries)
	}
	s, err := b.connect()
	check(b.t, err)
	b.Store = s
}

func storedSamples(size int64) (entries []string) {
	for n := range size {
		entries = append(entries, string(new(sample(n)).Encode()))
	}
	return entries
}

// wantCaught checks that verification, of the store and of an export of it, and
// start-up all notice.
func (b backend) wantCaught(name string, at int) {
	b.t.Helper()
	wantBreak(b.t, name, b.verify(VerifyOptions{}), at)
	wantBreak(b.t, name+", exported", verifyExport(b.t, b.export(ExportOptions{}), Kept{}), at)
	_, err := Open(b.t.Context(), b.Options)
	wantHistoryError(b.t, err, "")
}

func TestTamperingInTheStoreIsCaught(t *testing.T) {
	const size = 300
	entries := storedSamples(size)
	eachBackend(t, func(t *testing.T, b backend) {
		b.sealAt(100, size)
		eachTampering(size, 2, func(name string, at int, tamper func([]string) []string) {
			b.restartWith(tamper(entries))
			b.wantCaught(name, at)
		})
		b.restartWith(entries)
		wantReport(t, b.verify(VerifyOptions{}), true, "Valid: 300 entries")

		b.restartWith(slices.Concat(entries[:40], []string{"", ""}, entries[42:]))
		b.wantCaught("deleted rows", 40)
		_, err := Accept(t.Context(), b.Options, "alice", nil)
		check(t, err)
		wantReport(t, b.sealAt(size+5).verify(VerifyOptions{}), true, "entry 40 is not the one that was sealed")
	})
}

func TestTamperingWithStoredProofsIsCaught(t *testing.T) {
	const size = 600
	eachBackend(t, func(t *testing.T, b backend) {
		oldHead := b.sealAt(300).record(headKey)
		head := b.sealAt(size).record(headKey)
		for _, key := range []store.Key{tileKey(0, 0, 1), tileKey(0, 1, 0), summaryKey(0, 1)} {
			b.flip(key, 40)
			wantReport(t, b.verify(VerifyOptions{}), false, "proof material")
			b.flip(key, 40)
		}
		b.commit(store.Change{Deletes: []store.Key{headKey}})
		wantReport(t, b.verify(VerifyOptions{}), false, "checkpoint was removed")
		b.put(headKey, oldHead)
		b.restartWith(storedSamples(300))
		wantBreak(t, "a cut tail under its own checkpoint", b.verify(VerifyOptions{}), 300)

		// A rewrite, with every stored hash made again.
		rewritten := tamperings["edit"](storedSamples(size), 450, nil)
		b.restartWith(rewritten)
		var forged tree
		for seq, entry := range rewritten {
			line := Line(int64(seq), []byte(entry))
			forged.add(line, tlog.RecordHash(line))
		}
		b.commit(store.Change{Puts: forged.take()})
		for signed, words := range map[string]string{
			string(head[1:]): "the first bad entry is between 300 and 599",
			NewSigner([32]byte{2}).checkpoint(0, size, forged.root()).signed: "another key",
			testSigner.checkpoint(0, size, forged.root()).signed:             "forked",
		} {
			b.put(headKey, []byte(recordFormat+signed))
			wantReport(t, b.verify(VerifyOptions{}), false, words)
			_, err := Open(t.Context(), b.Options)
			wantHistoryError(t, err, "")
		}
	})
}

func TestEightWritersAndThreeSealersLeaveNoGapOrFork(t *testing.T) {
	const writers, each = 8, 60
	eachBackend(t, func(t *testing.T, b backend) {
		var replicas []*fixture
		var sealers []*Ledger
		for range 3 {
			replica := fixtureOn(t, b.Store)
			if !b.Store.Exclusive() {
				s, err := b.connect()
				check(t, err)
				replica.Store = s
			}
			replicas, sealers = append(replicas, replica), append(sealers, replica.open())
		}
		var writing sync.WaitGroup
		for w := range writers {
			writing.Go(func() {
				for n := range each {
					// Spacing that a re-encoding would not keep.
					entry := fmt.Appendf(nil, `{"event":"call.read","agent":"%d", "status": %d}`, w, n+1)
					err := replicas[w%3].Store.Commit(&store.Change{ID: store.NewVersion(), Log: [][]byte{entry}})
					if err == nil && n%6 == 0 {
						err = sealers[w%3].Seal(t.Context())
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		writing.Wait()
		b.restartWith(nil)
		l := b.open()
		check(t, l.Seal(t.Context()))
		for _, replica := range replicas {
			wantReport(t, b.verify(VerifyOptions{Kept: replica.kept()}), true, "Valid: 480 entries")
		}
		page, err := l.Entries(t.Context(), Query{Limit: maxPage})
		check(t, err)
		written := map[string]int{}
		for _, e := range page.Entries {
			if written[e.Agent]++; e.Status != written[e.Agent] {
				t.Fatalf("entry %d is writer %s's number %d; want %d", e.Seq, e.Agent, e.Status, written[e.Agent])
			}
		}
	})
}

func TestAFullRedisIsStillSealed(t *testing.T) {
	server := redistest.Start(t)
	s, err := redis.Open(t.Context(), &config.Redis{URL: config.NewSecret(server.URL())}, zerolog.Nop())
	check(t, err)
	f := fixtureOn(t, s)
	f.fill(10)
	check(t, server.Do("CONFIG", "SET", "maxmemory", "1").Err())
	wantReport(t, f.sealAt(10).verify(VerifyOptions{Kept: f.kept()}), true, "Valid: 10 entries")
}

func TestArchivingBesideWritersAndSealers(t *testing.T) {
	eachBackend(t, func(t *testing.T, b backend) {
		s := newShelf(b.sealAt(100))
		var work sync.WaitGroup
		work.Go(func() {
			for size := int64(150); size <= 1500; size += 50 {
				s.fill(size)
			}
		})
		for racer := range int64(3) {
			l := s.open()
			work.Go(func() {
				for size := 50 + racer; size < 1500; size += 200 {
					if _, err := l.ArchiveNext(t.Context(), s.upTo(size)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		work.Wait()
		check(t, s.open().Seal(t.Context()))
		filed := 0
		for _, path := range s.files() {
			filed += len(entryLines(gunzip(path)))
		}
		if wantReport(t, s.verifyAll(), true, "were read from"); int64(filed) != s.logStart() {
			t.Fatalf("the files hold %d entries, and the log starts at %d", filed, s.logStart())
		}
	})
}
