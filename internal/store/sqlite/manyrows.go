package sqlite

import (
	"database/sql/driver"
	"iter"
	"slices"
	"strings"
)

// maxRows bounds the rows in one statement, since each number of them is a statement to keep prepared.
const maxRows = 16

// manyRows is a statement with a list of VALUES. It costs less than a statement for each row.
type manyRows struct {
	columns int
	// queries[n] has n+1 rows.
	queries [maxRows]string
}

func newManyRows(columns int, before, after string) *manyRows {
	m := &manyRows{columns: columns}
	row := "(?" + strings.Repeat(", ?", columns-1) + ")"
	for n := range m.queries {
		m.queries[n] = before + row + strings.Repeat(", "+row, n) + after
	}
	return m
}

// statements splits any number of rows, whose values follow one another in args, into queries and their arguments.
func (m *manyRows) statements(args []driver.Value) iter.Seq2[string, []driver.Value] {
	return func(yield func(string, []driver.Value) bool) {
		for some := range slices.Chunk(args, maxRows*m.columns) {
			if !yield(m.queries[len(some)/m.columns-1], some) {
				return
			}
		}
	}
}

func (m *manyRows) exec(c *conn, args []driver.Value) error {
	for query, some := range m.statements(args) {
		if err := c.exec(query, some...); err != nil {
			return err
		}
	}
	return nil
}
