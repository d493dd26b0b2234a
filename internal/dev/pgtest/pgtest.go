// Package pgtest runs real PostgreSQL servers on loopback for tests.
package pgtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"toolgate/config"
)

// patience is generous, since a loaded machine can take long to start a process.
const patience = time.Minute

// baseSettings keep a server small and to itself. What bears on durability is left at its default.
var baseSettings = []string{
	"listen_addresses=127.0.0.1", "unix_socket_directories=", "lc_messages=C",
	"shared_buffers=32MB", "dynamic_shared_memory_type=mmap", "wal_init_zero=off",
}

// TB is the part of testing.TB that a server needs, so that a program can run one too. Fatal and Skip must not return.
type TB interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
	Skip(args ...any)
}

// Server is a PostgreSQL server. Its database "postgres" has two roles with the same
// password: the superuser "postgres", and "gateway", which may only create schemas.
type Server struct {
	t TB
	*cluster
}

type cluster struct {
	folder   *folder
	bin      string
	port     string
	password string
	settings []string
	cmd      *exec.Cmd
}

// Start runs a server until the test ends. Settings, such as "fsync=off", go on its command line.
// Without PostgreSQL the test is skipped, or fails under CI=true.
func Start(t TB, settings ...string) *Server {
	t.Helper()
	s := newServer(t, settings)
	t.Cleanup(s.remove)
	s.create()
	return s
}

var shared struct {
	sync.Mutex
	*cluster
}

// Shared returns a server that lasts as long as the test binary. Tests keep apart
// on it by using a schema each, and must not stop it or change its settings.
func Shared(t TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster == nil {
		s := newServer(t, []string{"max_connections=500", "autovacuum=off"})
		s.create()
		shared.cluster = s.cluster
	}
	return &Server{t, shared.cluster}
}

func newServer(t TB, settings []string) *Server {
	t.Helper()
	bin := findPrograms()
	if bin == "" {
		missing(t, "PostgreSQL")
	}
	return &Server{t, &cluster{folder: newFolder(t), bin: bin, password: rand.Text(), settings: settings}}
}

func missing(t TB, program string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(program + " is not installed, and CI must run the tests that need it")
	}
	t.Skip(program + " is not installed")
}

// findPrograms returns the folder of the server's programs, or "". Debian keeps them out of PATH.
func findPrograms() string {
	candidates := filepath.SplitList(os.Getenv("PATH"))
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		candidates = append(candidates, strings.TrimSpace(string(out)))
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // The pattern is well-formed.
	slices.Reverse(debian)                                  // The newest comes first, since an old one may be too old for the store.
	for _, folder := range append(candidates, debian...) {
		// PATH may have links to only some of the programs.
		if program, err := filepath.EvalSymlinks(filepath.Join(folder, "initdb")); err == nil && filepath.IsAbs(program) {
			return filepath.Dir(program)
		}
	}
	return ""
}

func (s *Server) create() {
	s.t.Helper()
	s.run("initdb", "--pgdata", s.Dir(), "--username", "postgres", "--pwfile", s.folder.write(s.t, "password", s.password),
		"--auth", "scram-sha-256", "--locale", "C", "--encoding", "UTF8", "--no-sync")
	s.launch(func() string { return freePort(s.t) })
	s.Exec(fmt.Sprintf("CREATE ROLE gateway LOGIN PASSWORD '%s'; GRANT CREATE ON DATABASE postgres TO gateway", s.password))
}

// run runs one of PostgreSQL's programs to its end.
func (s *Server) run(program string, args ...string) {
	s.t.Helper()
	if out, err := s.folder.command(s.Program(program), args...).CombinedOutput(); err != nil {
		s.t.Fatal(fmt.Sprintf("%s: %v\n%s", program, err, out))
	}
}

// Program returns the path of one of PostgreSQL's programs, such as pg_dump.
func (s *Server) Program(name string) string { return filepath.Join(s.bin, name) }

// Dir returns the server's data folder.
func (s *Server) Dir() string { return filepath.Join(s.folder.path, "data") }

// Own gives a folder to the server's user, so that it can hold a tablespace.
func (s *Server) Own(folder string) { check(s.t, s.folder.owner.give(folder)) }

// Addr returns the server's host and port.
func (s *Server) Addr() string { return "127.0.0.1:" + s.port }

// PID returns the ID of the server's first process, which is the parent of the others.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Password returns the password of both roles.
func (s *Server) Password() string { return s.password }

// URL returns the address for the role "gateway".
func (s *Server) URL() string { return s.URLFor("gateway", s.Addr()) }

// URLFor returns the address for a role with the server's password, at one host or a list of them.
func (s *Server) URLFor(role, hosts string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=disable", role, s.password, hosts)
}

// Config returns the settings of a store in the default schema.
func (s *Server) Config() *config.PostgreSQL {
	return &config.PostgreSQL{URL: config.NewSecret(s.URL())}
}

// NewSchema returns the settings of a store in a schema that nothing else uses. Its name needs no quotes.
func NewSchema(url string) *config.PostgreSQL {
	return &config.PostgreSQL{URL: config.NewSecret(url), Schema: "test_" + strings.ToLower(rand.Text())}
}

// Connect opens a session as the superuser, which lasts until the test ends.
func (s *Server) Connect() *pgconn.PgConn {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.URLFor("postgres", s.Addr()))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// Exec runs SQL as the superuser, and returns the first value of its last statement as text, or "".
// It does not wait for a standby.
func (s *Server) Exec(sql string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.URLFor("postgres", s.Addr())+"&synchronous_commit=local")
	if err != nil {
		s.t.Fatal(err)
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		s.t.Fatal(fmt.Sprintf("%.200s: %v", sql, err))
	}
	if len(results) == 0 || len(results[len(results)-1].Rows) == 0 {
		return ""
	}
	return string(results[len(results)-1].Rows[0][0])
}

// Await runs a query until it returns true.
func (s *Server) Await(sql string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); s.Exec(sql) != "t"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal(fmt.Sprintf("timed out waiting for %s", sql))
		}
	}
}

// Set changes a setting of the running server, and returns once new sessions have it.
// The value must be spelled as SHOW spells it.
func (s *Server) Set(name, value string) {
	s.t.Helper()
	s.Exec(fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value))
	s.Exec("SELECT pg_reload_conf()")
	s.Await(fmt.Sprintf("SELECT reset_val = '%s' FROM pg_settings WHERE name = '%s'", value, name))
}

// Restart kills the server if it is running, and starts it again on the same
// port and files. It returns once the server has recovered.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.launch(func() string { return s.port })
}

// freePort returns a loopback port that was free a moment ago.
func freePort(t TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// launch tries more than once, since another process may take the
// port first, and those of a killed server take a moment to end.
func (s *Server) launch(port func() string) {
	s.t.Helper()
	var log []byte
	for range 50 {
		if next := port(); next != s.port { // others may read it during a restart
			s.port = next
		}
		args := []string{"-D", s.Dir(), "-p", s.port}
		for _, setting := range slices.Concat(baseSettings, s.settings) {
			args = append(args, "-c", setting)
		}
		var ready bool
		s.cmd = s.folder.command(s.Program("postgres"), args...)
		if log, ready = s.folder.serve(s.t, s.cmd, "database system is ready to accept", "database system is shut down", "FATAL:  pre-existing"); ready {
			return
		}
		s.Kill()
		if !bytes.Contains(log, []byte("already in use")) && !bytes.Contains(log, []byte("still in use")) {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	s.t.Fatal(fmt.Sprintf("PostgreSQL did not start:\n%s", log))
}

func (s *Server) remove() {
	s.Kill()
	s.folder.remove(s.t)
}
