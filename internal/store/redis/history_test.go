package redis

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestFailoverToALaggingReplicaStopsWrites(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	cfg := at(primary.URL())
	writer, reader := mustOpen(t, cfg), mustOpen(t, cfg)
	storetest.WantCommit(t, writer, storetest.Claim("kept", nil), nil)
	storetest.Eventually(t, "the replica has the claim", func() bool { return replica.Do("XLEN", "{toolgate}:log").Val() == int64(1) })
	do(t, replica, "REPLICAOF", "NO", "ONE")
	storetest.WantCommit(t, writer, storetest.Claim("lost", nil), nil)
	storetest.WantClaims(t, reader, "kept", "lost")

	takeDataOf(t, replica, primary)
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

func TestTrimmingIsNotTakenForALoss(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	idle, archiver := mustOpen(t, at(server.URL())), mustOpen(t, at(server.URL()))
	storetest.WantCommit(t, idle, storetest.Claim("a", nil), nil)
	storetest.Commit(t, archiver, store.Change{TrimLog: 2, Log: [][]byte{[]byte("archived")}})
	storetest.WantCommit(t, idle, storetest.Claim("b", nil), nil)

	do(t, server, "DEL", "{toolgate}:log")
	storetest.WantCommit(t, idle, storetest.Claim("c", nil), store.ErrBehind)
}

// takeDataOf makes a primary's address serve another server's data, as after a failover.
func takeDataOf(t *testing.T, from, to *redistest.Server) {
	t.Helper()
	follow(t, from, to)
	do(t, to, "REPLICAOF", "NO", "ONE")
}

func follow(t *testing.T, primary, replica *redistest.Server) {
	t.Helper()
	do(t, replica, "REPLICAOF", "127.0.0.1", primary.Port())
	storetest.Eventually(t, "the replica is in sync", func() bool { return strings.Contains(replica.Do("INFO").String(), "master_link_status:up") })
}

func TestWhatNoReplicaHasIsNeitherReadNorMissed(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	cfg := at(primary.URL())
	cfg.Replicas = 1
	writer := mustOpen(t, cfg)
	storetest.CommitEventually(t, writer, storetest.Claim("kept", nil))
	readers := []store.Store{mustOpen(t, cfg), mustOpen(t, cfg), mustOpen(t, cfg)}
	do(t, replica, "REPLICAOF", "NO", "ONE")
	storetest.WantDoubt(t, writer.Commit(storetest.Claim("unacknowledged", nil)))
	if size, err := readers[0].LogSize(t.Context()); err == nil {
		t.Errorf("LogSize returned %d", size)
	}
	if records, err := readers[1].Get(t.Context(), "unacknowledged"); err == nil {
		t.Errorf("Get returned %v", records)
	}
	if entries, err := readers[2].ReadLog(t.Context(), 1, 1); err == nil {
		t.Errorf("ReadLog returned %q", entries)
	}

	takeDataOf(t, replica, primary)
	follow(t, primary, replica)
	for i, s := range append(readers, writer) {
		storetest.CommitEventually(t, s, storetest.Claim(fmt.Sprint(i), nil))
	}
	storetest.WantClaims(t, writer, "kept", "0", "1", "2", "3")
}

func TestLosingWhatAReplicaAcknowledgedStopsWrites(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	acknowledging, promoted := primary.StartReplica(), primary.StartReplica()
	cfg := at(primary.URL())
	cfg.Replicas = 1
	s := mustOpen(t, cfg)
	do(t, promoted, "REPLICAOF", "NO", "ONE")
	storetest.CommitEventually(t, s, storetest.Claim("lost", nil))
	takeDataOf(t, promoted, primary)
	follow(t, primary, acknowledging)
	storetest.Eventually(t, "the loss is found", func() bool {
		err := s.Commit(storetest.Claim("lost", nil))
		if err == nil {
			t.Fatal("the claim was made twice")
		}
		return errors.Is(err, store.ErrBehind)
	})
}

func TestADemotedPrimaryThatLagsHasLostNothing(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	lagging, current := primary.StartReplica(), primary.StartReplica()
	s := mustOpen(t, at(primary.URL()))
	do(t, lagging, "REPLICAOF", "NO", "ONE")
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
	storetest.Eventually(t, "the replica has the claim", func() bool { return current.Do("XLEN", "{toolgate}:log").Val() == int64(1) })
	do(t, current, "REPLICAOF", "NO", "ONE")

	follow(t, lagging, primary)
	if size, err := s.LogSize(t.Context()); err == nil {
		t.Errorf("LogSize returned %d", size)
	}
	storetest.WantCommit(t, s, storetest.Claim("b", nil), store.ErrRefused)
	takeDataOf(t, current, primary)
	storetest.CommitEventually(t, s, storetest.Claim("b", nil))
	storetest.WantClaims(t, s, "a", "b")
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
