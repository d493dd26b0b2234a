package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// hold has a distinct call held on each of count connections, beside the earlier holds, and calls during while they wait.
func hold(gateway *server, count, earlier int, during func() error) error {
	var conns []net.Conn
	defer func() {
		for _, conn := range conns {
			conn.Close()
		}
	}()
	for range count {
		conn, err := begin(gateway, largeCharges)
		if err != nil {
			return err
		}
		conns = append(conns, conn)
	}
	for began := time.Now(); ; time.Sleep(time.Second) {
		metrics, err := askAdmin(gateway, http.MethodGet, "/metrics", "")
		if strings.Contains(metrics, fmt.Sprintf("toolgate_calls{state=\"held\"} %d\n", earlier+count)) {
			break
		} else if err != nil || time.Since(began) > 2*time.Minute {
			return errors.Join(err, errors.New("not every call was held"))
		}
	}
	if err := during(); err != nil {
		return err
	}
	for _, conn := range conns {
		_ = conn.SetReadDeadline(time.Now().Add(time.Millisecond))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return errors.New("a request that should be waiting was answered or dropped")
		}
	}
	return nil
}

func (r *rig) waiting(gateway *server) error {
	// The gateway lets one agent's requests have an eighth of its open files.
	var files syscall.Rlimit
	if need := 9 * uint64(r.waiters); syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil && files.Max < need {
		fmt.Printf("Waiters: not measured, since %d of them need a limit of %d open files, and it is %d.\n", r.waiters, need, files.Max)
		return nil
	}
	return hold(gateway, r.waiters, 0, func() error {
		time.Sleep(20 * time.Second)
		proc, err := procfs.NewProc(gateway.cmd.Process.Pid)
		if err != nil {
			return err
		}
		status, err := proc.NewStatus()
		fmt.Printf("Waiters: %d held connections take %.0f MB resident at the peak.\n", r.waiters, megabytes(int(status.VmHWM)))
		return err
	})
}
