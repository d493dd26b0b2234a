package sqlite

import (
	"flag"
	"testing"

	"toolgate/internal/dev/storetest"
)

var stored = flag.Int("stored", 0, "calls to store before BenchmarkGuardedWrite starts timing")

func BenchmarkGuardedWrite(b *testing.B) {
	calls := *stored
	if b.N == 1 {
		calls = 0 // The trial run's figure is not reported.
	}
	storetest.Benchmark(b, mustOpen(b, tempPath(b)), calls)
}
