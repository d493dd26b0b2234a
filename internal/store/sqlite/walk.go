package sqlite

import (
	"context"
	"iter"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

func (r *reader) Keys(ctx context.Context) iter.Seq2[store.Key, error] {
	return walk[store.Key](ctx, r, "SELECT key FROM records WHERE key >= ? ORDER BY key LIMIT 1000")
}

// Indexes asks for one name at a time, which skips over each index's members.
func (r *reader) Indexes(ctx context.Context) iter.Seq2[store.Index, error] {
	return walk[store.Index](ctx, r, "SELECT name FROM members WHERE name >= ? ORDER BY name LIMIT 1")
}

// walk repeats a query for the next names in order, from just past the last that it returned.
func walk[Name ~string](ctx context.Context, r *reader, query string) iter.Seq2[Name, error] {
	return group.Pages(func(from Name) (page []Name, next Name, last bool, err error) {
		err = r.with(ctx, func(c *conn) error {
			return c.each(query, func(r row) bool {
				page = append(page, Name(r.bytes(0)))
				return true
			}, []byte(from))
		})
		if len(page) == 0 {
			return nil, "", true, err
		}
		return page, page[len(page)-1] + "\x00", false, err
	})
}
