package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

// event is a kind of thing that happens in a run, and is counted.
type event string

var requiredEvents []event

// required declares an event that a run of the default size must have.
func required(e event) event {
	requiredEvents = append(requiredEvents, e)
	return e
}

var seedPlayed = required("seeds played")

// tally counts events over all seeds.
type tally struct {
	mu     sync.Mutex
	counts map[event]int
}

func (t *tally) add(e event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[event]int{}
	}
	t.counts[e]++
}

func (t *tally) count(e event) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[e]
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	for _, e := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&text, "%7d  %s\n", t.counts[e], e)
	}
	return text.String()
}

// trace is the story of one seed. In it c1, c2… are calls, and r1, r2… are the
// receipts that the upstream gives to the writes that reach it.
type trace struct {
	events, falsehoods *tally

	mu       sync.Mutex
	lines    []string
	failures []string
}

func (tr *trace) count(e event) { tr.events.add(e) }

// act notes what somebody does.
func (tr *trace) act(format string, args ...any) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.lines = append(tr.lines, fmt.Sprintf(format, args...))
}

// note notes what came of it.
func (tr *trace) note(format string, args ...any) { tr.act("    "+format, args...) }

// fail notes a false report about a call or a saga, the first time that it is made.
func (tr *trace) fail(subject, format string, args ...any) {
	kind := fmt.Sprintf(format, args...)
	failure := subject + ": " + kind
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if !slices.Contains(tr.failures, failure) {
		tr.failures = append(tr.failures, failure)
		tr.lines = append(tr.lines, "FALSE "+failure)
		tr.falsehoods.add(event(kind))
	}
}

func (tr *trace) report(t *testing.T, seed uint64) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if len(tr.failures) > 0 {
		t.Errorf("false reports:\n%s", strings.Join(tr.failures, "\n"))
	}
	if t.Failed() || seed == *onlySeed {
		t.Logf("the trace of go test ./e2e/model -seed %d -steps %d\n%s", seed, *steps, strings.Join(tr.lines, "\n"))
	}
}
