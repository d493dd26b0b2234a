package storetest

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"toolgate/internal/store"
)

// Benchmark measures the two commits of a guarded write, from 64 callers, after
// storing the given number of calls.
func Benchmark(b *testing.B, s store.Store, stored int) {
	var calls atomic.Int64
	run := func(callers, n int) {
		end := calls.Load() + int64(n)
		together(b, callers, func(int) error {
			for call := calls.Add(1); call <= end; call = calls.Add(1) {
				if err := guardedWrite(s, call); err != nil {
					return err
				}
			}
			return nil
		})
	}
	run(512, stored)
	b.ReportAllocs()
	b.ResetTimer()
	run(64, b.N)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
}

var filler [1200]byte

func guardedWrite(s store.Store, call int64) error {
	random := func(prefix string, words int) string {
		text := []byte(prefix)
		for range words {
			text = binary.BigEndian.AppendUint64(text, rand.Uint64())
		}
		return string(text)
	}
	id := random(string(binary.BigEndian.AppendUint64(nil, uint64(call))), 1)
	record, key := store.Key("c"+id), store.Key(random("k", 2))
	deadline := store.Member{Index: "due", Value: "1" + id}
	admit := &store.Change{
		ID:     store.NewVersion(),
		Expect: []store.Expectation{{Key: key}, {Key: store.Key(random("f", 2))}, {Key: store.Key(random("t", 2))}, {Key: store.Key(random("u", 2))}},
		Puts:   []store.Put{{Key: record, Value: filler[:300]}, {Key: store.Key("r" + id), Value: filler[:]}, {Key: key, Value: filler[:60]}},
		Add:    []store.Member{deadline, {Index: "calls", Value: id}, {Index: "agent", Value: id}},
		Log:    [][]byte{filler[:400]},
	}
	if err := s.Commit(admit); err != nil {
		return err
	}
	return s.Commit(&store.Change{
		ID:     store.NewVersion(),
		Expect: []store.Expectation{{Key: record, Version: admit.ID}},
		Puts:   []store.Put{{Key: record, Value: filler[:320]}, {Key: store.Key("a" + id), Value: filler[:300]}},
		Add:    []store.Member{{Index: "due", Value: "2" + id}},
		Remove: []store.Member{deadline},
		Log:    [][]byte{filler[:400]},
	})
}
