package move_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolgate/config"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/move"
	"toolgate/internal/store"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

func sqliteMove(t *testing.T) move.Move {
	return newMove(t, gatetest.SQLite(t), gatetest.SQLite(t), 100)
}

func TestEveryKindMovesToEveryKind(t *testing.T) {
	for fromName, from := range kinds {
		for toName, to := range kinds {
			t.Run(fromName+" to "+toName, func(t *testing.T) {
				t.Parallel()
				m := newMove(t, from(t), to(t), 3000) // more than a page of each index, and of the log
				report := mustFinish(t, m)
				wantMoved(t, m)
				source := contentsOf(t, m.From.Store)
				members := 0
				for index := range source.indexes {
					n, err := m.From.Store.Count(t.Context(), store.Range{Index: index})
					must(t, err)
					members += n
				}
				if want := (move.Report{Records: int64(len(source.records)), Members: int64(members), Entries: 3000, SecretChanged: true}); report != want {
					t.Errorf("the report is %+v, want %+v", report, want)
				}
				if again := mustFinish(t, m); !again.AlreadyMoved {
					t.Errorf("a second run reports %+v", again)
				}
				wantMoved(t, m)
			})
		}
	}
}

// failing breaks one commit of a move, counting those to either store.
func failing(m move.Move, nth int, fault storetest.Fault) move.Move {
	seen := 0
	for _, side := range []*move.Side{&m.From, &m.To} {
		faulty := &storetest.Faulty{Store: side.Store}
		faulty.Break(func(*store.Change) storetest.Fault {
			if seen++; seen == nth {
				return fault
			}
			return storetest.None
		})
		side.Store = faulty
	}
	return m
}

// commits is how many a small move makes: its five steps, and one each for the log, the records and the indexes.
const commits = 8

func eachFailure(t *testing.T, test func(t *testing.T, nth int, fault storetest.Fault)) {
	for nth := 1; nth <= commits; nth++ {
		for name, fault := range map[string]storetest.Fault{"lost": storetest.Lost, "saved": storetest.Saved, "refused": storetest.Refused} {
			t.Run(fmt.Sprint("commit ", nth, " ", name), func(t *testing.T) { test(t, nth, fault) })
		}
	}
}

func TestASecondRunFinishesAfterAFailureAtAnyCommit(t *testing.T) {
	_, err := failing(sqliteMove(t), commits+1, storetest.Lost).Run(t.Context())
	must(t, err) // so there is no later commit to break
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachFailure(t, func(t *testing.T, nth int, fault storetest.Fault) {
				m := newMove(t, kind(t), kind(t), 100)
				_, err := failing(m, nth, fault).Run(t.Context())
				wantError(t, err, storetest.ErrInjected.Error())
				applied := nth - 1
				if fault == storetest.Saved {
					applied = nth
				}
				wantServing(t, m, applied < 2, applied == commits)
				mustFinish(t, m)
				wantMoved(t, m)
			})
		})
	}
}

func TestTheCopyIsExactIfTheSourceServedBetweenRuns(t *testing.T) {
	eachFailure(t, func(t *testing.T, nth int, fault storetest.Fault) {
		m := sqliteMove(t)
		_, err := failing(m, nth, fault).Run(t.Context())
		wantError(t, err, storetest.ErrInjected.Error())
		_, err = move.Reopen(t.Context(), m.From.Store, "")
		if moved := nth == commits || nth == commits-1 && fault == storetest.Saved; moved {
			if !errors.Is(err, move.ErrTargetMayServe) || serves(t, m.From) {
				t.Fatalf("reopening a moved store gave %v", err)
			}
			return
		}
		must(t, err)
		wantServing(t, m, true, false)
		work(t, m.From, 2, 150)
		mustFinish(t, m)
		wantMoved(t, m)
	})
}

func TestASecondRunMendsIndexesOfManyPages(t *testing.T) {
	m := newMove(t, gatetest.SQLite(t), gatetest.SQLite(t), 6000)
	stopAt(t, m, "Comparing")
	_, err := move.Reopen(t.Context(), m.From.Store, "")
	must(t, err)
	work(t, m.From, 2, 7000)
	mustFinish(t, m)
	wantMoved(t, m)
}

// watched returns a store that shows each change to see before it commits it.
func watched(s store.Store, see func(*store.Change)) store.Store {
	faulty := &storetest.Faulty{Store: s}
	faulty.Break(func(change *store.Change) storetest.Fault {
		see(change)
		return storetest.None
	})
	return faulty
}

func TestASecondRunWritesOnlyWhatIsMissing(t *testing.T) {
	m := sqliteMove(t)
	stopAt(t, m, "Comparing")
	written := 0
	m.To.Store = watched(m.To.Store, func(c *store.Change) { written += len(c.Puts) + len(c.Add) + len(c.Log) })
	mustFinish(t, m)
	if written != 6 {
		t.Errorf("it wrote %d items; want only the mark twice, the root key, the record of arrival and two entries", written)
	}
}

func TestLargeRecordsAreCommittedAFewAtATime(t *testing.T) {
	m := sqliteMove(t)
	for i := range 12 {
		storetest.Commit(t, m.From.Store, store.Change{Puts: []store.Put{{Key: store.Key(fmt.Sprint("p", i)), Value: make([]byte, 1<<20)}}})
	}
	m.To.Store = watched(m.To.Store, func(c *store.Change) {
		size := 0
		for _, put := range c.Puts {
			size += len(put.Value)
		}
		if size > 3<<20 {
			t.Errorf("one change has %d bytes", size)
		}
	})
	mustFinish(t, m)
	wantMoved(t, m)
}

func TestATargetThatDiffersIsNotOpened(t *testing.T) {
	firstKey := func(m move.Move) store.Key {
		for key := range contentsOf(t, m.To.Store).records {
			if key[0] == 'c' {
				return key
			}
		}
		return ""
	}
	for name, damage := range map[string]func(move.Move) store.Change{
		"a changed record": func(m move.Move) store.Change {
			return store.Change{Puts: []store.Put{{Key: firstKey(m), Value: []byte("other")}}}
		},
		"a lost record": func(m move.Move) store.Change { return store.Change{Deletes: []store.Key{firstKey(m)}} },
		"an extra record": func(move.Move) store.Change {
			return store.Change{Puts: []store.Put{{Key: "extra", Value: []byte("x")}}}
		},
		"a lost member": func(move.Move) store.Change {
			return store.Change{Remove: []store.Member{{Index: "only/1", Value: "x"}}}
		},
		"an extra member": func(move.Move) store.Change { return store.Change{Add: []store.Member{{Index: "only/1", Value: "y"}}} },
		"an extra index":  func(move.Move) store.Change { return store.Change{Add: []store.Member{{Index: "extra", Value: "y"}}} },
		"a lost root key": func(move.Move) store.Change { return store.Change{Deletes: []store.Key{vault.RootKey}} },
	} {
		t.Run(name, func(t *testing.T) {
			m := sqliteMove(t)
			_, err := when(m, "Comparing", func() { storetest.Commit(t, m.To.Store, damage(m)) }).Run(t.Context())
			wantError(t, err, "Run the same command again")
			wantServing(t, m, false, false)
			mustFinish(t, m)
			wantMoved(t, m)
		})
	}
}

func TestATargetWithOtherEntriesIsRefused(t *testing.T) {
	for name, entries := range map[string]int{"as many": 50, "fewer": 0} {
		t.Run("the source has "+name, func(t *testing.T) {
			m := sqliteMove(t)
			stopAt(t, m, "Comparing")
			storetest.Commit(t, m.To.Store, store.Change{Log: [][]byte{[]byte("{}")}})
			_, err := move.Reopen(t.Context(), m.From.Store, "")
			must(t, err)
			work(t, m.From, 2, entries)
			_, err = finish(t.Context(), m)
			wantError(t, err, "the target has ledger entries that the source does not")
			m.To = newSide(t, gatetest.SQLite(t))
			mustFinish(t, m)
			wantMoved(t, m)
		})
	}
}

func TestATargetThatIsNotNewIsRefused(t *testing.T) {
	commit := func(change store.Change) func(*testing.T, *move.Move) {
		return func(t *testing.T, m *move.Move) { storetest.Commit(t, m.To.Store, change) }
	}
	for name, test := range map[string]struct {
		prepare func(*testing.T, *move.Move)
		want    string
	}{
		"a gateway's store": {func(t *testing.T, m *move.Move) { work(t, m.To, 1, 1) }, "a gateway has used it"},
		"only an entry":     {commit(store.Change{Log: [][]byte{[]byte("{}")}}), "a gateway has used it"},
		"only a member":     {commit(store.Change{Add: []store.Member{{Index: "i", Value: "v"}}}), "a gateway has used it"},
		"the source":        {func(_ *testing.T, m *move.Move) { m.To.Store = m.From.Store }, "it is the source itself"},
		"another's unfinished copy": {func(t *testing.T, m *move.Move) {
			stopAt(t, between(sqliteMove(t).From, m.To), "Copying")
		}, "it holds another gateway's data"},
		"another's finished copy": {func(t *testing.T, m *move.Move) { mustFinish(t, between(sqliteMove(t).From, m.To)) }, "a gateway has used it"},
		"the store that the source came from": {func(t *testing.T, m *move.Move) {
			mustFinish(t, *m)
			m.From, m.To = m.To, m.From
		}, "it is not new: this store was moved to"},
	} {
		t.Run(name, func(t *testing.T) {
			m := sqliteMove(t)
			test.prepare(t, &m)
			for _, side := range []*move.Side{&m.From, &m.To} {
				side.Store = watched(side.Store, func(*store.Change) { t.Error("a refused move wrote to a store") })
			}
			wantError(t, m.Check(t.Context()), test.want)
			_, err := m.Run(t.Context())
			wantError(t, err, test.want)
		})
	}
}

func TestAGatewayThatStartsOnTheTargetFirstKeepsIt(t *testing.T) {
	m := sqliteMove(t)
	gateway := m.To
	m.To.Store = watched(m.To.Store, func(*store.Change) { keysOf(t, gateway) })
	_, err := m.Run(t.Context())
	wantError(t, err, "another process has changed one of the stores")
	wantServing(t, m, true, true)
	if got := contentsOf(t, gateway.Store); len(got.records)+len(got.log) > 0 {
		t.Error("the source's data reached the other gateway's store")
	}
}

func TestOnlyOneOfTwoTargetsIsOpened(t *testing.T) {
	first := sqliteMove(t)
	second := between(first.From, newSide(t, gatetest.SQLite(t)))
	_, err := when(first, "Checking the target's ledger", func() { mustFinish(t, second) }).Run(t.Context())
	wantError(t, err, "another process has changed one of the stores")
	_, err = finish(t.Context(), first)
	wantError(t, err, "it is not where the source went")
	wantServing(t, first, false, false)
	wantMoved(t, second)
}

func TestARunThatIsOvertakenWritesNothingMore(t *testing.T) {
	m := sqliteMove(t)
	overtaken, target, seen := m, m.To.Store, 0
	overtaken.To.Store = watched(target, func(*store.Change) {
		if seen++; seen == 2 { // it has read the entries, and is about to append them
			mustFinish(t, m)
		}
	})
	_, err := overtaken.Run(t.Context())
	wantError(t, err, "another process has changed one of the stores")
	wantMoved(t, m)
}

func TestReopeningTheSourceStopsACopyUnderWay(t *testing.T) {
	m := sqliteMove(t)
	_, err := when(m, "Checking the target's ledger", func() {
		_, err := move.Reopen(t.Context(), m.From.Store, "")
		must(t, err)
	}).Run(t.Context())
	wantError(t, err, "another process has changed one of the stores")
	wantServing(t, m, true, false)
}

func TestAnUnfinishedTargetIsNeitherReopenedNorMovedOn(t *testing.T) {
	m := sqliteMove(t)
	stopAt(t, m, "Comparing")
	_, err := move.Reopen(t.Context(), m.To.Store, "alice")
	wantError(t, err, "unfinished copy")
	_, err = finish(t.Context(), between(m.To, newSide(t, gatetest.SQLite(t))))
	wantError(t, err, "unfinished copy")
	wantServing(t, m, false, false)
}

func TestAStoreMovesOnAndBack(t *testing.T) {
	there := newMove(t, gatetest.SQLite(t), gatetest.Redis(t), 100)
	mustFinish(t, there)
	work(t, there.To, 2, 100)
	back := between(there.To, newSide(t, gatetest.SQLite(t)))
	mustFinish(t, back)
	wantMoved(t, back)
	_, err := finish(t.Context(), there)
	wantError(t, err, "the source was moved to it, but since then this store was moved")
	wantServing(t, there, false, false)
}

func TestASourceWhoseTargetIsLostIsReopenedOnTheRecord(t *testing.T) {
	m := sqliteMove(t)
	mustFinish(t, m)
	m.To = newSide(t, gatetest.SQLite(t))
	_, err := finish(t.Context(), m)
	wantError(t, err, "gateway store reopen")
	_, err = move.Reopen(t.Context(), m.From.Store, "alice")
	must(t, err)
	log := contentsOf(t, m.From.Store).log
	if last := log[len(log)-1]; !strings.Contains(last, `"event":"store.reopened","reviewer":"alice"`) {
		t.Errorf("the last entry is %s", last)
	}
	mustFinish(t, m)
	wantMoved(t, m)
}

func TestOnlyTheStoresKeysProveAMove(t *testing.T) {
	m := sqliteMove(t)
	mustFinish(t, m)
	mark, err := move.MarkOf(t.Context(), m.From.Store)
	must(t, err)
	if !mark.ProvesMove(keysOf(t, m.From)) || mark.ProvesMove(keysOf(t, sqliteMove(t).From)) {
		t.Error("the mark's proof does not depend on the store's keys")
	}
}

func TestAFullTargetIsFilledOnceItHasRoom(t *testing.T) {
	server := redistest.Start(t)
	m := newMove(t, gatetest.SQLite(t), gatetest.RedisAt(server), 100)
	_, err := when(m, "Copying", func() { must(t, server.Do("CONFIG", "SET", "maxmemory", "1").Err()) }).Run(t.Context())
	wantError(t, err, "the target is full")
	wantServing(t, m, false, false)
	must(t, server.Do("CONFIG", "SET", "maxmemory", "0").Err())
	mustFinish(t, m)
	wantMoved(t, m)
}

func TestAFullSourceMoves(t *testing.T) {
	server := redistest.Start(t)
	m := newMove(t, gatetest.RedisAt(server), gatetest.SQLite(t), 100)
	must(t, server.Do("CONFIG", "SET", "maxmemory", "1").Err())
	mustFinish(t, m)
	wantMoved(t, m)
}

func TestADamagedLedgerMovesOnlyOnceItIsAccepted(t *testing.T) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t)
			m := newMove(t, gatetest.RedisAt(server), kind(t), 100)
			must(t, server.Do("XDEL", "{toolgate}:log", "41-0").Err())
			if err := m.Check(t.Context()); !errors.Is(err, move.ErrInvalidLedger) {
				t.Fatalf("the check gave %v", err)
			}
			wantServing(t, m, true, false)

			_, err := ledger.Accept(t.Context(), ledgerOptions(t, m.From), "alice", nil)
			must(t, err)
			mustFinish(t, m)
			report, err := ledger.NewReader(ledgerOptions(t, m.To)).Verify(t.Context(), ledger.VerifyOptions{})
			if must(t, err); !report.Valid || len(report.Accepted) != 1 {
				t.Errorf("the target's ledger is %s", report.Message)
			}
		})
	}
}

func TestALedgerThatWasNeverSealedIsNotCalledDamaged(t *testing.T) {
	m := between(newSide(t, gatetest.SQLite(t)), newSide(t, gatetest.SQLite(t)))
	wantError(t, m.Check(t.Context()), "no gateway has served from it yet")
	keysOf(t, m.From)
	started := ledger.Entry{Time: time.Now(), Event: ledger.Started}
	storetest.Commit(t, m.From.Store, store.Change{Log: [][]byte{started.Encode()}})
	wantError(t, m.Check(t.Context()), "start and stop the gateway once")
}

// archiveAll archives every entry so far, into a file of its own.
func archiveAll(t *testing.T, side move.Side, dir string) {
	t.Helper()
	book, err := ledger.Open(t.Context(), ledgerOptions(t, side))
	must(t, err)
	file, err := book.ArchiveNext(t.Context(), ledger.ArchiveOptions{Dir: dir, Before: time.Now().Add(time.Second)})
	if must(t, err); file == nil {
		t.Fatal("nothing was archived")
	}
	must(t, book.Seal(t.Context()))
}

func TestAnArchivedLedgerKeepsItsNumbers(t *testing.T) {
	// Between two runs the source works, and then archives past the end of the target's log, or up to it.
	for name, kind := range kinds {
		for _, between := range []string{"nothing", "work and archiving", "archiving"} {
			t.Run(name+" with "+between, func(t *testing.T) {
				t.Parallel()
				m, dir := newMove(t, gatetest.SQLite(t), kind(t), 700), t.TempDir()
				archiveAll(t, m.From, dir)
				work(t, m.From, 2, 300)
				stopAt(t, m, "Comparing")
				_, err := move.Reopen(t.Context(), m.From.Store, "")
				must(t, err)
				if strings.Contains(between, "work") {
					work(t, m.From, 3, 300)
				}
				if strings.Contains(between, "archiving") {
					archiveAll(t, m.From, dir)
				}
				moved := mustFinish(t, m)
				wantMoved(t, m)
				report, err := ledger.NewReader(ledgerOptions(t, m.To)).Verify(t.Context(), ledger.VerifyOptions{Archive: dir})
				if must(t, err); !report.Valid || report.Archived < 700 || report.Archived != moved.Archived {
					t.Errorf("the move reports %d archived entries, and the target's ledger is %s", moved.Archived, report.Message)
				}
			})
		}
	}
}

func TestAGeneratedSecretStaysBehind(t *testing.T) {
	generated := func(side move.Side) move.Side {
		side.Config.Secret = config.Secret{}
		return side
	}
	first := sqliteMove(t)
	key := keysOf(t, first.From).Key(vault.Signing)
	first.To = generated(first.To)
	second := between(first.To, newSide(t, gatetest.SQLite(t)))
	mustFinish(t, first)
	mustFinish(t, second)
	if keysOf(t, second.To).Key(vault.Signing) != key {
		t.Error("the store's keys have changed")
	}
	old, err := os.ReadFile(filepath.Join(first.To.Config.DataDir, "secret"))
	must(t, err)
	if _, err := vault.Open(t.Context(), second.To.Store, vault.Secrets{Current: string(bytes.TrimSpace(old))}); !errors.Is(err, vault.ErrWrongSecret) {
		t.Errorf("opening the target with the source's secret gave %v", err)
	}
}

func TestTheSameSecretIsNoChangeOfSecret(t *testing.T) {
	m := sqliteMove(t)
	m.To.Config.Secret = m.From.Config.Secret
	report := mustFinish(t, m)
	if log := contentsOf(t, m.To.Store).log; report.SecretChanged || !strings.Contains(log[len(log)-1], "store.moved") {
		t.Errorf("the report is %+v, and the last entry %s", report, log[len(log)-1])
	}
}

func TestTheTargetGetsTheCheckpoints(t *testing.T) {
	m := sqliteMove(t)
	mustFinish(t, m)
	mistaken := newSide(t, gatetest.SQLite(t))
	mistaken.Config = m.To.Config
	_, err := ledger.Open(context.Background(), ledgerOptions(t, mistaken))
	wantError(t, err, "this is not the store that it was kept for")
}

func TestAnotherGatewaysCheckpointsKeepTheTargetClosed(t *testing.T) {
	m := sqliteMove(t)
	own := m.To.Config.Ledger
	m.To.Config.Ledger = sqliteMove(t).From.Config.Ledger
	_, err := finish(t.Context(), m)
	wantError(t, err, "name another file in ledger.checkpoints")
	wantServing(t, m, false, false)
	m.To.Config.Ledger = own
	mustFinish(t, m)
	wantMoved(t, m)
}
