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

func logStart(c *conn) (int64, error) {
	return c.number("SELECT first FROM log ORDER BY last LIMIT 1")
}

// logWriter appends and trims entries within one transaction.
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

func (l *logWriter) apply(change *store.Change) error {
	if change.TrimLog > l.next && len(change.Log) > 0 {
		// Entries that are not yet in a row are all below the trim.
		l.first, l.next, l.row = change.TrimLog, change.TrimLog, l.row[:0]
	}
	for _, entry := range change.Log {
		if err := l.append(entry); err != nil {
			return err
		}
	}
	if change.TrimLog <= 0 {
		return nil
	}
	return l.trim(min(change.TrimLog, l.next-1))
}

// trim deletes the rows that end before the entry numbered start, and shortens the row that has it.
func (l *logWriter) trim(start int64) error {
	if err := l.flush(); err != nil {
		return err
	}
	if err := l.conn.exec("DELETE FROM log WHERE last < ?", start); err != nil {
		return err
	}
	first, rest := start, []byte(nil)
	err := l.conn.each("SELECT first, entries FROM log ORDER BY last LIMIT 1", func(r row) bool {
		first, rest = r.int(0), r.bytes(1)
		return false
	})
	if err != nil || first >= start {
		return err
	}
	for range start - first {
		_, rest, _ = cutEntry(rest) // Entries that follow a damaged one stay damaged.
	}
	return l.conn.exec("UPDATE log SET first = ?, entries = ? WHERE last = (SELECT min(last) FROM log)", start, blob(rest))
}

// cutEntry splits the first entry off a row, unless that is damaged.
func cutEntry(row []byte) (entry, rest []byte, ok bool) {
	size, n := binary.Uvarint(row)
	if n <= 0 || size > uint64(len(row)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return row[n:end:end], row[end:], true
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
			entry, after, ok := cutEntry(rest)
			if damaged = seq > next || !ok; damaged {
				return false
			}
			if seq == next {
				entries = append(entries, entry)
				next++
			}
			rest = after
		}
		return len(entries) < limit
	}, from)
	if err == nil && damaged && next == from {
		err = fmt.Errorf("log entry %d is %w", from, store.ErrLogGap)
	}
	return entries, err
}
