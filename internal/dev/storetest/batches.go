package storetest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"toolgate/internal/store"
)

// Batches queues random changes to a few records and members close behind one another, so that they
// share batches and undo each other within them. The result must be that of applying them one at a time.
func Batches(t *testing.T, s store.Store) {
	const names = 40
	random := rand.New(rand.NewPCG(3, 4))
	records, present := map[store.Key]store.Record{}, map[string]bool{}
	for round := range 12 {
		changes := make([]*store.Change, 1+random.IntN(60))
		want := make([]error, len(changes))
		for n := range changes {
			c := &store.Change{ID: store.NewVersion()}
			for _, name := range random.Perm(names)[:random.IntN(12)] {
				key, member := store.Key(fmt.Sprint(name)), store.Member{Index: "x", Value: fmt.Sprint(name)}
				switch random.IntN(5) {
				case 0:
					c.Expect = append(c.Expect, store.Expectation{Key: key, Version: records[key].Version})
				case 1:
					c.Puts = append(c.Puts, store.Put{Key: key, Value: fmt.Append(nil, round, n, name)})
				case 2:
					c.Deletes = append(c.Deletes, key)
				case 3:
					c.Add = append(c.Add, member)
				default:
					c.Remove = append(c.Remove, member)
				}
			}
			if changes[n] = c; len(c.Expect) > 0 && random.IntN(4) == 0 {
				c.Expect[len(c.Expect)-1].Version, want[n] = store.NewVersion(), store.ErrConflict
				continue
			}
			for _, put := range c.Puts {
				records[put.Key] = store.Record{Version: c.ID, Value: put.Value}
			}
			for _, key := range c.Deletes {
				delete(records, key)
			}
			for _, m := range c.Add {
				present[m.Value] = true
			}
			for _, m := range c.Remove {
				delete(present, m.Value)
			}
		}
		commitInOrder(t, s, changes, want)
		for name := range names {
			key := store.Key(fmt.Sprint(name))
			wantRecord(t, s, key, records[key].Version, string(records[key].Value))
		}
		wantList(t, "members", members(t, s, "x"), slices.Sorted(maps.Keys(present)))
	}
}

// commitInOrder sets off each change as soon as the one before it is queued.
func commitInOrder(t *testing.T, s store.Store, changes []*store.Change, want []error) {
	queued := make([]chan struct{}, len(changes))
	for n, c := range changes {
		queued[n] = make(chan struct{})
		c.Queued = func() { close(queued[n]) }
	}
	together(t, len(changes), func(n int) error {
		if n > 0 {
			<-queued[n-1]
		}
		if err := s.Commit(changes[n]); !errors.Is(err, want[n]) {
			return fmt.Errorf("change %d returned %s, want %s", n, fmt.Sprint(err), fmt.Sprint(want[n]))
		}
		return nil
	})
}
