package disk

import (
	"context"
	"time"
)

// awaitGrace is how long work has to notice that its context has ended.
const awaitGrace = time.Second

// Await runs work on files, which should return once ctx ends. A call on a network mount
// that hangs cannot be interrupted, so if it does not, Await leaves it behind and returns ctx's error.
func Await(ctx context.Context, work func() error) error {
	result := make(chan error, 1)
	go func() { result <- work() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-time.After(awaitGrace):
		return ctx.Err()
	}
}
