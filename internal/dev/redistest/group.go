package redistest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"toolgate/config"
)

// StartReplica runs a replica of the server, and returns once it has caught up.
func (s *Server) StartReplica() *Server {
	s.t.Helper()
	replica := Start(s.t)
	// In its file, and not on its command line, a Sentinel can change this for good.
	if err := errors.Join(replica.Do("REPLICAOF", "127.0.0.1", s.port).Err(), replica.Do("CONFIG", "REWRITE").Err()); err != nil {
		s.t.Fatal(err)
	}
	eventually(s.t, "the replica is in sync", func() bool { return replica.follows(s) })
	return replica
}

// follows reports whether the server has the primary's data, in its own file too.
func (s *Server) follows(primary *Server) bool {
	info := s.Do("INFO").String()
	return strings.Contains(info, "master_link_status:up") && strings.Contains(info, "aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0") &&
		strings.Contains(primary.Do("INFO", "replication").String(), "port="+s.port+",state=online")
}

// Group is a primary and one replica, which three Sentinels watch under the name "main".
type Group struct {
	Primary, Replica *Server
	Sentinels        []*Server
}

// StartGroup runs a group, whose Sentinels fail over by themselves once the primary
// has been silent for downAfter.
func StartGroup(t testing.TB, downAfter time.Duration) *Group {
	t.Helper()
	g := &Group{Primary: Start(t)}
	g.Replica = g.Primary.StartReplica()
	for range 3 {
		g.Sentinels = append(g.Sentinels, StartSentinel(t, fmt.Sprintf(
			"sentinel monitor main 127.0.0.1 %s 2\nsentinel down-after-milliseconds main %d\nsentinel failover-timeout main 10000\n",
			g.Primary.port, downAfter.Milliseconds())))
	}
	eventually(t, "the Sentinels know each other", func() bool {
		return !slices.ContainsFunc(g.Sentinels, func(s *Server) bool {
			return !strings.Contains(s.Do("INFO", "sentinel").String(), "slaves=1,sentinels=3")
		})
	})
	return g
}

// Config reaches the group through its Sentinels, with `replicas: 1`.
func (g *Group) Config() *config.Redis {
	return &config.Redis{
		URL: config.NewSecret(g.Sentinels[0].URL()), Addresses: []string{g.Sentinels[1].Addr(), g.Sentinels[2].Addr()},
		Sentinel: &config.RedisSentinel{Master: "main"}, Replicas: 1,
	}
}

// FailOver sends SENTINEL FAILOVER, and returns once the servers have changed places.
func (g *Group) FailOver() {
	t := g.Primary.t
	t.Helper()
	// A Sentinel refuses until it has heard that the replica is fit.
	eventually(t, "a failover begins", func() bool { return g.Sentinels[0].Do("SENTINEL", "FAILOVER", "main").Err() == nil })
	g.Primary, g.Replica = g.Replica, g.Primary
	g.AwaitReplica()
}

// AwaitReplica returns once the replica is in sync with the primary.
func (g *Group) AwaitReplica() {
	t := g.Primary.t
	t.Helper()
	eventually(t, "the replica follows the primary", func() bool { return g.Replica.follows(g.Primary) })
}

// groupPatience allows for a replica that must copy, load and rewrite some hundreds of MB, as late in a long crash run.
const groupPatience = 5 * time.Minute

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(groupPatience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
