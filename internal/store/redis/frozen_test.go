//go:build unix

package redis

import (
	"testing"
	"time"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
)

func TestOnlyWhatAFrozenRedisWasSentIsInDoubt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	storetest.FrozenServer(t, mustOpen(t, at(server.URL())), server)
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
	storetest.CommitEventually(t, s, storetest.Claim("after", nil))
	storetest.WantClaims(t, mustOpen(t, at(group.Replica.URL())), "after")
}
