package redis

import (
	"errors"
	"fmt"
	"iter"
	"testing"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

func TestAWalkAcrossARestartFails(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := mustOpen(t, at(server.URL()))
	const names = 2 * keysPerPage
	var change store.Change
	for n := range names {
		name := fmt.Sprint(n)
		change.Puts = append(change.Puts, store.Put{Key: store.Key(name)})
		change.Add = append(change.Add, store.Member{Index: store.Index(name), Value: "a"})
	}
	storetest.Commit(t, s, change)
	restart := func() {
		server.Kill()
		server.Restart()
		storetest.Eventually(t, "the store answers", func() bool {
			_, err := s.LogSize(t.Context())
			return err == nil
		})
	}
	if listed, err := interrupted(s.Keys(t.Context()), restart); !errors.Is(err, errOtherServer) {
		t.Errorf("Keys listed %d of %d, and ended with %v", listed, names, err)
	}
	if listed, err := interrupted(s.Indexes(t.Context()), restart); !errors.Is(err, errOtherServer) {
		t.Errorf("Indexes listed %d of %d, and ended with %v", listed, names, err)
	}
}

// interrupted counts the distinct names of a walk, and calls interrupt after the first.
func interrupted[Name comparable](walk iter.Seq2[Name, error], interrupt func()) (int, error) {
	listed := map[Name]bool{}
	for name, err := range walk {
		if err != nil {
			return len(listed), err
		}
		if len(listed) == 0 {
			interrupt()
		}
		listed[name] = true
	}
	return len(listed), nil
}
