package pgtest

import (
	"fmt"
	"os/exec"
)

const poolerConfig = `[databases]
postgres = host=127.0.0.1 port=%s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = %s
`

// PoolMode says for how long a pooler gives a client one connection to the server.
type PoolMode string

// PgBouncer's modes.
const (
	Session     PoolMode = "session"
	Transaction PoolMode = "transaction"
)

// StartPooler runs PgBouncer in front of the server until the test ends, and returns the URL
// that leads through it. Without PgBouncer the test is skipped, or fails under CI=true.
func (s *Server) StartPooler(mode PoolMode) string {
	s.t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian puts it where only root's PATH looks.
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			missing(s.t, "pgbouncer")
		}
	}
	f, port := newFolder(s.t), freePort(s.t)
	users := f.write(s.t, "users", fmt.Sprintf("%q %q\n", "gateway", s.password))
	cmd := f.command(program, f.write(s.t, "pgbouncer.ini", fmt.Sprintf(poolerConfig, s.port, port, users, mode)))
	s.t.Cleanup(func() {
		f.remove(s.t)
		_ = cmd.Wait() // It reports the janitor's kill.
	})
	if log, ready := f.serve(s.t, cmd, "process up", "FATAL"); !ready {
		s.t.Fatal("pgbouncer did not start:\n" + string(log))
	}
	return s.URLFor("gateway", "127.0.0.1:"+port)
}
