package storetest

import (
	"errors"
	"fmt"
	"sync/atomic"

	"toolgate/internal/store"
)

// Fault is what becomes of one commit.
type Fault int

const (
	// None lets the commit through.
	None Fault = iota
	// Lost drops the change, and reports an error that leaves its fate open.
	Lost
	// Saved commits the change, and reports the same error.
	Saved
	// Refused drops the change, and reports store.ErrRefused, as a full disk does.
	Refused
)

// ErrInjected is in the error of every commit that Faulty breaks.
var ErrInjected = errors.New("injected store fault")

// Faulty is a store whose commits can be broken: &Faulty{Store: s}.
type Faulty struct {
	store.Store
	choose atomic.Pointer[func(*store.Change) Fault]
}

// Break has choose decide the fate of each later commit; nil mends the store.
// Concurrent commits call choose concurrently.
func (f *Faulty) Break(choose func(*store.Change) Fault) { f.choose.Store(&choose) }

// BreakNth breaks only the nth commit from now, counting from 1. The function
// it returns reports whether that commit has come.
func (f *Faulty) BreakNth(n int, fault Fault) (reached func() bool) {
	var seen atomic.Int64
	f.Break(func(*store.Change) Fault {
		if seen.Add(1) == int64(n) {
			return fault
		}
		return None
	})
	return func() bool { return seen.Load() >= int64(n) }
}

// Commit applies the change, or breaks it as chosen.
func (f *Faulty) Commit(change *store.Change) error {
	fault := None
	if choose := f.choose.Load(); choose != nil && *choose != nil {
		fault = (*choose)(change)
	}
	if change.Queued != nil && (fault == Lost || fault == Refused) {
		change.Queued() // as in a real store, later changes may build on it before it fails
	}
	switch fault {
	case Lost:
		return ErrInjected
	case Saved:
		// A lost reply hides a conflict just as it hides a success.
		_ = f.Store.Commit(change)
		return ErrInjected
	case Refused:
		return fmt.Errorf("%w: %w", store.ErrRefused, ErrInjected)
	default:
		return f.Store.Commit(change)
	}
}
