package txn

import (
	"context"
	"slices"
	"time"

	"toolgate/internal/store"
)

// Table is one kind of record. Its indexes follow from its records, so no
// caller keeps them by hand.
type Table[T any] struct {
	// Prefix starts each of its keys, and is unique to it.
	Prefix byte
	// Due says when the record next needs work. The zero time means never.
	Due func(*T) (Lane, time.Time)
	// Index lists the record's other index members.
	Index func(*T) []store.Member
	// Watched makes each change wake the record's Topic.
	Watched bool
	// Hot makes transactions of one process take turns at a record, rather than
	// race for it and redo their work. Each builds on the one before, without
	// waiting for that to be durable.
	Hot bool
	// Steady is for records that are often read and seldom changed. An Optimistic transaction
	// takes one as this process last read it, and its commit checks that, as with ExpectVersion.
	// Transactions share that copy, so to change the record, Put a new one.
	Steady bool
}

func (t *Table[T]) key(id string) store.Key { return store.Key(string(t.Prefix) + id) }

// Topic is what to watch for changes to a record of a Watched table.
func (t *Table[T]) Topic(id string) store.Topic { return store.Topic(t.key(id)) }

func (t *Table[T]) members(key store.Key, record *T) []store.Member {
	if record == nil {
		return nil
	}
	var members []store.Member
	if t.Index != nil {
		members = t.Index(record)
	}
	if t.Due != nil {
		if lane, at := t.Due(record); !at.IsZero() {
			members = append(members, dueMember(lane, at, key))
		}
	}
	return members
}

// row is a record within one transaction.
type row[T any] struct {
	table  *Table[T]
	key    store.Key
	record *T
	// indexed is what the store's indexes hold for the record as it was read.
	indexed []store.Member
	dirty   bool
	// inserted says that nobody outside the transaction knows of the record yet.
	inserted bool
}

func (t *Table[T]) cached(tx *Tx, key store.Key) *row[T] {
	r, _ := tx.rows[key].(*row[T])
	return r
}

func (t *Table[T]) attach(tx *Tx, key store.Key, record *T) *row[T] {
	r := &row[T]{table: t, key: key, record: record, indexed: t.members(key, record)}
	tx.rows[key] = r
	tx.order = append(tx.order, r)
	return r
}

func (t *Table[T]) load(tx *Tx, id string) *row[T] {
	key := t.key(id)
	if r := t.cached(tx, key); r != nil {
		return r
	}
	switch {
	case t.Hot:
		return t.attachStored(tx, key, tx.readHot(key))
	case t.Steady:
		return t.loadSteady(tx, key)
	default:
		return t.attachStored(tx, key, tx.read(key))
	}
}

// attachStored decodes a record that the run has just read, unless that read has failed.
func (t *Table[T]) attachStored(tx *Tx, key store.Key, stored store.Record) *row[T] {
	var record *T
	if tx.err == nil {
		tx.expect(key, stored.Version)
		record, tx.err = decode[T](tx.db, key, stored)
	}
	return t.attach(tx, key, record)
}

// Get returns a record, or nil. The transaction commits only if the record is
// then unchanged. A failed read also returns nil, and fails the transaction.
func (t *Table[T]) Get(tx *Tx, id string) *T { return t.load(tx, id).record }

// ExpectAbsent is Get for a record that is almost always absent. Under Optimistic
// it returns nil without reading. If the record does exist, the commit is a
// conflict, and the transaction runs again with a real read. For a Hot record
// that this process has put, it is Get.
func (t *Table[T]) ExpectAbsent(tx *Tx, id string) *T {
	if key := t.key(id); tx.optimistic && t.cached(tx, key) == nil && (!t.Hot || !tx.db.remembersPresent(key)) {
		tx.unchecked = true
		tx.expect(key, store.Absent)
		return t.attach(tx, key, nil).record
	}
	return t.Get(tx, id)
}

// Put stores a record, as it is when the transaction ends.
func (t *Table[T]) Put(tx *Tx, id string, record *T) {
	r := t.load(tx, id)
	r.record, r.dirty = record, true
}

// Delete removes a record.
func (t *Table[T]) Delete(tx *Tx, id string) { t.Put(tx, id, nil) }

// Overwrite is Put (or Delete, for nil) without reading the record first. So the
// commit neither checks its version nor removes its old index members. It is for
// a new record, or for one with no indexes that only changes together with
// another record that the transaction has read.
func (t *Table[T]) Overwrite(tx *Tx, id string, record *T) {
	if key := t.key(id); t.cached(tx, key) == nil {
		t.attach(tx, key, nil)
	}
	t.Put(tx, id, record)
}

// Insert is Overwrite for a record whose ID has only just been made up. Nobody can
// be watching it, so the store is spared the announcement.
func (t *Table[T]) Insert(tx *Tx, id string, record *T) {
	r := t.attach(tx, t.key(id), nil)
	r.record, r.dirty, r.inserted = record, true, true
}

// ExpectVersion gives an Optimistic transaction a record that this process has
// committed or read earlier, to save reading it again. If the record has changed since, the
// commit is a conflict, and the transaction runs again with a real read.
func (t *Table[T]) ExpectVersion(tx *Tx, id string, record *T, version store.Version) {
	if key := t.key(id); tx.optimistic && t.cached(tx, key) == nil {
		tx.unchecked = true
		tx.expect(key, version)
		t.attach(tx, key, record)
	}
}

// Read returns records outside any transaction, with nil for missing ones.
func (t *Table[T]) Read(ctx context.Context, db *DB, ids ...string) ([]*T, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	keys := make([]store.Key, len(ids))
	for i, id := range ids {
		keys[i] = t.key(id)
	}
	found, err := db.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	records := make([]*T, len(ids))
	for i := range found {
		if records[i], err = decode[T](db, keys[i], found[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Peek is Read for records that never change, so that the commit need not check
// them. A failed read returns nil, and fails the transaction.
func (t *Table[T]) Peek(tx *Tx, ids ...string) (records []*T) {
	if tx.err == nil {
		records, tx.err = t.Read(tx.ctx, tx.db, ids...)
	}
	return records
}

// ReadOne is Read for one record.
func (t *Table[T]) ReadOne(ctx context.Context, db *DB, id string) (*T, error) {
	records, err := t.Read(ctx, db, id)
	if err != nil {
		return nil, err
	}
	return records[0], nil
}

// ReadWithVersion is ReadOne for a record that is to be given to ExpectVersion.
func (t *Table[T]) ReadWithVersion(ctx context.Context, db *DB, id string) (*T, store.Version, error) {
	found, err := db.store.Get(ctx, t.key(id))
	if err != nil {
		return nil, store.Absent, err
	}
	record, err := decode[T](db, t.key(id), found[0])
	return record, found[0].Version, err
}

func (r *row[T]) write(tx *Tx) error {
	if !r.dirty {
		return nil
	}
	change := &tx.change
	if r.record == nil {
		change.Deletes = append(change.Deletes, r.key)
	} else {
		value, err := encode(tx.db, r.key, r.record)
		if err != nil {
			return err
		}
		change.Puts = append(change.Puts, store.Put{Key: r.key, Value: value})
	}
	members := r.table.members(r.key, r.record)
	for _, member := range r.indexed {
		if !slices.Contains(members, member) {
			change.Remove = append(change.Remove, member)
		}
	}
	for _, member := range members {
		if !slices.Contains(r.indexed, member) {
			change.Add = append(change.Add, member)
			if dueSoon(member, tx.Now) {
				tx.Wake(DueTopic)
			}
		}
	}
	if r.table.Watched && !r.inserted {
		change.Wake = append(change.Wake, store.Topic(r.key)) // a row is written once
	}
	return nil
}
