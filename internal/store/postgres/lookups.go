package postgres

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"toolgate/internal/store"
)

const (
	// lookupsAtOnce is how many queries for records may run together. Later callers gather for the next.
	lookupsAtOnce = 3
	// maxLookupKeys is the size at which a lookup takes no more callers.
	maxLookupKeys = 256
)

// lookups lets concurrent reads of records share a query. A query costs the server
// far more than a key does, and with a synchronous standby it also costs a sync of the disk.
type lookups struct {
	fetch func([]store.Key) (map[store.Key]store.Record, error)
	turns chan struct{}

	mu sync.Mutex
	// gathering is the lookup that callers join, or nil. It has not been sent,
	// so it will see every commit that returned before they joined.
	gathering *lookup
}

// lookup is one query, and its result once done is closed.
type lookup struct {
	keys  []store.Key
	done  chan struct{}
	found map[store.Key]store.Record
	err   error
}

func newLookups(fetch func([]store.Key) (map[store.Key]store.Record, error)) *lookups {
	return &lookups{fetch: fetch, turns: make(chan struct{}, lookupsAtOnce)}
}

func (ls *lookups) get(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	l := ls.join(keys)
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("reading from PostgreSQL: %w", err)
	}
	if l.err != nil {
		return nil, l.err
	}
	records := make([]store.Record, len(keys))
	for i, key := range keys {
		// Another caller may have asked for the same record.
		records[i] = store.Record{Version: l.found[key].Version, Value: bytes.Clone(l.found[key].Value)}
	}
	return records, nil
}

func (ls *lookups) join(keys []store.Key) *lookup {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.gathering == nil || len(ls.gathering.keys) >= maxLookupKeys {
		ls.gathering = &lookup{done: make(chan struct{})}
		go ls.run(ls.gathering)
	}
	ls.gathering.keys = append(ls.gathering.keys, keys...)
	return ls.gathering
}

func (ls *lookups) run(l *lookup) {
	ls.turns <- struct{}{}
	ls.mu.Lock()
	if ls.gathering == l {
		ls.gathering = nil
	}
	ls.mu.Unlock()
	l.found, l.err = ls.fetch(l.keys)
	<-ls.turns
	close(l.done)
}
