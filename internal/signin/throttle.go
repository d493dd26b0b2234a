package signin

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/store"
	"toolgate/internal/txn"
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
	var before records.RecentTries
	err = s.db.Update(ctx, func(tx *change.Tx) error {
		before = s.unstored.get(id)
		if stored := records.PasswordTries.Get(tx.Tx, id); stored != nil {
			before = later(before, *stored)
		}
		var after records.RecentTries
		if after, wait = count(before, tx.Now); wait == 0 {
			records.PasswordTries.Put(tx.Tx, id, &after)
		}
		return nil
	})
	if errors.Is(err, store.ErrFull) {
		return s.unstored.try(id, before, s.db.Config().Reviewers[name] != nil), nil
	}
	return wait, err
}

// ForgiveTries clears the count after a right password.
func (s *Sessions) ForgiveTries(ctx context.Context, name, browser string) error {
	id := s.db.Digests.PasswordTriesID(name, browser)
	s.unstored.forget(id)
	return s.db.Update(ctx, func(tx *change.Tx) error {
		records.PasswordTries.Delete(tx.Tx, id)
		return nil
	})
}

// count adds a try, unless it has to wait.
func count(before records.RecentTries, now time.Time) (after records.RecentTries, wait time.Duration) {
	remembered := max(before.ForgottenAt.Sub(now), 0)
	if wait = remembered - (freeTries-1)*tryInterval; wait > 0 {
		return before, wait
	}
	return records.RecentTries{ForgottenAt: now.Add(remembered + tryInterval)}, 0
}

func later(a, b records.RecentTries) records.RecentTries {
	if b.ForgottenAt.After(a.ForgottenAt) {
		return b
	}
	return a
}

// maxUnstored bounds the names in unstoredTries, besides those of reviewers.
const maxUnstored = 10_000

// unstoredTries counts in this process the tries that a full store would not take.
// Anyone can make a try, so none may use the store's reserve.
type unstoredTries struct {
	mu   sync.Mutex
	byID map[string]records.RecentTries
}

func (u *unstoredTries) get(id string) records.RecentTries {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.byID[id]
}

func (u *unstoredTries) forget(id string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.byID, id)
}

// try counts on from what is stored. A flood of other names never pushes out a reviewer's.
func (u *unstoredTries) try(id string, stored records.RecentTries, isReviewer bool) time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := txn.Now()
	if len(u.byID) >= maxUnstored {
		maps.DeleteFunc(u.byID, func(_ string, tries records.RecentTries) bool { return tries.ForgottenAt.Before(now) })
	}
	after, wait := count(later(u.byID[id], stored), now)
	if _, known := u.byID[id]; known || isReviewer || len(u.byID) < maxUnstored {
		u.byID[id] = after
	}
	return wait
}
