//go:build unix

package postgres

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

func TestOnlyWhatAFrozenServerWasSentIsInDoubt(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	storetest.FrozenServer(t, mustOpen(t, server.Config()), server)
}

// A machine that hangs closes no connection, and still accepts new ones.
func TestFailoverFromAFrozenPrimary(t *testing.T) {
	t.Parallel()
	pair := pgtest.StartPair(t)
	s := mustOpen(t, pgtest.NewSchema(pair.URL()))
	storetest.WantCommit(t, s, storetest.Claim("before", nil), nil)
	pair.Primary.Freeze()
	pair.Standby.Promote()
	storetest.CommitEventually(t, s, storetest.Claim("after", nil))
	storetest.Eventually(t, "a read succeeds", func() bool {
		_, err := s.LogSize(t.Context())
		return err == nil
	})
	storetest.WantClaims(t, s, "before", "after")
}

// tap stands between a gateway and its server. It gives the next commit's bytes, and the two ends, to intercept.
type tap struct {
	intercept atomic.Pointer[func(call []byte, gateway, server net.Conn)]
}

func startTap(t *testing.T, server *pgtest.Server) (_ *tap, url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &tap{}
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	running.Go(func() {
		for {
			gateway, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server.Addr())
			if err != nil {
				t.Error(err)
				return
			}
			running.Go(func() { _, _ = io.Copy(gateway, upstream); gateway.Close() })
			running.Go(func() { p.forward(gateway, upstream); upstream.Close() })
		}
	})
	return p, server.URLFor("gateway", listener.Addr().String())
}

// cancelRequest starts the message with which the driver cancels a statement that it has given up on. The tap drops it.
var cancelRequest = []byte{0, 0, 0, 16, 0x04, 0xd2, 0x16, 0x2e}

func (p *tap) forward(gateway, server net.Conn) {
	for buffer := make([]byte, 1<<16); ; {
		n, err := gateway.Read(buffer)
		if err != nil {
			return
		}
		if bytes.Contains(buffer[:n], cancelRequest) {
			return
		}
		if bytes.Contains(buffer[:n], []byte("commit_batch($1")) {
			if intercept := p.intercept.Swap(nil); intercept != nil {
				(*intercept)(buffer[:n], gateway, server)
				continue
			}
		}
		_, _ = server.Write(buffer[:n]) // The other direction notices a failure.
	}
}

func TestAGatewayThatFreezesWithinACommitHoldsNoLock(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	tap, url := startTap(t, server)
	tapped, direct := pgtest.NewSchema(url), server.Config()
	direct.Schema = tapped.Schema
	frozen, other := mustOpen(t, tapped), mustOpen(t, direct)

	// The server gets everything but the last message, Sync, which would end an ordinary transaction.
	const syncBytes = 5
	thaw, result := make(chan struct{}), make(chan error, 1)
	tap.intercept.Store(new(func(call []byte, _, server net.Conn) {
		_, _ = server.Write(call[:len(call)-syncBytes])
		select {
		case <-thaw:
		case <-t.Context().Done():
		}
		_, _ = server.Write(call[len(call)-syncBytes:])
	}))
	change := storetest.Claim("frozen", nil)
	go func() { result <- frozen.Commit(change) }()
	storetest.Eventually(t, "the change is applied", func() bool { return storetest.Get(t, other, "frozen").Version == change.ID })
	storetest.WantCommit(t, other, storetest.Claim("other", nil), nil)
	close(thaw)
	if err := <-result; err != nil {
		storetest.WantDoubt(t, err)
	}
	storetest.CommitEventually(t, frozen, change)
	storetest.WantClaims(t, other, "frozen", "other")
}

func TestAChangeSentAgainWhileItsFirstAttemptRunsIsAppliedOnce(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	tap, url := startTap(t, server)
	cfg := pgtest.NewSchema(url)
	s, blocker := mustOpen(t, cfg), server.Connect()
	if err := blocker.Exec(t.Context(), "BEGIN; LOCK "+cfg.Schema+".log").Close(); err != nil {
		t.Fatal(err)
	}
	tap.intercept.Store(new(func(call []byte, gateway, server net.Conn) {
		_, _ = server.Write(call)
		gateway.Close()
	}))
	change, result := &store.Change{ID: store.NewVersion(), Log: [][]byte{[]byte("once")}}, make(chan error, 1)
	go func() { result <- s.Commit(change) }()
	server.Await("SELECT count(*) >= 2 FROM pg_locks WHERE relation = '" + cfg.Schema + ".toolgate_migrations'::regclass AND mode = 'ExclusiveLock'")
	if err := blocker.Exec(t.Context(), "COMMIT").Close(); err != nil {
		t.Fatal(err)
	}
	if err := <-result; err != nil {
		storetest.WantDoubt(t, err)
		storetest.CommitEventually(t, s, change)
	}
	if log := storetest.Log(t, s); len(log) != 1 {
		t.Errorf("the log is %q", log)
	}
}

// A server that ends the session, or crashes, may do so after the commit, whatever code it gives.
func TestAnErrorThatEndsTheSessionLeavesTheChangeInDoubt(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]*pgproto3.ErrorResponse{
		"transaction_timeout": {Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: "25P04"},
		"no room for the WAL": {Severity: "PANIK", SeverityUnlocalized: "PANIC", Code: diskFull},
	} {
		t.Run(name, func(t *testing.T) {
			tap, url := startTap(t, pgtest.Shared(t))
			s := mustOpen(t, pgtest.NewSchema(url))
			tap.intercept.Store(new(func(call []byte, gateway, server net.Conn) {
				message, _ := reply.Encode(nil) // It fails only for a huge message.
				_, _ = gateway.Write(message)
				gateway.Close()
				_, _ = server.Write(call)
			}))
			change := storetest.Claim("applied", nil)
			_, err := s.(*shared).send(newBatch([]*group.Commit{{Change: change}}))
			storetest.Eventually(t, "the change is applied", func() bool { return storetest.Get(t, s, "applied").Version == change.ID })
			storetest.WantDoubt(t, err)
		})
	}
}

func TestConnectionsThatTheServerClosesWhileIdleFailNothing(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(server.URL() + "&application_name=idler")
	s := mustOpen(t, cfg)
	// The listener is spared, since its loss would make the gateway drop the others.
	const idle = " FROM pg_stat_activity WHERE application_name = 'idler' AND query NOT LIKE '%LISTEN%'"
	var keys []string
	for _, key := range []string{"a", "b", "c"} {
		keys = append(keys, key)
		server.Exec("SELECT pg_terminate_backend(pid, 60000)" + idle)
		storetest.WantCommit(t, s, storetest.Claim(key, nil), nil)
		storetest.WantClaims(t, s, keys...)
		server.Exec("SELECT pg_terminate_backend(pid, 60000)" + idle + " AND query NOT LIKE 'CALL%'")
		storetest.WantClaims(t, s, keys...)
		storetest.Commit(t, s, store.Change{})
	}
}
