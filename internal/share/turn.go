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

const (
	// turnPatience is how long a request waits for its turn.
	turnPatience = 5 * time.Second
	// memoryPoll is how often a request that waits for memory looks whether some has come free.
	memoryPoll = 10 * time.Millisecond
)

var errNoTurn = refusal.New(refusal.Overloaded, "This caller has more requests waiting to be judged than its share of the gateway's time allows."+retryAdvice)

var turnsPerCaller = sync.OnceValue(func() int { return min(max(runtime.GOMAXPROCS(0)/2, 1), 2) })

// TakeTurn waits for the request's turn, unless it has that already. The error is a refusal, or that of ctx.
func (l *Lease) TakeTurn(ctx context.Context) error {
	if l.hasTurn {
		return nil
	}
	select {
	case l.caller.turns <- struct{}{}: // as it mostly is, which spares the timer
	default:
		select {
		case l.caller.turns <- struct{}{}:
		case <-time.After(turnPatience):
			return errNoTurn
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	l.hasTurn = true
	return nil
}

// TakeTurnToParse is TakeTurn for work that will take memory, of which nobody knows
// how much until it is done. It also waits for the caller to be within its share.
func (l *Lease) TakeTurnToParse(ctx context.Context) error {
	giveUp := time.Now().Add(turnPatience)
	err := l.TakeTurn(ctx)
	if err == nil {
		err = awaitRoom(ctx, giveUp, l.isWithinShare)
	}
	if err != nil {
		l.EndTurn()
	}
	return err
}

func awaitRoom(ctx context.Context, giveUp time.Time, hasRoom func() bool) error {
	for !hasRoom() {
		if time.Sleep(memoryPoll); ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Now().After(giveUp) {
			return errNoMemory
		}
	}
	return nil
}

func (l *Lease) isWithinShare() bool {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	return l.fits(0)
}

// EndTurn lets the caller's next request have its turn. It must come before any
// wait on the network or on a person. It does nothing for a request that has no turn.
func (l *Lease) EndTurn() {
	if l.hasTurn {
		l.hasTurn = false
		<-l.caller.turns
	}
}
