package notify

import (
	"context"
	"sync/atomic"
	"time"

	"toolgate/config"
	"toolgate/internal/dispatch"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
)

const (
	// lane lists destinations rather than notices, and each gets a worker of its
	// own, so that one that hangs delays neither timers nor other destinations.
	lane txn.Lane = "notices"

	// maxAge bounds the queue of a destination that fails too slowly for its
	// notices to use up their attempts.
	maxAge = 24 * time.Hour
	// senderGrace lets a living sender record its attempt before another repeats it.
	senderGrace = 5 * time.Second
	// unknownDestinationGrace is how long the queue of a destination that is not
	// in the config is left alone. During a rollout, a newer replica may have it.
	unknownDestinationGrace = 10 * time.Minute
)

// Notifier delivers queued notices, one at a time to each destination. A notice
// is delivered at least once, unless it is given up.
type Notifier struct {
	db     *txn.DB
	life   *schedule.Lifetime
	config func() *config.Config
	// console is the address of the pages, where the config does not give one.
	console string
	sender  *sender
	workers *schedule.Pool

	delivered, failed, dropped atomic.Uint64
}

// New returns a Notifier that asks current for the config in force.
func New(db *txn.DB, life *schedule.Lifetime, current func() *config.Config, console string) *Notifier {
	return &Notifier{db: db, life: life, config: current, console: console, sender: newSender(), workers: schedule.NewPool(life, 1)}
}

// Register adds the job that delivers notices.
func (n *Notifier) Register(s *schedule.Scheduler) {
	s.AddLane(lane, schedule.Source{Scan: n.scanQueues, Topic: records.NoticeTopic})
	s.Add(schedule.Job{Name: "deliver notifications", Lane: lane, Table: records.Notices.Prefix, Run: func(_ context.Context, queue string) error {
		n.workers.Offer(queue, "", queue, n.workQueue)
		return nil
	}})
}

// Close releases its connections.
func (n *Notifier) Close() { n.sender.Close() }

// Counts says what has become of this process's notifications since it started.
type Counts struct {
	// Failed counts attempts; Delivered and Dropped count notices.
	Delivered, Failed, Dropped uint64
}

// Counts returns the counts so far.
func (n *Notifier) Counts() Counts {
	return Counts{Delivered: n.delivered.Load(), Failed: n.failed.Load(), Dropped: n.dropped.Load()}
}

// scanQueues lists the queues that have notices. It looks in the store and not
// in the config, so that the queues of removed destinations are emptied too.
func (n *Notifier) scanQueues(ctx context.Context, after txn.Item, limit int) (queues []txn.Item, err error) {
	for len(queues) < limit {
		if after.ID, err = records.NextQueue(ctx, n.db, after.ID); after.ID == "" {
			break
		}
		queues = append(queues, txn.Item{Prefix: records.Notices.Prefix, ID: after.ID})
	}
	return queues, err
}

// workQueue delivers what is due in a queue, oldest first.
func (n *Notifier) workQueue(ctx context.Context, queue string) error {
	for n.life.Serving().Err() == nil {
		id, err := records.FirstNoticeDue(ctx, n.db, queue, n.dueBy(queue))
		if id == "" {
			return err
		}
		pause, err := n.deliver(ctx, id)
		if err != nil {
			return err
		}
		select {
		case <-n.life.Draining():
		case <-time.After(pause):
		}
	}
	return nil
}

func (n *Notifier) dueBy(queue string) time.Time {
	for name := range n.config().Notifications {
		if records.QueueOf(name) == queue {
			return time.Now()
		}
	}
	return time.Now().Add(-unknownDestinationGrace)
}

// deliver makes one attempt at a notice, or deletes it if it is not to be sent
// any more. It returns how long the destination asked to be left alone.
func (n *Notifier) deliver(ctx context.Context, id string) (pause time.Duration, err error) {
	a := &attempt{Notifier: n, cfg: n.config()}
	var whyDropped string
	done, err := dispatch.Run(ctx, n.life, n.db.Update, func(tx *txn.Tx) (*attempt, error) {
		whyDropped = ""
		q := records.Notices.Get(tx, id)
		if q == nil || tx.Now.Before(q.DueAt) {
			return nil, nil // another replica was first
		}
		a.queued, a.to = q, a.cfg.Notifications[q.To]
		if whyDropped = reasonToDrop(q, a.to, tx.Now); whyDropped != "" {
			records.Notices.Delete(tx, id)
			return nil, nil
		}
		tx.UseReserve() // it replaces a record, and a full store is when people most need to hear
		if until := waitsUntil(tx, q); !until.IsZero() {
			q.DueAt = until
			records.Notices.Put(tx, id, q)
			return nil, nil
		}
		q.Attempts, q.DueAt = q.Attempts+1, tx.Now.Add(a.to.Timeout+senderGrace)
		records.Notices.Put(tx, id, q)
		return a, nil
	})
	if done != nil {
		<-done
	}
	if err == nil && whyDropped != "" {
		n.logDropped(a.queued, whyDropped)
	}
	return a.pause, err
}

func reasonToDrop(q *records.QueuedNotice, to *config.Destination, now time.Time) string {
	switch {
	case to == nil || !to.Wants(q.Notice.Event, q.Notice.Tenant):
		return "the config no longer sends it there"
	case q.Attempts >= to.Attempts:
		return "its attempts are used up"
	case now.Sub(q.Notice.At) > maxAge:
		return "it is more than a day old"
	default:
		return ""
	}
}

func (n *Notifier) logDropped(q *records.QueuedNotice, reason string) {
	n.dropped.Add(1)
	n.life.Log.Error().Str("destination", q.To).Str("id", q.ID).Str("event", string(q.Notice.Event)).Str("reason", reason).Msg("gave up on a notification")
}

// attempt is one claimed try at delivering a notice.
type attempt struct {
	*Notifier
	cfg    *config.Config
	to     *config.Destination
	queued *records.QueuedNotice
	// pause is how long the destination's answer asked to be left alone.
	pause time.Duration
}

// fate is what an attempt's result means for its notice.
type fate uint8

const (
	// untried leaves the notice to come due again at the attempt's deadline.
	untried fate = iota
	delivered
	retryLater
	givenUp
)

func (a *attempt) Unsent() fate { return untried }

func (a *attempt) Send(ctx context.Context) fate {
	q := a.queued
	failure := a.sender.Send(ctx, a.to, q.ID, q.Notice, a.consoleUnder(a.cfg))
	if failure == nil {
		a.delivered.Add(1)
		return delivered
	}
	a.failed.Add(1)
	a.pause = failure.Wait
	if failure.Gone || q.Attempts >= a.to.Attempts {
		a.logDropped(q, failure.Reason)
		return givenUp
	}
	a.life.Log.Warn().Str("destination", q.To).Str("id", q.ID).Str("reason", failure.Reason).Msg("a notification failed, and will be tried again")
	return retryLater
}

func (a *attempt) Record(result fate) error {
	if result == untried {
		return nil
	}
	id := a.queued.ID
	return a.db.Update(a.life.Alive(), func(tx *txn.Tx) error {
		switch current := records.Notices.Get(tx, id); {
		case current == nil:
		case result != delivered && current.Attempts != a.queued.Attempts:
			// Another replica has begun a newer attempt, which will decide.
		case result == retryLater:
			current.DueAt = tx.Now.Add(max(retryPause(current.Attempts), a.pause))
			records.Notices.Put(tx, id, current)
			tx.UseReserve()
		default:
			records.Notices.Delete(tx, id)
		}
		return nil
	})
}
