package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
)

const (
	// steadyEvery is how often the second agent writes.
	steadyEvery = 5 * time.Millisecond
	// worstSlowdown is how many times its quiet p99 it may have to wait during a flood.
	worstSlowdown = 5
)

// floods has one agent send each flood to a new gateway, while a second agent makes
// ordinary writes. It fails if those are refused or slow, or the gateway grows too large.
func (r *rig) floods() error {
	var missed []error
	for _, store := range stores {
		fmt.Printf("\n| %s | Connections | Its answers | Quiet p99, ms | In the flood | Idle, MB | Peak, MB |\n|---|--:|---|--:|--:|--:|--:|\n", store)
		for _, f := range floods() {
			if !r.only.MatchString(string(store) + " " + f.name) {
				continue
			}
			if err := r.flood(f, store); err != nil {
				missed = append(missed, fmt.Errorf("%s, %s: %w", store, f.name, err))
			}
		}
	}
	return errors.Join(missed...)
}

func (r *rig) flood(f flood, store storeKind) error {
	gateway, discard, err := r.newGateway(store, r.binary, "floods.yaml")
	if err != nil {
		return err
	}
	defer discard()
	if _, err := timeOne(gateway, writes); err != nil {
		return err
	}
	idle, _, err := gateway.takeResident()
	if err != nil {
		return err
	}

	// Quiet and flooded turns alternate, so that a slow spell of the machine falls on both.
	var quiet, flooded []time.Duration // each turn's p99
	answers := map[string]int{}
	for range r.rounds {
		if quiet, err = r.writeSteadily(gateway, quiet); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(r.ctx)
		ended := make(chan map[string]int)
		go func() { ended <- f.run(ctx, gateway) }()
		flooded, err = r.writeSteadily(gateway, flooded)
		stop()
		for answer, count := range <-ended {
			answers[answer] += count
		}
		if err != nil {
			return err
		}
		time.Sleep(settleTime)
	}
	_, peak, err := gateway.takeResident()
	slowdown := median(flooded, time.Duration.Seconds) / median(quiet, time.Duration.Seconds)
	fmt.Printf("| %s | %d | %s | %.1f | %.1f× | %.0f | %.0f |\n", f.name, f.connections, listCounts(answers),
		median(quiet, time.Duration.Seconds)*1000, slowdown, megabytes(idle), megabytes(peak))
	if slowdown > worstSlowdown {
		err = errors.Join(err, errors.New("the second agent was slowed too much"))
	}
	if peak > idle+2*r.memory<<20 {
		err = errors.Join(err, errors.New("the gateway grew too large"))
	}
	return err
}

// writeSteadily makes a write every steadyEvery for one turn, whether or not the last
// has been answered, and appends the p99 of their times. Any answer but a success is an error.
func (r *rig) writeSteadily(gateway *server, p99s []time.Duration) ([]time.Duration, error) {
	var took []time.Duration
	transport := newTransport()
	defer transport.CloseIdleConnections()
	var mu sync.Mutex
	var writers errgroup.Group
	ticker := time.NewTicker(steadyEvery)
	defer ticker.Stop()
	for until := time.Now().Add(r.duration); time.Now().Before(until); <-ticker.C {
		writers.Go(func() error {
			began := time.Now()
			_, err := writeOnce(transport, gateway, usualAgent)
			mu.Lock()
			defer mu.Unlock()
			took = append(took, time.Since(began))
			return err
		})
	}
	err := writers.Wait()
	slices.Sort(took)
	return append(p99s, took[len(took)*99/100]), err
}

func listCounts(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s: %d", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}

// takeResident returns the memory that a server has now, and the most that it has had since it was last asked.
func (s *server) takeResident() (now, peak int, err error) {
	proc, err := procfs.NewProc(s.cmd.Process.Pid)
	if err != nil {
		return 0, 0, err
	}
	status, err := proc.NewStatus()
	const resetPeak = "5"
	return int(status.VmRSS), int(status.VmHWM), errors.Join(err, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", proc.PID), []byte(resetPeak), 0))
}

// discard stops a server, and deletes what it has stored.
func (s *server) discard() {
	s.stop()
	os.RemoveAll(s.dir)
}
