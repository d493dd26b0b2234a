package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"
)

// flood is one request, which an agent sends again and again on each of some connections.
type flood struct {
	name        string
	connections int
	// head is the request's line and any headers of its own. In it, fresh is new each time.
	head string
	body []byte
	// announced, if it is set, is the length that it gives for a body that never comes.
	announced int
	// leaveAfter, if it is set, is how long it waits for an answer.
	leaveAfter time.Duration
	// pause comes before each new connection but the first.
	pause time.Duration
}

func floods() []flood {
	const (
		asJSON = "\r\nContent-Type: application/json"
		asGzip = asJSON + "\r\nContent-Encoding: gzip"
	)
	padded := func(amount, size int) []byte {
		return fmt.Appendf(nil, `{"amount":%d,"note":"%s"}`, amount, strings.Repeat("x", size))
	}
	statements := func(count, columns int) []byte {
		statement := `"SELECT ` + strings.Repeat("a+1,", columns) + `1 FROM t"`
		return gzipped(fmt.Appendf(nil, `{"sql":[%s%s]}`, strings.Repeat(statement+",", count-1), statement))
	}
	const toolCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"work","arguments":{}}}`
	return []flood{
		{name: "Denied calls of 9 MB", connections: 16, head: "POST /charges HTTP/1.1" + asJSON, body: padded(200_000, 9e6)},
		{name: "Waiters on one call, each inflating to 10 MB", connections: 150, head: "POST /charges HTTP/1.1" + asGzip, body: gzipped(padded(5000, 10e6))},
		{name: "Waiters on one call, each sending 9 MB", connections: 150, head: "POST /charges HTTP/1.1" + asJSON, body: padded(5000, 9e6), pause: time.Second},
		{name: "64 KB announced, and nothing sent", connections: 4096, head: "POST /charges HTTP/1.1" + asJSON, announced: 64 << 10, pause: 5 * time.Second},
		{name: "215 large SQL statements, and the client leaves", connections: 16, head: "POST /query HTTP/1.1" + asGzip, body: statements(215, 11_000), leaveAfter: 200 * time.Millisecond},
		{name: "As much SQL as is judged", connections: 16, head: "POST /query HTTP/1.1" + asGzip, body: statements(5, 11_000)},
		{name: "Held calls of 9 MB of control bytes", connections: 16, head: "POST /uploads?n=" + fresh + " HTTP/1.1\r\nContent-Type: application/octet-stream", body: bytes.Repeat([]byte{1}, 9e6)},
		{name: "Calls to a stdio server that hangs", connections: 64, pause: time.Second, body: []byte(toolCall),
			head: "POST /hung HTTP/1.1\r\nAccept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2026-07-28\r\nIdempotency-Key: " + fresh + asJSON},
		{name: "Steps of one saga", connections: 1, head: "POST /charges?n=" + fresh + " HTTP/1.1\r\nSaga-Id: endless" + asJSON, body: padded(5, 100)},
	}
}

func gzipped(plain []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(plain) // into memory
	w.Close()
	return out.Bytes()
}

// connectEvery spaces out a flood's first connections. The two agents and the gateway share
// the processors, so in a burst it would be the flooding program that slowed the others.
const connectEvery = 500 * time.Microsecond

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// run sends the flood until ctx ends, and returns how often each answer came.
func (f flood) run(ctx context.Context, to *server) map[string]int {
	var mu sync.Mutex
	answers := map[string]int{}
	var senders sync.WaitGroup
	for i := range f.connections {
		senders.Go(func() {
			pause(ctx, time.Duration(i)*connectEvery)
			for ; ctx.Err() == nil; pause(ctx, f.pause) {
				answer := f.send(ctx, to)
				mu.Lock()
				answers[answer]++
				mu.Unlock()
			}
		})
	}
	senders.Wait()
	return answers
}

// send makes the request on a new connection, and returns the status of its answer, or "none".
func (f flood) send(ctx context.Context, to *server) string {
	conn, err := net.Dial("tcp", to.address)
	if err != nil {
		return "none"
	}
	defer conn.Close()
	// Filling loopback's huge buffers would be the sender's own work, on processors that it shares.
	_ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10)
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	head := fmt.Sprintf("%s\r\nHost: %s\r\nGateway-Token: a-token-for-the-flood\r\nContent-Length: %d\r\n\r\n",
		strings.ReplaceAll(f.head, fresh, rand.Text()), to.address, len(f.body)+f.announced)
	_, _ = (&net.Buffers{[]byte(head), f.body}).WriteTo(conn) // a refusal may come before the end
	if f.leaveAfter > 0 {
		_ = conn.SetReadDeadline(time.Now().Add(f.leaveAfter))
	}
	line := make([]byte, len("HTTP/1.1 200"))
	if _, err := io.ReadFull(conn, line); err != nil {
		return "none"
	}
	return string(line[len(line)-3:])
}
