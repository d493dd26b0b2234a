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
	key    store.Key
	record store.Record
}

// readSteady is read, except that an Optimistic run takes the process's copy if there is one.
func (tx *Tx) readSteady(key store.Key) store.Record {
	place := &tx.db.steady[maphash.String(hashSeed, string(key))%uint64(len(tx.db.steady))]
	if kept := place.Load(); tx.optimistic && kept != nil && kept.key == key {
		tx.unchecked, tx.remembered = true, true
		return kept.record
	}
	found := tx.read(key)
	if tx.err == nil && len(found.Value) <= maxSteady {
		place.Store(&steadyCopy{key, found})
	} else {
		place.Store(nil)
	}
	return found
}
