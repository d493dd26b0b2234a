package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"toolgate/internal/store"
)

// testModel makes random changes to the store and to plain maps alike.
func testModel(t *testing.T, s store.Store) {
	random := rand.New(rand.NewPCG(1, 2))
	records := map[store.Key]store.Record{}
	indexes := map[store.Index]map[string]bool{"x": {}, "y": {}}
	var log []string
	for step := range 150 {
		text := fmt.Sprint("step ", step)
		change := &store.Change{ID: store.NewVersion()}
		var want error
		for _, i := range random.Perm(len(oddBytes))[:random.IntN(8)] {
			key := store.Key(oddBytes[i])
			member := store.Member{Index: store.Index("xy"[i%2:][:1]), Value: "m" + oddBytes[i]}
			expectation := store.Expectation{Key: key, Version: records[key].Version}
			if random.IntN(20) == 0 {
				expectation.Version, want = store.NewVersion(), store.ErrConflict
			}
			change.Expect = append(change.Expect, expectation)
			switch random.IntN(5) {
			case 0:
				change.Puts = append(change.Puts, store.Put{Key: key, Value: []byte(text)})
			case 1:
				change.Deletes = append(change.Deletes, key)
			case 2:
				change.Add = append(change.Add, member)
			case 3:
				change.Remove = append(change.Remove, member)
			default:
				change.Log = append(change.Log, []byte(text+oddBytes[i]))
			}
		}
		WantCommit(t, s, change, want)
		if want == nil {
			for _, put := range change.Puts {
				records[put.Key] = store.Record{Version: change.ID, Value: put.Value}
			}
			for _, key := range change.Deletes {
				delete(records, key)
			}
			for _, m := range change.Add {
				indexes[m.Index][m.Value] = true
			}
			for _, m := range change.Remove {
				delete(indexes[m.Index], m.Value)
			}
			log = append(log, texts(change.Log)...)
		}
		for _, e := range change.Expect {
			wantRecord(t, s, e.Key, records[e.Key].Version, string(records[e.Key].Value))
		}
		for index, values := range indexes {
			wantList(t, text, members(t, s, index), slices.Sorted(maps.Keys(values)))
		}
	}
	wantList(t, "log", Log(t, s), log)
}
