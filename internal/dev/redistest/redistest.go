// Package redistest runs real Redis servers on loopback for tests.
package redistest

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience is generous, since a loaded machine can take long to start a process.
const patience = time.Minute

// Server is a redis-server that lasts until its test ends.
type Server struct {
	t      testing.TB
	dir    string
	port   string
	args   []string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a server that syncs every write and evicts nothing. The args, such
// as "--maxmemory", "10mb", are added to its command line and override that.
// Without redis-server the test is skipped, or fails under CI=true.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	durable := []string{"--save", "", "--appendonly", "yes", "--appendfsync", "always", "--repl-diskless-sync-delay", "0"}
	return start(t, "", append(durable, args...))
}

// StartSentinel runs a Sentinel with the given lines as its config file.
func StartSentinel(t testing.TB, config string) *Server {
	t.Helper()
	return start(t, config, []string{"--sentinel"})
}

func start(t testing.TB, config string, args []string) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal("redis-server is not installed, and CI must run the Redis tests")
		}
		t.Skip("redis-server is not installed")
	}
	s := &Server{t: t, dir: t.TempDir(), args: args}
	if err := os.WriteFile(filepath.Join(s.dir, "redis.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Kill)
	s.launch(func() string { return FreePort(t) })
	return s
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Port returns the server's port on 127.0.0.1.
func (s *Server) Port() string { return s.port }

// Addr returns the server's host and port.
func (s *Server) Addr() string { return "127.0.0.1:" + s.port }

// URL returns the server's redis:// address.
func (s *Server) URL() string { return "redis://" + s.Addr() }

// Do runs one command, without a password, and returns its reply.
func (s *Server) Do(args ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{Addr: s.Addr(), Protocol: 2, ReadTimeout: patience})
	defer client.Close()
	return client.Do(context.Background(), args...)
}

// Kill ends the server at once, as kill -9 does.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // It fails if the server has already ended.
		<-s.exited
		s.cmd = nil
	}
}

// Restart kills the server if it is running, and starts it again on the same
// port and files. It returns once the server has loaded them.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.repairAppendOnlyFile()
	s.launch(s.Port)
}

// repairAppendOnlyFile does what docs/redis.md asks of an operator after Redis
// has crashed. A kill can cut the file off inside a transaction, and Redis's own
// repair at start-up leaves the first part of that transaction in place.
func (s *Server) repairAppendOnlyFile() {
	s.t.Helper()
	manifest := filepath.Join(s.dir, "appendonlydir", "appendonly.aof.manifest")
	if _, err := os.Stat(manifest); err != nil {
		return // this server keeps no such file
	}
	repair := exec.Command("redis-check-aof", "--fix", manifest)
	repair.Stdin = strings.NewReader("y\n")
	if out, err := repair.CombinedOutput(); err != nil {
		s.t.Fatalf("redis-check-aof: %v\n%s", err, out)
	}
}

// launch tries more than once, since another process may take the port first.
func (s *Server) launch(port func() string) {
	s.t.Helper()
	var log []byte
	for range 20 {
		if next := port(); next != s.port { // others may read it during a restart
			s.port = next
		}
		logPath := filepath.Join(s.dir, "redis.log")
		_ = os.Remove(logPath) // There is none the first time.
		cmd := exec.Command("redis-server", filepath.Join(s.dir, "redis.conf"), "--bind", "127.0.0.1", "--port", s.port, "--logfile", logPath)
		cmd.Args, cmd.Dir = append(cmd.Args, s.args...), s.dir
		var stderr bytes.Buffer
		cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
		if err := cmd.Start(); err != nil {
			s.t.Fatal(err)
		}
		exited := make(chan struct{})
		s.cmd, s.exited = cmd, exited
		go func() {
			_ = cmd.Wait() // The log says why it ended.
			close(exited)
		}()
		var ready bool
		if log, ready = s.await(logPath); ready {
			return
		}
		s.Kill()
		if log = append(log, stderr.Bytes()...); !bytes.Contains(log, []byte("Address already in use")) {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	s.t.Fatalf("redis-server did not start:\n%s", log)
}

// await reads the log rather than the port, where a stranger might answer.
func (s *Server) await(logPath string) (log []byte, ready bool) {
	deadline := time.After(patience)
	for ended := false; !ended; {
		select {
		case <-s.exited:
			ended = true
		case <-deadline:
			ended = true
		case <-time.After(5 * time.Millisecond):
		}
		log, _ = os.ReadFile(logPath) // It may not exist yet.
		if bytes.Contains(log, []byte("Ready to accept connections")) || bytes.Contains(log, []byte("+monitor master")) {
			return log, !ended
		}
	}
	return log, false
}
