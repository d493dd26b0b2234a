package store

import (
	"context"
	"errors"
	"iter"
)

// ErrUnavailable is in every error that a Marked store returns. It tells a failure
// of the store, which may pass, from a fault in the gateway, which will not.
var ErrUnavailable = errors.New("the store cannot be used")

// Marked returns s with ErrUnavailable added to its errors, whose text stays the same,
// and with Patience as the deadline of each read.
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

func read[T any](ctx context.Context, query func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	result, err := query(ctx)
	return result, mark(err)
}

func (s marked) Get(ctx context.Context, keys ...Key) ([]Record, error) {
	return read(ctx, func(ctx context.Context) ([]Record, error) { return s.Store.Get(ctx, keys...) })
}

func (s marked) Scan(ctx context.Context, r Range) ([]string, error) {
	return read(ctx, func(ctx context.Context) ([]string, error) { return s.Store.Scan(ctx, r) })
}

func (s marked) Count(ctx context.Context, r Range) (int, error) {
	return read(ctx, func(ctx context.Context) (int, error) { return s.Store.Count(ctx, r) })
}

// markEach sets no deadline, since a walk takes as long as the store is large.
func markEach[T any](walk iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item, err := range walk {
			if !yield(item, mark(err)) {
				return
			}
		}
	}
}

func (s marked) Keys(ctx context.Context) iter.Seq2[Key, error] { return markEach(s.Store.Keys(ctx)) }

func (s marked) Indexes(ctx context.Context) iter.Seq2[Index, error] {
	return markEach(s.Store.Indexes(ctx))
}

func (s marked) LogStart(ctx context.Context) (int64, error) { return read(ctx, s.Store.LogStart) }

func (s marked) LogSize(ctx context.Context) (int64, error) { return read(ctx, s.Store.LogSize) }

func (s marked) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	return read(ctx, func(ctx context.Context) ([][]byte, error) { return s.Store.ReadLog(ctx, from, limit) })
}

func (s marked) Commit(change *Change) error { return mark(s.Store.Commit(change)) }

func (s marked) Room(ctx context.Context) (Room, error) { return read(ctx, s.Store.Room) }
