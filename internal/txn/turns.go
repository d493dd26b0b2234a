package txn

import (
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"toolgate/internal/store"
)

// longestWait is how long a run may wait at a hot record and still go on. After
// a longer wait its Now is too old to decide by, so it starts again.
const longestWait = 50 * time.Millisecond

var (
	// errWaitTurn ends a run that cannot wait for a turn without risking a deadlock.
	errWaitTurn = errors.New("waiting for a turn")
	// errWaitedLong ends a run that has passed longestWait. The next one keeps its turns.
	errWaitedLong = errors.New("waited too long to go on")
)

var hashSeed = maphash.MakeSeed()

// turn is the lock over the hot records whose keys hash to it. A transaction holds it
// from its read until its change is in the store's queue. Turns only save work: the
// commit's expectations keep records right, here and across processes.
type turn struct {
	sync.Mutex
	// last is the latest change made under the lock, or nil.
	last atomic.Pointer[link]
}

type turns [4096]turn

func turnIndex(key store.Key) int {
	return int(maphash.String(hashSeed, string(key)) % uint64(len(turns{})))
}

func (t *turns) of(key store.Key) *turn { return &t[turnIndex(key)] }

// heldTurns are one transaction's locks. It blocks only for one that comes after
// all that it holds, so transactions cannot deadlock.
type heldTurns struct {
	turns  *turns
	held   []int
	wanted int
}

func (tx *Tx) takeTurn(key store.Key) {
	h, i := tx.turns, turnIndex(key)
	switch {
	case tx.err != nil, slices.Contains(h.held, i):
		return
	case h.turns[i].TryLock():
	case len(h.held) == 0 || i > slices.Max(h.held):
		tx.wait(h.turns[i].Lock)
	default:
		h.wanted, tx.err = i, errWaitTurn
		return
	}
	h.held = append(h.held, i)
}

// wait calls a function that blocks, and ends the run if that takes over longestWait.
func (tx *Tx) wait(block func()) {
	began := time.Now()
	if block(); time.Since(began) > longestWait {
		tx.Fail(errWaitedLong)
	}
}

// await takes the wanted turn, and those already held, in order.
func (h *heldTurns) await() {
	all := append(slices.Clone(h.held), h.wanted)
	slices.Sort(all)
	h.release()
	for _, i := range all {
		h.turns[i].Lock()
	}
	h.held = all
}

func (h *heldTurns) release() { h.releaseAllBut(nil) }

func (h *heldTurns) releaseAllBut(kept []int) {
	for _, i := range h.held {
		if !slices.Contains(kept, i) {
			h.turns[i].Unlock()
		}
	}
	h.held = slices.DeleteFunc(h.held, func(i int) bool { return !slices.Contains(kept, i) })
}
