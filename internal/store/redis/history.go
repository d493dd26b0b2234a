package redis

import (
	"sync"

	"github.com/rs/zerolog"
)

// history remembers the furthest end of the log that this process has seen a
// primary, and the replicas that it waits for, to have. If they are ever found to lack
// that entry, as after a failover, behind is set for good and commits stop: the
// lost changes may include the only record that a write was sent.
type history struct {
	log    zerolog.Logger
	mu     sync.Mutex
	seen   head
	behind bool
}

func (h *history) last() (seen head, behind bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.seen, h.behind
}

func (h *history) observe(out outcome) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.behind:
	case out.status == statusBehind:
		h.behind = true
		h.log.Error().Int64("entries_seen", h.seen.size).Int64("entries_now", out.head.size).
			Msg("Redis has lost changes that it acknowledged; this gateway has stopped writing")
	case out.head.size > h.seen.size:
		h.seen = out.head
	}
}
