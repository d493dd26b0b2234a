package share

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// idleCost is about the most that a connection takes with headers of an ordinary size.
	idleCost = 128 << 10
	// headGrowth is how many times their size headers can take in memory, if their lines are short.
	headGrowth = 16
	// fewestIdle are allowed under any limit.
	fewestIdle = 512
	// idleGrace is how long a connection has to begin a request, however many there are.
	idleGrace = time.Second
)

// Idle bounds the connections that have no request under way, and so no Lease. When there
// are too many, it closes the longest idle of whoever has most. It is safe for concurrent use.
type Idle struct {
	memoryLimit func() int64

	mu   sync.Mutex
	open map[*connection]bool
	// heads is the sum of the connections' head.
	heads int64
	sweep *time.Timer
}

type connection struct {
	*net.TCPConn
	idle *Idle
	// owner is the caller of its last request, or else its remote host.
	owner    string
	requests int
	since    time.Time
	// head is what it has sent since it became idle, if that is more than an ordinary request's headers.
	head int64
	// sent counts those bytes. Serving is set while requests is not 0.
	sent    atomic.Int64
	serving atomic.Bool
}

type connectionKey struct{}

// NewIdle returns an Idle that allows as many connections as fit into a limit of memory.
func NewIdle(memoryLimit func() int64) *Idle {
	return &Idle{memoryLimit: memoryLimit, open: map[*connection]bool{}}
}

// Watch returns a listener whose connections are bounded. Their server's
// ConnContext must be WithConnection, and its handler must call Busy.
func (i *Idle) Watch(l *net.TCPListener) net.Listener { return listener{l, i} }

type listener struct {
	*net.TCPListener
	idle *Idle
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	c := &connection{TCPConn: conn, idle: l.idle, owner: host, since: time.Now()}
	l.idle.mu.Lock()
	defer l.idle.mu.Unlock()
	l.idle.open[c] = true
	l.idle.sweepSoon()
	return c, nil
}

// Read closes the connection with the largest unfinished headers, if all of those
// together have outgrown a quarter of the limit. That cannot wait for a sweep.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if c.serving.Load() || c.sent.Add(int64(n)) <= ordinaryHead {
		return n, err
	}
	i := c.idle
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.open[c] && c.requests == 0 {
		c.setHead(c.sent.Load())
	}
	for i.heads*headGrowth > max(i.memoryLimit()/4, fewestIdle*requestCost) {
		largest := c
		for other := range i.open {
			if other.head > largest.head {
				largest = other
			}
		}
		largest.forget()
		largest.TCPConn.Close()
	}
	return n, err
}

func (c *connection) Close() error {
	c.idle.mu.Lock()
	c.forget()
	c.idle.mu.Unlock()
	return c.TCPConn.Close()
}

// forget and setHead need c.idle.mu.
func (c *connection) forget() {
	c.setHead(0)
	delete(c.idle.open, c)
}

func (c *connection) setHead(size int64) { c.idle.heads, c.head = c.idle.heads+size-c.head, size }

// WithConnection lets Busy find a request's connection.
func WithConnection(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connectionKey{}, conn)
}

// Busy keeps the connection of a caller's request open until done is called.
func Busy(r *http.Request, callerID string) (done func()) {
	c, watched := r.Context().Value(connectionKey{}).(*connection)
	if !watched {
		return func() {}
	}
	note := func(requests int) {
		c.idle.mu.Lock()
		defer c.idle.mu.Unlock()
		c.owner, c.requests, c.since = callerID, c.requests+requests, time.Now()
		c.serving.Store(c.requests > 0)
		c.sent.Store(0)
		c.setHead(0)
	}
	note(1)
	return func() { note(-1) }
}

func (i *Idle) allowed() int {
	return int(min(max(i.memoryLimit()/idleCost, fewestIdle), maxConnections()))
}

// sweepSoon keeps a sweep coming for as long as there could be too many. The caller holds i.mu.
func (i *Idle) sweepSoon() {
	if i.sweep == nil && len(i.open) > i.allowed() {
		i.sweep = time.AfterFunc(idleGrace/4, func() {
			for _, c := range i.surplus() {
				c.Close()
			}
		})
	}
}

// surplus picks the connections to close.
func (i *Idle) surplus() (closing []*connection) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.sweep = nil
	i.sweepSoon()
	var idle []*connection
	for c := range i.open {
		if c.requests == 0 {
			idle = append(idle, c)
		}
	}
	// Every owner keeps its newest connection before any keeps its second newest.
	slices.SortFunc(idle, func(a, b *connection) int { return b.since.Compare(a.since) })
	rank, owned := map[*connection]int{}, map[string]int{}
	for _, c := range idle {
		rank[c] = owned[c.owner]
		owned[c.owner]++
	}
	slices.SortStableFunc(idle, func(a, b *connection) int { return cmp.Compare(rank[a], rank[b]) })
	return slices.DeleteFunc(idle[min(i.allowed(), len(idle)):], func(c *connection) bool { return time.Since(c.since) < idleGrace })
}
