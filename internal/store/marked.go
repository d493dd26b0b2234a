package store

import (
	"context"
	"errors"
)

// ErrUnavailable is in every error that a Marked store returns. It tells a failure
// of the store, which may pass, from a fault in the gateway, which will not.
var ErrUnavailable = errors.New("the store cannot be used")

// Marked returns s with ErrUnavailable added to its errors, whose text stays the same.
func Marked(s Store) Store { return marked{s} }

type marked struct{ Store }

type failure struct{ error }

func (f failure) Unwrap() []error { return []error{f.error, ErrUnavailable} }

func mark(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

func (s marked) Get(ctx context.Context, keys ...Key) ([]Record, error) {
	records, err := s.Store.Get(ctx, keys...)
	return records, mark(err)
}

func (s marked) Scan(ctx context.Context, r Range) ([]string, error) {
	values, err := s.Store.Scan(ctx, r)
	return values, mark(err)
}

func (s marked) Count(ctx context.Context, r Range) (int, error) {
	n, err := s.Store.Count(ctx, r)
	return n, mark(err)
}

func (s marked) LogSize(ctx context.Context) (int64, error) {
	size, err := s.Store.LogSize(ctx)
	return size, mark(err)
}

func (s marked) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	entries, err := s.Store.ReadLog(ctx, from, limit)
	return entries, mark(err)
}

func (s marked) Commit(change *Change) error { return mark(s.Store.Commit(change)) }

func (s marked) Room(ctx context.Context) (Room, error) {
	room, err := s.Store.Room(ctx)
	return room, mark(err)
}
