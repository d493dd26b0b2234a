//go:build unix

package pgtest

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

// owner is the user that runs servers: nobody in place of root, which PostgreSQL refuses, or else the test's own.
type owner struct{ other *syscall.Credential }

func findOwner(t TB) owner {
	t.Helper()
	if os.Geteuid() != 0 {
		return owner{}
	}
	nobody, err := user.Lookup("nobody")
	check(t, err)
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	check(t, errors.Join(uidErr, gidErr))
	return owner{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
}

func (o owner) give(path string) error {
	if o.other == nil {
		return nil
	}
	return os.Chown(path, int(o.other.Uid), int(o.other.Gid))
}

func (o owner) runs(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Credential: o.other} }

// Kill ends all the server's processes at once, as kill -9 does.
func (s *Server) Kill() {
	s.t.Helper()
	if s.cmd != nil {
		s.signal(syscall.SIGKILL)
		s.folder.reap(s.t, s.cmd)
		s.cmd = nil
	}
}

// Freeze stops all the server's processes, which keep their connections and answer nothing.
func (s *Server) Freeze() { s.signal(syscall.SIGSTOP) }

// Thaw lets a frozen server go on.
func (s *Server) Thaw() { s.signal(syscall.SIGCONT) }

// signal reaches every process of the server. Each is a process group of its own, so they
// are found through their parent, which is stopped first so that it starts and reaps none meanwhile.
func (s *Server) signal(signal syscall.Signal) {
	parent := s.cmd.Process.Pid
	// These fail only for a process that has ended.
	_ = syscall.Kill(parent, syscall.SIGSTOP)
	defer func() { _ = syscall.Kill(parent, signal) }()
	children, err := exec.Command("pgrep", "-P", strconv.Itoa(parent)).Output()
	if _, foundNone := errors.AsType[*exec.ExitError](err); err != nil && !foundNone {
		s.t.Fatal(err)
	}
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, signal)
		}
	}
}
