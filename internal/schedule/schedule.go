// Package schedule runs the work that comes due: expiries, probes, undos,
// notifications, deletions, and the recovery of sends whose process has died.
//
// Nothing is scheduled in memory. A record says when it next needs work, the
// store indexes it by that time in a lane, and the job that is registered for
// its table and lane runs then. So any replica may run any job, and running one
// after a crash is no different from running it on time.
//
// Time comes from package time alone, so a test controls it with testing/synctest.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/store"
	"toolgate/internal/txn"
)

const (
	// laneWorkers bounds the jobs that one lane runs at once. Their commits share
	// syncs of the disk, which is what lets a lane keep up.
	laneWorkers = 32
	// Most passes over a lane find nothing due, so the first scan is a small one.
	firstScanSize, scanSize = 4, 256
	// maxFailures ends a pass during which the store seems to be down.
	maxFailures = 256
	// reconsiderEvery is the longest that an item is passed over for being left to others.
	reconsiderEvery = time.Minute
)

// ErrLeftToOthers is what a job returns for work that is another replica's. It is no failure.
// The lane passes over that record until its due time changes, or until Reconsider.
var ErrLeftToOthers = errors.New("the work is left to another replica")

// Job is what to do with a table's records as they come due in a lane.
type Job struct {
	// Name says what it does, for the log.
	Name string
	Lane txn.Lane
	// Table is the prefix of the table.
	Table byte
	// Run may be called for a record that has changed since it came due, and on
	// several replicas at once. So it must read the record afresh, and change it
	// only in a transaction. The lane waits for it: whatever waits on the network
	// belongs in a Pool, or in package dispatch.
	Run func(ctx context.Context, id string) error
	// Recover, if it is set, is what runs in place of Run when a lane is worked whole, due or not.
	Recover func(ctx context.Context, id string) error
}

// Source is where a lane's due records are found.
type Source struct {
	// Scan returns up to limit items in order of due time, starting after the
	// given one, or at the beginning for the zero Item.
	Scan func(ctx context.Context, after txn.Item, limit int) ([]txn.Item, error)
	// Topic is woken when an item is due soon. A lane with none is in no hurry,
	// and is worked once each txn.Horizon.
	Topic store.Topic
}

type lane struct {
	Source
	jobs map[byte]Job
}

// Scheduler is the one registry of jobs. Add them all, and then Start it.
type Scheduler struct {
	db       *txn.DB
	life     *Lifetime
	lanes    map[txn.Lane]*lane
	repeated []func(context.Context) (more bool, err error)
	// left has as its keys the items whose jobs have returned ErrLeftToOthers.
	left atomic.Pointer[sync.Map]
}

// New returns a Scheduler with the lanes that package txn keeps, and no jobs.
func New(db *txn.DB, life *Lifetime) *Scheduler {
	s := &Scheduler{db: db, life: life, lanes: map[txn.Lane]*lane{}}
	s.Reconsider()
	for name, topic := range map[txn.Lane]store.Topic{txn.Sends: txn.DueTopic, txn.Timers: txn.DueTopic, txn.Sweeps: ""} {
		s.AddLane(name, Source{Topic: topic, Scan: func(ctx context.Context, after txn.Item, limit int) ([]txn.Item, error) {
			return db.Due(ctx, name, after, limit)
		}})
	}
	return s
}

// AddLane adds a lane for work that is indexed in some other way.
func (s *Scheduler) AddLane(name txn.Lane, source Source) {
	s.lanes[name] = &lane{Source: source, jobs: map[byte]Job{}}
}

// Add registers jobs. It panics if a table already has a job in that lane.
func (s *Scheduler) Add(jobs ...Job) {
	for _, job := range jobs {
		registered := s.lanes[job.Lane].jobs
		if other, taken := registered[job.Table]; taken {
			panic(fmt.Sprintf("schedule: %q and %q are jobs for the same records", other.Name, job.Name))
		}
		registered[job.Table] = job
	}
}

// Repeat adds work that finds what is due by itself. It runs once each txn.Horizon,
// or again at once if it says that it has more to do. Its context ends when draining begins.
func (s *Scheduler) Repeat(run func(context.Context) (more bool, err error)) {
	s.repeated = append(s.repeated, run)
}

// Reconsider has the jobs run again for the work that they have left to others.
func (s *Scheduler) Reconsider() { s.left.Store(new(sync.Map)) }

// Recover runs each job's Recover on all its records in the Sends lane, due or
// not. It is for the start of a gateway whose store no other process can be
// using, so that whoever began those sends must be dead.
func (s *Scheduler) Recover(ctx context.Context) error { return s.RunAll(ctx, txn.Sends) }

// RunAll runs the job of every record in a lane, due or not. It returns nil only if all have run.
func (s *Scheduler) RunAll(ctx context.Context, name txn.Lane) error {
	_, err := s.pass(ctx, s.lanes[name], true)
	return cmp.Or(err, s.life.Serving().Err())
}

// Start works each lane on a goroutine of its own, so that a backlog in one
// delays no other, until draining begins.
func (s *Scheduler) Start() {
	for _, l := range s.lanes {
		s.life.Loop(func() { s.work(l) })
	}
	s.life.Loop(func() { Every(s.life.Serving(), reconsiderEvery, s.Reconsider) })
	for _, run := range s.repeated {
		s.life.Loop(func() { Every(s.life.Serving(), txn.Horizon, func() { s.repeat(s.life.Serving(), run) }) })
	}
}

func (s *Scheduler) repeat(ctx context.Context, run func(context.Context) (bool, error)) {
	for more := true; more; {
		var err error
		more, err = run(ctx)
		s.life.LogFailure(err)
		more = more && err == nil
	}
}

func (s *Scheduler) work(l *lane) {
	var woken <-chan struct{}
	if l.Topic != "" {
		var stop func()
		woken, stop = s.db.Watch(l.Topic)
		defer stop()
	}
	for s.life.Enter() {
		next, err := s.pass(s.life.Alive(), l, false)
		s.life.Leave()
		s.life.LogFailure(err)
		pause := txn.Horizon
		if err == nil && l.Topic != "" && !next.IsZero() {
			pause = min(pause, time.Until(next))
		}
		select {
		case <-s.life.Draining():
		case <-woken:
		case <-time.After(pause):
		}
	}
}

// pass runs what is due in a lane, and returns the next due time if there is
// one. An item that fails stays due, and does not keep the others waiting.
func (s *Scheduler) pass(ctx context.Context, l *lane, dueOrNot bool) (next time.Time, err error) {
	var workers errgroup.Group
	workers.SetLimit(laneWorkers)
	var failures atomic.Int32
	var last txn.Item
	left := s.left.Load()
	for limit := firstScanSize; next.IsZero() && s.life.Serving().Err() == nil && failures.Load() < maxFailures; limit = scanSize {
		var items []txn.Item
		if items, err = l.Scan(ctx, last, limit); err != nil {
			break
		}
		for _, item := range items {
			if !dueOrNot && time.Now().Before(item.At) {
				next = item.At
				break
			}
			last = item
			if _, isLeft := left.Load(item); isLeft {
				continue
			}
			workers.Go(func() error {
				err := l.run(ctx, item, dueOrNot)
				if errors.Is(err, ErrLeftToOthers) {
					left.Store(item, nil)
					return nil
				}
				if err != nil {
					failures.Add(1)
				}
				return err
			})
		}
		if len(items) < limit {
			break
		}
	}
	return next, errors.Join(err, workers.Wait())
}

func (l *lane) run(ctx context.Context, item txn.Item, dueOrNot bool) error {
	job, registered := l.jobs[item.Prefix]
	if !registered {
		return fmt.Errorf("a record of the unknown kind %q is due", item.Prefix)
	}
	run := job.Run
	if dueOrNot && job.Recover != nil {
		run = job.Recover
	}
	if err := run(ctx, item.ID); err != nil {
		return fmt.Errorf("%s: %w", job.Name, err)
	}
	return nil
}
