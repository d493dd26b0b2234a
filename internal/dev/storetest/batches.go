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

// batchNames is how many records, and how many members, the changes of testBatches choose from.
const batchNames = 40

// testBatches queues random changes close behind one another, so that they share batches, and
// build on, undo and repeat each other within them. The result must be that of applying them one at a time.
func testBatches(t *testing.T, s store.Store) {
	random := rand.New(rand.NewPCG(3, 4))
	model := oneAtATime{records: map[store.Key]store.Record{}, present: map[string]bool{}, applied: map[store.Version]bool{}}
	for range 20 {
		changes := make([]*store.Change, 1+random.IntN(60))
		want := make([]error, len(changes))
		for n := range changes {
			if n > 0 && random.IntN(6) == 0 {
				changes[n] = new(*changes[random.IntN(n)])
			} else {
				changes[n] = model.randomChange(random)
			}
			want[n] = model.commit(changes[n])
		}
		commitInOrder(t, s, changes, want)
		for name := range batchNames {
			key := store.Key(fmt.Sprint(name))
			wantRecord(t, s, key, model.records[key].Version, string(model.records[key].Value))
		}
		wantList(t, "members", members(t, s, "x"), slices.Sorted(maps.Keys(model.present)))
		wantNumbered(t, s, model.logStart, model.logSize)
	}
}

// oneAtATime is what a store holds if it applies each change alone. Its log is numbered(logStart, logSize).
type oneAtATime struct {
	records           map[store.Key]store.Record
	present           map[string]bool
	applied           map[store.Version]bool
	logStart, logSize int64
}

// randomChange returns a change that is to come next. Some have a conflict.
func (m *oneAtATime) randomChange(random *rand.Rand) *store.Change {
	c := &store.Change{ID: store.NewVersion()}
	for _, name := range random.Perm(batchNames)[:random.IntN(12)] {
		key, member := store.Key(fmt.Sprint(name)), store.Member{Index: "x", Value: fmt.Sprint(name)}
		if random.IntN(4) == 0 {
			c.Expect = append(c.Expect, store.Expectation{Key: key, Version: m.records[key].Version})
		}
		switch random.IntN(5) {
		case 0:
			c.Puts = append(c.Puts, store.Put{Key: key, Value: fmt.Append(nil, c.ID, name)})
		case 1:
			c.Deletes = append(c.Deletes, key)
		case 2:
			c.Add = append(c.Add, member)
		case 3:
			c.Remove = append(c.Remove, member)
		}
	}
	if len(c.Expect) > 0 && random.IntN(4) == 0 {
		c.Expect[len(c.Expect)-1].Version = store.NewVersion()
	}
	if random.IntN(10) == 0 {
		c.TrimLog = max(m.logSize+5-random.Int64N(30), 0)
	}
	first := max(m.logSize, c.TrimLog)
	c.Log = numbered(first, first+random.Int64N(3))
	return c
}

func (m *oneAtATime) commit(c *store.Change) error {
	if m.applied[c.ID] {
		return nil
	}
	for _, e := range c.Expect {
		if m.records[e.Key].Version != e.Version {
			return store.ErrConflict
		}
	}
	m.applied[c.ID] = true
	for _, put := range c.Puts {
		m.records[put.Key] = store.Record{Version: c.ID, Value: put.Value}
	}
	for _, key := range c.Deletes {
		delete(m.records, key)
	}
	for _, member := range c.Add {
		m.present[member.Value] = true
	}
	for _, member := range c.Remove {
		delete(m.present, member.Value)
	}
	if len(c.Log) > 0 {
		m.logSize = max(m.logSize, c.TrimLog) + int64(len(c.Log))
	}
	m.logStart = max(m.logStart, min(c.TrimLog, m.logSize-1))
	return nil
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
