//go:build unix

package redis

import (
	"errors"
	"testing"
	"time"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestOnlyWhatAFrozenRedisWasSentIsInDoubt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := mustOpen(t, at(server.URL()))
	storetest.WantCommit(t, s, storetest.Claim("before", nil), nil)
	server.Freeze()
	sent := storetest.Claim("sent", nil)
	wantDoubt(t, s.Commit(sent))
	storetest.WantCommit(t, s, storetest.Claim("refused", nil), store.ErrRefused)
	if _, err := s.Get(t.Context(), "before"); !errors.Is(err, store.ErrRefused) {
		t.Errorf("Get returned %v, and not a refusal without asking", err)
	}
	server.Thaw()
	commitEventually(t, s, sent)
	storetest.WantClaims(t, s, "before", "sent")
}

// A machine that hangs takes its Sentinel with it, and closes no connection.
func TestFailoverFromAFrozenMachine(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, 2*time.Second)
	cfg := group.Config()
	cfg.Replicas, cfg.Addresses = 0, nil // so that it listens to the Sentinel that freezes
	s := mustOpen(t, cfg)
	group.Primary.Freeze()
	group.Sentinels[0].Freeze()
	commitEventually(t, s, storetest.Claim("after", nil))
	storetest.WantClaims(t, mustOpen(t, at(group.Replica.URL())), "after")
}
