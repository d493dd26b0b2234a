package schedule_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"toolgate/internal/schedule"
	"toolgate/internal/store/sqlite"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
)

// alarm is a record that comes due in a lane.
type alarm struct {
	Lane txn.Lane  `cbor:"1,keyasint"`
	At   time.Time `cbor:"2,keyasint"`
}

var alarms = txn.Table[alarm]{Prefix: 'x', Due: func(a *alarm) (txn.Lane, time.Time) { return a.Lane, a.At }}

type rig struct {
	*schedule.Scheduler
	t     *testing.T
	db    *txn.DB
	life  *schedule.Lifetime
	began time.Time

	mu sync.Mutex
	// rang has, for each alarm, how long after the start its job finished with it.
	rang map[string]time.Duration
}

func onControlledTime(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		s, err := sqlite.Open(filepath.Join(t.TempDir(), "test.db"))
		must(t, err)
		defer s.Close()
		keys, err := vault.Adopt(t.Context(), s, vault.Secrets{Current: "secret"}, nil)
		must(t, err)
		r := &rig{t: t, db: txn.New(s, keys), life: schedule.NewLifetime(zerolog.Nop()), began: time.Now(), rang: map[string]time.Duration{}}
		defer r.life.Close()
		r.Scheduler = schedule.New(r.db, r.life)
		test(t, r)
	})
}

func (r *rig) set(lane txn.Lane, after time.Duration, ids ...string) {
	must(r.t, r.db.Update(r.t.Context(), func(tx *txn.Tx) error {
		for _, id := range ids {
			alarms.Put(tx, id, &alarm{Lane: lane, At: tx.Now.Add(after)})
		}
		return nil
	}))
}

func (r *rig) ring(ctx context.Context, id string) error {
	r.mu.Lock()
	r.rang[id] = time.Since(r.began)
	r.mu.Unlock()
	return r.db.Update(ctx, func(tx *txn.Tx) error {
		alarms.Delete(tx, id)
		return nil
	})
}

func (r *rig) wantRang(after time.Duration, want string) {
	r.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := fmt.Sprint(r.rang); got != want {
		r.t.Fatalf("got %s, want %s", got, want)
	}
}

func job(lane txn.Lane, run func(context.Context, string) error) schedule.Job {
	return schedule.Job{Name: "ring in " + string(lane), Lane: lane, Table: alarms.Prefix, Run: run}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTimersRunOnTimeAndSweepsWithinTheHorizon(t *testing.T) {
	onControlledTime(t, func(_ *testing.T, r *rig) {
		r.Add(job(txn.Timers, r.ring), job(txn.Sweeps, r.ring))
		r.Start()
		synctest.Wait()
		r.set(txn.Timers, 30*time.Millisecond, "soon")
		r.set(txn.Timers, 90500*time.Millisecond, "later")
		r.set(txn.Sweeps, 30*time.Millisecond, "sweep")
		r.wantRang(2*time.Minute, "map[later:1m30.5s soon:30ms sweep:1s]")
	})
}

func TestAFailingItemIsTriedAgainAndDelaysNoOther(t *testing.T) {
	onControlledTime(t, func(_ *testing.T, r *rig) {
		r.set(txn.Timers, 0, "bad", "good")
		r.Add(job(txn.Timers, func(ctx context.Context, id string) error {
			if id == "bad" && time.Since(r.began) < 3*time.Second {
				return errors.New("not yet")
			}
			return r.ring(ctx, id)
		}))
		r.Start()
		r.wantRang(time.Minute, "map[bad:3s good:0s]")
	})
}

func TestALanesWorkersAreBoundedAndItsBacklogDelaysNoOtherLane(t *testing.T) {
	onControlledTime(t, func(t *testing.T, r *rig) {
		for i := range 300 {
			r.set(txn.Sweeps, 0, fmt.Sprint(i))
		}
		r.set(txn.Timers, time.Second, "timer")
		var running atomic.Int32
		proceed := make(chan struct{})
		r.Add(job(txn.Timers, r.ring), job(txn.Sweeps, func(ctx context.Context, id string) error {
			running.Add(1)
			<-proceed
			return r.ring(ctx, id)
		}))
		r.Start()
		r.wantRang(time.Minute, "map[timer:1s]")
		if running.Load() != 32 {
			t.Errorf("%d sweeps run at once", running.Load())
		}
		close(proceed)
		if synctest.Wait(); running.Load() != 300 {
			t.Errorf("%d of 300 sweeps have run", running.Load())
		}
	})
}

func TestRecoverTakesEverySendWhetherOrNotItIsDue(t *testing.T) {
	onControlledTime(t, func(t *testing.T, r *rig) {
		r.set(txn.Sends, time.Hour, "send")
		r.set(txn.Timers, 0, "timer")
		sends := job(txn.Sends, func(context.Context, string) error { return errors.New("Run is not for recovery") })
		sends.Recover = r.ring
		r.Add(sends, job(txn.Timers, r.ring))
		must(t, r.Recover(t.Context()))
		r.wantRang(0, "map[send:0s]")
	})
}

func TestAPoolRunsEachRecordOnceAtATimeAndBoundsEachPeerApart(t *testing.T) {
	onControlledTime(t, func(_ *testing.T, r *rig) {
		r.set(txn.Timers, 0, "a1")
		r.set(txn.Timers, time.Second, "a2")
		r.set(txn.Timers, 2*time.Second, "a3", "b1")
		pool := schedule.NewPool(r.life, 2)
		r.Add(job(txn.Timers, func(_ context.Context, id string) error {
			pool.Offer(id[:1], "", id, func(ctx context.Context, id string) error {
				if alarm, err := alarms.ReadOne(ctx, r.db, id); alarm == nil {
					return err // it was offered again while it ran
				}
				time.Sleep(9500 * time.Millisecond)
				return r.ring(ctx, id)
			})
			return nil
		}))
		r.Start()
		// The third for the peer "a" starts once the first has ended, and its spacing has passed.
		r.wantRang(time.Minute, "map[a1:9.5s a2:10.5s a3:19.005s b1:11.5s]")
	})
}

func TestOneOwnersBacklogDoesNotComeBeforeAnothersWork(t *testing.T) {
	onControlledTime(t, func(_ *testing.T, r *rig) {
		pool := schedule.NewPool(r.life, 2)
		for _, id := range []string{"a1", "a2", "a3", "a4", "b1"} {
			pool.Offer("peer", id[:1], id, func(ctx context.Context, id string) error {
				time.Sleep(10 * time.Second)
				return r.ring(ctx, id)
			})
		}
		r.wantRang(time.Minute, "map[a1:10s a2:10.005s a3:20.005s a4:30s b1:20s]")
	})
}

func TestDrainingWaitsForWorkUntilItsTimeRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		life, began := schedule.NewLifetime(zerolog.Nop()), time.Now()
		defer life.Close()
		var finished atomic.Bool
		life.Start(func() {
			<-life.Draining()
			life.Continue(func() {
				time.Sleep(time.Second)
				finished.Store(life.Alive().Err() == nil)
			})
		})
		life.Start(func() { <-life.Alive().Done() })
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		life.Drain(ctx)
		if took := time.Since(began); took != 5*time.Second || !finished.Load() || life.Enter() {
			t.Errorf("draining took %s; work that had begun finished in peace: %t", took, finished.Load())
		}
	})
}

// Goroutines are kept for later work. None may make that wait, or outlast Close, which synctest would report.
func TestContinuedWorkNeverWaitsForOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		life := schedule.NewLifetime(zerolog.Nop())
		defer life.Close()
		for _, count := range []int{10, 500, 200} {
			began := time.Now()
			var done sync.WaitGroup
			done.Add(count)
			for range count {
				life.Continue(func() {
					time.Sleep(time.Second)
					done.Done()
				})
			}
			done.Wait()
			if took := time.Since(began); took != time.Second {
				t.Errorf("%d pieces of work of a second each took %s", count, took)
			}
		}
	})
}
