package share

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// idleCost is the most that a connection takes while it sends its headers.
	idleCost = 128 << 10
	// fewestIdle are allowed under any limit.
	fewestIdle = 512
	// idleGrace is how long a connection has to begin a request, however many there are.
	idleGrace = time.Second
)

// Idle bounds the connections that have no request under way, and so no Lease. When there
// are too many, it closes the longest idle of whoever has most. It is safe for concurrent use.
type Idle struct {
	memoryLimit func() int64

	mu    sync.Mutex
	open  map[net.Conn]*connection
	sweep *time.Timer
}

type connection struct {
	idle *Idle
	conn net.Conn
	// owner is the caller of its last request, or else its remote host.
	owner    string
	requests int
	since    time.Time
}

type connectionKey struct{}

// NewIdle returns an Idle that allows as many connections as fit into a limit of memory.
func NewIdle(memoryLimit func() int64) *Idle {
	return &Idle{memoryLimit: memoryLimit, open: map[net.Conn]*connection{}}
}

// Watch takes charge of a server's connections. Its handler must call Busy.
func (i *Idle) Watch(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		c := &connection{idle: i, conn: conn, owner: host, since: time.Now()}
		i.mu.Lock()
		defer i.mu.Unlock()
		i.open[conn] = c
		i.sweepSoon()
		return context.WithValue(ctx, connectionKey{}, c)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			i.mu.Lock()
			defer i.mu.Unlock()
			delete(i.open, conn)
		}
	}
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
				closeNow(c.conn)
			}
		})
	}
}

// closeNow does not wait to say goodbye over TLS, to a peer that may not be reading.
func closeNow(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	conn.Close()
}

// surplus picks the connections to close.
func (i *Idle) surplus() (closing []*connection) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.sweep = nil
	i.sweepSoon()
	var idle []*connection
	for _, c := range i.open {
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
