package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"toolgate/compensate"
	"toolgate/internal/call"
)

const (
	smallRewind, largeRewind = 100, 1000
	// worstGrowth is how many times as long as the small one the large one may take.
	worstGrowth = 12
	// longestUndo, for each of its calls, is when a rewind is given up.
	longestUndo = 100 * time.Millisecond
)

// rewindCost is what one rewind took.
type rewindCost struct {
	// accepted and compensated count from its request.
	accepted, compensated time.Duration
	cpu                   time.Duration
}

// rewinds compares a large rewind with a small one, and then times one of the largest beside another agent's writes.
func (r *rig) rewinds() error {
	fmt.Print("\n| Store | Calls | Accepted, ms | Compensated, s | Against 100 | CPU, s | Against 100 |\n|---|--:|--:|--:|--:|--:|--:|\n")
	return r.forEachStore(func(store storeKind) error {
		gateway, discard, err := r.newGateway(store, r.binary, "rewinds.yaml")
		if err != nil {
			return err
		}
		defer discard()
		costs := map[int][]rewindCost{}
		if _, err := r.rewind(gateway, smallRewind, nil); err != nil { // to warm up
			return err
		}
		for round := range r.rounds {
			progress("%s: round %d of %d", store, round+1, r.rounds)
			for _, size := range []int{smallRewind, largeRewind} {
				cost, err := r.rewind(gateway, size, nil)
				if err != nil {
					return err
				}
				costs[size] = append(costs[size], cost)
			}
		}
		printRewinds(store, smallRewind, costs)
		growth := printRewinds(store, largeRewind, costs)
		if r.largest > 0 {
			err = r.largestRewind(store, gateway, costs)
		}
		if growth > worstGrowth {
			err = errors.Join(err, fmt.Errorf("a rewind of %d calls took more than %d times as long as one of %d", largeRewind, worstGrowth, smallRewind))
		}
		return err
	})
}

// printRewinds prints the medians for a size, and returns how many times as long it took as the small one.
func printRewinds(store storeKind, size int, costs map[int][]rewindCost) (growth float64) {
	took := func(c rewindCost) float64 { return c.compensated.Seconds() }
	cpu := func(c rewindCost) float64 { return c.cpu.Seconds() }
	these, small := costs[size], costs[smallRewind]
	growth = median(these, took) / median(small, took)
	fmt.Printf("| %s | %d | %d | %.2f | %.1f× | %.2f | %.1f× |\n", store, size, median(these, func(c rewindCost) int64 { return c.accepted.Milliseconds() }),
		median(these, took), growth, median(these, cpu), median(these, cpu)/median(small, cpu))
	return growth
}

// largestRewind has a second agent write, one call after another, for as long as the rewind is being accepted.
func (r *rig) largestRewind(store storeKind, gateway *server, costs map[int][]rewindCost) error {
	progress("%s: a rewind of %d", store, r.largest)
	var waits []time.Duration
	cost, err := r.rewind(gateway, r.largest, func(ctx context.Context) (err error) {
		transport := newTransport()
		defer transport.CloseIdleConnections()
		for more := true; more && err == nil; more = ctx.Err() == nil {
			began := time.Now()
			_, err = writeOnce(transport, gateway, usualAgent)
			waits = append(waits, time.Since(began))
		}
		return err
	})
	if err != nil {
		return err
	}
	costs[r.largest] = []rewindCost{cost}
	printRewinds(store, r.largest, costs)
	fmt.Printf("| … another agent's %d writes meanwhile: the median took %.1f ms, and the slowest %d ms |\n",
		len(waits), median(waits, time.Duration.Seconds)*1000, slices.Max(waits).Milliseconds())
	return nil
}

// rewind makes some writes, and times their rewind. Meanwhile, which may be nil, runs until the rewind is accepted.
func (r *rig) rewind(gateway *server, size int, meanwhile func(context.Context) error) (cost rewindCost, err error) {
	transport := newTransport()
	defer transport.CloseIdleConnections()
	ids, err := writeMany(transport, gateway, "a-token-for-the-runaway", size)
	if err != nil {
		return cost, err
	}
	request, err := json.Marshal(map[string][]call.ID{"calls": ids})
	if err != nil {
		return cost, err
	}
	time.Sleep(settleTime)
	before, err := gateway.usage()
	if err != nil {
		return cost, err
	}
	refunds := gateway.service.refunds.Load() + int64(size)
	accepting, accepted := context.WithCancel(r.ctx)
	beside := make(chan error, 1)
	if meanwhile == nil {
		close(beside)
	} else {
		go func() { beside <- meanwhile(accepting) }()
	}

	began := time.Now()
	saga, err := askAdmin(gateway, http.MethodPost, "/api/v1/rewinds", string(request))
	cost.accepted = time.Since(began)
	accepted()
	if err := errors.Join(err, <-beside); err != nil {
		return cost, err
	}
	ctx, cancel := context.WithTimeout(r.ctx, longestUndo*time.Duration(size))
	defer cancel()
	if err := awaitCompensated(ctx, gateway, gjson.Get(saga, "id").Str, refunds); err != nil {
		return cost, err
	}
	cost.compensated = time.Since(began)
	time.Sleep(settleTime)
	if extra := gateway.service.refunds.Load() - refunds; extra != 0 {
		return cost, fmt.Errorf("the upstream counted %d undos too many", extra)
	}
	after, err := gateway.usage()
	cost.cpu = after.cpu - before.cpu
	return cost, err
}

// awaitCompensated leaves a saga alone until the upstream has counted so many refunds, since reading one reads all its steps.
func awaitCompensated(ctx context.Context, gateway *server, id string, refunds int64) error {
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if gateway.service.refunds.Load() < refunds {
			continue
		}
		saga, err := askAdmin(gateway, http.MethodGet, "/api/v1/sagas/"+id, "")
		if err != nil || gjson.Get(saga, "state").Str == string(compensate.Compensated) {
			return err
		}
	}
	return fmt.Errorf("%s was not compensated: %w", id, ctx.Err())
}
