package redis

import (
	"strings"
	"testing"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestFailoverToALaggingReplicaStopsWrites(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := startReplica(t, primary)
	cfg := at(primary.URL())
	writer, reader := mustOpen(t, cfg), mustOpen(t, cfg)
	storetest.WantCommit(t, writer, storetest.Claim("kept", nil), nil)
	eventually(t, "the replica has the claim", func() bool { return replica.Do("XLEN", "{toolgate}:log").Val() == int64(1) })
	do(t, replica, "REPLICAOF", "NO", "ONE")
	storetest.WantCommit(t, writer, storetest.Claim("lost", nil), nil)
	storetest.WantClaims(t, reader, "kept", "lost")

	// The old primary's address comes to serve the promoted replica's data.
	do(t, primary, "REPLICAOF", "127.0.0.1", replica.Port())
	eventually(t, "the old primary is in sync", func() bool { return strings.Contains(primary.Do("INFO").String(), "master_link_status:up") })
	do(t, primary, "REPLICAOF", "NO", "ONE")
	storetest.WantCommit(t, writer, storetest.Claim("lost", nil), store.ErrBehind)
	storetest.WantClaims(t, writer, "kept")

	// A process that never saw the lost entry makes the log long enough again.
	newcomer := mustOpen(t, cfg)
	storetest.WantCommit(t, newcomer, storetest.Claim("b", nil), nil)
	storetest.WantCommit(t, newcomer, storetest.Claim("c", nil), nil)
	storetest.WantCommit(t, writer, storetest.Claim("lost", nil), store.ErrBehind)
	storetest.WantCommit(t, reader, storetest.Claim("lost", nil), store.ErrBehind)
	storetest.WantClaims(t, newcomer, "kept", "b", "c")
}

func TestAnEmptiedServerStopsWrites(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := mustOpen(t, at(server.URL()))
	do(t, server, "FLUSHALL")
	storetest.WantCommit(t, s, storetest.Claim("a", nil), store.ErrBehind)
	mustOpen(t, at(server.URL()))
	storetest.WantCommit(t, s, storetest.Claim("a", nil), store.ErrBehind)
}
