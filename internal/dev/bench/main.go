// Command bench measures the gateway on loopback, on Linux.
//
//	go run ./internal/dev/bench                      beside Caddy and nginx as plain proxies
//	go run ./internal/dev/bench -growth              as its store, waiters and bodies grow
//	go run ./internal/dev/bench -floods              while one agent floods it
//	go run ./internal/dev/bench -rewinds             as a rewind grows
//	go run ./internal/dev/bench -pauses -rounds 100  with and without its check for pauses
//	go run ./internal/dev/bench -hot                 under one budget or one grant
//	go run ./internal/dev/bench -marks               with and without marks
//
// For a quick look at some cases: -only 'Writes.*SQLite' -connections 64 -rounds 3 -duration 1s.
//
// It needs wrk, caddy, nginx and redis-server on PATH, and PostgreSQL. It runs
// from the root of the repository. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type options struct {
	growth      bool
	flooding    bool
	rewinding   bool
	pausing     bool
	hotRecords  bool
	marking     bool
	largest     int
	only        *regexp.Regexp
	memory      int
	binary      string
	baseline    string
	rounds      int
	duration    time.Duration
	connections []int
	stored      int
	waiters     int
}

func main() {
	opts := options{connections: []int{1, 64, 256}, only: new(regexp.Regexp)}
	flag.BoolVar(&opts.growth, "growth", false, "measure growth, not speed")
	flag.BoolVar(&opts.flooding, "floods", false, "measure what one agent's floods do to another")
	flag.BoolVar(&opts.rewinding, "rewinds", false, "measure how the time for a rewind grows with its calls")
	flag.BoolVar(&opts.pausing, "pauses", false, "measure what the check for pauses costs while there are none")
	flag.BoolVar(&opts.hotRecords, "hot", false, "measure writes under one budget, and under one grant, against writes that pass")
	flag.BoolVar(&opts.marking, "marks", false, "measure reads and writes under a policy with marks, against one with none")
	flag.IntVar(&opts.largest, "largest", 10_000, "with -rewinds, the `calls` in a last rewind, made beside another agent's writes; 0 for none")
	flag.TextVar(opts.only, "only", regexp.MustCompile(""), "only the cases, stores or floods whose names match this `pattern`, such as 'Writes.*SQLite'")
	flag.IntVar(&opts.memory, "memory", 256, "with -floods, limits.memory in `MiB`")
	flag.StringVar(&opts.binary, "gateway", "", "measure this `binary`, rather than building one")
	flag.StringVar(&opts.baseline, "baseline", "", "measure this other gateway `binary` in the same rounds, to compare two versions")
	flag.IntVar(&opts.rounds, "rounds", 5, "interleaved rounds, of which the median counts")
	flag.DurationVar(&opts.duration, "duration", 4*time.Second, "one contender's turn in a round, in whole seconds")
	flag.IntVar(&opts.stored, "stored", 1_000_000, "with -growth, the calls in the full store")
	flag.IntVar(&opts.waiters, "waiters", 10_000, "with -growth, the waiting connections")
	flag.Func("connections", "a `list` of connection counts (default 1,64,256)", func(list string) error {
		opts.connections = nil
		for text := range strings.SplitSeq(list, ",") {
			n, err := strconv.Atoi(text)
			if err != nil {
				return err
			}
			opts.connections = append(opts.connections, n)
		}
		return nil
	})
	flag.Parse()
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(opts options) error {
	if opts.rounds < 1 || opts.duration < time.Second {
		return errors.New("it takes at least one round of one second")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := newRig(ctx, opts)
	if err != nil {
		return err
	}
	defer r.close()
	switch {
	case opts.growth:
		return r.growth()
	case opts.flooding:
		return r.floods()
	case opts.rewinding:
		return r.rewinds()
	case opts.pausing:
		return r.pauses()
	case opts.hotRecords:
		return r.hot()
	case opts.marking:
		return r.marks()
	default:
		return r.speed()
	}
}
