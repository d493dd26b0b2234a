package signin

import (
	"context"
	"time"

	"toolgate/internal/change"
	"toolgate/internal/records"
)

// A password may be tried freeTries times at once, and then once each tryInterval.
// Each try is remembered for one more interval than those before it.
const (
	freeTries   = 5
	tryInterval = time.Minute
)

// TryPassword counts a try at a name's password, before it is checked and
// whether or not the name exists. If there have been too many, it says how long
// to wait instead. Browser names one that has signed in under the name before,
// or is empty.
func (s *Sessions) TryPassword(ctx context.Context, name, browser string) (wait time.Duration, err error) {
	id := s.db.Digests.PasswordTriesID(name, browser)
	err = s.db.Update(ctx, func(tx *change.Tx) error {
		var remembered time.Duration
		if tries := records.PasswordTries.Get(tx.Tx, id); tries != nil {
			remembered = max(tries.ForgottenAt.Sub(tx.Now), 0)
		}
		if wait = max(remembered-(freeTries-1)*tryInterval, 0); wait == 0 {
			records.PasswordTries.Put(tx.Tx, id, &records.RecentTries{ForgottenAt: tx.Now.Add(remembered + tryInterval)})
		}
		return nil
	})
	return wait, err
}

// ForgiveTries clears the count after a right password.
func (s *Sessions) ForgiveTries(ctx context.Context, name, browser string) error {
	return s.db.Update(ctx, func(tx *change.Tx) error {
		records.PasswordTries.Delete(tx.Tx, s.db.Digests.PasswordTriesID(name, browser))
		return nil
	})
}
