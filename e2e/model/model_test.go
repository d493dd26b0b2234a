// Package model tests the promise that what the gateway says happened is what
// happened. Random agents, a reviewer and a person work through whole gateways
// on an upstream that misbehaves, and an oracle compares all that they are told
// with the upstream's own record. It sees only the gateway's listeners.
//
//	go test ./e2e/model -v -seeds 300    # a longer run, with its counts
//	go test ./e2e/model -v -seed 17      # one seed, with its trace
package model

import (
	"flag"
	"fmt"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const defaultSeeds, defaultSteps = 24, 80

var (
	seeds    = flag.Uint64("seeds", defaultSeeds, "run the seeds from 1 to this")
	onlySeed = flag.Uint64("seed", 0, "run only this seed, and log its trace")
	steps    = flag.Int("steps", defaultSteps, "moves for each seed")
)

func TestWhatIsSaidIsWhatHappened(t *testing.T) {
	first, last := uint64(1), *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	var events, falsehoods tally
	t.Cleanup(func() { // after the parallel seeds
		t.Logf("events:\n%s", &events)
		if t.Failed() {
			t.Logf("false reports:\n%s", &falsehoods)
		} else if events.count(seedPlayed) >= defaultSeeds/2 && *steps >= defaultSteps {
			wantEveryKind(t, &events)
		}
	})
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			log := &trace{events: &events, falsehoods: &falsehoods}
			defer log.report(t, seed)
			w := newWorld(t, seed, log)
			for range *steps {
				w.move()
			}
			log.count(seedPlayed)
		})
	}
}

// wantEveryKind keeps the test from passing because its agents never got anywhere.
func wantEveryKind(t *testing.T, events *tally) {
	for _, e := range append(requiredEvents, fateEvents()...) {
		if events.count(e) == 0 {
			t.Errorf("this never happened: %s", e)
		}
	}
}

// startGateways gives every sixth seed two replicas, on Redis and PostgreSQL by turns, and the others one gateway on SQLite.
func startGateways(t *testing.T, seed uint64, up *gatetest.Upstream) []*gatetest.Gateway {
	if seed%6 != 0 {
		return []*gatetest.Gateway{gatetest.Start(t, up, policy())}
	}
	open := gatetest.Redis
	if seed%12 == 0 {
		open = gatetest.Postgres
	}
	shared := open(t)
	return []*gatetest.Gateway{gatetest.StartOn(t, shared, up, policy()), gatetest.StartOn(t, shared, up, policy())}
}
