package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// growth measures a gateway on SQLite as its bodies, waiters and store grow.
func (r *rig) growth() error {
	for _, measure := range []func(*server) error{r.idle, r.bodies, r.waiting, r.fullStore} {
		gateway, err := r.gateway()
		if err == nil {
			err = measure(gateway)
		}
		if err != nil {
			return err
		}
		gateway.stop()
	}
	return nil
}

func (r *rig) idle(gateway *server) error {
	time.Sleep(3 * time.Second)
	used, err := gateway.usage()
	fmt.Printf("Idle: %.0f MB resident.\n", megabytes(used.memory))
	return err
}

// begin opens a connection and writes one request on it.
func begin(s *server, w workload) (net.Conn, error) {
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		return nil, err
	}
	token := (rand.Text() + rand.Text())[:len(fresh)]
	if _, err := io.WriteString(conn, strings.Replace(w.request(s.address), fresh, token, 2)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// timeOne sends one request, and returns how long its success took.
func timeOne(s *server, w workload) (time.Duration, error) {
	began := time.Now()
	conn, err := begin(s, w)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s answered %s", s.name, answer.Status)
	}
	return time.Since(began), nil
}

func (r *rig) bodies(gateway *server) error {
	small, large := writes, writes
	small.body, large.body = chargeOf(120, 1<<20), chargeOf(120, 10<<20)
	var took [2][]time.Duration
	for range 4*r.rounds + 1 {
		for i, w := range []workload{small, large} {
			one, err := timeOne(gateway, w)
			if err != nil {
				return err
			}
			took[i] = append(took[i], one)
			time.Sleep(100 * time.Millisecond)
		}
	}
	one, ten := median(took[0], time.Duration.Seconds), median(took[1], time.Duration.Seconds)
	fmt.Printf("Bodies: 1 MiB takes %.1f ms, and 10 MiB %.1f ms: %.1f times as long.\n", one*1000, ten*1000, ten/one)
	return nil
}

func (r *rig) fullStore(full *server) error {
	denied := 0
	for ; full.service.writes.Load() < int64(r.stored); denied++ {
		if err := deny(full); err != nil {
			return err
		}
		progress("filling the store: %d of %d calls", full.service.writes.Load(), r.stored)
		if _, err := r.load(full, writes, 256, 10*time.Second); err != nil {
			return err
		}
	}
	full.stop()
	stored, began := full.service.writes.Load(), time.Now()
	if err := full.start(); err != nil {
		return err
	}
	if _, err := timeOne(full, writes); err != nil {
		return err
	}
	fmt.Printf("Start-up: with %d stored calls, the first write is answered after %.2f s.\n", stored, time.Since(began).Seconds())

	// Each round has a store of its own, so that the empty one stays so.
	var emptyRuns, fullRuns []sample
	for range r.rounds {
		empty, err := r.gateway()
		if err != nil {
			return err
		}
		onEmpty, emptyErr := r.load(empty, writes, 64, r.duration)
		empty.stop()
		onFull, fullErr := r.load(full, writes, 64, r.duration)
		if err := errors.Join(emptyErr, fullErr); err != nil {
			return err
		}
		emptyRuns, fullRuns = append(emptyRuns, onEmpty), append(fullRuns, onFull)
	}
	fmt.Printf("Writes: %.0f a second on an empty store, and %.0f on the full one: %.2f×.\n",
		medianRate(emptyRuns), medianRate(fullRuns), medianRate(fullRuns)/medianRate(emptyRuns))
	if err := r.pages(full, denied); err != nil {
		return err
	}
	return r.audit(full)
}
