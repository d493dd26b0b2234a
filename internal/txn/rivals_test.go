package txn_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/store/redis"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
)

// replica is one process's view of a shared store.
type replica struct {
	db    *txn.DB
	store *storetest.Faulty
}

// onEachStore runs a test with three replicas. On Redis each has its own connections and queue.
func onEachStore(t *testing.T, test func(*testing.T, []replica)) {
	run := func(t *testing.T, open func() store.Store) {
		var replicas []replica
		for range 3 {
			s := &storetest.Faulty{Store: open()}
			v, err := vault.Adopt(t.Context(), s, vault.Secrets{Current: "a secret"}, nil)
			check(t, err)
			replicas = append(replicas, replica{txn.New(s, v), s})
		}
		test(t, replicas)
	}
	t.Run("SQLite", func(t *testing.T) {
		f := newFixture(t)
		run(t, func() store.Store { return f.store })
	})
	t.Run("Redis", func(t *testing.T) {
		server := redistest.Start(t)
		run(t, func() store.Store {
			s, err := redis.Open(t.Context(), &config.Redis{URL: config.NewSecret(server.URL())}, zerolog.Nop())
			return storetest.Opened(t, s, err)
		})
	})
}

// takeNumber adds 1 to the hot account "x" and logs its new balance, unless that would pass limit.
func takeNumber(tx *txn.Tx, limit int) (number int, _ error) {
	if x := hotAccounts.Get(tx, "x"); x != nil {
		number = x.Balance
	}
	if number >= limit {
		return 0, errDeclined
	}
	deposit(tx, hotAccounts, "x", 1)
	tx.Log([]byte(strconv.Itoa(number + 1)))
	return number + 1, nil
}

// wantNumbers checks that the numbers from 1 to n were each taken once, in order.
func wantNumbers(t *testing.T, s store.Store, n int) {
	t.Helper()
	log := storetest.Log(t, s)
	equal(t, "entries", len(log), n)
	for i, entry := range log {
		equal(t, "the next entry", entry, strconv.Itoa(i+1))
	}
}

// shareRecord has writers take numbers, one writer for each DB in the list. None stops
// until all have had five, so a replica that kept the record would starve the others.
func shareRecord(t *testing.T, s store.Store, writers []*txn.DB) {
	const share = 5
	var served, taken atomic.Int64
	concurrently(t, len(writers), func(worker int) error {
		for mine := 1; int(served.Load()) < len(writers); mine++ {
			time.Sleep(rand.N(4 * time.Millisecond)) // or the writers would move in step, and leave gaps
			if err := writers[worker].Optimistic(t.Context(), func(tx *txn.Tx) error {
				_, err := takeNumber(tx, math.MaxInt)
				return err
			}); err != nil {
				served.Store(int64(len(writers)))
				return err
			}
			if taken.Add(1); mine == share {
				served.Add(1)
			}
		}
		return nil
	})
	wantNumbers(t, s, int(taken.Load()))
}

func TestThreeBusyReplicasShareAHotRecord(t *testing.T) {
	onEachStore(t, func(t *testing.T, r []replica) {
		shareRecord(t, r[0].store, slices.Repeat([]*txn.DB{r[0].db, r[1].db, r[2].db}, 24))
	})
}

// distant is a store whose answers to reads are slow to arrive.
type distant struct{ store.Store }

func (s distant) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	defer time.Sleep(20 * time.Millisecond)
	return s.Store.Get(ctx, keys...)
}

func TestABusyReplicaYieldsToOneThatWouldLoseEveryRace(t *testing.T) {
	onEachStore(t, func(t *testing.T, r []replica) {
		r[1].store.Store = distant{r[1].store.Store}
		shareRecord(t, r[0].store, append(slices.Repeat([]*txn.DB{r[0].db}, 24), r[1].db))
	})
}

func TestConflictsInAChainWasteNoMoreThanItHasApplied(t *testing.T) {
	const workers, each = 64, 10
	f := newFixture(t)
	f.put(accounts, "taken", account{})
	f.resetCounts()
	concurrently(t, workers, func(worker int) error {
		for range each {
			// Like a retry, every fourth worker guesses wrong, and breaks the chain.
			if err := f.db.Optimistic(t.Context(), func(tx *txn.Tx) error {
				if worker%4 != 0 || accounts.ExpectAbsent(tx, "taken") == nil {
					deposit(tx, hotAccounts, "x", 1)
				}
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	})
	const wrong, applied = workers * each / 4, workers * each * 3 / 4
	f.wantBalance(hotAccounts, "x", applied)
	if commits := f.counts.commits.Load(); commits > wrong+2*applied {
		t.Fatalf("%d changes and %d wrong guesses took %d commits", applied, wrong, commits)
	}
}

func TestALimitIsExactAcrossReplicasWhoseCommitsFail(t *testing.T) {
	const workers, limit = 60, 600
	onEachStore(t, func(t *testing.T, replicas []replica) {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 2))
		for _, r := range replicas {
			r.store.Break(func(change *store.Change) storetest.Fault {
				mu.Lock()
				fault := storetest.Fault(random.IntN(40))
				mu.Unlock()
				if fault > refused {
					return storetest.None
				}
				if (fault == lost || fault == refused) && change.Queued != nil {
					change.Queued()
					time.Sleep(time.Millisecond) // for others to build on it
				}
				return fault
			})
		}
		var numbers []int
		var inDoubt atomic.Int64
		concurrently(t, workers, func(worker int) error {
			for r := replicas[worker%len(replicas)]; ; {
				var number int
				err := r.db.Optimistic(t.Context(), func(tx *txn.Tx) (err error) {
					number, err = takeNumber(tx, limit)
					return err
				})
				switch {
				case err == nil:
					mu.Lock()
					numbers = append(numbers, number)
					mu.Unlock()
				case errors.Is(err, errDeclined):
					if x, err := hotAccounts.ReadOne(t.Context(), r.db, "x"); err != nil || x.Balance != limit {
						return errors.Join(fmt.Errorf("it was declined at %+v", x), err)
					}
					return nil
				case errors.Is(err, store.ErrInDoubt):
					inDoubt.Add(1)
				case !errors.Is(err, storetest.ErrInjected):
					return err
				}
			}
		})
		wantNumbers(t, replicas[0].store, limit)
		given := len(numbers)
		slices.Sort(numbers)
		equal(t, "distinct numbers given", len(slices.Compact(numbers)), given)
		if given+int(inDoubt.Load()) < limit {
			t.Fatalf("%d numbers were given and %d are in doubt, yet %d were taken", given, inDoubt.Load(), limit)
		}
	})
}
