package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const startLimit = time.Minute

// server is a program that listens on loopback.
type server struct {
	name, dir, address string
	command            []string
	// service is a proxy's upstream, and redis its store if it has one.
	service *service
	redis   *server
	cmd     *exec.Cmd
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

// usage is what processes have used so far, and hold now.
type usage struct {
	cpu    time.Duration
	memory int
}

// usage covers the server and its workers. Its Redis adds CPU time but not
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
		own := slices.Contains([]int{stat.PID, stat.PPID}, s.cmd.Process.Pid)
		if own {
			total.memory += stat.ResidentMemory()
		}
		if own || s.redis != nil && stat.PID == s.redis.cmd.Process.Pid {
			total.cpu += time.Duration(stat.CPUTime() * float64(time.Second))
		}
	}
	return total, nil
}
