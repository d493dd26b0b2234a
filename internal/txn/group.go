package txn

import (
	"context"
	"slices"

	"toolgate/internal/store"
)

// This file is for a group of records that only ever change together with one
// record at their head, as a saga's steps do with the saga.

// Scan returns the values in a range of an index, without the transaction's own
// changes. The commit does not check them, so they are exact only for a group whose
// head has already been read. A failed scan returns nil, and fails the transaction.
func (tx *Tx) Scan(r store.Range) (values []string) {
	r.Durable = true // or a failover could undo what it saw, and leave the head as it was read
	if tx.awaitBuiltOn(); tx.err == nil {
		values, tx.err = tx.db.store.Scan(tx.ctx, r)
	}
	return values
}

// GetAll is Get for several records of a table that is not Hot, in one read.
func (t *Table[T]) GetAll(tx *Tx, ids ...string) []*T {
	unread := slices.DeleteFunc(t.keysOf(ids), func(key store.Key) bool { return t.cached(tx, key) != nil })
	if len(unread) > 0 {
		tx.awaitBuiltOn()
	}
	if len(unread) > 0 && tx.err == nil {
		var found []store.Record
		found, tx.err = tx.db.store.Get(tx.ctx, unread...)
		for i := 0; i < len(found) && tx.err == nil; i++ {
			var record *T
			record, tx.err = decode[T](tx.db, unread[i], found[i])
			tx.expect(unread[i], found[i].Version)
			t.attach(tx, unread[i], record)
		}
	}
	records := make([]*T, len(ids))
	for i, id := range ids {
		records[i] = t.Get(tx, id)
	}
	return records
}

// ReadGroup is Read for a head and some of its group, all as of one moment.
func ReadGroup[H, T any](ctx context.Context, db *DB, heads *Table[H], id string, group *Table[T], ids []string) (head *H, records []*T, err error) {
	keys := append(group.keysOf(ids), heads.key(id))
	found, err := db.store.Get(ctx, keys...)
	if err != nil {
		return nil, nil, err
	}
	records = make([]*T, len(ids))
	for i := range records {
		if records[i], err = decode[T](db, keys[i], found[i]); err != nil {
			return nil, nil, err
		}
	}
	head, err = decode[H](db, keys[len(ids)], found[len(ids)])
	return head, records, err
}

func (t *Table[T]) keysOf(ids []string) []store.Key {
	keys := make([]store.Key, len(ids))
	for i, id := range ids {
		keys[i] = t.key(id)
	}
	return keys
}
