package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// fresh stands for a token that is new in each request; see files/load.lua.
var fresh = strings.Repeat("~", 32)

// workload is an HTTP request, less its Host header and what follows that.
type workload struct{ name, line, body, session string }

var (
	reads  = workload{name: "Reads", line: "GET /charges/ch_3PqLm2Xw"}
	writes = workload{name: "Writes", line: "POST /charges", body: chargeOf(120, 1024)}
)

// chargeOf returns an order of about the given size, most of it line items.
func chargeOf(amount, size int) string {
	var body strings.Builder
	fmt.Fprintf(&body, `{"order":%q,"amount":%d,"currency":"usd","capture_later":false,"customer":{"id":"cus_9s6XKzkNRiz8i3","email":"buyer@shop.example"},"items":[`, fresh, amount)
	for n := 0; body.Len() < size-160; n++ {
		fmt.Fprintf(&body, `{"sku":"SKU-%06d","name":"Recycled paper notebook, ruled, A5","quantity":2,"price":4.95},`, n)
	}
	body.WriteString(`{"sku":"SHIPPING"}],"note":"`)
	return body.String() + strings.Repeat("x", size-body.Len()-2) + `"}`
}

func (w workload) request(host string) string {
	head := w.line + " HTTP/1.1\r\nHost: " + host + "\r\nGateway-Token: a-token-for-the-benchmark\r\n"
	if w.session != "" {
		head += "Gateway-Session: " + w.session + "\r\n"
	}
	if w.body != "" {
		head += fmt.Sprintf("Idempotency-Key: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n", fresh, len(w.body))
	}
	return head + "\r\n" + w.body
}

// sample is one contender's turn.
type sample struct {
	rate     float64
	p50, p99 time.Duration
	// cpu is per request.
	cpu    time.Duration
	memory int
}

// load runs wrk against a server. Any answer but a success is an error.
func (r *rig) load(s *server, w workload, connections int, duration time.Duration) (sample, error) {
	before, err := s.usage()
	if err != nil {
		return sample{}, err
	}
	out, err := exec.CommandContext(r.ctx, "wrk", "-t1", "-c", strconv.Itoa(connections), "-d", strconv.Itoa(int(duration.Seconds())),
		"--timeout", "20s", "-s", filepath.Join(r.dir, "load.lua"), "http://"+s.address,
		"--", strconv.Itoa(rand.IntN(1<<50)), w.request(s.address)).CombinedOutput()
	if err != nil {
		return sample{}, fmt.Errorf("wrk: %w: %s", err, out)
	}
	var requests, took, p50, p99, failed int64
	_, result, _ := strings.Cut(string(out), "\nresult ")
	if _, err := fmt.Sscan(result, &requests, &took, &p50, &p99, &failed); err != nil || requests == 0 || failed > 0 {
		return sample{}, fmt.Errorf("requests to %s failed: %s", s.name, out)
	}
	s.answered += requests
	// Work that a server has put off, such as sealing, is charged to its own turn.
	time.Sleep(settleTime)
	after, err := s.usage()
	return sample{
		rate: float64(requests) / (float64(took) / 1e6),
		p50:  time.Duration(p50) * time.Microsecond, p99: time.Duration(p99) * time.Microsecond,
		cpu: (after.cpu - before.cpu) / time.Duration(requests), memory: after.memory,
	}, err
}

const settleTime = 700 * time.Millisecond

// contender is a server, and what it is sent in its turns.
type contender struct {
	server   *server
	workload workload
}

// warmUp gives each contender a short turn that is not measured.
func (r *rig) warmUp(all []contender) error {
	for _, c := range all {
		if _, err := r.load(c.server, c.workload, 16, time.Second); err != nil {
			return err
		}
	}
	return nil
}

// compete gives each contender a turn in each round, and returns their samples.
// The order rotates, so that none always follows the same one.
func (r *rig) compete(title string, all []contender, connections int) ([][]sample, error) {
	samples := make([][]sample, len(all))
	for round := range r.rounds {
		progress("%s, %d connections: round %d of %d", title, connections, round+1, r.rounds)
		for turn := range all {
			i := (turn + round) % len(all)
			got, err := r.load(all[i].server, all[i].workload, connections, r.duration)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], got)
		}
	}
	return samples, nil
}

func median[T any, V cmp.Ordered](items []T, value func(T) V) V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func medianRate(samples []sample) float64 {
	return median(samples, func(s sample) float64 { return s.rate })
}

func megabytes(bytes int) float64 { return float64(bytes) / 1e6 }
