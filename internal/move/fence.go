package move

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"toolgate/internal/store"
)

// lookEvery bounds how often conflicts, which are common, cost a read of the mark.
const lookEvery = 50 * time.Millisecond

// Fenced is a store that takes no commit once it has a Mark.
//
// Each commit expects the mark to be absent. So a gateway that was frozen when a copy
// began, or that was just starting, can claim no write in a store that is being moved.
type Fenced struct {
	store.Store
	lastLook atomic.Pointer[time.Time]
	closed   context.Context
	close    context.CancelCauseFunc
}

// Fence returns s for a process that will write to it. If s has a Mark, that is the error.
func Fence(ctx context.Context, s store.Store) (*Fenced, error) {
	mark, err := MarkOf(ctx, s)
	if err != nil {
		return nil, err
	} else if mark != nil {
		return nil, mark
	}
	f := &Fenced{Store: s}
	f.lastLook.Store(new(time.Time))
	f.closed, f.close = context.WithCancelCause(context.Background())
	return f, nil
}

// Closed ends when a commit has met a Mark, which is then its cause.
func (f *Fenced) Closed() context.Context { return f.closed }

// Commit fails with the Mark, or with store.ErrConflict, once the store has one.
func (f *Fenced) Commit(change *store.Change) error {
	if f.Exclusive() {
		return f.Store.Commit(change) // no copy can begin while this process has the store
	}
	if f.closed.Err() != nil {
		return context.Cause(f.closed)
	}
	fenced := *change
	fenced.Expect = append(slices.Clip(change.Expect), store.Expectation{Key: markKey, Version: store.Absent})
	err := f.Store.Commit(&fenced)
	// A change that expects nothing else is not made again after a conflict, so it always looks.
	if errors.Is(err, store.ErrConflict) && (len(change.Expect) == 0 || f.timeToLook()) {
		if mark, _ := MarkOf(context.Background(), store.Marked(f.Store)); mark != nil {
			f.close(mark)
			return mark
		}
	}
	return err
}

func (f *Fenced) timeToLook() bool {
	last := f.lastLook.Load()
	return time.Since(*last) >= lookEvery && f.lastLook.CompareAndSwap(last, new(time.Now()))
}
