package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const startLimit = time.Minute

// server is a program that listens on loopback.
type server struct {
	name, dir, address string
	command            []string
	// A proxy has a config file in dir, and a service as its upstream. A gateway may have a database.
	config   string
	service  *service
	database *database
	cmd      *exec.Cmd
	// answered is how many requests the load generator has seen succeed.
	answered int64
}

// start returns once the server accepts connections.
func (s *server) start() error {
	logPath := filepath.Join(s.dir, "log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+s.dir)
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	for began := time.Now(); time.Since(began) < startLimit; time.Sleep(2 * time.Millisecond) {
		if conn, err := net.Dial("tcp", s.address); err == nil {
			return conn.Close()
		}
	}
	said, _ := os.ReadFile(logPath)
	return fmt.Errorf("%s did not start: %s", s.name, said)
}

func (s *server) stop() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(syscall.SIGTERM) // it fails if the server has ended
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

// belongsTo reports whether a process is the one with an ID, or one of its workers.
func belongsTo(process procfs.ProcStat, pid int) bool {
	return process.PID == pid || process.PPID == pid
}

// usage is what processes have used so far, and hold now.
type usage struct {
	cpu    time.Duration
	memory int
}

// usage covers the server and its workers. Its database adds CPU time but not
// memory, which there is the stored data.
func (s *server) usage() (usage, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return usage{}, err
	}
	var total usage
	for _, proc := range all {
		stat, err := proc.Stat()
		if err != nil {
			continue // another program, which has just ended
		}
		own := belongsTo(stat, s.cmd.Process.Pid)
		if own {
			total.memory += stat.ResidentMemory()
		}
		if own || s.database != nil && belongsTo(stat, s.database.pid) {
			stat.UTime += uint(stat.CUTime + stat.CSTime) // of its workers that have ended
			total.cpu += time.Duration(stat.CPUTime() * float64(time.Second))
		}
	}
	return total, nil
}
