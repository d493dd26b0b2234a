package storetest

import (
	"errors"
	"testing"
	"time"

	"toolgate/internal/store"
)

// Eventually waits until something holds, and ends the test if it has not within a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// CommitEventually commits a change again until the store has recovered.
func CommitEventually(t testing.TB, s store.Store, change *store.Change) {
	t.Helper()
	Eventually(t, "a commit succeeds", func() bool { return s.Commit(change) == nil })
}

// WantDoubt ends the test unless a commit's error leaves it open whether the change was applied.
func WantDoubt(t testing.TB, err error) {
	t.Helper()
	if err == nil || errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrBehind) || errors.Is(err, store.ErrConflict) {
		t.Fatalf("Commit returned %v, want an error that leaves the change in doubt", err)
	}
}

// Freezer is a store's server that can be stopped without closing its connections.
type Freezer interface {
	Freeze()
	Thaw()
}

// FrozenServer checks that only the commit that a frozen server was sent is in doubt,
// and that what follows it, or a read that has timed out, is refused without waiting. The store must be empty.
func FrozenServer(t *testing.T, s store.Store, server Freezer) {
	WantCommit(t, s, Claim("before", nil), nil)
	server.Freeze()
	sent := Claim("sent", nil)
	WantDoubt(t, s.Commit(sent))
	WantCommit(t, s, Claim("refused", nil), store.ErrRefused)
	if _, err := s.Get(t.Context(), "before"); !errors.Is(err, store.ErrRefused) {
		t.Errorf("Get returned %v, and not a refusal without asking", err)
	}
	server.Thaw()
	CommitEventually(t, s, sent)

	server.Freeze()
	if _, err := store.Marked(s).Get(t.Context(), "before"); err == nil {
		t.Error("Get succeeded on a frozen server")
	}
	WantCommit(t, s, Claim("refused", nil), store.ErrRefused)
	server.Thaw()
	CommitEventually(t, s, Claim("after", nil))
	WantClaims(t, s, "before", "sent", "after")
}
