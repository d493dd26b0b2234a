package redis

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolgate/config"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestBadURLsAreRefusedWithoutThePassword(t *testing.T) {
	for _, url := range []string{
		"127.0.0.1:1", "http://:hunter2@127.0.0.1:1", "redis://:hunter2%@127.0.0.1:1", "redis://:1/hunter2@127.0.0.1:1",
		"redis://127.0.0.1:1#hunter2@127.0.0.1:1", "redis://127.0.0.1:1?password=hunter2", "redis://127.0.0.1:1/hunter2",
	} {
		if _, err := clientOptions(at(url)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--requirepass", "p@ss/word", "--user", "gateway", "on", ">hunter2", "~{toolgate}:*", "&{toolgate}:*", "+@all", "-@dangerous", "+info", "+config|get")
	wantRefusal(t, at(server.URL()), "NOAUTH")
	wantRefusal(t, at("redis://:wrong@"+server.Addr()), "WRONGPASS")
	apart := at(server.URL())
	apart.Password = config.NewSecret("p@ss/word")
	for i, cfg := range []*config.Redis{apart, at("redis://:p%40ss%2Fword@" + server.Addr() + "\n"), at("redis://gateway:hunter2@" + server.Addr())} {
		storetest.WantCommit(t, mustOpen(t, cfg), storetest.Claim(fmt.Sprint(i), nil), nil)
	}
	storetest.WantClaims(t, mustOpen(t, apart), "0", "1", "2")

	echoing := redistest.Start(t, "--rename-command", "AUTH", "", "--rename-command", "HELLO", "")
	if message := wantRefusal(t, at("redis://:hunter2@"+echoing.Addr()), "unknown command"); strings.Contains(message, "hunter2") {
		t.Fatalf("the password is in %q", message)
	}
}

func TestStoresOnOneServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	prefixed := at(server.URL())
	prefixed.Prefix = "staging"
	for _, cfg := range []*config.Redis{at(server.URL()), prefixed, at(server.URL() + "/3")} {
		storetest.WantCommit(t, mustOpen(t, cfg), storetest.Claim("a", nil), nil)
	}
	wantWake(t, mustOpen(t, prefixed), mustOpen(t, prefixed))
}

// wantWake commits until it is heard, since a topic may be missed while reconnecting.
func wantWake(t *testing.T, from, to store.Store) {
	t.Helper()
	heard := make(chan store.Topic, 1)
	to.Subscribe(func(topic store.Topic) {
		select {
		case heard <- topic:
		default:
		}
	})
	storetest.Eventually(t, "the other gateway wakes", func() bool {
		_ = from.Commit(&store.Change{ID: store.NewVersion(), Wake: []store.Topic{"topic"}})
		return len(heard) > 0 && <-heard == "topic"
	})
}

// selfSigned returns a PEM file with a key and a certificate for 127.0.0.1.
func selfSigned(t *testing.T) string {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path := filepath.Join(t.TempDir(), "redis.pem")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTLS(t *testing.T) {
	t.Parallel()
	file, port := selfSigned(t), redistest.FreePort(t)
	plain := at(redistest.Start(t, "--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-ca-cert-file", file).URL())
	cfg := at("rediss://127.0.0.1:" + port)
	wantRefusal(t, cfg, "certificate")
	cfg.TLS = &config.ClientTLS{CA: file, Cert: file, Key: file}
	storetest.WantCommit(t, mustOpen(t, cfg), storetest.Claim("a", nil), nil)
	storetest.WantClaims(t, mustOpen(t, plain), "a")
	wantWake(t, mustOpen(t, plain), mustOpen(t, cfg))
	plain.TLS = cfg.TLS
	wantRefusal(t, plain, "redis.tls needs a rediss:// url")
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	sentinel := redistest.StartSentinel(t, "requirepass watcher\nsentinel monitor main 127.0.0.1 "+primary.Port()+" 1\n"+
		"sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000\n")
	wantRefusal(t, at("redis://:watcher@"+sentinel.Addr()), "it is a Sentinel; set redis.sentinel.master")
	cfg := at(sentinel.URL())
	cfg.Sentinel, cfg.Replicas = &config.RedisSentinel{Master: "main", Password: config.NewSecret("watcher")}, 1
	acknowledged := mustOpen(t, cfg)
	storetest.CommitEventually(t, acknowledged, storetest.Claim("before", nil))
	cfg.Replicas = 0
	s := mustOpen(t, cfg)
	storetest.Eventually(t, "the Sentinel knows the replica", func() bool {
		return strings.Contains(replica.Do("CLIENT", "LIST").String(), "name=sentinel-")
	})

	primary.Kill()
	storetest.CommitEventually(t, s, storetest.Claim("after", nil))
	storetest.WantClaims(t, mustOpen(t, at(replica.URL())), "before", "after")
	wantWake(t, s, acknowledged)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	var nodes []*redistest.Server
	for i := range 2 {
		bus := redistest.FreePort(t)
		node := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1")
		do(t, node, "CLUSTER", "ADDSLOTSRANGE", i*8192, i*8192+8191)
		nodes = append(nodes, node)
		do(t, nodes[0], "CLUSTER", "MEET", "127.0.0.1", node.Port(), bus)
	}
	for _, node := range nodes {
		storetest.Eventually(t, "the cluster is up", func() bool { return strings.Contains(node.Do("CLUSTER", "INFO").String(), "cluster_state:ok") })
	}
	cfg := at(nodes[0].URL())
	wantRefusal(t, cfg, "set redis.cluster")
	cfg.Cluster, cfg.Addresses = true, []string{nodes[1].Addr()}
	conform(t, cfg)

	s := mustOpen(t, cfg)
	storetest.WantCommit(t, s, storetest.Claim("before", nil), nil)
	slot, _ := nodes[0].Do("CLUSTER", "KEYSLOT", "toolgate").Int()
	from, to := nodes[slot/8192], nodes[1-slot/8192]
	fromID, toID := from.Do("CLUSTER", "MYID").Val(), to.Do("CLUSTER", "MYID").Val()
	do(t, to, "CLUSTER", "SETSLOT", slot, "IMPORTING", fromID)
	do(t, from, "CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
	keys, _ := from.Do("CLUSTER", "GETKEYSINSLOT", slot, 100).Slice()
	do(t, from, append([]any{"MIGRATE", "127.0.0.1", to.Port(), "", 0, 60_000, "KEYS"}, keys...)...)
	do(t, to, "CLUSTER", "SETSLOT", slot, "NODE", toID)
	do(t, from, "CLUSTER", "SETSLOT", slot, "NODE", toID)
	storetest.CommitEventually(t, s, storetest.Claim("moved", nil))
	storetest.WantClaims(t, s, "before", "moved")
}
