package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// certainty says what a read may see.
type certainty bool

const (
	// durable is only what a failover to a synchronous standby cannot take back.
	durable certainty = true
	// hint is whatever the primary has.
	hint certainty = false
)

// ask waits for the server's answer to a read, unless the server is known not to answer.
func (s *shared) ask(wait func() error) error {
	// The queue may give up on a commit before that fails and shuts the gate.
	if err := s.queue.Stalled(); err != nil {
		return err
	}
	return s.gate.Do(wait)
}

func (s *shared) read(ctx context.Context, need certainty, sql string, args ...[]byte) (rows []row, err error) {
	err = s.ask(func() (err error) {
		rows, err = s.query(ctx, need, sql, args...)
		return err
	})
	return rows, err
}

// query runs a query on the store's tables, within the store's deadline.
func (s *shared) query(ctx context.Context, need certainty, sql string, args ...[]byte) ([]row, error) {
	ctx, cancel := context.WithTimeout(ctx, store.Patience)
	defer cancel()
	statements := []statement{
		{"SELECT " + s.schema.quoted() + ".enter($1, $2)", [][]byte{bytea(s.schema), boolean(s.allowLoss)}},
		{sql, args},
	}
	seen, _ := s.history.last()
	if need == durable {
		writers, serials := seen.encode()
		statements = append(statements, statement{"SELECT * FROM confirm($1, $2)", [][]byte{writers, serials}})
	}

	var results [][]row
	broken := false
	run := func(c *conn) (err error) {
		results, err = c.run(ctx, statements...)
		if broken = c.IsClosed() && !errors.Is(ctx.Err(), context.Canceled); broken {
			s.dropConnections()
		}
		return err
	}
	err := s.readers.use(ctx, run)
	if broken && ctx.Err() == nil {
		// The server, or something on the way to it, may have closed the connection while it was idle.
		err = s.readers.use(ctx, run)
	}
	if err != nil {
		// The driver's error for a query that was cut short does not always say why it was.
		return nil, fmt.Errorf("reading from PostgreSQL: %w", cmp.Or(ctx.Err(), err))
	}
	if need == durable {
		if head := results[2][0]; toBool(head[2]) {
			s.history.advance(seen, position{writer: toInt(head[0]), serial: toInt(head[1])})
		} else {
			s.history.lost()
		}
	}
	return results[1], nil
}

// readNumber runs a query that returns one bigint.
func (s *shared) readNumber(ctx context.Context, need certainty, sql string, args ...[]byte) (int64, error) {
	rows, err := s.read(ctx, need, sql, args...)
	if err != nil {
		return 0, err
	}
	return toInt(rows[0][0]), nil
}

func firstColumn[T ~string](rows []row) []T {
	values := make([]T, len(rows))
	for i, r := range rows {
		values[i] = T(r[0])
	}
	return values
}

func (s *shared) Get(ctx context.Context, keys ...store.Key) (records []store.Record, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	// A caller's deadline comes before that of the query which it shares. The gate must be shut by the time that it returns.
	err = s.ask(func() (err error) {
		records, err = s.lookups.get(ctx, keys)
		return err
	})
	return records, err
}

// fetch returns those of the records that exist. It serves several callers, so none of them can cancel it.
func (s *shared) fetch(keys []store.Key) (map[store.Key]store.Record, error) {
	var wanted byteas
	for _, key := range keys {
		wanted.add([]byte(key))
	}
	rows, err := s.read(context.Background(), durable, "SELECT key, version, value FROM records WHERE key = ANY ($1)", wanted.encode())
	found := make(map[store.Key]store.Record, len(rows))
	for _, r := range rows {
		found[store.Key(r[0])] = store.Record{Version: store.Version(toInt(r[1])), Value: r[2]}
	}
	return found, err
}

// within returns the part of a query that selects a range, and its arguments.
func within(span store.Range) (sql string, args [][]byte) {
	sql, args = "FROM members WHERE index = $1 AND value >= $2", [][]byte{bytea(span.Index), bytea(span.From)}
	if span.To == "" {
		return sql, args
	}
	return sql + " AND value < $3", append(args, bytea(span.To))
}

func (s *shared) Scan(ctx context.Context, span store.Range) ([]string, error) {
	if span.Limit <= 0 {
		return nil, errors.New("a scan needs a positive limit")
	}
	members, args := within(span)
	direction := "ASC"
	if span.Reverse {
		direction = "DESC"
	}
	rows, err := s.read(ctx, certainty(span.Durable), fmt.Sprintf("SELECT value %s ORDER BY value %s LIMIT %d", members, direction, span.Limit), args...)
	return firstColumn[string](rows), err
}

func (s *shared) Count(ctx context.Context, span store.Range) (int, error) {
	members, args := within(span)
	n, err := s.readNumber(ctx, hint, "SELECT count(*) "+members, args...)
	return int(n), err
}

// pageSize is how many keys or indexes one query lists.
const pageSize = 1000

const (
	keysSQL = "SELECT key FROM records WHERE key >= $1 ORDER BY key LIMIT $2"
	// This jumps from each index to the next, without reading the members between.
	indexesSQL = `WITH RECURSIVE found (index) AS (
		(SELECT index FROM members WHERE index >= $1 ORDER BY index LIMIT 1)
		UNION ALL
		SELECT (SELECT index FROM members WHERE index > found.index ORDER BY index LIMIT 1) FROM found WHERE index IS NOT NULL
	) SELECT index FROM found WHERE index IS NOT NULL LIMIT $2`
)

// list pages through a query that returns names in order, given the least name and a limit.
func list[T ~string](ctx context.Context, s *shared, sql string) iter.Seq2[T, error] {
	return group.Pages(func(from T) (page []T, next T, last bool, err error) {
		rows, err := s.read(ctx, durable, sql, bytea(from), bigint(pageSize))
		if page = firstColumn[T](rows); len(page) < pageSize {
			return page, "", true, err
		}
		return page, page[pageSize-1] + "\x00", false, nil
	})
}

func (s *shared) Keys(ctx context.Context) iter.Seq2[store.Key, error] {
	return list[store.Key](ctx, s, keysSQL)
}

func (s *shared) Indexes(ctx context.Context) iter.Seq2[store.Index, error] {
	return list[store.Index](ctx, s, indexesSQL)
}

func (s *shared) LogStart(ctx context.Context) (int64, error) {
	return s.readNumber(ctx, durable, "SELECT coalesce((SELECT number FROM log ORDER BY number LIMIT 1), 0)")
}

const logSizeSQL = "SELECT coalesce((SELECT number + 1 FROM log ORDER BY number DESC LIMIT 1), 0)"

// LogSize reports the size that PostgreSQL has, even if that is behind.
func (s *shared) LogSize(ctx context.Context) (int64, error) {
	return s.readNumber(ctx, durable, logSizeSQL)
}

func (s *shared) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	if from < 0 || limit <= 0 {
		return nil, nil
	}
	rows, err := s.read(ctx, durable, "SELECT number, entry FROM log WHERE number >= $1 ORDER BY number LIMIT $2", bigint(from), bigint(int64(limit)))
	if err != nil {
		return nil, err
	}
	entries := make([][]byte, 0, len(rows))
	for i, r := range rows {
		if toInt(r[0]) != from+int64(i) {
			break
		}
		entries = append(entries, r[1])
	}
	if len(entries) == 0 && len(rows) > 0 {
		return nil, fmt.Errorf("log entry %d is %w", from, store.ErrLogGap)
	}
	return entries, nil
}

// Room is the size of the files of the tables that grow. PostgreSQL does not tell how much of its disk is free.
func (s *shared) Room(ctx context.Context) (store.Room, error) {
	used, err := s.readNumber(ctx, hint, "SELECT pg_total_relation_size('records') + pg_total_relation_size('members') + pg_total_relation_size('log')")
	return store.Room{Used: used, Free: store.Unbounded}, err
}
