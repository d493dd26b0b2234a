package upstream

import (
	"bufio"
	"errors"
	"math"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// readBufferSize also bounds an answer's trailers.
	readBufferSize = 8 << 10
	unlimited      = math.MaxInt64
)

// stream is a TCP or TLS connection.
type stream interface {
	net.Conn
	CloseWrite() error
}

// conn is a connection to the upstream. It belongs to the pool or to one
// exchange; only abort may be called by anyone else.
type conn struct {
	socket *socket
	stream stream        // socket, or TLS over it: the upstream's, a proxy's or both
	reader *bufio.Reader // reads stream through conn.Read

	allowance int64 // bytes that may still be read
	readErr   error // why the last read from stream failed
	expires   time.Time
	cutOff    atomic.Bool // a write ran out of time
}

func newConn(socket *socket, stream stream) *conn {
	cn := &conn{socket: socket, stream: stream, allowance: unlimited}
	cn.reader = bufio.NewReaderSize(cn, readBufferSize)
	return cn
}

// Read feeds reader, within the allowance, and remembers a failure.
func (cn *conn) Read(p []byte) (n int, err error) {
	if cn.allowance > 0 {
		n, err = cn.stream.Read(p[:min(int64(len(p)), cn.allowance)])
		cn.allowance -= int64(n)
	} else {
		err = errHeadTooLarge
	}
	cn.readErr = err
	return n, err
}

// write writes msg. If msg.startBy passes before it is done, it stops and closes the
// connection.
func (cn *conn) write(msg *message) error {
	if !msg.startBy.IsZero() {
		// These fail only on a closed connection, which the write reports.
		_ = cn.stream.SetWriteDeadline(msg.startBy)
		defer func() { _ = cn.stream.SetWriteDeadline(time.Time{}) }()
	}
	_, err := cn.stream.Write(msg.wire)
	if err == nil && len(msg.rest) > 0 {
		_, err = cn.stream.Write(msg.rest)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		cn.cutOff.Store(true)
		cn.abort() // Otherwise each side would wait for the other.
	}
	return err
}

// quiet reports, without waiting, that the upstream has neither closed the
// connection nor sent anything since the last answer. Stray bytes would be
// taken for the next answer, and may lie in reader, in TLS or in the kernel.
func (cn *conn) quiet() bool {
	cn.socket.muted = true
	_, err := cn.reader.Peek(1)
	cn.socket.muted = false
	return errors.Is(err, os.ErrDeadlineExceeded) && cn.socket.quiet()
}

// abort closes the connection at once, interrupting reads and writes.
func (cn *conn) abort() { cn.socket.Close() }

// retire closes an idle connection, with TLS's notice of closing.
func (cn *conn) retire() { cn.stream.Close() }

// socket is a TCP connection that can be inspected without blocking.
type socket struct {
	*net.TCPConn
	raw syscall.RawConn
	// muted makes Read time out at once, so that conn.quiet sees only what is
	// already buffered. Unlike other errors, a timeout leaves TLS usable.
	muted bool

	probe   func(fd uintptr) // sets pending; made once, to spare an allocation per request
	pending bool
}

func newSocket(tcp *net.TCPConn) (*socket, error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{TCPConn: tcp, raw: raw}
	s.probe = func(fd uintptr) { s.pending = readable(fd) }
	return s, nil
}

func (s *socket) Read(p []byte) (int, error) {
	if s.muted {
		return 0, os.ErrDeadlineExceeded
	}
	return s.TCPConn.Read(p)
}

func (s *socket) quiet() bool { return s.raw.Control(s.probe) == nil && !s.pending }
