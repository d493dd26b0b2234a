// Package dispatch is the one routine by which the gateway sends anything that
// it must account for: a write, an undo, a probe or a notification.
//
//	claim   commit that this process is about to send it
//	send    make the request, once
//	record  commit what came of it
//
// Of several processes that try to claim the same thing, one commit wins, and
// only the winner sends. If it then dies, its claim stays in the store with a
// deadline, and a job deals with it when that has passed.
package dispatch

import (
	"context"
	"errors"
	"time"

	"toolgate/internal/backoff"
	"toolgate/internal/schedule"
	"toolgate/internal/store"
)

// Attempt is one claimed try at a request, with a result of type R.
type Attempt[R any] interface {
	comparable
	// Send makes the request. It is called at most once.
	Send(ctx context.Context) R
	// Unsent is the result of the attempt if Send is never called.
	Unsent() R
	// Record commits a result. It is called again until it succeeds, possibly
	// after a commit that did succeed, so a second commit must change nothing. An
	// attempt that records a timeout itself may have two results being recorded at once.
	Record(R) error
}

// Run commits claim as a transaction of update's kind. If claim returns an
// attempt, Run starts sending and recording it on another goroutine, which goes
// on after ctx ends. The channel is closed when that is over, or is nil if
// nothing was claimed.
//
// The caller must be work that has entered life, so that draining waits for the attempt.
func Run[Tx any, A Attempt[R], R any](
	ctx context.Context, life *schedule.Lifetime, update func(context.Context, func(Tx) error) error, claim func(Tx) (A, error),
) (done <-chan struct{}, err error) {
	var attempt, none A
	err = update(ctx, func(tx Tx) (err error) {
		attempt, err = claim(tx)
		return err
	})
	inDoubt := errors.Is(err, store.ErrInDoubt)
	if attempt == none || err != nil && !inDoubt {
		return nil, err
	}
	finished := make(chan struct{})
	life.Continue(func() {
		defer close(finished)
		if inDoubt {
			// Nothing may leave under a claim that may not be saved. But it may be
			// saved, so record that nothing left: otherwise it would end as unknown.
			Record(life, attempt, attempt.Unsent())
			return
		}
		Record(life, attempt, attempt.Send(life.Alive()))
	})
	return finished, err
}

// Record keeps trying to commit a result until the gateway closes. A result that
// is given up is lost, and the request cannot be made again to get it back.
func Record[A Attempt[R], R any](life *schedule.Lifetime, attempt A, result R) {
	for try := 0; ; try++ {
		err := attempt.Record(result)
		if err == nil {
			return
		}
		if try == 0 && !errors.Is(err, context.Canceled) {
			life.Log.Error().Err(err).Msg("an outcome could not be recorded; trying until it is")
		}
		select {
		case <-life.Alive().Done():
			return
		case <-time.After(backoff.Doubling(50*time.Millisecond, try, time.Second)):
		}
	}
}
