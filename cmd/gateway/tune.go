package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"toolgate/config"
)

const (
	// headroom is the garbage that even a small heap may gather, so that it is
	// not collected every few hundred requests.
	headroom = 40 << 20
	// manyGoroutines is the count at about 2,000 open requests. Above it garbage is
	// collected early, since at Go's default it could double the memory that those
	// requests already use.
	manyGoroutines = 4000
)

// tuneRuntime paces the garbage collector and, with SQLite, adds a processor. It
// skips either step if the operator has set Go's own variables for it.
func tuneRuntime(ctx context.Context, cfg *config.Config) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		go paceCollector(ctx)
	}
	// SQLite's one writer is in and out of system calls. With a processor to spare
	// it need not queue behind the requests, which all wait for it.
	if os.Getenv("GOMAXPROCS") == "" && cfg.Redis == nil {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
}

func paceCollector(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current := 100; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		metrics.Read(live)
		percent := 100 * int(max(1, headroom/max(live[0].Value.Uint64(), 4<<20)))
		if runtime.NumGoroutine() > manyGoroutines {
			percent = 10
		}
		if percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
}
