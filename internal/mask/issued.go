package mask

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// tokensKept is how many of an upstream's tokens are remembered.
const tokensKept = 16

// issuedTokens holds the latest tokens that the gateway has obtained for each upstream.
type issuedTokens struct {
	// all points to a new list after each change, and is nil before the first.
	all atomic.Pointer[[]string]

	mu         sync.Mutex
	byUpstream map[string][]string // the newest last
}

func (t *issuedTokens) add(upstream, token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := t.byUpstream[upstream]
	if len(token) < leastNamed || slices.Contains(kept, token) {
		return
	}
	if t.byUpstream == nil {
		t.byUpstream = map[string][]string{}
	}
	t.byUpstream[upstream] = append(kept[max(len(kept)+1-tokensKept, 0):], token)
	all := slices.Concat(slices.Collect(maps.Values(t.byUpstream))...)
	t.all.Store(&all)
}

func (t *issuedTokens) of(upstream string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.byUpstream[upstream])
}
