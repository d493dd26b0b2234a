package redis

import (
	"testing"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
)

func BenchmarkGuardedWrite(b *testing.B) {
	storetest.Benchmark(b, mustOpen(b, at(redistest.Start(b).URL())), 0)
}
