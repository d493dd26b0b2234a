package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync"

	"toolgate/internal/store"
)

const readConnections = 4

var readPragmas = []string{"busy_timeout(5000)", "cache_size(-512)"}

// reader answers queries from a few read-only connections. Each query is a
// transaction of its own, so no caller can keep the WAL from being reused.
type reader struct {
	path    string
	lost    *loss
	idle    chan *conn
	closing sync.Once
}

func openReader(path string, lost *loss) (*reader, error) {
	path, err := resolve(path)
	if err != nil {
		return nil, err
	}
	r := &reader{path: path, lost: lost, idle: make(chan *conn, readConnections)}
	for range readConnections {
		c, err := connect(dsn(path, "ro", readPragmas...))
		if err == nil {
			r.idle <- c
			err = checkCurrent(c)
		}
		if err != nil {
			return nil, errors.Join(err, r.release(len(r.idle)))
		}
	}
	return r, nil
}

func (r *reader) Close() (err error) {
	r.closing.Do(func() { err = r.release(readConnections) })
	return err
}

// release waits for n connections to be idle, and closes them.
func (r *reader) release(n int) (err error) {
	for range n {
		err = errors.Join(err, (<-r.idle).close())
	}
	close(r.idle)
	return err
}

func (r *reader) with(ctx context.Context, read func(*conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c, open := <-r.idle:
		if !open {
			return errors.New("the store is closed")
		}
		defer func() { r.idle <- c }()
		err := read(c)
		r.lost.noteDamage(r.path, err)
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reader) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	records := make([]store.Record, len(keys))
	err := r.with(ctx, func(c *conn) error {
		if len(keys) == 1 {
			return get(c, keys, records)
		}
		return c.transact("BEGIN", func() error { return get(c, keys, records) })
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

func get(c *conn, keys []store.Key, into []store.Record) error {
	for i, key := range keys {
		err := c.each("SELECT version, value FROM records WHERE key = ?", func(r row) bool {
			into[i] = store.Record{Version: store.Version(r.int(0)), Value: r.bytes(1)}
			return false
		}, []byte(key))
		if err != nil {
			return err
		}
	}
	return nil
}

// within returns the clauses and arguments that select a range.
func within(span store.Range) (string, []driver.Value) {
	const from = " FROM members WHERE name = ? AND value >= ?"
	args := []driver.Value{[]byte(span.Index), []byte(span.From)}
	if span.To == "" {
		return from, args
	}
	return from + " AND value < ?", append(args, []byte(span.To))
}

func (r *reader) Scan(ctx context.Context, span store.Range) (values []string, err error) {
	if span.Limit <= 0 {
		return nil, errors.New("a scan needs a positive limit")
	}
	clauses, args := within(span)
	query := "SELECT value" + clauses + " ORDER BY value"
	if span.Reverse {
		query += " DESC"
	}
	err = r.with(ctx, func(c *conn) error {
		return c.each(query, func(r row) bool {
			values = append(values, string(r.bytes(0)))
			return len(values) < span.Limit
		}, args...)
	})
	return values, err
}

func (r *reader) Count(ctx context.Context, span store.Range) (int, error) {
	clauses, args := within(span)
	var n int64
	err := r.with(ctx, func(c *conn) (err error) {
		n, err = c.number("SELECT count(*)"+clauses, args...)
		return err
	})
	return int(n), err
}

func (r *reader) LogStart(ctx context.Context) (start int64, err error) {
	err = r.with(ctx, func(c *conn) error {
		start, err = logStart(c)
		return err
	})
	return start, err
}

func (r *reader) LogSize(ctx context.Context) (size int64, err error) {
	err = r.with(ctx, func(c *conn) error {
		size, err = logSize(c)
		return err
	})
	return size, err
}

func (r *reader) ReadLog(ctx context.Context, from int64, limit int) (entries [][]byte, err error) {
	if from < 0 || limit <= 0 {
		return nil, nil
	}
	err = r.with(ctx, func(c *conn) error {
		entries, err = readLog(c, from, limit)
		return err
	})
	return entries, err
}
