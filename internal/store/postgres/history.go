package postgres

import (
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"toolgate/internal/store"
)

// position names a commit: who made it, and its number among all the store's commits.
//
// The store keeps each writer's newest serial. A writer commits only on top of its last commit, and takes
// a new ID whenever it does not know what became of one. So a store that has a writer at some serial has
// all that writer's earlier commits, and everything before them, however much of the log has been trimmed.
type position struct{ writer, serial int64 }

func newWriter() position { return position{writer: int64(store.NewVersion())} }

// positions are commits that this process has seen to be durable.
type positions []position

func (p positions) encode() (writers, serials []byte) {
	var w, s bigints
	for _, at := range p {
		w.add(at.writer)
		s.add(at.serial)
	}
	return w.encode(), s.encode()
}

// history remembers how far this process has seen the store get. If the store is ever found
// to lack that, as after a failover or a restore, behind is set for good and commits stop:
// the lost changes may include the only record that a write was sent.
type history struct {
	log zerolog.Logger
	mu  sync.Mutex
	// seen has several commits only while none has been shown to come after the others. It is replaced, never changed.
	seen   positions
	behind bool
}

func (h *history) last() (seen positions, behind bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.seen, h.behind
}

// advance takes note of a store that had all of checked, and whose newest commit was newest.
func (h *history) advance(checked positions, newest position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if newest.serial == 0 {
		return
	}
	h.seen = slices.DeleteFunc(slices.Clone(h.seen), func(at position) bool { return at == newest || slices.Contains(checked, at) })
	h.seen = append(h.seen, newest)
}

// lost takes note of a store that lacked something which this process had seen.
func (h *history) lost() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.behind {
		h.behind = true
		h.log.Error().Msg("PostgreSQL has lost changes that it acknowledged; this gateway has stopped writing")
	}
}
