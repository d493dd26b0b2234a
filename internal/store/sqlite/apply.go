package sqlite

import (
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// applyBatch returns the size that the database will have, and has found room for that.
func (w *writer) applyBatch(batch []*group.Commit) (after size, err error) {
	if w.size, err = sizeOf(w.conn); err != nil {
		return after, err
	}
	if err := w.log.begin(); err != nil {
		return after, err
	}
	defer clear(w.members)
	defer w.records.reset()
	if err := w.records.load(w.conn, batch); err != nil {
		return after, err
	}
	lowest := deleting
	for _, c := range batch {
		if c.Err = nil; w.pending[c.ID] != nil || w.applied.has(c.ID) {
			continue
		}
		// Checking first means that a conflict leaves nothing to roll back.
		if !w.records.meet(c.Expect) {
			c.Err = store.ErrConflict
			continue
		}
		p := priorityOf(c.Change)
		if p == ordinary {
			if c.Err = w.files.mayTry(w.size, valueBytes(c.Change, 0)); c.Err != nil {
				continue
			}
		}
		w.records.apply(c.Change)
		w.members.apply(c.Change)
		if err := w.log.apply(c.Change); err != nil {
			return after, err
		}
		w.pending[c.ID], lowest = c.Change, min(lowest, p)
	}
	if err := w.members.write(w.conn); err != nil {
		return after, err
	}
	if err := w.records.write(w.conn); err != nil {
		return after, err
	}
	if err := w.log.flush(); err != nil {
		return after, err
	}
	if after, err = sizeOf(w.conn); err != nil {
		return after, err
	}
	return after, w.files.makeRoom(lowest, w.size, after)
}

// valueBytes adds up the values that a change puts, leaving out those below a size.
func valueBytes(change *store.Change, atLeast int) (n int64) {
	for _, put := range change.Puts {
		if len(put.Value) >= atLeast {
			n += int64(len(put.Value))
		}
	}
	return n
}
