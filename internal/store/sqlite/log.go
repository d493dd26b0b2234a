package sqlite

import (
	"encoding/binary"
	"fmt"

	"toolgate/internal/store"
)

// A row of the log holds the entries numbered first to last, each after its
// length as a varint. A batch makes one row, or more if it passes this size.
const logRowBytes = 64 << 10

func logSize(c *conn) (int64, error) {
	return c.number("SELECT last + 1 FROM log ORDER BY last DESC LIMIT 1")
}

// logWriter appends entries within one transaction.
type logWriter struct {
	conn        *conn
	first, next int64
	row         []byte
}

func (l *logWriter) begin() (err error) {
	l.first, err = logSize(l.conn)
	l.next, l.row = l.first, l.row[:0]
	return err
}

func (l *logWriter) append(entry []byte) error {
	l.row = append(binary.AppendUvarint(l.row, uint64(len(entry))), entry...)
	l.next++
	if len(l.row) < logRowBytes {
		return nil
	}
	return l.flush()
}

func (l *logWriter) flush() error {
	if l.next == l.first {
		return nil
	}
	err := l.conn.exec("INSERT INTO log (last, first, entries) VALUES (?, ?, ?)", l.next-1, l.first, l.row)
	l.first, l.row = l.next, l.row[:0]
	return err
}

// readLog stops short of a damaged entry, and fails if that is the first one,
// so that a caller who pages through the log learns exactly where it breaks.
func readLog(c *conn, from int64, limit int) (entries [][]byte, err error) {
	next, damaged := from, false
	err = c.each("SELECT last, first, entries FROM log WHERE last >= ? ORDER BY last", func(r row) bool {
		last, seq, rest := r.int(0), r.int(1), r.bytes(2)
		for ; next <= last && len(entries) < limit; seq++ {
			size, n := binary.Uvarint(rest)
			if damaged = seq > next || n <= 0 || size > uint64(len(rest)-n); damaged {
				return false
			}
			end := n + int(size)
			if seq == next {
				entries = append(entries, rest[n:end:end])
				next++
			}
			rest = rest[end:]
		}
		return len(entries) < limit
	}, from)
	if err == nil && damaged && next == from {
		err = fmt.Errorf("log entry %d is %w", from, store.ErrLogGap)
	}
	return entries, err
}
