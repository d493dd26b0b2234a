package ledger

import (
	"sync"
	"testing"
	"time"

	"toolgate/internal/store"
)

// trimTimer measures the commits that trim the log.
type trimTimer struct {
	store.Store
	slowest time.Duration
}

func (s *trimTimer) Commit(change *store.Change) error {
	started := time.Now()
	err := s.Store.Commit(change)
	if change.TrimLog > 0 {
		s.slowest = max(s.slowest, time.Since(started))
	}
	return err
}

// BenchmarkFullTrim archives a full file beside a writer, and reports how long the trim took and the longest that the writer waited.
func BenchmarkFullTrim(b *testing.B) {
	for _, kind := range []struct {
		name string
		open func(testing.TB) backend
	}{{"SQLite", sqliteBackend}, {"Redis", redisBackend}, {"PostgreSQL", postgresBackend}} {
		b.Run(kind.name, func(b *testing.B) {
			s := newShelf(kind.open(b).fixture)
			timer := &trimTimer{Store: s.Store}
			s.Store = timer
			var waited time.Duration
			for b.Loop() {
				end := s.logStart() + maxFileEntries
				// One commit for each entry, as a gateway makes them.
				var filling sync.WaitGroup
				for range 64 {
					filling.Go(func() {
						for n := range int64(maxFileEntries / 64) {
							s.commit(store.Change{Log: [][]byte{new(sample(n)).Encode()}})
						}
					})
				}
				filling.Wait()
				l := s.open()
				check(b, l.Seal(b.Context()))
				archived := make(chan error, 1)
				go func() {
					_, err := l.ArchiveNext(b.Context(), s.upTo(maxFileEntries))
					archived <- err
				}()
				for len(archived) == 0 {
					started := time.Now()
					s.commit(store.Change{Log: [][]byte{new(sample(0)).Encode()}})
					waited = max(waited, time.Since(started))
				}
				if check(b, <-archived); s.logStart() != end {
					b.Fatalf("the log starts at %d, want %d", s.logStart(), end)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(timer.slowest.Seconds()*1000, "ms-trim")
			b.ReportMetric(waited.Seconds()*1000, "ms-longest-wait")
		})
	}
}
