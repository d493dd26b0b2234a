package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"toolgate/internal/store"
)

func TestReadsThatWaitShareAQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu      sync.Mutex
			queries []int
			answer  = make(chan struct{})
		)
		ls := newLookups(func(keys []store.Key) (map[store.Key]store.Record, error) {
			mu.Lock()
			queries = append(queries, len(keys))
			mu.Unlock()
			<-answer
			found := map[store.Key]store.Record{}
			for _, key := range keys {
				found[key] = store.Record{Version: 1, Value: []byte(key)}
			}
			return found, nil
		})
		var callers sync.WaitGroup
		for n := range lookupsAtOnce + maxLookupKeys + 5 {
			callers.Go(func() {
				key := store.Key(fmt.Sprint("key ", n%7))
				records, err := ls.get(t.Context(), []store.Key{key})
				if err != nil || string(records[0].Value) != string(key) {
					t.Errorf("%s: got %v, %v", key, records, err)
					return
				}
				clear(records[0].Value) // which must not reach the others that asked for it
			})
			synctest.Wait()
		}

		// A caller that leaves does not take its query from the others.
		ctx, leave := context.WithCancel(t.Context())
		leave()
		if _, err := ls.get(ctx, []store.Key{"left"}); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled read returned %v", err)
		}
		close(answer)
		callers.Wait()
		slices.Sort(queries)
		if want := append(slices.Repeat([]int{1}, lookupsAtOnce), 6, maxLookupKeys); !slices.Equal(queries, want) {
			t.Errorf("the queries had %v keys, want %v", queries, want)
		}
	})
}
