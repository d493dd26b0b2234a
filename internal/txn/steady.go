package txn

import (
	"hash/maphash"
	"sync/atomic"

	"toolgate/internal/store"
)

// maxSteady is the size of the largest value that is kept. With the number of copies, that bounds memory.
const maxSteady = 64 << 10

// steadyCopies has records of Steady tables as they were last read, by the hash of their keys.
type steadyCopies [256]atomic.Pointer[steadyCopy]

type steadyCopy struct {
	key     store.Key
	version store.Version
	// record is a *T of the key's table.
	record any
}

// loadSteady is load, except that an Optimistic run takes the process's copy if there is one.
func (t *Table[T]) loadSteady(tx *Tx, key store.Key) *row[T] {
	place := &tx.db.steady[maphash.String(hashSeed, string(key))%uint64(len(tx.db.steady))]
	if kept := place.Load(); tx.optimistic && kept != nil && kept.key == key {
		tx.unchecked, tx.remembered = true, true
		tx.expect(key, kept.version)
		return t.attach(tx, key, kept.record.(*T))
	}
	stored := tx.read(key)
	r := t.attachStored(tx, key, stored)
	if tx.err == nil && len(stored.Value) <= maxSteady {
		place.Store(&steadyCopy{key, stored.Version, r.record})
	} else {
		place.Store(nil)
	}
	return r
}
