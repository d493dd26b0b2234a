package upstream

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// maxIdle is how long a connection is kept for reuse. A write that is sent just as
// the upstream closes the connection has an unknown outcome, so this stays below the
// shortest common keep-alive: Gunicorn's 2 s. Node, uvicorn and Apache allow 5 s.
const maxIdle = 1500 * time.Millisecond

// idleLimit is maxIdle, or half of what the upstream announces if that is less.
func idleLimit(answer http.Header) time.Duration {
	for param := range strings.SplitSeq(answer.Get("Keep-Alive"), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(param), "=")
		if !strings.EqualFold(name, "timeout") {
			continue
		}
		if seconds, err := strconv.ParseUint(value, 10, 16); err == nil {
			return min(maxIdle, time.Duration(seconds)*time.Second/2)
		}
	}
	return maxIdle
}

// pool holds idle connections. It needs no cap: it never holds more than were
// busy at once a moment ago.
type pool struct {
	mu      sync.Mutex
	idle    []*conn     // most recently used last
	sweeper *time.Timer // nil when no sweep is due
	closed  bool
}

// take returns a connection that is fit to send on, or nil.
func (p *pool) take() *conn {
	for {
		cn := p.pop()
		if cn == nil || (time.Now().Before(cn.expires) && cn.quiet()) {
			return cn
		}
		cn.abort()
	}
}

func (p *pool) pop() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	cn := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return cn
}

func (p *pool) put(cn *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		cn.abort()
		return
	}
	p.idle = append(p.idle, cn)
	p.scheduleSweep()
}

// scheduleSweep needs p.mu held.
func (p *pool) scheduleSweep() {
	if p.sweeper == nil && len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(maxIdle/4, p.sweep)
	}
}

// sweep closes the connections that have expired, or all once p is closed.
func (p *pool) sweep() {
	var expired []*conn
	now := time.Now()
	p.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(cn *conn) bool {
		if !p.closed && now.Before(cn.expires) {
			return false
		}
		expired = append(expired, cn)
		return true
	})
	p.sweeper = nil
	p.scheduleSweep()
	p.mu.Unlock()
	for _, cn := range expired {
		cn.retire()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
	p.mu.Unlock()
	p.sweep()
}
