package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// hold has a distinct call held on each of many connections, and calls during while they wait.
func (r *rig) hold(gateway *server, during func() error) error {
	held := writes
	held.body = chargeOf(5000, 1024)
	var conns []net.Conn
	defer func() {
		for _, conn := range conns {
			conn.Close()
		}
	}()
	for range r.waiters {
		conn, err := begin(gateway, held)
		if err != nil {
			return err
		}
		conns = append(conns, conn)
	}
	for began := time.Now(); ; time.Sleep(time.Second) {
		metrics, err := askAdmin(gateway, http.MethodGet, "/metrics", "")
		if strings.Contains(metrics, fmt.Sprintf("toolgate_calls{state=\"held\"} %d\n", r.waiters)) {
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
	return r.hold(gateway, func() error {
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

// inbox times the page once the holds' agents have left.
func (r *rig) inbox(gateway *server) error {
	if err := r.hold(gateway, func() error { return nil }); err != nil {
		return err
	}
	time.Sleep(5 * time.Second)
	var took []time.Duration
	for range 51 {
		began := time.Now()
		page, err := askAdmin(gateway, http.MethodGet, "/", "")
		if !strings.Contains(page, fmt.Sprintf("<title>(%d) Inbox", r.waiters)) {
			return errors.Join(err, errors.New("the inbox does not count every hold"))
		}
		took = append(took, time.Since(began))
	}
	fmt.Printf("Inbox: with %d holds beside them, the page takes %.0f ms; the first look, which reads every new hold, took %.0f ms.\n",
		r.waiters, median(took, time.Duration.Seconds)*1000, took[0].Seconds()*1000)
	return nil
}
