package share

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/store"
)

func TestAnAgentsShareOfTheStoreComesBackAsItEmpties(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, used = 1000, 900
		room := store.Room{Free: size}
		s := NewSpace(func(context.Context) (store.Room, error) { return room, nil })
		fill := func(agent string) (stored int64) {
			for ; ; stored++ {
				time.Sleep(time.Second)
				if s.Measure(t.Context()); !s.Allows(agent, 1) {
					return stored
				}
				s.Add(agent, 1)
				room = store.Room{Used: room.Used + 1, Free: room.Free - 1}
			}
		}
		first, second, again := fill("a"), fill("b"), fill("a")
		room = store.Room{Free: size}
		if emptied := fill("a"); first != used || second != 90 || again != 0 || emptied != used {
			t.Fatalf("stored %d, another agent %d, the first again %d, and %d once all was deleted", first, second, again, emptied)
		}
	})
}
