package redis

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// lossyLink forwards connections to a server. While lose is set, it drops a
// connection in place of the reply to a commit, and calls that function.
type lossyLink struct {
	url  string
	lose atomic.Pointer[func()]
}

func startLossyLink(t *testing.T, server *redistest.Server) *lossyLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	link := &lossyLink{url: "redis://" + listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go link.forward(client, server.Addr())
		}
	}()
	return link
}

func (l *lossyLink) forward(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	reply := make([]byte, 1<<16)
	for {
		n, err := server.Read(reply)
		if err != nil {
			return
		}
		if lose := l.lose.Load(); lose != nil && bytes.HasPrefix(reply[:n], []byte("*4\r\n$2\r\nok")) {
			(*lose)()
			return
		}
		_, _ = client.Write(reply[:n])
	}
}

func TestLostReplyIsRecognised(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	link := startLossyLink(t, server)
	s := mustOpen(t, at(link.url))

	link.lose.Store(new(func() { link.lose.Store(nil) }))
	storetest.WantCommit(t, s, storetest.Claim("once", nil), nil)
	if link.lose.Load() != nil {
		t.Fatal("no reply was lost")
	}

	link.lose.Store(new(func() {}))
	always := storetest.Claim("always", nil)
	storetest.WantDoubt(t, s.Commit(always))

	// The later attempts are refused, but the first was applied.
	link.lose.Store(new(func() { server.Do("CONFIG", "SET", "min-replicas-to-write", "1") }))
	refused := storetest.Claim("then refused", nil)
	storetest.WantDoubt(t, s.Commit(refused))

	link.lose.Store(nil)
	server.Restart()
	storetest.CommitEventually(t, s, always)
	storetest.CommitEventually(t, s, refused)
	storetest.WantClaims(t, s, "once", "always", "then refused")
}

func TestIDsOutliveOneGeneration(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := mustOpen(t, at(server.URL()))
	age := func() {
		do(t, server, "HSET", "{toolgate}:meta", "rotated", "1")
		storetest.Commit(t, s, store.Change{})
	}
	change := storetest.Claim("a", nil)
	storetest.WantCommit(t, s, change, nil)
	age()
	storetest.WantCommit(t, s, change, nil)
	age()
	age()
	storetest.WantCommit(t, s, change, store.ErrConflict)
}

func TestSurvivesScriptFlush(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := mustOpen(t, at(server.URL()))
	for _, key := range []string{"a", "b"} {
		do(t, server, "SCRIPT", "FLUSH")
		storetest.WantCommit(t, s, storetest.Claim(key, nil), nil)
	}
	do(t, server, "SCRIPT", "FLUSH")
	storetest.WantClaims(t, s, "a", "b")
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "8mb")
	s := mustOpen(t, at(server.URL()))
	var keys []string
	var last, refused *store.Change
	for refused == nil && len(keys) < 200 {
		key := fmt.Sprint("claim ", len(keys))
		change := storetest.Claim(key, make([]byte, 100_000))
		// A deletion is a write that a full Redis accepts, and after which it would accept any.
		change.Deletes = []store.Key{"other"}
		if err := s.Commit(change); errors.Is(err, store.ErrRefused) {
			refused = change
		} else if err != nil {
			t.Fatal(err)
		} else {
			keys, last = append(keys, key), change
		}
	}
	if refused == nil {
		t.Fatal("Redis never filled up")
	}
	do(t, server, "CONFIG", "SET", "maxmemory", "4mb")
	storetest.WantCommit(t, s, refused, errFull)
	storetest.WantCommit(t, s, last, nil)
	storetest.WantClaims(t, mustOpen(t, at(server.URL())), keys...)
	if room, err := s.Room(t.Context()); err != nil || room.Free != 0 || room.Used < 4<<20 {
		t.Fatalf("Room returned %+v, %v", room, err)
	}

	var free store.Change
	for _, key := range keys {
		free.Deletes = append(free.Deletes, store.Key(key))
	}
	storetest.Commit(t, s, free)
	storetest.WantCommit(t, s, refused, nil)
}

func TestAFullRedisLetsInOnlyWhatUsesTheReserve(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "1", "--maxmemory-policy", "volatile-lru")
	s := mustOpen(t, at(server.URL())).(*shared)
	batch := []*group.Commit{{Change: storetest.Claim("a", nil)}, {Change: storetest.Claim("b", nil)}, {Change: storetest.Claim("c", nil)}}
	batch[1].UseReserve = true
	s.commitBatch(batch)
	if !errors.Is(batch[0].Err, store.ErrFull) || batch[1].Err != nil || !errors.Is(batch[2].Err, store.ErrFull) {
		t.Fatalf("the results are %v; %v; %v", batch[0].Err, batch[1].Err, batch[2].Err)
	}
	storetest.WantClaims(t, s, "b")

	// Even changes that are refused age the IDs, which may be what fills it.
	for range 2 {
		do(t, server, "EVAL", "#!lua flags=allow-oom\nreturn redis.call('HSET', KEYS[1], 'rotated', 1)", 1, "{toolgate}:meta")
		storetest.WantCommit(t, s, storetest.Claim("a", nil), store.ErrFull)
	}
	if left := server.Do("EXISTS", "{toolgate}:ids", "{toolgate}:older-ids").Val(); left != int64(0) {
		t.Fatalf("%v sets of IDs are left", left)
	}
}

func TestRoom(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := mustOpen(t, at(server.URL()))
	want := func(what string, right func(store.Room) bool) {
		t.Helper()
		if room, err := s.Room(t.Context()); err != nil || !right(room) {
			t.Fatalf("%s: Room returned %+v, %v", what, room, err)
		}
	}
	want("with no limit", func(r store.Room) bool { return r.Used > 0 && r.Free == store.Unbounded })
	do(t, server, "CONFIG", "SET", "maxmemory", "64mb")
	storetest.WantCommit(t, s, storetest.Claim("a", make([]byte, 10<<20)), nil)
	want("with a limit", func(r store.Room) bool { return r.Used > 10<<20 && r.Used+r.Free == 64<<20 })
	do(t, server, "ACL", "SETUSER", "default", "-info")
	want("with INFO denied", func(r store.Room) bool { return r == store.Room{Free: store.Unbounded} })
	s = mustOpen(t, at(redistest.Start(t, "--rename-command", "INFO", "").URL()))
	want("with INFO renamed", func(r store.Room) bool { return r == store.Room{Free: store.Unbounded} })
}

func TestRefusalWritesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ harm, mend []any }{
		"an index of the wrong type": {[]any{"SET", "{toolgate}:index:claims", "x"}, []any{"DEL", "{toolgate}:index:claims"}},
		"a command denied":           {[]any{"ACL", "SETUSER", "default", "-zadd"}, []any{"ACL", "SETUSER", "default", "+zadd"}},
		"a replica":                  {[]any{"REPLICAOF", "127.0.0.1", "0"}, []any{"REPLICAOF", "NO", "ONE"}},
		"too few replicas":           {[]any{"CONFIG", "SET", "min-replicas-to-write", "1"}, []any{"CONFIG", "SET", "min-replicas-to-write", "0"}},
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t)
			s := mustOpen(t, at(server.URL()))
			do(t, server, c.harm...)
			storetest.WantCommit(t, s, storetest.Claim("a", nil), store.ErrRefused)
			do(t, server, c.mend...)
			storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
			storetest.WantClaims(t, s, "a")
		})
	}
}

func TestAppendsSurviveAKill(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := mustOpen(t, at(server.URL()))
	storetest.Appends(t, s, func() store.Store {
		server.Kill()
		change := storetest.Claim("a", nil)
		// A connection that only now proves dead leaves doubt; after that, nothing is sent.
		storetest.Eventually(t, "commits are refused", func() bool { return errors.Is(s.Commit(change), store.ErrRefused) })
		server.Restart()
		return mustOpen(t, at(server.URL()))
	})
	storetest.CommitEventually(t, s, storetest.Claim("a", nil))
}

func TestWaitsForReplicas(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	wantRefusal(t, at(replica.URL()), "it is a replica")
	cfg := at(primary.URL())
	cfg.Replicas = 1
	s := mustOpen(t, cfg)
	storetest.CommitEventually(t, s, storetest.Claim("a", nil))

	do(t, replica, "REPLICAOF", "NO", "ONE")
	storetest.WantClaims(t, mustOpen(t, at(replica.URL())), "a")
	change := storetest.Claim("b", nil)
	storetest.WantDoubt(t, s.Commit(change))
	storetest.WantCommit(t, s, storetest.Claim("never sent", nil), store.ErrRefused)
	do(t, replica, "REPLICAOF", "127.0.0.1", primary.Port())
	storetest.CommitEventually(t, s, change)
	storetest.WantClaims(t, s, "a", "b")
}
