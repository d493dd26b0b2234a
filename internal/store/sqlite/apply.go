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
	lowest := deleting
	clear(w.versions)
	defer w.unwritten.reset()
	for _, c := range batch {
		if c.Err = nil; w.pending[c.ID] != nil || w.applied.has(c.ID) {
			continue
		}
		// Checking first means that a conflict leaves nothing to roll back.
		met, err := w.meets(c.Expect)
		if err != nil {
			return after, err
		}
		if !met {
			c.Err = store.ErrConflict
			continue
		}
		p := priorityOf(c.Change)
		if p == ordinary {
			if c.Err = w.files.mayTry(w.size, valueBytes(c.Change, 0)); c.Err != nil {
				continue
			}
		}
		if err := w.apply(c.Change); err != nil {
			return after, err
		}
		w.pending[c.ID], lowest = c.Change, min(lowest, p)
	}
	if err := w.unwritten.write(w.conn); err != nil {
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

func (w *writer) meets(expectations []store.Expectation) (bool, error) {
	for _, e := range expectations {
		if _, known := w.versions[e.Key]; !known {
			version, err := w.conn.number("SELECT version FROM records WHERE key = ?", []byte(e.Key))
			if err != nil {
				return false, err
			}
			w.versions[e.Key] = store.Version(version)
		}
		if w.versions[e.Key] != e.Version {
			return false, nil
		}
	}
	return true, nil
}

func (w *writer) apply(change *store.Change) error {
	for _, put := range change.Puts {
		w.versions[put.Key] = change.ID
		w.unwritten.set(put.Key, store.Record{Version: change.ID, Value: put.Value})
	}
	for _, key := range change.Deletes {
		w.versions[key] = store.Absent
		w.unwritten.set(key, store.Record{})
	}
	if err := w.eachMember("INSERT OR IGNORE INTO members (name, value) VALUES (?, ?)", change.Add); err != nil {
		return err
	}
	if err := w.eachMember("DELETE FROM members WHERE name = ? AND value = ?", change.Remove); err != nil {
		return err
	}
	return w.log.apply(change)
}

func (w *writer) eachMember(query string, members []store.Member) error {
	for _, m := range members {
		if err := w.conn.exec(query, []byte(m.Index), []byte(m.Value)); err != nil {
			return err
		}
	}
	return nil
}
