package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"toolgate/config"
	"toolgate/internal/schedule"
)

const (
	// headroom is the garbage that even a small heap may gather, so that it is
	// not collected every few hundred requests.
	headroom = 40 << 20
	// runtimeOverhead is room for what Go itself keeps, besides the heap and the stacks.
	runtimeOverhead = 16 << 20
)

// tuneRuntime paces the garbage collector and adds a processor. It
// skips either step if the operator has set Go's own variables for it.
func tuneRuntime(ctx context.Context, current func() *config.Config) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		go paceCollector(ctx, current)
	}
	// The one goroutine that commits is in and out of system calls. With a processor to spare it
	// need not queue behind the requests, which all wait for it, or behind a large body being parsed.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
}

// paceCollector lets a small heap gather more garbage than Go would, and a large one
// less, so that the process stays within twice limits.memory of its size when idle.
func paceCollector(ctx context.Context, current func() *config.Config) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	inUse := func() (heap, all int64) {
		metrics.Read(samples)
		heap = int64(samples[0].Value.Uint64())
		return heap, heap + int64(samples[1].Value.Uint64())
	}
	debug.FreeOSMemory() // of compiling the rules
	_, idle := inUse()
	var percent, ceiling int64
	schedule.Every(ctx, 100*time.Millisecond, func() {
		heap, all := inUse()
		if next := 100 * max(1, headroom/max(heap, 4<<20)); next != percent {
			percent = next
			debug.SetGCPercent(int(percent))
		}
		// A ceiling below what is really in use would have the collector run without a pause.
		if next := runtimeOverhead + max(idle+int64(current().Limits.Memory)*5/4, all*5/4); next != ceiling {
			ceiling = next
			debug.SetMemoryLimit(ceiling)
		}
	})
}
