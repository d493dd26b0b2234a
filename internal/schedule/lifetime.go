package schedule

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// Lifetime keeps track of a gateway's goroutines, and ends them in two stages.
// Draining takes no new work and lets what has begun finish. Closing cuts off
// whatever is left.
type Lifetime struct {
	// Log is where work that nobody waits for reports its failures.
	Log zerolog.Logger

	serving, alive context.Context
	drain, kill    context.CancelFunc
	// admitting orders Enter against the start of draining.
	admitting sync.RWMutex
	// work counts what Drain waits for, and loops what only Close waits for.
	work, loops sync.WaitGroup
	// spare counts the goroutines that wait at handOver for something to continue.
	spare    atomic.Int32
	handOver chan func()
}

// NewLifetime begins a lifetime, which Close ends.
func NewLifetime(log zerolog.Logger) *Lifetime {
	l := &Lifetime{Log: log, handOver: make(chan func())}
	l.alive, l.kill = context.WithCancel(context.Background())
	l.serving, l.drain = context.WithCancel(l.alive)
	return l
}

// Serving ends when draining begins.
func (l *Lifetime) Serving() context.Context { return l.serving }

// Draining is closed when draining begins.
func (l *Lifetime) Draining() <-chan struct{} { return l.serving.Done() }

// Alive ends when work that is still going is cut off.
func (l *Lifetime) Alive() context.Context { return l.alive }

// Enter begins a piece of work that Drain waits for, and that Leave ends. It
// reports false, and begins nothing, once draining has begun.
func (l *Lifetime) Enter() bool {
	l.admitting.RLock()
	defer l.admitting.RUnlock()
	if l.serving.Err() != nil {
		return false
	}
	l.work.Add(1)
	return true
}

// Leave ends what Enter began.
func (l *Lifetime) Leave() { l.work.Done() }

// Start runs fn as new work on its own goroutine, unless draining has begun.
func (l *Lifetime) Start(fn func()) (started bool) {
	if started = l.Enter(); started {
		go func() {
			defer l.Leave()
			fn()
		}()
	}
	return started
}

// Continue runs fn on its own goroutine even while draining. It is for the rest
// of some work that has entered, and has not left yet.
func (l *Lifetime) Continue(fn func()) {
	l.work.Add(1)
	select {
	case l.handOver <- fn:
	default:
		l.loops.Go(func() {
			for next := fn; next != nil; next = l.awaitMore() {
				next()
				l.work.Done()
			}
		})
	}
}

// awaitMore keeps a goroutine for the next call of Continue, since a new one would have to
// grow its stack again. It returns nil if enough are waiting, or once Alive has ended.
func (l *Lifetime) awaitMore() func() {
	const maxSpare = 128
	defer l.spare.Add(-1)
	if l.spare.Add(1) > maxSpare {
		return nil
	}
	select {
	case fn := <-l.handOver:
		return fn
	case <-l.alive.Done():
		return nil
	}
}

// Loop runs fn on its own goroutine. It must return once Alive has ended.
func (l *Lifetime) Loop(fn func()) { l.loops.Go(fn) }

// Drain refuses new work, and waits for the rest. When ctx ends, that is cut off.
func (l *Lifetime) Drain(ctx context.Context) {
	l.admitting.Lock()
	l.drain()
	l.admitting.Unlock()
	defer context.AfterFunc(ctx, l.kill)()
	l.work.Wait()
}

// Close cuts off all work, and waits for every goroutine.
func (l *Lifetime) Close() {
	l.kill()
	l.Drain(l.alive)
	l.loops.Wait()
}

// LogFailure logs the error, if there is one, of work that will come due again.
func (l *Lifetime) LogFailure(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		l.Log.Warn().Err(err).Msg("background work failed, and will be tried again")
	}
}

// Every runs fn now, and then once in each period, until ctx ends.
func Every(ctx context.Context, period time.Duration, fn func()) {
	Until(ctx, period, func() bool {
		fn()
		return false
	})
}

// Until is Every, but it also ends once fn reports that it is done.
func Until(ctx context.Context, period time.Duration, fn func() (done bool)) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for ctx.Err() == nil && !fn() {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}
