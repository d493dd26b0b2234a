package share

import (
	"context"
	"runtime"
	"sync"
	"time"

	"toolgate/internal/refusal"
)

// Decompressing, parsing, judging and storing a request take time, and for a moment several
// times its size in memory. So a caller's requests take turns at that, and however many it
// sends, they leave the other processors free.

// longestWait is how long a request waits for its turn, or for memory that keeps coming free.
const longestWait = 20 * time.Second

var errNoTurn = refusal.New(refusal.Overloaded, "This caller has more requests waiting to be judged or stored than its share of the gateway's time allows."+retryAdvice)

var turnsPerCaller = sync.OnceValue(func() int { return min(max(runtime.GOMAXPROCS(0)/2, 1), 2) })

// TakeTurn waits for the request's turn, unless it has that already. The error is a refusal, or that of ctx.
func (l *Lease) TakeTurn(ctx context.Context) error {
	if !l.turnBegan.IsZero() {
		return nil
	}
	err := enter(ctx, l.caller.turns)
	if err == nil {
		l.turnBegan = time.Now()
	}
	return err
}

// TakeTurnToStore waits until none of the caller's other large bodies is being stored,
// so that the first does not have to wait for the last. Call done unless there is an error.
func (l *Lease) TakeTurnToStore(ctx context.Context) (done func(), err error) {
	return func() { <-l.caller.storing }, enter(ctx, l.caller.storing)
}

func enter(ctx context.Context, places chan<- struct{}) error {
	// Most turns last microseconds. A queue, once there is one, tends to stay, since each
	// place then goes to a request that is asleep. So let others run once before joining it.
	if len(places) == cap(places) {
		runtime.Gosched()
	}
	select {
	case places <- struct{}{}: // as it mostly can, which spares the timer
		return nil
	default:
	}
	select {
	case places <- struct{}{}:
		return nil
	case <-time.After(longestWait):
		return errNoTurn
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TakeTurnToParse is TakeTurn for work that will take memory, of which nobody knows how much
// until it is done. It also waits for the caller to be within its share, and to have room
// for a large request if this one may inflate. It does not keep the turn meanwhile.
func (l *Lease) TakeTurnToParse(ctx context.Context, compressed bool) error {
	var growth int64
	if compressed {
		growth = smallRequest + 1
	}
	hasRoom := func() bool { return l.fitsShare(growth) || l.mayGoBeyond() }
	for began := time.Now(); ; {
		if err := l.TakeTurn(ctx); err != nil {
			return err
		}
		if l.await(ctx, hasRoom, func(time.Time) bool { return true }) {
			return nil
		}
		l.EndTurn()
		if err := l.awaitRoom(ctx, began, hasRoom); err != nil {
			return err
		}
	}
}

// EndWork says that the rest of a turn is only waiting for the store, which earns no rest.
func (l *Lease) EndWork() { l.workEnded = time.Now() }

// EndTurn lets the caller's next request have its turn. It must come before any
// wait on the network or on a person. It does nothing for a request that has no turn.
func (l *Lease) EndTurn() {
	if l.turnBegan.IsZero() {
		return
	}
	took, m, c := time.Since(l.turnBegan), l.memory, l.caller
	if l.workEnded.After(l.turnBegan) {
		took = l.workEnded.Sub(l.turnBegan)
	}
	l.turnBegan = time.Time{}
	if took < longTurn || !m.keepIfOthersAreActive(c) {
		<-c.turns
		return
	}
	time.AfterFunc(min(took*restRatio, longestRest), func() {
		<-c.turns
		m.mu.Lock()
		defer m.mu.Unlock()
		m.leave(c)
	})
}
