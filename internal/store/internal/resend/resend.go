// Package resend sends a batch to a store's server again when an attempt has failed.
// That is safe because the server knows the IDs of the changes that it has applied.
package resend

import (
	"errors"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/holdoff"
)

const (
	maxAttempts = 3
	pause       = 50 * time.Millisecond
)

// Attempts remembers whether a failed attempt at a batch may have been applied. The zero value has made none.
type Attempts struct {
	// doubt is the error of the latest such attempt.
	doubt error
}

// Run calls send through the gate until it succeeds or the attempts are used up, and returns its last error.
// It stops early if the store is behind, or if hopeless, which may be nil, is true of the error.
func (a *Attempts) Run(gate *holdoff.Gate, send func() error, hopeless func(error) bool) error {
	for attempt := 1; ; attempt++ {
		err := gate.Do(send)
		if err == nil {
			return nil
		}
		if !changedNothing(err) {
			a.doubt = err
		}
		if attempt == maxAttempts || errors.Is(err, store.ErrBehind) || hopeless != nil && hopeless(err) {
			return err
		}
		time.Sleep(pause)
	}
}

// InDoubt reports whether a failed attempt may have been applied.
func (a *Attempts) InDoubt() bool { return a.doubt != nil }

// Result turns what the last attempt said of a change into what its caller is told. After an attempt
// that may have been applied, a refusal must not be reported as "nothing changed". A conflict
// can be trusted, since the server looks for a change's ID before it checks the expectations.
func (a *Attempts) Result(last error) error {
	if a.InDoubt() && changedNothing(last) {
		return a.doubt
	}
	return last
}

func changedNothing(err error) bool {
	return errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrBehind)
}
