package sqlite

import (
	"context"

	"toolgate/internal/store"
)

func (r *reader) Room(ctx context.Context) (store.Room, error) {
	room := store.Room{Free: store.Unbounded}
	err := r.with(ctx, func(c *conn) (err error) {
		room.Used, err = c.number("SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
		return err
	})
	return room, err
}
